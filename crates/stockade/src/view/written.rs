//! Remembers the directories that were granted for writing. A link or a script that appeared in one
//! since may be a command's, whatever the present run is granted.
//!
//! Each has a link to it in the state directory, which is as old as the first such grant.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use super::{Entry, View};
use crate::base::paths::children;
use crate::base::places::{Places, make_private};

fn records(places: &Places) -> PathBuf {
    places.state.join("written")
}

fn name_for(directory: &Path) -> String {
    let hash = sha1_smol::Sha1::from(directory.as_os_str().as_bytes());
    hash.digest().to_string()
}

fn changed(path: &Path) -> Option<(i64, i64)> {
    let found = path.symlink_metadata().ok()?;
    Some((found.ctime(), found.ctime_nsec()))
}

pub(super) fn record(view: &View, places: &Places) {
    record_all(view.paths_with(Entry::Write), places);
}

/// What a command makes in its workspace reaches the host by `apply`. A work tree needs no record,
/// as nothing in one is believed.
pub(super) fn record_workspace(view: &View) {
    let plain = (view.workspace.as_deref()).filter(|it| !it.join(".git").exists());
    if let Some((workspace, places)) = plain.and_then(|it| Some((it, Places::locate().ok()?))) {
        record_all([workspace].into_iter(), &places);
    }
}

/// Where this fails the state directory is unusable, and the run is refused for that.
fn record_all<'a>(written: impl Iterator<Item = &'a Path>, places: &Places) {
    let records = records(places);
    let named = written.map(|path| (path, records.join(name_for(path))));
    let new = named.filter(|(path, record)| changed(record).is_none() && path.is_dir());
    let new: Vec<_> = new.collect();
    if new.is_empty() || places.ensure_state().is_err() || make_private(&records).is_err() {
        return;
    }
    for dangling in children(&records).filter(|it| matches!(it.try_exists(), Ok(false))) {
        let _ = fs::remove_file(dangling);
    }
    for (path, record) in new {
        let _ = symlink(path, record);
    }
}

pub(super) struct Written(Option<PathBuf>);

impl Written {
    pub fn load() -> Written {
        let records = Places::locate().ok().map(|places| records(&places));
        Written(records.filter(|records| records.is_dir()))
    }

    /// Whether a command may have made `source`, in a directory that does not hold `target`.
    pub fn can_redirect(&self, source: &Path, target: &Path) -> bool {
        let Some(records) = &self.0 else {
            return false;
        };
        let above = source.ancestors().skip(1);
        let above = above.take_while(|at| !target.starts_with(at));
        let since = above.filter_map(|at| changed(&records.join(name_for(at))));
        since
            .min()
            .is_some_and(|since| changed(source) >= Some(since))
    }
}
