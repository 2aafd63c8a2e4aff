//! Finding a work tree and its git directory, without running git.

use std::path::{Path, PathBuf};

use stockade_policy::SandboxError;

use crate::base::git::{read_pointer, settings_in};
use crate::base::os::{RealPath, from_bytes};
use crate::base::paths::children;
use crate::base::places::Places;

/// The workspace for a command started in `directory`: the enclosing git work tree, or else the
/// directory itself.
///
/// The search never climbs to the home directory or above, and those are refused as `directory`:
/// they hold secrets, so a caller must name them.
pub fn find_workspace(directory: impl AsRef<Path>) -> Result<PathBuf, SandboxError> {
    let given = directory.as_ref();
    let refuse = |subject: String, recovery: String| {
        let action = format!("find a workspace from {}", given.display());
        SandboxError::invalid_args(action, subject, recovery)
    };
    let directory = given.real_path().map_err(|error| {
        let recovery = "change to a directory that exists, or name one with --workspace";
        refuse(error.to_string(), recovery.into())
    })?;
    let home = Places::home_alone()?;
    if home.starts_with(&directory) {
        return Err(refuse(
            format!("{} holds all of your files", directory.display()),
            "change to a project's directory, or insist with `--workspace .`".into(),
        ));
    }
    let mut candidates = directory.ancestors().take_while(|at| !home.starts_with(at));
    let work_tree = candidates.find(|at| is_work_tree(at));
    let work_tree = work_tree.filter(|top| is_believable(top, &directory));
    Ok(work_tree.unwrap_or(&directory).into())
}

/// A damaged one counts too, or a command could widen its next workspace by damaging it.
fn is_work_tree(directory: &Path) -> bool {
    directory.join(".git").symlink_metadata().is_ok()
}

/// Anyone can leave a `.git` in a shared directory, and so widen the workspace of those beneath it.
#[cfg(unix)]
fn is_believable(top: &Path, start: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;

    let owner = |path: &Path| path.symlink_metadata().map(|found| found.uid()).ok();
    let is_shared = top
        .metadata()
        .is_ok_and(|found| found.mode() & 0o1002 == 0o1002);
    let caller = crate::base::os::process::geteuid().as_raw();
    !is_shared && [Some(caller), owner(start)].contains(&owner(&top.join(".git")))
}

/// On Windows that is so of the top of a drive.
#[cfg(windows)]
fn is_believable(top: &Path, _start: &Path) -> bool {
    top.parent().is_some()
}

/// The work trees that lie inside a git directory, as those of a bare repository may.
pub(super) fn work_trees_in(common: &Path) -> Vec<PathBuf> {
    let records = children(&common.join("worktrees"));
    let markers = records.filter_map(|record| follow(&record, "gitdir"));
    let trees = markers.filter_map(|marker| marker.parent().map(Path::to_owned));
    trees
        .filter(|tree| tree.starts_with(common) && tree != common)
        .collect()
}

/// The git directory of a linked work tree or a submodule, if it lies outside the workspace and
/// points back at it. The workspace's own word is not enough: anyone can write a `.git` file.
pub(super) fn outside_directory(workspace: &Path) -> Option<PathBuf> {
    let own = follow(workspace, ".git")?;
    let (common, points_back) = match read_pointer(&own, "gitdir") {
        Some(back) => {
            let list = own.parent().filter(|list| list.ends_with("worktrees"))?;
            (
                list.parent()?,
                back.real_path().ok()? == workspace.join(".git"),
            )
        }
        None => {
            let settings = settings_in(&own.join("config"));
            let back = settings.iter().rfind(|it| it.is("core", "worktree"))?;
            let in_modules = own.ancestors().any(|at| at.ends_with(".git/modules"));
            let tree = own.join(from_bytes(back.value.as_ref()?));
            let points_back = tree.real_path().ok()? == workspace;
            (own.as_path(), in_modules && points_back)
        }
    };
    let is_repository = common.join("objects").is_dir() && common.join("HEAD").is_file();
    let apart = !own.starts_with(workspace) && !workspace.starts_with(&own);
    (points_back && is_repository && apart && !common.starts_with(workspace)).then(|| common.into())
}

/// The real path of the git directory that git would use in `workspace`, or would make there. This
/// is the workspace's own word, so nothing may be shown for it.
pub(super) fn own_directory(workspace: &Path) -> PathBuf {
    follow(workspace, ".git").unwrap_or_else(|| workspace.join(".git"))
}

fn follow(directory: &Path, pointer: &str) -> Option<PathBuf> {
    read_pointer(directory, pointer)?.real_path().ok()
}
