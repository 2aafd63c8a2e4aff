//! From the caller to the command's standard input.
//!
//! What the command does not read stays unread, so that `while read x; do stockade ...; done`
//! sees every line. Of a pipe, only Linux can promise that.

use std::io::{PipeReader, PipeWriter};
use std::os::fd::{AsFd, OwnedFd};

use rustix::event::PollFlags;
use rustix::fs::{FileType, SeekFrom, Stat, fstat, seek, stat, tell};
use rustix::io::{Errno, ioctl_fionbio, ioctl_fionread, read};
use rustix::stdio::stdin;

use super::{CHUNK, Finish};
use crate::request::{Command, Input};

#[cfg(target_os = "linux")]
const PAGE: usize = 4096;

/// A command that has read this much from a pipe is taken to want it all, and is fed in bulk.
#[cfg(target_os = "linux")]
const CAREFUL_BYTES: usize = 1 << 20;

/// Whether there is nothing to relay.
pub(super) fn is_empty(command: &Command) -> bool {
    let device = |file: Stat| {
        let is_device = FileType::from_raw_mode(file.st_mode) == FileType::CharacterDevice;
        is_device.then_some(file.st_rdev)
    };
    match command.stdin {
        Input::Inherit => (fstat(stdin()).ok().and_then(device))
            .is_some_and(|own| stat("/dev/null").ok().and_then(device) == Some(own)),
        _ => command.get_stdin() == Some(&[]),
    }
}

/// Leaves standard input where the command left its copy.
pub(super) fn follow(snapshot: &OwnedFd, finish: &Finish) {
    wait_for_the_end(finish);
    let _ = tell(snapshot).and_then(|offset| seek(stdin(), SeekFrom::Start(offset)));
}

/// `unread` is the command's side of `pipe`, and tells how much it has left there.
pub(super) fn relay(source: &Input, pipe: PipeWriter, unread: &PipeReader, finish: &Finish) {
    let _ = ioctl_fionbio(&pipe, true);
    let left = || ioctl_fionread(unread).unwrap_or(0) as usize;
    if let Input::Bytes(bytes) = source {
        finish.feed(pipe.as_fd(), bytes);
        return;
    }
    match fstat(stdin()).map(|file| FileType::from_raw_mode(file.st_mode)) {
        Ok(FileType::RegularFile) => {
            let undelivered = copy(pipe, finish);
            wait_for_the_end(finish);
            let _ = seek(stdin(), SeekFrom::Current(-((undelivered + left()) as i64)));
        }
        #[cfg(target_os = "linux")]
        Ok(FileType::Fifo) if !lend(pipe.as_fd(), left, finish) => {}
        _ => drop(copy(pipe, finish)),
    }
}

fn wait_for_the_end(finish: &Finish) {
    finish.until(finish.0.as_fd(), PollFlags::IN);
}

/// Copies standard input, and returns how much it had read but not delivered when the run ended.
fn copy(pipe: PipeWriter, finish: &Finish) -> usize {
    let mut buffer = vec![0; CHUNK];
    while finish.until(stdin(), PollFlags::IN) {
        match read(stdin(), &mut buffer) {
            Ok(count @ 1..) => match count - finish.feed(pipe.as_fd(), &buffer[..count]) {
                0 => {}
                undelivered => return undelivered,
            },
            Err(Errno::AGAIN | Errno::INTR) => {}
            Ok(0) | Err(_) => break,
        }
    }
    0
}

/// Shows the command one page of a pipe at a time, and consumes only what it then reads. Returns
/// whether there is more to copy.
#[cfg(target_os = "linux")]
fn lend(pipe: std::os::fd::BorrowedFd<'_>, left: impl Fn() -> usize, finish: &Finish) -> bool {
    use rustix::pipe::{SpliceFlags, fcntl_setpipe_size, tee};

    // A pipe of one page is writable only when it is empty.
    if fcntl_setpipe_size(pipe, PAGE).is_err() {
        return true;
    }
    let mut total = 0;
    while total < CAREFUL_BYTES {
        if !finish.until(stdin(), PollFlags::IN) {
            return false;
        }
        let shown = match tee(stdin(), pipe, PAGE, SpliceFlags::NONBLOCK) {
            Ok(0) => return false,
            Ok(count) => count,
            Err(Errno::AGAIN | Errno::INTR) => 0,
            Err(_) => break,
        };
        let running = finish.until(pipe, PollFlags::OUT);
        let taken = shown.saturating_sub(if running { 0 } else { left() });
        let _ = read(stdin(), &mut [0; PAGE][..taken]);
        total += taken;
    }
    let _ = fcntl_setpipe_size(pipe, CHUNK);
    true
}
