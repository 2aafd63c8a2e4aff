//! Init's work while the command runs.

use crate::calls::{
    self, Owned, POLLIN, PollFd, Result, SIGCHLD, SIGCONT, SIGKILL, SIGTERM, call, out, raw,
};
use crate::channel::{self, SOCKET};
use crate::command::{self, Command};
use crate::files::{self, O_CLOEXEC};
use crate::guard::Guard;
use crate::numbers::*;
use crate::watch::Watcher;
use crate::wire::{Control, Fd, NONE, Report};
use crate::{descendants, notification, rename};

/// Runs the command and ends init. It returns only an error in starting.
pub fn run(
    command: &Command,
    step: u32,
    listener: Fd,
    watcher: Watcher,
    guard: Option<Guard>,
) -> Result<()> {
    calls::block_only(calls::signal_set(SIGCHLD));
    let children = descendants::watch_children()?;
    let (pid, listener) = match guard {
        Some(guard) => guard.start(command, step)?,
        None => (command::start(command, step, |_| {})?, listener),
    };
    // The terminal stays open, or it would hang up whenever the command closed its streams.
    calls::close_all_but(&[children.0, listener, command.terminal, watcher.socket]);
    notification::prepare(listener);

    let (mut ended, mut linger, mut timer) = (None, 0, NONE);
    let wait_status = loop {
        let mut fds = [children.0, SOCKET, listener, timer].map(|fd| PollFd::new(fd, POLLIN));
        calls::poll(&mut fds);
        let [child_changed, has_message, call_is_held, time_is_up] = fds.map(|fd| fd.ready());
        if has_message {
            match channel::receive() {
                Some(Control::Signal { number }) if ended.is_none() => forward(pid, number),
                Some(Control::Signal { .. }) => {}
                Some(Control::Terminate) => terminate(),
                Some(Control::Linger { micros }) => linger = micros,
                // With no PID namespace, nothing ends with init unless init ends it.
                None if guard.is_some() => break ended.unwrap_or(SIGKILL),
                None => calls::exit(1),
            }
        }
        let mut has_children = true;
        if child_changed {
            let _ = files::read(children.0, &mut [0; 128]);
            has_children = reap(pid, &mut ended);
        }
        if let Some(status) = ended {
            if timer == NONE && linger != 0 {
                timer = start_timer(linger).unwrap_or(NONE);
            }
            if timer == NONE || time_is_up || !has_children {
                break status;
            }
        }
        if let (true, Some(guard)) = (call_is_held, guard) {
            guard.serve(listener);
        } else if call_is_held {
            notification::handle(listener, |held| {
                watcher.observe(held);
                rename::copy_up_directories(held)
            });
        }
    };
    end_every_process();
    channel::report(Report::Ended {
        wait_status,
        cpu_micros: cpu_of_children(),
    });
    calls::exit(0)
}

/// Reaps what has ended, notes the command's status, and returns whether any child is left.
fn reap(command: i32, ended: &mut Option<i32>) -> bool {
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
            (false, _) => {}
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

fn cpu_of_children() -> u64 {
    const RUSAGE_CHILDREN: isize = -1;
    let mut usage = [0u64; 18];
    // SAFETY: `usage` is as large as `struct rusage`.
    let _ = unsafe { raw(GETRUSAGE, &[RUSAGE_CHILDREN as usize, out(&mut usage)]) };
    (usage[0] + usage[2]) * 1_000_000 + usage[1] + usage[3]
}
