//! Init's work while the command runs.

use crate::calls::{
    self, Owned, POLLIN, PollFd, Result, SIGCONT, SIGKILL, SIGTERM, call, out, raw,
};
use crate::channel::{self, SOCKET};
use crate::command::{self, Command};
use crate::files::{self, O_CLOEXEC};
use crate::guard::Guard;
use crate::leaders::{self, Forked};
use crate::numbers::*;
use crate::watch::Watcher;
use crate::wire::{Control, Fd, NONE, Report};
use crate::{descendants, notification, rename};

/// How long what a command leaves running has to finish. A shell does not wait for the `tee` in
/// `exec > >(tee log)`, which still has the last of the output.
const LINGER_MICROS: u64 = 250_000;

/// What a supervisor has besides its children.
#[derive(Clone, Copy)]
pub struct Duties {
    /// Where the filter holds calls for init.
    pub listener: Fd,
    pub watcher: Watcher,
    pub guard: Option<Guard>,
}

impl Duties {
    pub const NONE: Duties = Duties {
        listener: NONE,
        watcher: Watcher {
            socket: NONE,
            calls: &[],
        },
        guard: None,
    };
}

/// Runs the command and ends this process. It returns only an error in starting.
pub fn run(command: &Command, step: u32, mut duties: Duties) -> Result<()> {
    calls::block(descendants::OF_CHILDREN);
    let children = descendants::watch_children()?;
    let start = |prepare: &dyn Fn(Fd)| command::start(command, step, prepare);
    let pid;
    (pid, duties.listener) = match duties.guard {
        Some(guard) => guard.start(start)?,
        None => (start(&|_| {})?, duties.listener),
    };
    supervise(children.leak(), pid, Some(command), NONE, duties);
    Ok(())
}

/// Keeps a box up until the library hangs `requests` up. It returns in each leader.
pub fn serve(requests: Fd, mut duties: Duties) -> Result<()> {
    calls::block(descendants::OF_CHILDREN);
    let children = descendants::watch_children()?.leak();
    let Some(guard) = duties.guard else {
        channel::announce()?;
        supervise(children, 0, None, requests, duties);
        return Ok(());
    };
    let pid;
    (pid, duties.listener) = guard.start(|confine| Ok(command::fork(confine)?.0))?;
    if pid != 0 {
        supervise(children, pid, None, NONE, duties);
    }
    leaders::serve(requests)
}

/// Ends this process once the child `pid` has ended, or `requests` has been hung up. It returns
/// only in a leader that it has forked.
fn supervise(children: Fd, pid: i32, command: Option<&Command>, mut requests: Fd, duties: Duties) {
    let (mut listener, watcher) = (duties.listener, duties.watcher);
    let terminal = command.map_or(NONE, |it| it.terminal);
    // The terminal stays open, or it would hang up whenever the command closed its streams.
    let network = duties.guard.map_or(NONE, |it| it.network);
    calls::close_all_but(&[
        children,
        listener,
        terminal,
        watcher.socket,
        requests,
        network,
    ]);
    notification::prepare(listener);

    let mut spares_the_rest = command.is_some_and(|it| it.has_leader);
    let (mut ended, mut timer) = (None, NONE);
    let mut linger = command.map_or(0, |_| LINGER_MICROS);
    let wait_status = loop {
        let mut fds =
            [children, SOCKET, listener, timer, requests].map(|it| PollFd::new(it, POLLIN));
        calls::poll(&mut fds);
        let [
            mut child_changed,
            has_message,
            call_is_held,
            time_is_up,
            has_request,
        ] = fds.each_ref().map(PollFd::ready);
        if has_message {
            let message = channel::receive();
            spares_the_rest &= matches!(message, Some(Control::Signal { .. }));
            match message {
                Some(Control::Signal { number }) if ended.is_none() && pid != 0 => {
                    forward(pid, number);
                }
                Some(Control::Signal { .. }) => {}
                Some(Control::Terminate) => terminate(),
                Some(Control::Linger { micros }) => linger = micros,
                None if call!(GETPID) == Ok(1) && duties.guard.is_none() => calls::exit(1),
                // With no PID namespace, nothing ends with this process unless it ends it.
                None => break ended.unwrap_or(SIGKILL),
            }
        } else if has_request {
            match leaders::fork(requests) {
                Forked::InLeader => return,
                Forked::InParent => {}
                Forked::HungUp => (requests, ended, child_changed) = (NONE, Some(0), true),
            }
        }
        let mut has_children = true;
        if child_changed {
            let _ = files::read(children, &mut [0; 256]);
            has_children = reap(pid, &mut ended);
        }
        if let Some(status) = ended {
            if timer == NONE && linger != 0 && has_children {
                timer = start_timer(linger).unwrap_or(NONE);
                channel::report(Report::Lingering);
            }
            if timer == NONE || time_is_up || !has_children {
                break status;
            }
        }
        if fds[2].has_only_hung_up() {
            // Every process under the filter is ending, and spinning here would slow that.
            listener = NONE;
        } else if let (true, Some(guard)) = (call_is_held, duties.guard) {
            guard.serve(listener);
        } else if call_is_held {
            notification::handle(listener, |held| {
                watcher.observe(held);
                rename::copy_up_directories(held)
            });
        }
    };
    match spares_the_rest {
        // The group in the foreground is hung up on when the session's leader exits.
        true => drop(command::set_foreground(terminal)),
        false => end_every_process(),
    }
    channel::report(ending(wait_status));
    calls::exit(0)
}

