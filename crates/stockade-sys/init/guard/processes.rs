//! Calls that signal or adjust another process, which must be one of the command's own.

use core::ffi::CStr;

use super::held::{Held, Reply, status_field};
use crate::calls::{EPERM, ESRCH, Result, call};
use crate::descendants::number;
use crate::files::{self, AT_FDCWD, O_DIRECTORY};
use crate::numbers::*;

const IOPRIO_SET: usize = by_arch(251, 30);

/// Bounds a walk up the tree, which starts again whenever an ancestor ends under it.
const MAX_STEPS: usize = 4096;

pub fn check_target(held: &Held) -> Result<Reply> {
    let [first, second, ..] = held.arguments().map(|argument| argument as i32);
    let init = call!(GETPID)? as i32;
    match (held.number(), first) {
        (SETPRIORITY | IOPRIO_SET, _) => require_descendant(second, init),
        (KILL, 0) => Ok(()),
        (KILL, -1) => Err(EPERM),
        (KILL, ..0) => require_own_group(first.saturating_neg(), init),
        _ => require_descendant(first, init),
    }
    .map(|()| Reply::Continue)
}

fn require_descendant(thread: i32, init: i32) -> Result<()> {
    let mut at = thread;
    for _ in 0..MAX_STEPS {
        at = match status_field(at, b"PPid:\t") {
            Ok(parent) if parent == init => return Ok(()),
            Ok(0) => break,
            Ok(parent) => parent,
            Err(_) if at == thread => return Err(ESRCH),
            Err(_) => thread,
        };
    }
    Err(EPERM)
}

/// No group spans two sessions, so checking one member is enough, except in init's own group.
fn require_own_group(group: i32, init: i32) -> Result<()> {
    if group == init {
        return Err(EPERM);
    }
    let is_member = |pid: i32| call!(GETPGID, pid) == Ok(group as usize);
    let member = Some(group).filter(|&leader| is_member(leader));
    let member = member.or_else(|| find_process(is_member));
    require_descendant(member.ok_or(ESRCH)?, init)
}

fn find_process(is_wanted: impl Fn(i32) -> bool) -> Option<i32> {
    let all = files::open(AT_FDCWD, c"/proc", O_DIRECTORY).ok()?;
    let wanted = |name: &CStr| number(name.to_bytes()).filter(|&pid| is_wanted(pid));
    files::find_entry(all.0, wanted).ok()?
}
