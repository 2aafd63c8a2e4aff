//! Collects what init saw of a traced or hermetic run.

mod verdicts;

use std::collections::HashSet;
use std::ffi::{CStr, OsStr};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use rustix::io::{Errno, retry_on_intr};
use rustix::net::{self, AddressFamily, Shutdown, SocketFlags, SocketType};
use stockade_sys::seccomp::Watch;
use stockade_sys::wire::{Intent, MAX_SIGHTING, Sighting, Wire};

pub(crate) use verdicts::Verdicts;

/// How many bytes of distinct sightings of each kind are kept.
const MAX_KEPT: usize = 16 << 20;

/// Each thing once, in the order in which it was first seen.
#[derive(Default)]
pub(crate) struct Sightings {
    /// The path by which each program was started, and its real one.
    programs: Vec<(PathBuf, PathBuf)>,
    failures: Vec<(PathBuf, Intent, Errno)>,
    /// Each `struct sockaddr`.
    connections: Vec<Vec<u8>>,
    is_incomplete: bool,
}

pub(crate) struct Tracer {
    pub watch: Watch,
    ours: Arc<OwnedFd>,
    theirs: OwnedFd,
    reader: Option<JoinHandle<Sightings>>,
}

impl Tracer {
    pub fn start(watch: Watch) -> io::Result<Option<Tracer>> {
        if watch == Watch::Nothing {
            return Ok(None);
        }
        let (kind, flags) = (SocketType::SEQPACKET, SocketFlags::CLOEXEC);
        let (ours, theirs) = net::socketpair(AddressFamily::UNIX, kind, flags, None)?;
        let ours = Arc::new(ours);
        let socket = ours.clone();
        let reader = Some(thread::Builder::new().spawn(move || collect(&socket))?);
        Ok(Some(Tracer {
            watch,
            ours,
            theirs,
            reader,
        }))
    }

    /// The socket on which init reports.
    pub fn socket(&self) -> BorrowedFd<'_> {
        self.theirs.as_fd()
    }

    /// Call it once every process has ended.
    pub fn finish(&mut self) -> Sightings {
        let _ = net::shutdown(&self.ours, Shutdown::Read);
        let joined = self.reader.take().and_then(|reader| reader.join().ok());
        joined.unwrap_or_default()
    }
}

impl Drop for Tracer {
    fn drop(&mut self) {
        self.finish();
    }
}

fn collect(socket: &OwnedFd) -> Sightings {
    let path_of = |text: &CStr| {
        Path::new(OsStr::from_bytes(text.to_bytes()))
            .components()
            .collect()
    };
    let (mut sightings, mut seen) = (Sightings::default(), HashSet::<Vec<u8>>::new());
    let mut kept = [0; 2];
    let mut buffer = [0; MAX_SIGHTING];
    while let Ok(length @ 1..) = retry_on_intr(|| rustix::io::read(socket, &mut buffer)) {
        let message = &buffer[..length];
        let Some(sighting) = Sighting::take(&mut { message }).filter(|_| !seen.contains(message))
        else {
            continue;
        };
        // A flood of failed lookups must not crowd out the programs.
        let kept = &mut kept[usize::from(matches!(sighting, Sighting::Executed { .. }))];
        if *kept > MAX_KEPT {
            sightings.is_incomplete = true;
            continue;
        }
        *kept += length + 128;
        seen.insert(message.into());
        match sighting {
            Sighting::Executed { path, real } => {
                sightings.programs.push((path_of(path), path_of(real)))
            }
            Sighting::Failed {
                path,
                intent,
                errno,
            } => {
                let errno = Errno::from_raw_os_error(errno);
                sightings.failures.push((path_of(path), intent, errno));
            }
            Sighting::Connected { address } => sightings.connections.push(address.into()),
        }
    }
    sightings
}