/// Reaps what has ended, notes the command's status, and returns whether any child is left.
pub fn reap(command: i32, ended: &mut Option<i32>) -> bool {
    const WNOHANG_WUNTRACED: usize = 3;
    loop {
        let (pid, status) = match calls::wait(-1, WNOHANG_WUNTRACED) {
            Ok((pid @ 1.., status)) => (pid, status),
            waited => return waited.is_ok(),
        };
        let stopped = status & 0xff == 0x7f;
        match (pid == command && ended.is_none(), stopped) {
            (true, true) => channel::report(Report::Stopped),
            (true, false) => *ended = Some(status),
            (false, true) => leaders::continue_if_leader(pid),
            (false, false) => {}
        }
    }
}

fn start_timer(micros: u64) -> Result<Fd> {
    const CLOCK_MONOTONIC: i32 = 1;
    let timer = Owned::from(call!(TIMERFD_CREATE, CLOCK_MONOTONIC, O_CLOEXEC))?;
    let once = [0, 0, micros / 1_000_000, micros % 1_000_000 * 1000];
    call!(TIMERFD_SETTIME, timer.0, 0, &once, 0).map(|_| timer.leak())
}

/// A stopped process would never see the first signal without the second.
fn terminate() {
    for signal in [SIGTERM, SIGCONT] {
        match call!(GETPID) {
            Ok(1) => calls::kill(-1, signal),
            _ => drop(descendants::signal_children(signal)),
        }
    }
}

fn forward(command: i32, signal: i32) {
    let leads_a_group = call!(GETPGID, command) == Ok(command as usize);
    calls::kill(if leads_a_group { -command } else { command }, signal);
}

/// A fork cannot slip past the one signal: the kernel abandons it when a signal is pending.
fn end_every_process() {
    if call!(GETPID) != Ok(1) {
        return descendants::end_all();
    }
    calls::kill(-1, SIGKILL);
    while calls::wait(-1, 0).is_ok() {}
}

fn ending(wait_status: i32) -> Report {
    const RUSAGE_CHILDREN: isize = -1;
    let mut usage = [0u64; 18];
    // SAFETY: `usage` is as large as `struct rusage`.
    let _ = unsafe { raw(GETRUSAGE, &[RUSAGE_CHILDREN as usize, out(&mut usage)]) };
    Report::Ended {
        wait_status,
        cpu_micros: (usage[0] + usage[2]) * 1_000_000 + usage[1] + usage[3],
        largest_rss: usage[4] << 10,
    }
}
