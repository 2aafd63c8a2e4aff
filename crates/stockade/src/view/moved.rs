//! What appears at another path than its real one. The view's entries keep their real paths.

use std::path::{Component, Path, PathBuf};

use stockade_policy::{GrantSet, SandboxError};

use super::located::Located;
use super::{Entry, View};
use crate::base::places::Places;
use crate::base::resolve::resolve;

impl View {
    /// Where the command finds a real path.
    pub fn inside(&self, path: &Path) -> PathBuf {
        let moved = self.workspace.as_ref().zip(self.workspace_at.as_ref());
        moved
            .and_then(|(from, to)| rebased(path, from, to))
            .unwrap_or_else(|| path.into())
    }

    /// Whether a path that the command names may mean something else on the host.
    pub fn is_rearranged(&self) -> bool {
        self.root.is_some() || self.workspace_at.is_some()
    }

    /// The real paths that are shown with no entry, and so with nothing in them hidden.
    pub fn sources(&self) -> impl Iterator<Item = &Path> {
        let root = self.root.iter().filter(|it| it.image.is_none());
        (self.mounts.0.values().chain(root.map(|it| &it.path))).map(PathBuf::as_path)
    }

    /// The real path of something that `flag` shows elsewhere.
    pub(super) fn source(
        &self,
        given: &Path,
        flag: &str,
        grant: &GrantSet,
        places: &Places,
    ) -> Result<PathBuf, SandboxError> {
        let workspace = grant.workspace.iter().map(|it| (it, Entry::Copy));
        let untrusted = workspace.chain(grant.write.iter().map(|it| (it, Entry::Write)));
        let untrusted = untrusted.map(|(path, entry)| Located::new(path, entry, places));
        let located = Located::new(given, Entry::Read, places)?;
        located.check_links(&untrusted.collect::<Result<Vec<_>, _>>()?, places)?;
        let path = located.resolved.path;
        let hidden = self.withheld.iter().find(|it| it.starts_with(&path));
        #[cfg(target_os = "linux")]
        let copies = crate::base::places::apart();
        #[cfg(target_os = "linux")]
        let hidden =
            hidden.or(Some(&copies).filter(|it| it.starts_with(&path) || path.starts_with(it)));
        let linked = !located.resolved.links.is_empty() && self.withholds(&path);
        match hidden.or(linked.then_some(&path)) {
            Some(hidden) => Err(SandboxError::unenforceable(
                format!("enforce {flag} {}", given.display()),
                format!("it would show {}, which is hidden", hidden.display()),
                "name a path beside that one",
            )),
            None => Ok(path),
        }
    }

    /// Call it once the entries are complete.
    pub(super) fn add_moves(
        &mut self,
        grant: &GrantSet,
        places: &Places,
    ) -> Result<(), SandboxError> {
        let at = grant.workspace_at.as_deref().map(target).transpose()?;
        if let Some(at) = at.filter(|at| self.workspace.as_ref() != Some(at)) {
            self.move_workspace(at)?;
        }
        let mut mounts = Vec::new();
        for (given, at) in &grant.mounts {
            mounts.push((target(at)?, self.source(given, "--mount", grant, places)?));
        }
        mounts.extend(std::mem::take(&mut self.mounts.0));
        mounts.sort();
        mounts.dedup();
        for (at, source) in mounts {
            self.expect_room(&at, &source, |_| true)?;
            self.mounts.set(at, source);
        }
        let Some(root) = &self.root else {
            return Ok(());
        };
        let shown = self.entries.iter().map(|(path, _)| self.inside(path));
        let shown = shown.chain(self.mounts.0.keys().cloned());
        // Stockade's own /dev and /sys cover whatever the root has there.
        for path in shown.filter(|it| !it.starts_with("/dev") && !it.starts_with("/sys")) {
            let is_covered = path.ancestors().skip(1).any(|at| self.is_placed(at));
            if let Some(obstacle) = root.obstacle(&path).filter(|_| !is_covered) {
                let subject = format!("in the root, {} is a link or a file", obstacle.display());
                let recovery = "choose its place with --workspace-at or --mount, through no link";
                return Err(no_room(&path, subject, recovery));
            }
        }
        Ok(())
    }

