//! Following a tree of processes that has no PID namespace.
//!
//! Orphans come to the nearest subreaper above them, so every descendant is in the end a child of
//! this process. A child's id names nothing else until it is reaped, which makes it safe to signal.

use crate::calls::{self, Owned, Result, SIGCHLD, SIGKILL, SIGURG, call};
use crate::files::{self, AT_FDCWD, O_CLOEXEC, O_NONBLOCK};
use crate::numbers::*;

const NANOSLEEP: usize = by_arch(35, 101);
const WNOHANG: usize = 1;

/// The second is the exit signal of a box's leaders.
pub const OF_CHILDREN: u64 = calls::signal_set(SIGCHLD) | calls::signal_set(SIGURG);

pub fn adopt_orphans() -> Result<()> {
    const PR_SET_CHILD_SUBREAPER: i32 = 36;
    calls::block(OF_CHILDREN);
    call!(PRCTL, PR_SET_CHILD_SUBREAPER, 1).map(drop)
}

/// Becomes readable once a child has ended or stopped, at any time since `SIGCHLD` was blocked.
pub fn watch_children() -> Result<Owned> {
    Owned::from(call!(
        SIGNALFD4,
        -1,
        &[OF_CHILDREN],
        8,
        O_CLOEXEC | O_NONBLOCK
    ))
}

/// Kills and reaps one generation after another, until this process has no child.
pub fn end_all() {
    loop {
        let killed = signal_children(SIGKILL);
        if killed == 0 {
            return;
        }
        // A process that another traces cannot be reaped before its tracer has been killed too.
        let reaped = (0..killed).take_while(|_| matches!(calls::wait(-1, WNOHANG), Ok((1.., _))));
        if reaped.count() == 0 {
            let _ = call!(NANOSLEEP, &[0u64, 100_000], 0);
        }
    }
}

/// Signals as many children as one read lists, and returns their number.
pub fn signal_children(signal: i32) -> usize {
    let mut list = [0; 4096];
    let children = files::open(AT_FDCWD, c"/proc/thread-self/children", 0);
    let length = children.and_then(|file| files::read(file.0, &mut list));
    // A number with no space after it was cut short.
    let words = list[..length.unwrap_or(0)].split_inclusive(|&byte| byte == b' ');
    let pids = words.filter_map(|word| number(word.strip_suffix(b" ")?));
    pids.filter(|&pid| signal_child(pid, signal)).count()
}

/// Signals a child with its whole group, which no fork can slip past.
fn signal_child(pid: i32, signal: i32) -> bool {
    const P_PID: i32 = 1;
    const PEEK_AT_ANY_CHILD: usize = WNOHANG | 4 | 0x0100_0000 | 0x4000_0000;
    if pid < 2 || call!(WAITID, P_PID, pid, 0, PEEK_AT_ANY_CHILD, 0).is_err() {
        return false;
    }
    // The helper leads a session, so a descendant's group holds no process of the host's.
    if let Ok(group @ 2..) = call!(GETPGID, pid)
        && call!(GETPGID, 0) != Ok(group)
    {
        calls::kill(-(group as i32), signal);
        // A second signal could interrupt its clearing up.
        if signal != SIGKILL {
            return true;
        }
    }
    calls::kill(pid, signal);
    true
}

pub fn number(digits: &[u8]) -> Option<i32> {
    let add = |sum: i32, &digit: &u8| {
        let digit = digit.is_ascii_digit().then(|| i32::from(digit - b'0'))?;
        sum.checked_mul(10)?.checked_add(digit)
    };
    (!digits.is_empty()).then(|| digits.iter().try_fold(0, add))?
}
