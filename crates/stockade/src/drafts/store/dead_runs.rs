//! What becomes of a run's directory when its process has gone.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::draft_store::RUNNING;
use super::record::Fault;
use super::runs::RUNS;
use super::{CACHE_PREFIX, DraftStore, Record};
use crate::base::files::{Lock, make_directory, names_in, remove_all};
use crate::drafts::copied::CopiedTrees;
use crate::drafts::layer::{UPPER, WORK, layer_directory};

/// Makes drafts of what dead runs wrote, removes the rest, and returns their ids.
pub fn sweep(state: &Path) -> Vec<String> {
    let remove = |(id, path, _lock): (String, PathBuf, Lock)| {
        store_run(state, &id, &path).ok()?;
        // The dead run's monitor may be removing a part of it at the same time.
        (0..3).find_map(|_| remove_all(&path).ok())?;
        Some(id)
    };
    dead_runs(state).filter_map(remove).collect()
}

/// The first half alone. The directories stay, for a run that will remove their cgroups too.
pub fn store_dead_runs(state: &Path) {
    for (id, path, _lock) in dead_runs(state) {
        let _ = store_run(state, &id, &path);
    }
}

fn dead_runs(state: &Path) -> impl Iterator<Item = (String, PathBuf, Lock)> {
    let runs = state.join(RUNS);
    let names = names_in(&runs);
    names.into_iter().flatten().filter_map(move |name| {
        let path = runs.join(&name);
        let lock = Lock::exclusive(&path).ok()??;
        #[cfg(target_os = "linux")]
        super::monitor::await_end(&lock);
        Some((name.into_string().ok()?, path, lock))
    })
}

/// Leaves nothing in `run` that is worth keeping, or fails. The draft is not settled here: that is
/// for a command in its own workspace, which can tell the user.
fn store_run(state: &Path, id: &str, run: &Path) -> io::Result<()> {
    let mut record = match Record::load(run) {
        Ok(record) => record,
        // The run was to keep nothing, or had yet to start.
        Err(Fault::Damaged(_)) => return Ok(()),
        Err(Fault::Unreadable(error)) => return Err(error),
        Err(Fault::OtherVersion(_)) => return Err(io::ErrorKind::Unsupported.into()),
    };
    // This comes first because it makes room.
    for name in names_in(run)? {
        if name.to_string_lossy().starts_with(CACHE_PREFIX) {
            remove_all(&run.join(name))?;
        }
    }
    CopiedTrees::rescue(state, run, record.began)?;
    let mut written = Vec::new();
    for root in &record.roots {
        let layer = layer_directory(run, root);
        remove_all(&layer.join(WORK))?;
        match names_in(&layer.join(UPPER)) {
            Ok(names) if names.is_empty() => {}
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            _ => written.push(root.clone()),
        }
    }
    if written.is_empty() {
        return Ok(());
    }
    if written != record.roots {
        record.roots = written;
        record.write(run)?;
    }
    // An empty mark needs no room on the disk, and stands for when the record says the run began.
    fs::File::create(run.join(RUNNING))?;
    let store = DraftStore::of(state, &record.workspace);
    store.put(run, id)?;
    store.flag_unsettled(true);
    make_directory(run).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::drafts::store::RunDirectory;

    #[test]
    fn a_sweep_takes_the_dead_and_spares_the_living() {
        let state = tempfile::tempdir().unwrap();
        let living = RunDirectory::create(state.path()).unwrap();
        fs::create_dir_all(state.path().join("runs/dead/upper")).unwrap();
        assert_eq!(sweep(state.path()), ["dead"]);
        assert!(living.path.exists());
        drop(living);
        assert_eq!(fs::read_dir(state.path().join(RUNS)).unwrap().count(), 0);
    }
}
