//! The library's end of the helper: starting it, and the socket between them.

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, Mutex, OnceLock};

use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, Shutdown, SocketFlags, SocketType,
};
use rustix::process::{Pid, Resource};
use rustix::thread::{sched_getaffinity, sched_getcpu, sched_setaffinity};

use crate::reaper;
use crate::spawn::spawn;
use crate::wire::{Control, MAX_MESSAGE, MAX_SENT, Report, Wire, encode};

const PROGRAM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/stockade-init"));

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
    monitor: Pid,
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
        let (kind, flags) = (SocketType::SEQPACKET, SocketFlags::CLOEXEC);
        let (ours, theirs) = net::socketpair(AddressFamily::UNIX, kind, flags, None)?;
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
        Ok(Helper { monitor, channel })
    }

    /// The monitor's process id.
    pub fn id(&self) -> u32 {
        self.monitor.as_raw_pid() as u32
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
        self.send_descriptors(&plan.len().to_ne_bytes(), &all)
    }

    /// Once the run has ended, has these closed with the helper and not by the caller. Nothing
    /// reads them: they wait in the socket.
    pub fn close_later(&self, descriptors: Vec<OwnedFd>) {
        for some in descriptors.chunks(MAX_SENT) {
            let borrowed: Vec<_> = some.iter().map(AsFd::as_fd).collect();
            let _ = self.send_descriptors(&[u8::MAX], &borrowed);
        }
    }

    fn send_descriptors(&self, bytes: &[u8], all: &[BorrowedFd<'_>]) -> io::Result<()> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_SENT + 1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if all.len() > MAX_SENT + 1 || !control.push(SendAncillaryMessage::ScmRights(all)) {
            return Err(Errno::MFILE.into());
        }
        let message = [IoSlice::new(bytes)];
        retry_on_intr(|| net::sendmsg(self, &message, &mut control, SendFlags::NOSIGNAL))?;
        Ok(())
    }

    /// Waits for the next report and any descriptor with it. `None` means that the helper died.
    pub fn receive(&self) -> Option<(Report, Option<OwnedFd>)> {
        let mut bytes = [0; MAX_MESSAGE];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let received = loop {
            let message = &mut [IoSliceMut::new(&mut bytes)];
            match net::recvmsg(self, message, &mut control, RecvFlags::CMSG_CLOEXEC) {
                // A helper that failed left a part unread. Its last report comes after this error.
                Err(Errno::INTR | Errno::CONNRESET) => {}
                received => break received,
            }
        };
        let report = Report::take(&mut &bytes[..received.ok()?.bytes])?;
        let descriptor = control.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
            _ => None,
        });
        Some((report, descriptor))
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
        if PRESPAWNED.get().is_none() {
            reaper::reap_later(self.monitor);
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

/// The helper program in a sealed memfd, made once for the process.
fn program() -> io::Result<&'static File> {
    static SEALED: OnceLock<File> = OnceLock::new();
    if let Some(file) = SEALED.get() {
        return Ok(file);
    }
    let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
    let memfd = match memfd_create("stockade-init", flags | MemfdFlags::EXEC) {
        // Before Linux 6.3 the flag is unknown, and every memfd is executable.
        Err(Errno::INVAL) => memfd_create("stockade-init", flags),
        result => result,
    };
    // Starting the helper replaces the three lowest descriptors before it opens this one.
    let mut file = File::from(rustix::io::fcntl_dupfd_cloexec(memfd?, 3)?);
    file.write_all(PROGRAM)?;
    let seals = SealFlags::WRITE | SealFlags::GROW | SealFlags::SHRINK | SealFlags::SEAL;
    fcntl_add_seals(&file, seals)?;
    Ok(SEALED.get_or_init(|| file))
}
