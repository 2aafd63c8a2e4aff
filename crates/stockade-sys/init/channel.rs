//! The socket to the library, which is the helper's standard input.

use core::mem::offset_of;

use crate::calls::{self, EINVAL, Errno, Owned, Result, call, out, raw};
use crate::numbers::*;
use crate::wire::{Control, FIRST_SENT, Fd, MAX_MESSAGE, MAX_SENT, NONE, Report, Wire, encode};

pub const SOCKET: Fd = 0;

const MSG_NOSIGNAL: usize = 0x4000;
const MSG_CMSG_CLOEXEC: usize = 0x4000_0000;
const MSG_CTRUNC: usize = 8;

/// `struct msghdr`, with no address.
type Header = [usize; 7];

fn header(vector: &[usize; 2], control: usize, control_length: usize) -> Header {
    let vector = vector.as_ptr() as usize;
    [0, 0, vector, 1, control, control_length, 0]
}

/// A `struct cmsghdr` with its descriptors.
#[repr(C)]
#[derive(Default)]
struct Rights {
    length: usize,
    level_and_kind: [i32; 2],
    descriptors: [Fd; MAX_SENT + 2],
}

/// Receives one word into `word`, and returns the descriptors that came with it.
fn receive_rights(socket: Fd, word: &mut usize) -> Result<impl Iterator<Item = Owned> + use<>> {
    let mut control = Rights::default();
    let vector = [out(word), size_of::<usize>()];
    let mut header = header(&vector, out(&mut control), size_of_val(&control));
    let arguments = [socket as usize, out(&mut header), MSG_CMSG_CLOEXEC];
    // SAFETY: the header points at `word` and `control`, with their true sizes.
    let received = unsafe { raw(RECVMSG, &arguments) }?;
    if received == 0 || header[6] & MSG_CTRUNC != 0 {
        return Err(EINVAL);
    }
    let start = offset_of!(Rights, descriptors);
    let count = control.length.saturating_sub(start) / size_of::<Fd>();
    Ok(control.descriptors.into_iter().take(count).map(Owned))
}

/// Receives what another process of the helper sent with [`send_descriptor`].
pub fn receive_descriptor(socket: Fd) -> Option<Fd> {
    receive_rights(socket, &mut 0).ok()?.next().map(Owned::leak)
}

/// Receives a memfd that holds a part of the plan, followed by the descriptors that it refers to.
pub fn receive_plan() -> Result<&'static [u8]> {
    let mut length = 0;
    let mut descriptors = receive_rights(SOCKET, &mut length)?;
    let words = calls::map(length, descriptors.next().ok_or(EINVAL)?.0)?;
    for (descriptor, number) in descriptors.zip(FIRST_SENT..) {
        descriptor.place(number)?;
    }
    // SAFETY: the mapping is at least `length` bytes long, and nothing else refers to it.
    Ok(unsafe { core::slice::from_raw_parts(words.as_ptr().cast(), length) })
}

fn send(socket: Fd, report: Report, fd: Fd) -> Result<()> {
    send_bytes(socket, encode(&report, &mut [0; MAX_MESSAGE]), fd)
}

/// `fd` goes with them, unless it is `NONE`.
pub fn send_bytes(socket: Fd, bytes: &[u8], fd: Fd) -> Result<()> {
    const SOL_SOCKET: u32 = 1;
    const SCM_RIGHTS: u32 = 1;
    let control = [20, 0, SOL_SOCKET, SCM_RIGHTS, fd as u32, 0];
    let length = if fd == NONE { 0 } else { size_of_val(&control) };
    let vector = [bytes.as_ptr() as usize, bytes.len()];
    let header = header(&vector, control.as_ptr() as usize, length);
    call!(SENDMSG, socket, &header, MSG_NOSIGNAL).map(drop)
}

/// Sends a report. A library that has gone needs none, so a failure is ignored.
pub fn report(report: Report) {
    report_on(SOCKET, report);
}

pub fn report_on(socket: Fd, report: Report) {
    let _ = send(socket, report, NONE);
}

pub fn announce() -> Result<()> {
    send(SOCKET, Report::Ready, NONE)
}

pub fn fail(step: u32, errno: Errno) -> ! {
    fail_on(SOCKET, step, errno)
}

pub fn fail_on(socket: Fd, step: u32, errno: Errno) -> ! {
    report_on(socket, Report::Failed { step, errno });
    calls::exit(125)
}

pub fn send_descriptor(fd: Fd) -> Result<()> {
    send_with(Report::Descriptor, fd)
}

pub fn send_with(report: Report, fd: Fd) -> Result<()> {
    send(SOCKET, report, fd)
}

/// The next message, or `None` once the library has hung up.
pub fn receive() -> Option<Control> {
    let mut bytes = [0; MAX_MESSAGE];
    let length = crate::files::read(SOCKET, &mut bytes).ok()?;
    Control::take(&mut &bytes[..length])
}
