//! Reading and writing that blocks, even on a descriptor that the caller left non-blocking.

use std::os::fd::BorrowedFd;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, Result, retry_on_intr};
use rustix::stdio;

pub fn standard_stream(number: u32) -> Option<BorrowedFd<'static>> {
    let streams = [stdio::stdin(), stdio::stdout(), stdio::stderr()];
    streams.get(number as usize).copied()
}

pub fn read_stream(stream: BorrowedFd, buffer: &mut [u8]) -> Result<usize> {
    when_ready(stream, PollFlags::IN, || {
        rustix::io::read(stream, &mut *buffer)
    })
}

/// Writes all of `bytes`.
pub fn write_stream(stream: BorrowedFd, mut bytes: &[u8]) -> Result<()> {
    while !bytes.is_empty() {
        match when_ready(stream, PollFlags::OUT, || rustix::io::write(stream, bytes))? {
            0 => return Err(Errno::IO),
            written => bytes = &bytes[written..],
        }
    }
    Ok(())
}

fn when_ready(
    stream: BorrowedFd,
    ready: PollFlags,
    mut transfer: impl FnMut() -> Result<usize>,
) -> Result<usize> {
    loop {
        match retry_on_intr(&mut transfer) {
            Err(Errno::AGAIN) => retry_on_intr(|| poll(&mut [PollFd::new(&stream, ready)], None))?,
            done => return done,
        };
    }
}
