//! A cgroup's files.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::base::os::is_shortage;

/// A controller's directory with its ceiling set, or why there is none.
pub(super) type Controller = Result<PathBuf, String>;

/// What either version gives a run. Dropping it removes the directories.
pub(super) struct Directories {
    /// The name of each, and those that dead runs may have left beside them.
    pub name: String,
    stale: Vec<String>,
    pub memory: Controller,
    pub cpu: Controller,
    pub pids: Controller,
    /// Where processor time is counted.
    pub accounting: Option<PathBuf>,
    /// Each one that was made, with the file by which init joins it.
    pub made: Vec<(PathBuf, File)>,
}

impl Directories {
    pub fn new(run: &str, dead_runs: &[String]) -> Directories {
        let absent = || Err("no writable cgroup".to_owned());
        Directories {
            name: format!("stockade-{run}"),
            stale: Vec::from_iter(dead_runs.iter().map(|run| format!("stockade-{run}"))),
            memory: absent(),
            cpu: absent(),
            pids: absent(),
            accounting: None,
            made: Vec::new(),
        }
    }

    /// Makes the run's cgroup in `parent`, once, and removes those of runs that died.
    pub fn make_in(
        &mut self,
        parent: &Path,
        open: fn(&Path) -> io::Result<File>,
    ) -> io::Result<PathBuf> {
        let directory = parent.join(&self.name);
        if self.made.iter().all(|(made, _)| *made != directory) {
            for name in &self.stale {
                let _ = fs::remove_dir(parent.join(name));
            }
            fs::create_dir(&directory)?;
            let file = open(&directory).inspect_err(|_| drop(fs::remove_dir(&directory)))?;
            self.made.push((directory.clone(), file));
        }
        Ok(directory)
    }
}

impl Drop for Directories {
    fn drop(&mut self) {
        for (directory, _) in &self.made {
            let _ = fs::remove_dir(directory);
        }
    }
}

pub(super) fn read(directory: &Path, file: &str) -> io::Result<String> {
    let mut bytes = [0; 4096];
    let length = File::open(directory.join(file))?.read(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes[..length]).into_owned())
}

/// A file of numbers that stays open once it has been read, as a box reads some twice a command.
#[derive(Default)]
pub(super) struct Counter(OnceLock<File>);

impl Counter {
    /// The number on the line that starts with `key`.
    pub fn read(&self, directory: &Path, (file, key): (&str, &str)) -> Option<u64> {
        if self.0.get().is_none() {
            let _ = self.0.set(File::open(directory.join(file)).ok()?);
        }
        let mut bytes = [0; 4096];
        let length = self.0.get()?.read_at(&mut bytes, 0).ok()?;
        let mut lines = str::from_utf8(&bytes[..length]).ok()?.lines();
        lines.find_map(|line| line.strip_prefix(key)?.parse().ok())
    }
}

pub(super) fn write(directory: &Path, file: &str, value: impl ToString) -> io::Result<()> {
    let mut file = File::options().write(true).open(directory.join(file))?;
    file.write_all(value.to_string().as_bytes())
}

/// Words a failure to set up one controller. A shortage is no reason to go without it.
pub(super) fn controller(name: &str, set: io::Result<PathBuf>) -> io::Result<Controller> {
    let error = match set {
        Ok(directory) => return Ok(Ok(directory)),
        Err(error) if is_shortage(&error) => return Err(error),
        Err(error) => error,
    };
    Ok(Err(match error.kind() {
        io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => {
            "no writable cgroup".into()
        }
        _ => format!("the {name} controller cannot be used: {error}"),
    }))
}