    fn is_placed(&self, at: &Path) -> bool {
        self.mounts.at(at).is_some() || self.entries.iter().any(|it| self.inside(it.0) == at)
    }

    fn move_workspace(&mut self, at: PathBuf) -> Result<(), SandboxError> {
        let Some(workspace) = self.workspace.clone() else {
            return Err(no_room(&at, "there is no workspace".into(), "name one"));
        };
        // Its guards and what it hides would move, and leave the real tree bare.
        let above = self
            .entries
            .above(&workspace)
            .filter(|it| it.1.shows_host());
        let top = (workspace == Path::new("/")).then_some(&*workspace);
        if let Some(above) = above.map(|it| it.0).or(top) {
            let subject = format!("{} would still show it at its real path", above.display());
            let recovery = "drop --workspace-at, or the grant of that directory";
            return Err(no_room(&at, subject, recovery));
        }
        self.expect_room(&at, &workspace, |path| !path.starts_with(&workspace))?;
        self.workspace_at = Some(at);
        Ok(())
    }

    /// Whether `source` can be put `at` this path, among the real paths that `stay`.
    fn expect_room(
        &self,
        at: &Path,
        source: &Path,
        stay: impl Fn(&Path) -> bool,
    ) -> Result<(), SandboxError> {
        let entries = self.entries.iter().map(|(path, it)| (path, Some(it)));
        let real = entries.chain(self.hidden.iter().map(|it| (it.as_path(), None)));
        let real = real.filter(|it| stay(it.0));
        let placed = real.map(|(path, entry)| (self.inside(path), path, entry));
        let mounts = self.mounts.iter();
        let mounts = mounts.map(|(at, source)| (at.into(), source.as_path(), Some(&Entry::Read)));
        let placed = Vec::from_iter(placed.chain(mounts));
        if let Some((other, ..)) = placed.iter().find(|it| it.0.starts_with(at)) {
            let subject = format!("it would cover {}", other.display());
            return Err(no_room(at, subject, "choose another path"));
        }
        let above = placed.iter().filter(|it| at.starts_with(&it.0));
        let (top, real, entry) = match above.max_by_key(|it| &it.0) {
            None | Some((_, _, Some(Entry::Private(_)))) => return Ok(()),
            Some(above) => above,
        };
        // No mount point is made among the host's files.
        let point = rebased(at, top, real).filter(|_| entry.is_some_and(Entry::shows_host));
        let is_fit = |it: &Path| {
            resolve(it).is_ok_and(|it| it.links.is_empty())
                && it.metadata().is_ok_and(|it| it.is_dir() == source.is_dir())
        };
        point.filter(|it| is_fit(it)).map(drop).ok_or_else(|| {
            let subject = format!("{} has nothing there to put it on", top.display());
            no_room(
                at,
                subject,
                "make an empty one there, or choose a path outside it",
            )
        })
    }
}

fn rebased(path: &Path, from: &Path, to: &Path) -> Option<PathBuf> {
    Some(to.iter().chain(path.strip_prefix(from).ok()?).collect())
}

/// Without `.` and `..`, as if there were no links.
pub(crate) fn lexical(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => _ = plain.pop(),
            name => plain.push(name),
        }
    }
    plain
}

fn target(given: &Path) -> Result<PathBuf, SandboxError> {
    let (path, text) = (lexical(given), given.as_os_str().as_encoded_bytes());
    let is_kernels = ["/proc", "/dev", "/sys"]
        .iter()
        .any(|it| path.starts_with(it));
    let subject = match () {
        () if !given.has_root() || path != given => "it is not an absolute path without ..",
        () if path.parent().is_none() => "that is the root itself",
        () if is_kernels => "the sandbox has its own /proc, /dev and /sys",
        () if text.contains(&0) || text.len() > 1024 => "it is no path of at most 1,024 bytes",
        () => return Ok(path),
    };
    Err(no_room(given, subject.into(), "give a path such as /data"))
}

fn no_room(at: &Path, subject: String, recovery: &str) -> SandboxError {
    let action = format!("put something at {:.200}", at.to_string_lossy());
    SandboxError::invalid_args(action, subject, recovery)
}
