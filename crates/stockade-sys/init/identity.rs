//! User namespaces, ids and capabilities.

use core::ffi::CStr;

use crate::calls::{self, EINVAL, Owned, Result, SIGKILL, call};
use crate::files::{self, AT_FDCWD, O_PATH, O_WRONLY, ShortPath};
use crate::numbers::*;
use crate::wire::Fd;

pub const PR_SET_DUMPABLE: i32 = 4;
const CLONE_NEWUSER: u64 = 0x1000_0000;

fn set(process: &Owned, name: &CStr, value: &[u8]) -> Result<()> {
    files::write(files::open(process.0, name, O_WRONLY)?.0, value)
}

/// Only a process can make a user namespace, so a child does and ends. Until it is reaped, its
/// namespace can still be mapped and opened.
pub fn new_namespace(uid_map: &[u8], gid_map: &[u8]) -> Result<Owned> {
    let child = calls::fork(CLONE_NEWUSER)?;
    if child == 0 {
        calls::exit(0);
    }
    let path = ShortPath::new("/proc/").number(child as u32);
    let namespace = files::open(AT_FDCWD, path.path(), O_PATH).and_then(|process| {
        set(&process, c"uid_map", uid_map)?;
        set(&process, c"gid_map", gid_map)?;
        files::open(process.0, c"ns/user", 0)
    });
    calls::wait(child, 0)?;
    namespace
}

pub fn enter(namespace: Fd) -> Result<()> {
    call!(SETNS, namespace, 0).map(drop)
}

pub fn unshare(namespaces: u64) -> Result<()> {
    call!(UNSHARE, namespaces).map(drop)
}

pub fn unshare_user(uid_map: &[u8], gid_map: &[u8]) -> Result<()> {
    unshare(CLONE_NEWUSER)?;
    let process = files::open(AT_FDCWD, c"/proc/self", O_PATH)?;
    set(&process, c"setgroups", b"deny")?;
    set(&process, c"uid_map", uid_map)?;
    set(&process, c"gid_map", gid_map)
}

pub fn become_root() -> Result<()> {
    call!(SETGROUPS, 0, 0)?;
    call!(SETRESGID, 0, 0, 0)?;
    call!(SETRESUID, 0, 0, 0).map(drop)
}

/// In a user namespace, where the bounding set can always be emptied.
pub fn drop_privileges() -> Result<()> {
    const PR_SET_PDEATHSIG: i32 = 1;
    empty_bounding_set()?;
    drop_capabilities()?;
    // A change of ids would undo this.
    call!(PRCTL, PR_SET_PDEATHSIG, SIGKILL).map(drop)
}

/// Outside one only root can empty the bounding set, and with `no_new_privs` nobody needs to.
pub fn drop_host_privileges() -> Result<()> {
    let _ = empty_bounding_set();
    drop_capabilities()
}

/// With the bounding set empty, not even uid 0 gains a capability by `execve`.
fn empty_bounding_set() -> Result<()> {
    const PR_CAPBSET_DROP: i32 = 24;
    for capability in 0.. {
        match call!(PRCTL, PR_CAPBSET_DROP, capability) {
            Err(EINVAL) if capability > 0 => break,
            result => result?,
        };
    }
    Ok(())
}

fn drop_capabilities() -> Result<()> {
    const PR_SET_NO_NEW_PRIVS: i32 = 38;
    const CAPABILITY_VERSION: u32 = 0x2008_0522;
    call!(CAPSET, &[CAPABILITY_VERSION, 0], &[0u32; 6])?;
    call!(PRCTL, PR_SET_NO_NEW_PRIVS, 1)?;
    // The command shares init's uid, and must not be able to trace it or take its socket.
    call!(PRCTL, PR_SET_DUMPABLE, 0).map(drop)
}
