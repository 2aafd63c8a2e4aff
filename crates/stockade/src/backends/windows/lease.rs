//! A run's AppContainer and its grants, which are taken back however the run ends.
//!
//! Both outlive a process. So each is written down before it is made, in a file that the run keeps
//! locked, and the next run clears up after any file that is not locked.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::plan::Grant;
use crate::base::stored_path;

const PREFIX: &str = "stockade.";

/// What is asked of Windows. Undoing what was never done succeeds.
pub(super) trait System {
    fn create(&self, container: &str) -> io::Result<()>;
    fn delete(&self, container: &str) -> io::Result<()>;
    fn grant(&self, container: &str, grant: &Grant) -> io::Result<()>;
    fn revoke(&self, container: &str, path: &Path) -> io::Result<()>;
}

#[derive(Debug)]
pub(super) enum Failure {
    Record(io::Error),
    Container(io::Error),
    Grant(PathBuf, io::Error),
}

#[derive(Default, Serialize, Deserialize)]
struct Record {
    #[serde(with = "stored_path::list")]
    granted: Vec<PathBuf>,
}

pub(super) struct Lease<S: System> {
    system: S,
    directory: PathBuf,
    pub container: String,
    record: Record,
    _locked: File,
}

impl<S: System> Lease<S> {
    /// `directory` holds the records, and `id` is unique among runs.
    pub fn take(system: S, directory: &Path, id: &str, grants: &[Grant]) -> Result<Self, Failure> {
        let container = format!("{PREFIX}{id}");
        let record = Record {
            granted: grants.iter().map(|grant| grant.path.clone()).collect(),
        };
        let turn = turn(directory).map_err(Failure::Record)?;
        sweep(&system, directory);
        let locked = write(&directory.join(&container), &record).map_err(Failure::Record)?;
        let mut lease = Lease {
            system,
            directory: directory.into(),
            container,
            record: Record::default(),
            _locked: locked,
        };
        let made = lease.make(grants);
        // Dropping the lease takes a turn of its own.
        drop(turn);
        made.map(|()| lease)
    }

    fn make(&mut self, grants: &[Grant]) -> Result<(), Failure> {
        (self.system.create(&self.container)).map_err(Failure::Container)?;
        grants.iter().try_for_each(|grant| {
            // One that fails may have reached some of what is beneath it.
            self.record.granted.push(grant.path.clone());
            let granted = self.system.grant(&self.container, grant);
            granted.map_err(|error| Failure::Grant(grant.path.clone(), error))
        })
    }
}

impl<S: System> Drop for Lease<S> {
    fn drop(&mut self) {
        if let Ok(_turn) = turn(&self.directory) {
            undo(&self.system, &self.directory, &self.container, &self.record);
        }
    }
}

/// A list is changed by reading it and writing it back, so two runs must not do that at once.
fn turn(directory: &Path) -> io::Result<File> {
    fs::create_dir_all(directory)?;
    let mut options = File::options();
    let file = (options.write(true).create(true).truncate(false)).open(directory.join("turn"))?;
    file.lock().map(|()| file)
}

fn write(path: &Path, record: &Record) -> io::Result<File> {
    let mut file = File::create_new(path)?;
    file.lock()?;
    file.write_all(&serde_json::to_vec(record)?)?;
    file.sync_all().map(|()| file)
}

fn sweep(system: &impl System, directory: &Path) {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    for container in names.filter(|name| name.starts_with(PREFIX)) {
        let mut text = Vec::new();
        let read = File::open(directory.join(&container)).and_then(|mut file| {
            file.try_lock()?;
            file.read_to_end(&mut text)
        });
        if read.is_ok() {
            // A run that died while it wrote had made nothing yet.
            let record = serde_json::from_slice(&text).unwrap_or_default();
            undo(system, directory, &container, &record);
        }
    }
}

/// The record stays for the next sweep unless everything is gone.
fn undo(system: &impl System, directory: &Path, container: &str, record: &Record) {
    let revoked = (record.granted.iter().rev()).map(|path| system.revoke(container, path));
    // Where Stockade may not change a list, or there is none, it granted nothing.
    let is_left = |outcome: &io::Result<()>| {
        use ErrorKind::{NotFound, PermissionDenied, Unsupported};
        (outcome.as_ref())
            .is_err_and(|it| !matches!(it.kind(), NotFound | PermissionDenied | Unsupported))
    };
    let grants_left = revoked.filter(is_left).count();
    let profile_is_left =
        (system.delete(container)).is_err_and(|it| it.kind() != ErrorKind::Unsupported);
    if grants_left == 0 && !profile_is_left {
        let _ = fs::remove_file(directory.join(container));
    }
}

