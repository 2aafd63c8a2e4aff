//! The calls that the filter holds for init.

use crate::calls::{Result, call, out, raw};
use crate::numbers::*;
use crate::wire::Fd;

/// `struct seccomp_notif`.
#[repr(C)]
#[derive(Default)]
pub struct Notification {
    pub id: u64,
    pub pid: u32,
    flags: u32,
    pub number: u32,
    architecture: u32,
    instruction: u64,
    pub arguments: [usize; 6],
}

/// Asks for the caller and init to hand one processor back and forth. Old kernels decline.
pub fn prepare(listener: Fd) {
    const NOTIF_SET_FLAGS: u32 = 0x4008_2104;
    const SYNC_WAKE_UP: u64 = 1;
    let _ = call!(IOCTL, listener, NOTIF_SET_FLAGS, SYNC_WAKE_UP);
}

/// Lets a call continue unchanged once init has looked at it, unless init ran out of space for it.
pub fn handle(listener: Fd, look: impl FnOnce(&Notification) -> Result<()>) {
    const ENOSPC: i32 = 28;
    const EDQUOT: i32 = 122;
    if let Some(held) = Notification::receive(listener) {
        match look(&held) {
            // The kernel would say `EXDEV`, and `mv` would start a copy that cannot finish.
            Err(errno @ (ENOSPC | EDQUOT)) => held.answer(listener, Err(errno)),
            _ => held.let_continue(listener),
        }
    }
}

const NOTIF_SEND: usize = 0xc018_2101;

impl Notification {
    pub fn receive(listener: Fd) -> Option<Notification> {
        const NOTIF_RECV: usize = 0xc050_2100;
        let mut held = Notification::default();
        // SAFETY: `Notification` has the layout and size that this request names.
        let received = unsafe { raw(IOCTL, &[listener as usize, NOTIF_RECV, out(&mut held)]) };
        received.ok().map(|_| held)
    }

    pub fn let_continue(&self, listener: Fd) {
        const CONTINUE: u64 = 1 << 32;
        let _ = call!(IOCTL, listener, NOTIF_SEND, &[self.id, 0, CONTINUE]);
    }

    /// Ends the call with this result, in place of the kernel's.
    pub fn answer(&self, listener: Fd, result: Result<usize>) {
        let error = result.err().map_or(0, |errno| -errno as u32);
        let response = [self.id, result.unwrap_or(0) as u64, error.into()];
        let _ = call!(IOCTL, listener, NOTIF_SEND, &response);
    }

    /// Copies from the caller's memory. A read that meets an unmapped page is short.
    pub fn read(&self, address: usize, buffer: &mut [u8]) -> Result<usize> {
        let (local, remote) = ([out(buffer), buffer.len()], [address, buffer.len()]);
        let (local, remote) = (local.as_ptr() as usize, remote.as_ptr() as usize);
        let arguments = [self.pid as usize, local, 1, remote, 1, 0];
        // SAFETY: the local vector describes `buffer`.
        unsafe { raw(PROCESS_VM_READV, &arguments) }
    }
}
