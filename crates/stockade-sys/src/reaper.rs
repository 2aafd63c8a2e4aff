//! Reaping helpers, so that none is left to a PID 1 that would not.

use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, Once, Weak};
use std::{process, thread};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::net::{Shutdown, shutdown};
use rustix::process::{Pid, PidfdFlags, WaitOptions, pidfd_open, waitpid};

/// The inode number that the kernel gives the first PID namespace.
const FIRST_PID_NAMESPACE: u64 = 0xefff_fffc;

/// How long an exit waits for one helper.
const TIMEOUT: Timespec = Timespec {
    tv_sec: 2,
    tv_nsec: 0,
};

struct Unreaped {
    monitor: Pid,
    socket: Weak<OwnedFd>,
    /// A fork of the caller must leave it to its parent.
    parent: u32,
}

static UNREAPED: Mutex<Vec<Unreaped>> = Mutex::new(Vec::new());

/// Whether orphans may stay zombies. A container's PID 1 is often a program that reaps nothing.
/// The machine's own does, and then no exit need wait for namespaces to be taken down.
fn is_in_a_container() -> bool {
    static ANSWER: std::sync::OnceLock<bool> = std::sync::OnceLock::new();
    *ANSWER.get_or_init(|| {
        !rustix::fs::stat("/proc/self/ns/pid").is_ok_and(|it| it.st_ino == FIRST_PID_NAMESPACE)
    })
}

pub(crate) fn add(monitor: Pid, socket: &Arc<OwnedFd>) {
    static REGISTER: Once = Once::new();
    if !is_in_a_container() {
        return;
    }
    REGISTER.call_once(|| {
        // SAFETY: `reap_all` takes no arguments, does not unwind, and lives as long as this code.
        unsafe { libc::atexit(reap_all) };
    });
    if let Ok(mut all) = UNREAPED.lock() {
        all.push(Unreaped {
            monitor,
            socket: Arc::downgrade(socket),
            parent: process::id(),
        });
    }
}

/// Waits for a helper that has been told to end, on a thread of its own.
pub(crate) fn reap_later(monitor: Pid) {
    let _ = thread::Builder::new().stack_size(64 << 10).spawn(move || {
        let _ = retry_on_intr(|| waitpid(Some(monitor), WaitOptions::empty()));
        if is_in_a_container()
            && let Ok(mut all) = UNREAPED.lock()
        {
            all.retain(|it| it.monitor != monitor);
        }
    });
}

extern "C" fn reap_all() {
    // In a fork, the lock may belong to a thread that is not there.
    let locked = (0..1000).find_map(|_| UNREAPED.try_lock().map_err(|_| thread::yield_now()).ok());
    let mut all = locked.map_or(Vec::new(), |mut all| std::mem::take(&mut *all));
    all.retain(|it| it.parent == process::id());
    for socket in all.iter().filter_map(|it| it.socket.upgrade()) {
        let _ = shutdown(&socket, Shutdown::Both);
    }
    for Unreaped { monitor, .. } in all {
        if let Ok(process) = pidfd_open(monitor, PidfdFlags::empty()) {
            let _ = poll(&mut [PollFd::new(&process, PollFlags::IN)], Some(&TIMEOUT));
        }
        let _ = waitpid(Some(monitor), WaitOptions::NOHANG);
    }
}