#[cfg(test)]
mod tests {
    use std::cell::{Cell, RefCell};
    use std::collections::BTreeSet;

    use super::*;

    /// Holds a line for each container and each grant.
    #[derive(Default)]
    struct Model {
        in_force: RefCell<BTreeSet<String>>,
        fails_at: Cell<Option<&'static str>>,
    }

    impl Model {
        fn set(&self, line: String, is_set: bool) -> io::Result<()> {
            if self.fails_at.get().is_some_and(|end| line.ends_with(end)) {
                return Err(ErrorKind::ResourceBusy.into());
            }
            let mut in_force = self.in_force.borrow_mut();
            in_force.remove(&line);
            in_force.extend(is_set.then_some(line));
            Ok(())
        }

        fn lines(&self) -> Vec<String> {
            self.in_force.borrow().iter().cloned().collect()
        }
    }

    impl System for &Model {
        fn create(&self, container: &str) -> io::Result<()> {
            self.set(container.into(), true)
        }
        fn delete(&self, container: &str) -> io::Result<()> {
            self.set(container.into(), false)
        }
        fn grant(&self, container: &str, grant: &Grant) -> io::Result<()> {
            self.set(format!("{container} {}", grant.path.display()), true)
        }
        fn revoke(&self, container: &str, path: &Path) -> io::Result<()> {
            self.set(format!("{container} {}", path.display()), false)
        }
    }

    fn take<'a>(model: &'a Model, at: &Path, id: &str) -> Result<Lease<&'a Model>, Failure> {
        let grant = |path: &str| Grant {
            path: path.into(),
            writes: true,
        };
        Lease::take(model, at, id, &[grant("x"), grant("y")])
    }

    fn records(directory: &Path) -> usize {
        fs::read_dir(directory).unwrap().count() - 1
    }

    #[test]
    fn a_run_takes_back_its_own_grants_and_no_others() {
        let (model, state) = (Model::default(), tempfile::tempdir().unwrap());
        let first = take(&model, state.path(), "a").unwrap();
        drop(take(&model, state.path(), "b").unwrap());
        assert_eq!(
            model.lines(),
            ["stockade.a", "stockade.a x", "stockade.a y"]
        );
        drop(first);
        assert_eq!((model.lines().len(), records(state.path())), (0, 0));
    }

    #[test]
    fn the_next_run_clears_up_after_one_that_was_killed() {
        let (model, state) = (Model::default(), tempfile::tempdir().unwrap());
        let killed = take(&model, state.path(), "a").unwrap();
        killed._locked.unlock().unwrap();
        std::mem::forget(killed);
        fs::write(state.path().join("stockade.cut"), r#"{"gran"#).unwrap();
        assert_eq!(model.lines().len(), 3);
        drop(take(&model, state.path(), "b").unwrap());
        assert_eq!((model.lines().len(), records(state.path())), (0, 0));
    }

    #[test]
    fn a_failure_is_a_refusal_and_what_it_leaves_is_tried_again() {
        let (model, state) = (Model::default(), tempfile::tempdir().unwrap());
        model.fails_at.set(Some("stockade.a"));
        let refused = take(&model, state.path(), "a").err();
        assert!(
            matches!(refused, Some(Failure::Container(it)) if it.kind() == ErrorKind::ResourceBusy)
        );
        model.fails_at.set(Some("y"));
        let refused = take(&model, state.path(), "b").err();
        assert!(
            matches!(refused, Some(Failure::Grant(path, it)) if path == Path::new("y") && it.kind() == ErrorKind::ResourceBusy)
        );
        assert!(model.lines().is_empty() && records(state.path()) > 0);
        model.fails_at.set(None);
        drop(take(&model, state.path(), "c").unwrap());
        assert_eq!(records(state.path()), 0);
    }

    #[test]
    fn nothing_is_made_that_could_not_be_written_down() {
        let (model, file) = (Model::default(), tempfile::NamedTempFile::new().unwrap());
        assert!(matches!(
            take(&model, file.path(), "a"),
            Err(Failure::Record(it)) if it.kind() == ErrorKind::AlreadyExists
        ));
        assert!(model.lines().is_empty());
    }
}
