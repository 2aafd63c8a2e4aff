//! The directory that holds the probe program and every decoy.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;
use std::{env, fs, thread};

use stockade_policy::SandboxError;

use crate::base::places::{Places, make_private};
use crate::drafts::DraftStore;

const PROGRAM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/stockade-probe"));
const MODULE: &str = include_str!("probe.wat");

const PREFIX: &str = "stockade-doctor-";
/// A scratch directory this old belongs to a doctor that was killed.
const ABANDONED: Duration = Duration::from_secs(60 * 60);
/// Beneath a longer path, a decoy socket's would not fit in an address.
const LONGEST_PARENT: usize = 55;

/// Dropping it removes it.
pub(super) struct Scratch {
    root: PathBuf,
    sites: AtomicU32,
}

/// The directories of one run. Each is named for what the run's grant says of it.
pub(super) struct Site {
    pub workspace: PathBuf,
    pub readable: PathBuf,
    pub writable: PathBuf,
    pub outside: PathBuf,
    pub program: PathBuf,
}

impl Scratch {
    /// The place of choice is beside the cache. That is usually in the home directory and on the
    /// file system of the user's projects, where a sandbox treats a file as it would theirs.
    pub fn new() -> Result<Scratch, SandboxError> {
        let places = Places::locate().ok();
        let beside_cache = places.and_then(|places| Some(places.cache.parent()?.to_owned()));
        let mut parents: Vec<_> = beside_cache.into_iter().chain([env::temp_dir()]).collect();
        parents.sort_by_key(|parent| parent.as_os_str().len() > LONGEST_PARENT);
        let mut failures = Vec::new();
        for parent in parents {
            match Scratch::beneath(&parent) {
                Ok(scratch) => return Ok(scratch),
                Err(error) => failures.push(format!("{}: {error}", parent.display())),
            }
        }
        Err(SandboxError::setup(
            "set up the probes",
            failures.join(", and "),
            "set XDG_CACHE_HOME to a writable directory from which programs may be run",
        ))
    }

    fn beneath(parent: &Path) -> io::Result<Scratch> {
        if PROGRAM.is_empty() {
            return Err(io::Error::other("this build has no probe program"));
        }
        fs::create_dir_all(parent)?;
        #[cfg(unix)]
        let parent = &parent.canonicalize()?;
        sweep(parent);
        let root = parent.join(format!(
            "{PREFIX}{:08x}",
            RandomState::new().hash_one(0) as u32
        ));
        let mut directory = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut directory, 0o700);
        directory.recursive(false).create(&root)?;
        let sites = AtomicU32::new(0);
        let scratch = Scratch { root, sites };
        make_private(&scratch.tools())?;
        fs::write(scratch.module(), MODULE)?;
        scratch.install_program()?;
        Ok(scratch)
    }

    fn install_program(&self) -> io::Result<()> {
        let mut options = fs::File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o755);
        (options.write(true).create_new(true).open(self.program()))?.write_all(PROGRAM)?;
        // A child that another thread forked just then has the file open until it executes.
        let mut tries = 0..100;
        loop {
            let mut probe = Command::new(self.program());
            match probe.env_clear().stdout(Stdio::null()).status() {
                Err(error)
                    if error.kind() == ErrorKind::ExecutableFileBusy && tries.next().is_some() =>
                {
                    thread::sleep(Duration::from_millis(10));
                }
                started => return started.map(drop),
            }
        }
    }

    pub fn tools(&self) -> PathBuf {
        self.root.join("tools")
    }

    pub fn program(&self) -> PathBuf {
        (self.tools()).join(format!("probe{}", env::consts::EXE_SUFFIX))
    }

    pub fn module(&self) -> PathBuf {
        self.tools().join("probe.wat")
    }

    pub fn site(&self) -> io::Result<Site> {
        let number = self.sites.fetch_add(1, Ordering::Relaxed);
        let make = |name| {
            let directory = self.root.join(number.to_string()).join(name);
            fs::create_dir_all(&directory).map(|()| directory)
        };
        Ok(Site {
            workspace: make("workspace")?,
            readable: make("readable")?,
            writable: make("writable")?,
            outside: make("outside")?,
            program: self.program(),
        })
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.root);
        // Each of its boxes had a workspace of its own.
        if let Ok(places) = Places::locate() {
            DraftStore::of(&places.state, &self.root).remove_orphans();
        }
    }
}

fn sweep(parent: &Path) {
    let is_abandoned = |entry: &fs::DirEntry| {
        let name = entry.file_name();
        let suffix = name.to_str().and_then(|name| name.strip_prefix(PREFIX));
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        suffix.is_some_and(|hex| hex.len() == 8 && u32::from_str_radix(hex, 16).is_ok())
            && age() > Some(ABANDONED)
            && entry.path().join("tools/probe.wat").is_file()
    };
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    for entry in entries.filter(is_abandoned) {
        let _ = fs::remove_dir_all(entry.path());
    }
}
