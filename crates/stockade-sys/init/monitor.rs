//! The process that stays outside, where the command can neither see nor starve it.

use crate::calls::{
    self, ENOTDIR, Owned, POLLIN, POLLRDHUP, PollFd, Result, SIGCHLD, SIGKILL, call,
};
use crate::channel::{self, SOCKET};
use crate::files::{self, AT_FDCWD};
use crate::numbers::*;
use crate::wire::{Fd, NONE, Report, Step, Wire};

/// The socket alone would not tell of the caller's end: a fork of it may hold the socket open.
pub fn watch_caller() -> Fd {
    let caller = call!(GETPPID).and_then(|pid| Owned::from(call!(PIDFD_OPEN, pid, 0)));
    caller.map_or(NONE, Owned::leak)
}

/// Returns in init. The monitor never does.
pub fn start_init(
    namespaces: u64,
    cgroup: Fd,
    deadline: Fd,
    caller: Fd,
    plan: &[u8],
) -> Result<()> {
    let init = match cgroup {
        NONE => calls::fork(namespaces)?,
        _ => fork_into(cgroup, namespaces)?,
    };
    if init == 0 {
        return calls::new_session();
    }
    calls::close_all_but(&[caller, deadline]);
    let init_changed = match namespaces {
        // The command can stop an init that is no PID 1, through a terminal or its group. That
        // ends the run, as init's death would.
        0 => crate::descendants::watch_children(),
        _ => Owned::from(call!(PIDFD_OPEN, init, 0)),
    };
    let timed_out =
        init_changed.is_ok_and(|init_changed| wait_for_end(init_changed, caller, deadline));
    calls::kill(init, SIGKILL);
    // The kernel lets init be reaped only after every process in its namespace.
    let _ = calls::wait(init, 0);
    if namespaces == 0 {
        crate::descendants::end_all();
    }
    channel::report(Report::Gone { timed_out });
    // The library reads the cgroups' counters before it hangs up.
    calls::poll(&mut [PollFd::new(SOCKET, 0), PollFd::new(caller, POLLIN)]);
    remove_leftovers(plan);
    calls::exit(0)
}

fn fork_into(cgroup: Fd, namespaces: u64) -> Result<i32> {
    const CLONE_INTO_CGROUP: u64 = 1 << 33;
    let mut arguments = [0; 11];
    arguments[0] = namespaces | CLONE_INTO_CGROUP;
    arguments[4] = SIGCHLD as u64;
    arguments[10] = cgroup as u64;
    call!(CLONE3, &arguments, size_of_val(&arguments)).map(|pid| pid as i32)
}

/// Waits until the run should end, and returns whether that is because time ran out.
fn wait_for_end(init: Owned, caller: Fd, deadline: Fd) -> bool {
    let mut fds = [
        PollFd::new(init.0, POLLIN),
        PollFd::new(caller, POLLIN),
        PollFd::new(SOCKET, POLLRDHUP),
        PollFd::new(deadline, POLLIN),
    ];
    calls::poll(&mut fds);
    fds.map(|fd| fd.ready()) == [false, false, false, true]
}

fn remove_leftovers(mut plan: &[u8]) {
    while let Some(step) = Step::take(&mut plan) {
        if let Step::RemoveAfterwards { path } = step
            && files::remove_directory(AT_FDCWD, path) == Err(ENOTDIR)
        {
            let _ = call!(UNLINKAT, AT_FDCWD, path, 0);
        }
    }
}
