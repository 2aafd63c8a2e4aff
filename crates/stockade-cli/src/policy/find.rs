//! Which policy applies when none is named.

use std::path::{Path, PathBuf};

use stockade::{SandboxError, find_workspace};
use stockade_policy::shell_words;
use stockade_sys::paths::RealPath;

use super::{FILE_NAME, trust};

/// The nearest one from where a run starts up to the top of its workspace. Where there is none,
/// this costs one `stat` for each directory.
pub(super) fn nearest(workspace: Option<&Path>) -> Result<Option<PathBuf>, SandboxError> {
    let Some((found, top)) = nearest_and_top(workspace) else {
        return Ok(None);
    };
    if found.starts_with(&top) {
        return Ok(Some(found));
    }
    // A command can make a `.git` in a directory, which must not free it from the policy above.
    let outer = found.parent().and_then(|at| find_workspace(at).ok());
    let is_nested = outer.is_some_and(|outer| outer.join(".git").exists());
    if workspace.is_none() && is_nested && trust::was_trusted(&found) {
        let path = found.to_string_lossy();
        return Err(SandboxError::denied(
            format!("tell whether the policy {path} applies"),
            format!("{} has a .git of its own", top.display()),
            format!("add `{}`, or --no-policy", shell_words(["--policy", &path])),
        ));
    }
    Ok(None)
}

fn nearest_and_top(workspace: Option<&Path>) -> Option<(PathBuf, PathBuf)> {
    let here = std::env::current_dir().ok();
    let named = workspace.map(Path::real_path).transpose().ok()?;
    let inside = here.filter(|here| named.as_ref().is_none_or(|top| here.starts_with(top)));
    let start = inside.or(named.clone())?;
    let mut paths = start.ancestors().map(|directory| directory.join(FILE_NAME));
    let found = paths.find(|path| path.symlink_metadata().is_ok())?;
    let top = named.or_else(|| find_workspace(&start).ok())?;
    Some((found, top))
}
