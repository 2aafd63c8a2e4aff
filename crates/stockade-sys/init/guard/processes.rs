//! Calls that signal or adjust another process, which must be one of the command's own.

use super::EPERM;
use super::held::{Held, Reply, status_field};
use crate::calls::{Errno, Result, call, out, raw};
use crate::descendants::number;
use crate::files::{self, AT_FDCWD, O_DIRECTORY};
use crate::numbers::*;

const ESRCH: Errno = 3;
const IOPRIO_SET: usize = by_arch(251, 30);

/// Bounds a walk up the tree, which starts again whenever an ancestor ends under it.
const MAX_STEPS: usize = 4096;

pub fn judge(held: &Held) -> Result<Reply> {
    let [first, second, ..] = held.arguments().map(|argument| argument as i32);
    let init = call!(GETPID)? as i32;
    match (held.number(), first) {
        (SETPRIORITY | IOPRIO_SET, _) => admit(second, init),
        (KILL, 0) => Ok(()),
        (KILL, -1) => Err(EPERM),
        (KILL, ..0) => admit_group(first.saturating_neg(), init),
        _ => admit(first, init),
    }
    .map(|()| Reply::GoOn)
}

fn admit(thread: i32, init: i32) -> Result<()> {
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

/// No group spans two sessions, so one member of the command's own speaks for all but init's.
fn admit_group(group: i32, init: i32) -> Result<()> {
    if group == init {
        return Err(EPERM);
    }
    let is_member = |pid: i32| call!(GETPGID, pid) == Ok(group as usize);
    let member = Some(group).filter(|&leader| is_member(leader));
    admit(
        member.or_else(|| find_process(is_member)).ok_or(ESRCH)?,
        init,
    )
}

fn find_process(is_wanted: impl Fn(i32) -> bool) -> Option<i32> {
    const NAME: usize = 19;
    let all = files::open(AT_FDCWD, c"/proc", O_DIRECTORY).ok()?;
    let mut buffer = [0u8; 4096];
    loop {
        let arguments = [all.0 as usize, out(&mut buffer), buffer.len()];
        // SAFETY: the kernel writes at most `buffer.len()` bytes.
        let length = unsafe { raw(GETDENTS64, &arguments) }
            .ok()
            .filter(|&it| it > 0)?;
        let mut entries = &buffer[..length];
        while let Some(&[low, high]) = entries.get(16..18) {
            let entry = entries.split_off(..usize::from(u16::from_ne_bytes([low, high])))?;
            let name = entry.get(NAME..)?.split(|&byte| byte == 0).next()?;
            if let Some(pid) = number(name).filter(|&pid| is_wanted(pid)) {
                return Some(pid);
            }
        }
    }
}
