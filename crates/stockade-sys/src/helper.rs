//! The library's end of the helper: starting it, and the socket between them.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, Mutex, OnceLock};

use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};
use rustix::io::Errno;
use rustix::net::{self, SendFlags, Shutdown};
use rustix::process::{Pid, Resource};
use rustix::thread::{sched_getaffinity, sched_getcpu, sched_setaffinity};

use crate::helper_file::HelperFile;
use crate::passing::{receive_descriptors, send_descriptors, socket_pair};
use crate::reaper;
use crate::spawn::spawn;
use crate::wire::{Control, MAX_MESSAGE, MAX_SENT, Report, Wire, encode};

/// Set only in a process that ends with its run.
static PRESPAWNED: OnceLock<Mutex<Option<Helper>>> = OnceLock::new();

/// Says that this process is about to make a run, and ends with it. The first helper then loads
/// while the caller reads its arguments, and no thread need reap any.
pub fn expect_one_run() {
    let _ = PRESPAWNED.set(Mutex::new(Helper::spawn().ok()));
}

/// A running helper. Dropping it ends the sandbox.
#[derive(Debug)]
pub struct Helper {
    /// A leader has none.
    monitor: Option<Pid>,
    channel: Channel,
}

/// Sends control messages to a sandbox, from any thread.
#[derive(Clone, Debug)]
pub struct Channel(Arc<OwnedFd>);

impl Helper {
    /// Starts a helper, which waits for its plan.
    pub fn spawn() -> io::Result<Helper> {
        if let Some(helper) = PRESPAWNED.get().and_then(|it| it.lock().ok()?.take()) {
            return Ok(helper);
        }
        let (ours, theirs) = socket_pair()?;
        let theirs = match theirs.as_raw_fd() {
            0..=2 => rustix::io::fcntl_dupfd_cloexec(theirs, 3)?,
            _ => theirs,
        };
        let monitor = spawn(program()?.as_fd(), theirs.as_fd())?;
        let _ = move_to_another_cpu(monitor);
        if let Some(limit) = crate::open_files::original() {
            let _ = rustix::process::prlimit(Some(monitor), Resource::Nofile, limit);
        }
        let channel = Channel(Arc::new(ours));
        reaper::add(monitor, &channel.0);
        let monitor = Some(monitor);
        Ok(Helper { monitor, channel })
    }

    /// Has the box that serves `requests` fork a leader, which waits for its plan.
    pub fn lead(requests: BorrowedFd<'_>) -> io::Result<Helper> {
        let (ours, theirs) = socket_pair()?;
        send_descriptors(requests, &[0], &[theirs.as_fd()])?;
        let (monitor, channel) = (None, Channel(Arc::new(ours)));
        Ok(Helper { monitor, channel })
    }

    /// The monitor's process id.
    pub fn id(&self) -> u32 {
        Pid::as_raw(self.monitor) as u32
    }

    /// The channel for control messages to this sandbox.
    pub fn channel(&self) -> &Channel {
        &self.channel
    }

    /// Sends the encoded steps, with the descriptors that they refer to.
    pub fn send_plan(&self, plan: &[u8], descriptors: &[BorrowedFd<'_>]) -> io::Result<()> {
        let mut file = File::from(memfd_create("stockade-plan", MemfdFlags::CLOEXEC)?);
        file.write_all(plan)?;
        let all = [&[file.as_fd()], descriptors].concat();
        send_descriptors(self.as_fd(), &plan.len().to_ne_bytes(), &all).map(drop)
    }

    /// Once the run has ended, has these closed with the helper and not by the caller. Nothing
    /// reads them: they wait in the socket.
    pub fn close_later(&self, descriptors: Vec<OwnedFd>) {
        for some in descriptors.chunks(MAX_SENT) {
            let borrowed: Vec<_> = some.iter().map(AsFd::as_fd).collect();
            let _ = send_descriptors(self.as_fd(), &[u8::MAX], &borrowed);
        }
    }

    /// Waits for the next report and any descriptor with it. `None` means that the helper died.
    pub fn receive(&self) -> Option<(Report, Option<OwnedFd>)> {
        let mut bytes = [0; MAX_MESSAGE];
        let mut descriptors = Vec::new();
        let length = loop {
            match receive_descriptors(self.as_fd(), &mut bytes, &mut descriptors) {
                // A helper that failed left a part unread. Its last report comes after this error.
                Err(error) if error.kind() == io::ErrorKind::ConnectionReset => {}
                received => break received.ok()?,
            }
        };
        Some((Report::take(&mut &bytes[..length])?, descriptors.pop()))
    }
}

impl AsFd for Helper {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.channel.0.as_fd()
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        let _ = net::shutdown(&*self, Shutdown::Both);
        // Taking the namespaces down costs a millisecond or more, which no caller need wait for.
        if let Some(monitor) = self.monitor.filter(|_| PRESPAWNED.get().is_none()) {
            reaper::reap_later(monitor);
        }
    }
}

impl Channel {
    /// Sends a message without waiting. A sandbox that has ended ignores it.
    pub fn send(&self, control: Control) {
        let mut room = [0; MAX_MESSAGE];
        let bytes = encode(&control, &mut room);
        let _ = net::send(&self.0, bytes, SendFlags::NOSIGNAL | SendFlags::DONTWAIT);
    }

    /// Has the monitor kill every process. Reports still arrive.
    pub fn kill(&self) {
        let _ = net::shutdown(&self.0, Shutdown::Write);
    }
}

/// A new process may be queued behind its parent while another core is idle, and the two are meant
/// to work at once. It starts nothing before it has its plan, by when its affinity is restored.
fn move_to_another_cpu(helper: Pid) -> rustix::io::Result<()> {
    let allowed = sched_getaffinity(None)?;
    let mut others = allowed;
    others.unset(sched_getcpu());
    sched_setaffinity(Some(helper), &others)?;
    sched_setaffinity(Some(helper), &allowed)
}

/// The helper program, opened once for the process: its installed copy, or else a sealed memfd.
fn program() -> io::Result<&'static File> {
    static OPENED: OnceLock<File> = OnceLock::new();
    if let Some(file) = OPENED.get() {
        return Ok(file);
    }
    let own = HelperFile::own()?;
    let file = own.open_installed().map_or_else(|| seal(own.bytes), Ok)?;
    Ok(OPENED.get_or_init(|| file))
}

fn seal(program: &[u8]) -> io::Result<File> {
    let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
    let memfd = match memfd_create("stockade-init", flags | MemfdFlags::EXEC) {
        // Before Linux 6.3 the flag is unknown, and every memfd is executable.
        Err(Errno::INVAL) => memfd_create("stockade-init", flags),
        result => result,
    };
    // Starting the helper replaces the three lowest descriptors before it opens this one.
    let mut file = File::from(rustix::io::fcntl_dupfd_cloexec(memfd?, 3)?);
    file.write_all(program)?;
    let seals = SealFlags::WRITE | SealFlags::GROW | SealFlags::SHRINK | SealFlags::SEAL;
    fcntl_add_seals(&file, seals)?;
    Ok(file)
}
