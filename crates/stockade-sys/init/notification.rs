//! The calls that the filter holds for init. Each goes on unchanged once init has looked at it.

use crate::calls::{Result, call, out, raw};
use crate::numbers::*;
use crate::wire::Fd;

/// `struct seccomp_notif`.
#[repr(C)]
#[derive(Default)]
pub struct Notification {
    id: u64,
    pub pid: u32,
    flags: u32,
    pub number: u32,
    architecture: u32,
    instruction: u64,
    pub arguments: [usize; 6],
}

/// Asks for the caller and init to hand one processor back and forth. Old kernels decline.
pub fn prepare(listener: Fd) {
    const SET_FLAGS: u32 = 0x4008_2104;
    const WAKE_SYNCHRONOUSLY: u64 = 1;
    let _ = call!(IOCTL, listener, SET_FLAGS, WAKE_SYNCHRONOUSLY);
}

pub fn handle(listener: Fd, look: impl FnOnce(&Notification)) {
    const RECEIVE: usize = 0xc050_2100;
    const RESPOND: usize = 0xc018_2101;
    const CONTINUE: u64 = 1 << 32;
    let mut held = Notification::default();
    // SAFETY: `Notification` has the layout and size that this request names.
    if unsafe { raw(IOCTL, &[listener as usize, RECEIVE, out(&mut held)]) }.is_ok() {
        look(&held);
        let _ = call!(IOCTL, listener, RESPOND, &[held.id, 0, CONTINUE]);
    }
}

impl Notification {
    /// Copies from the caller's memory. A read that meets an unmapped page is short.
    pub fn read(&self, address: usize, buffer: &mut [u8]) -> Result<usize> {
        let (local, remote) = ([out(buffer), buffer.len()], [address, buffer.len()]);
        let (local, remote) = (local.as_ptr() as usize, remote.as_ptr() as usize);
        // SAFETY: the local vector describes `buffer`.
        unsafe {
            raw(
                PROCESS_VM_READV,
                &[self.pid as usize, local, 1, remote, 1, 0],
            )
        }
    }
}
