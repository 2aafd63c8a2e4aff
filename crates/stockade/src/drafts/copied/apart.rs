//! Where the pools of copies are.
//!
//! Cargo, npm and others read settings from every directory above a project. Above a copy in the
//! home they would find the user's own, which a confined command cannot read.

use std::path::{Path, PathBuf};

use crate::base::places::Places;

const COPIES: &str = "copies";

/// Each that may hold copies for this state directory.
pub fn pools(state: &Path) -> impl Iterator<Item = PathBuf> {
    [state.join(COPIES)].into_iter().chain(apart(state))
}

/// Other users can put files above a pool that is apart, so only a confined command gets that one.
pub fn pool_for(places: &Places, is_confined: bool) -> PathBuf {
    let state = &places.state;
    let is_needed = is_confined && state.starts_with(&places.home);
    let made = || {
        #[cfg(target_os = "linux")]
        make(state);
        apart(state)
    };
    (is_needed.then(made).flatten()).unwrap_or_else(|| state.join(COPIES))
}

#[cfg(not(target_os = "linux"))]
fn apart(_: &Path) -> Option<PathBuf> {
    None
}

/// None unless it is this user's alone, can run programs, and is on the disk that is watched.
#[cfg(target_os = "linux")]
fn apart(state: &Path) -> Option<PathBuf> {
    use std::os::unix::fs::MetadataExt;

    use rustix::fs::{StatVfsMountFlags, statvfs};

    let top = crate::base::places::apart();
    let (found, disk) = (top.symlink_metadata().ok()?, state.metadata().ok()?.dev());
    let is_private =
        found.uid() == rustix::process::geteuid().as_raw() && found.mode() & 0o077 == 0;
    let is_usable = found.is_dir()
        && found.dev() == disk
        && top.canonicalize().ok()? == top
        && !statvfs(&top)
            .ok()?
            .f_flag
            .contains(StatVfsMountFlags::NOEXEC);
    (is_private && is_usable).then(|| top.join(&crate::base::fingerprint::key_of(state)[16..]))
}

/// A link beside each pool names its state directory, and the pool goes once that has.
#[cfg(target_os = "linux")]
fn make(state: &Path) {
    use std::os::unix::fs::{DirBuilderExt, symlink};

    use crate::base::files::remove_all;
    use crate::base::paths::children;

    let top = crate::base::places::apart();
    let _ = std::fs::DirBuilder::new().mode(0o700).create(&top);
    let is_new =
        apart(state).is_some_and(|pool| symlink(state, pool.with_extension("state")).is_ok());
    for link in children(&top)
        .filter(|it| is_new && it.is_symlink() && matches!(it.try_exists(), Ok(false)))
    {
        let _ = remove_all(&link.with_extension("")).and_then(|()| remove_all(&link));
    }
}
