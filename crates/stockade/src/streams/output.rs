//! From the command to wherever its output goes.

use std::io::ErrorKind;
use std::os::fd::BorrowedFd;
use std::time::Instant;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, ioctl_fionbio, ioctl_fionread, read};

use super::{CHUNK, Destination, Finish, Relayed, Tail};

/// What a terminal may hold beyond what it says can be read.
const IN_A_TERMINAL: usize = 128 << 10;

/// Whether every writer has closed `source` by `limit`, and what is left can be relayed without
/// waiting for a reader.
pub(super) fn is_over_by(limit: Instant, source: BorrowedFd<'_>, to: &Destination) -> bool {
    let left = Timespec::try_from(limit.saturating_duration_since(Instant::now()));
    let mut hang_up = [PollFd::new(&source, PollFlags::empty())];
    poll(&mut hang_up, Some(&left.unwrap_or_default())) == Ok(1)
        && hang_up[0].revents() == PollFlags::HUP
        && (to.is_captured() || ioctl_fionread(source) == Ok(0))
}

/// When the destination's reader goes away this returns, and closing `source` tells the command.
pub(super) fn relay(source: BorrowedFd<'_>, mut to: Destination, finish: &Finish) -> Relayed {
    ioctl_fionbio(source, true)?;
    let mut buffer = Vec::with_capacity(CHUNK);
    let (mut running, mut tail) = (true, Tail::default());
    let (mut relayed, mut next_check, mut end) = (0, CHUNK, usize::MAX);
    loop {
        tail.push(&buffer);
        relayed += buffer.len();
        // In a box, a process that the command left behind may never stop writing.
        if relayed >= next_check && end == usize::MAX {
            next_check = relayed + CHUNK;
            if finish.is_announced() {
                end = relayed + ioctl_fionread(source).unwrap_or(0) as usize + IN_A_TERMINAL;
            }
        }
        if relayed >= end {
            break;
        }
        buffer.clear();
        match read(source, rustix::buffer::spare_capacity(&mut buffer)) {
            Ok(1..) => match to.take(&buffer) {
                Err(error) if error.kind() == ErrorKind::BrokenPipe => break,
                result => result?,
            },
            Err(Errno::INTR) => {}
            Err(Errno::AGAIN) if running => running = finish.until(source, PollFlags::IN),
            Ok(0) | Err(_) => break,
        }
    }
    Ok((to.finish(), tail))
}
