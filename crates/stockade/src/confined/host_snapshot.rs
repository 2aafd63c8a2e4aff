//! What a sandbox took from the host when it was set up, beside its view.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Resource, Rlimit, getpriority_process, getrlimit};

use crate::view::{Entry, View};

/// The lines of a thread's status that its children inherit.
#[rustfmt::skip]
const INHERITED: &[&str] = &["Umask", "Uid", "Gid", "Groups", "CapEff", "NoNewPrivs", "Seccomp", "Cpus_allowed"];

#[rustfmt::skip]
const LIMITS: [Resource; 7] = [
    Resource::As, Resource::Cpu, Resource::Data, Resource::Fsize, Resource::Nofile,
    Resource::Nproc, Resource::Stack,
];

/// Note it before the set-up, so that a change during the set-up counts as a change.
pub(super) struct HostSnapshot {
    /// It polls as urgent once a mount has come or gone.
    host_mounts: File,
    /// Each path that is shown or hidden, and the directories above it.
    paths: Vec<(PathBuf, Option<Identity>)>,
    caller: Caller,
}

/// A file's device, inode, mode, owner and group.
type Identity = (u64, u64, u32, u32, u32);

#[derive(PartialEq)]
struct Caller {
    status: String,
    priority: Option<i32>,
    limits: [Rlimit; LIMITS.len()],
    variables: Vec<(OsString, OsString)>,
}

impl HostSnapshot {
    pub fn of(view: &View) -> Option<HostSnapshot> {
        let host_mounts = File::open("/proc/self/mountinfo").ok()?;
        // A file of the run's own may be mounted on the host's, and goes when that is replaced.
        let depends_on_host =
            |entry: &Entry| entry.shows_host() || matches!(entry, Entry::File(_) | Entry::Alias(_));
        let shown = view.entries.iter().filter(|(_, it)| depends_on_host(it));
        let named = (shown.map(|(path, _)| path)).chain(view.hidden.iter().map(PathBuf::as_path));
        let paths: BTreeSet<&Path> = named.flat_map(Path::ancestors).collect();
        let noted = |path: &Path| (path.to_owned(), identify(path));
        Some(HostSnapshot {
            host_mounts,
            paths: paths.into_iter().map(noted).collect(),
            caller: Caller::now()?,
        })
    }

    /// Whether a set-up on this thread would find the same.
    pub fn holds(&self) -> bool {
        let mut mounts = [PollFd::new(&self.host_mounts, PollFlags::PRI)];
        poll(&mut mounts, Some(&Timespec::default())) == Ok(0)
            && (self.paths.iter()).all(|(path, noted)| identify(path) == *noted)
            && Caller::now().is_some_and(|caller| caller == self.caller)
    }
}

fn identify(path: &Path) -> Option<Identity> {
    let it = path.symlink_metadata().ok()?;
    Some((it.dev(), it.ino(), it.mode(), it.uid(), it.gid()))
}

impl Caller {
    fn now() -> Option<Caller> {
        let mut status = Vec::with_capacity(4 << 10);
        let mut file = File::open("/proc/thread-self/status").ok()?.take(u64::MAX);
        file.read_to_end(&mut status).ok()?;
        let is_inherited = |line: &&str| INHERITED.iter().any(|name| line.starts_with(name));
        let status = String::from_utf8_lossy(&status);
        Some(Caller {
            status: status.split_inclusive('\n').filter(is_inherited).collect(),
            priority: getpriority_process(None).ok(),
            limits: LIMITS.map(getrlimit),
            variables: std::env::vars_os().collect(),
        })
    }
}
