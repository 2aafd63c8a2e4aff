//! Loopback, Landlock and seccomp.

use core::ffi::CStr;

use crate::calls::{EMFILE, Owned, Result, call};
use crate::files::{self, O_CLOEXEC};
use crate::numbers::*;
use crate::wire::{Fd, NONE};

pub fn raise_loopback() -> Result<()> {
    const AF_INET: i32 = 2;
    const SOCK_DGRAM: usize = 2;
    const SET_INTERFACE_FLAGS: u32 = 0x8914;
    const UP: u8 = 1;
    let socket = Owned::from(call!(SOCKET, AF_INET, SOCK_DGRAM | O_CLOEXEC, 0))?;
    let mut request = [0u8; 40];
    request[..2].copy_from_slice(b"lo");
    request[16] = UP;
    call!(IOCTL, socket.0, SET_INTERFACE_FLAGS, &request).map(drop)
}

pub fn new_ruleset(rights: u64, scopes: u64) -> Result<Owned> {
    let handled = [rights, 0, scopes];
    let size = size_of_val(&handled);
    Owned::from(call!(LANDLOCK_CREATE_RULESET, &handled, size, 0))
}

pub fn allow(ruleset: Fd, at: Fd, path: &CStr, rights: u64) -> Result<()> {
    const PATH_BENEATH: i32 = 1;
    let place = files::locate(at, path)?;
    let rule = [rights, place.0 as u64];
    call!(LANDLOCK_ADD_RULE, ruleset, PATH_BENEATH, &rule, 0).map(drop)
}

pub fn restrict(ruleset: Fd) -> Result<()> {
    call!(LANDLOCK_RESTRICT_SELF, ruleset, 0).map(drop)
}

/// Installs a filter, and returns its listener if it has one.
pub fn filter(assisted: &[u8], plain: &[u8]) -> Result<Fd> {
    // Before Linux 5.16 a filter would otherwise switch on a costly speculation defence.
    const ALLOW_SPECULATION: u32 = 4;
    const NEW_LISTENER: u32 = 8;
    // A signal does not interrupt a rename that init is working on. It came with Linux 5.19.
    const WAIT_KILLABLE: u32 = 32;
    let install = |program: &[u8], flags: u32| {
        const SET_MODE_FILTER: i32 = 1;
        let description = [program.len() / 8, program.as_ptr() as usize];
        let flags = flags | ALLOW_SPECULATION;
        call!(SECCOMP, SET_MODE_FILTER, flags, &description)
    };
    // A process can have one listener above it, and a container's runtime may be that one.
    let listener = install(assisted, NEW_LISTENER | WAIT_KILLABLE);
    match listener.or_else(|_| install(assisted, NEW_LISTENER)) {
        Ok(listener) => Ok(listener as Fd),
        Err(EMFILE) => Err(EMFILE),
        Err(_) => install(plain, 0).map(|_| NONE),
    }
}
