//! Installing a seccomp filter.

use crate::calls::{EMFILE, Result, call};
use crate::numbers::*;
use crate::wire::{Fd, NONE};

/// Installs `assisted` and returns its listener or, where none can be had, installs `plain`.
pub fn install_filter(assisted: &[u8], plain: &[u8]) -> Result<Fd> {
    // Before Linux 5.16 a filter would otherwise switch on a costly speculation defence.
    const SPEC_ALLOW: u32 = 4;
    const NEW_LISTENER: u32 = 8;
    // A signal does not interrupt a rename that init is working on. It came with Linux 5.19.
    const WAIT_KILLABLE_RECV: u32 = 32;
    let install = |program: &[u8], flags: u32| {
        const SET_MODE_FILTER: i32 = 1;
        let description = [program.len() / 8, program.as_ptr() as usize];
        let flags = flags | SPEC_ALLOW;
        call!(SECCOMP, SET_MODE_FILTER, flags, &description)
    };
    // A process can have one listener above it, and a container's runtime may be that one.
    let listener = install(assisted, NEW_LISTENER | WAIT_KILLABLE_RECV);
    match listener.or_else(|_| install(assisted, NEW_LISTENER)) {
        Ok(listener) => Ok(listener as Fd),
        Err(EMFILE) => Err(EMFILE),
        Err(_) => install(plain, 0).map(|_| NONE),
    }
}
