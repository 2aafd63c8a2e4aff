//! Reports the programs that a command starts and the paths that it cannot use.
//!
//! Init never learns how a call ended. It has the command's own view and rights, so it asks the
//! kernel the same question. No confinement rests on this.

use core::ffi::CStr;

use crate::calls::{EINVAL, ENAMETOOLONG, ENOENT, Result, call};
use crate::files::{self, AT_FDCWD, O_PATH, PATH_MAX, ShortPath};
use crate::notification::Notification;
use crate::numbers::*;
use crate::relocate::Metadata;
use crate::wire::{Fd, Intent, MAX_SIGHTING, Sighting, WatchedCall, Wire};

const F_OK: i32 = 0;
const X_OK: i32 = 1;
const W_OK: i32 = 2;
const R_OK: i32 = 4;

/// The longest chain of `#!` lines that the kernel follows.
const MAX_INTERPRETERS: usize = 5;

#[derive(Clone, Copy)]
pub struct Watcher {
    pub socket: Fd,
    pub calls: &'static [u8],
}

/// An absolute path under construction.
struct Path {
    bytes: [u8; PATH_MAX],
    length: usize,
}

impl Path {
    fn new() -> Path {
        let (bytes, length) = ([0; PATH_MAX], 0);
        Path { bytes, length }
    }

    fn push(&mut self, part: &[u8]) -> Result<()> {
        let room = self.bytes.get_mut(self.length..=self.length + part.len());
        let (end, room) = room.and_then(<[u8]>::split_last_mut).ok_or(ENAMETOOLONG)?;
        room.copy_from_slice(part);
        *end = 0;
        self.length += part.len();
        Ok(())
    }

    fn set_to_target(&mut self, link: &CStr) -> Result<()> {
        // This leaves room for a NUL.
        self.length = files::read_link(link, &mut self.bytes[..PATH_MAX - 1])?;
        self.push(b"")
    }

    /// Makes this the path that process `pid` means by `name`.
    fn set(&mut self, pid: u32, base: Fd, name: &[u8]) -> Result<()> {
        self.length = 0;
        if let Some(rest @ [b'/', ..]) = name.strip_prefix(b"/proc/self") {
            self.push(ShortPath::new("/proc/").number(pid).path().to_bytes())?;
            return self.push(rest);
        }
        if !name.starts_with(b"/") {
            self.set_to_target(ShortPath::of_descriptor(pid, base).path())?;
            self.push(if name.is_empty() { b"" } else { b"/" })?;
        }
        self.push(name)
    }

    fn text(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.bytes).unwrap_or_default()
    }
}

fn access(path: &CStr, right: i32) -> Result<()> {
    call!(FACCESSAT, AT_FDCWD, path, right).map(drop)
}

impl Watcher {
    pub fn observe(&self, held: &Notification) {
        let mut calls = self.calls;
        while let Some(WatchedCall::Path {
            number,
            base,
            path,
            intent,
        }) = WatchedCall::take(&mut calls)
        {
            if number == held.number {
                let base = held.arguments.get(usize::from(base));
                let base = base.map_or(AT_FDCWD, |&fd| fd as Fd);
                let _ = self.examine(held, base, &held.arguments[usize::from(path)..], intent);
            }
        }
    }

    /// `arguments` starts with the path's address.
    fn examine(
        &self,
        held: &Notification,
        base: Fd,
        arguments: &[usize],
        intent: Intent,
    ) -> Result<()> {
        const WRITE_FLAGS: usize = 0o1103;
        let mut buffer = [0; PATH_MAX];
        // Most paths are short, and a short read is much the quicker.
        let mut length = held.read(arguments[0], &mut buffer[..256])?;
        if !buffer[..length].contains(&0) {
            length = held.read(arguments[0], &mut buffer)?;
        }
        if intent == Intent::Connect {
            let address = buffer[..length].get(..arguments[1] as u32 as usize);
            let address = address.ok_or(EINVAL)?;
            return self.report(Sighting::Connected { address });
        }
        let name = CStr::from_bytes_until_nul(&buffer).map_err(|_| EINVAL)?;
        if name.is_empty() && intent != Intent::Execute {
            return Ok(());
        }
        let mut path = Path::new();
        path.set(held.pid, base, name.to_bytes())?;
        let flags = match intent {
            Intent::Open => arguments[1],
            Intent::OpenHow => {
                let mut how = [0; 8];
                held.read(arguments[1], &mut how)?;
                usize::from_ne_bytes(how)
            }
            _ => 0,
        };
        let (intent, result) = match intent {
            Intent::Execute => return self.executed(held.pid, &mut path),
            Intent::Create if access(path.text(), F_OK).is_ok() => return Ok(()),
            Intent::Open | Intent::OpenHow if flags & WRITE_FLAGS == 0 => {
                let right = if flags & O_PATH == 0 { R_OK } else { F_OK };
                (Intent::Read, access(path.text(), right))
            }
            Intent::Read => (intent, access(path.text(), F_OK)),
            _ => (Intent::Write, can_write(&path, &mut buffer)),
        };
        result.or_else(|errno| self.failed(&path, intent, errno))
    }

    fn failed(&self, path: &Path, intent: Intent, errno: i32) -> Result<()> {
        let path = path.text();
        self.report(Sighting::Failed {
            path,
            intent,
            errno,
        })
    }

    /// Reports a program, and then each interpreter that the kernel will start for it.
    fn executed(&self, pid: u32, path: &mut Path) -> Result<()> {
        let mut real = Path::new();
        for _ in 0..=MAX_INTERPRETERS {
            if let Err(errno) = access(path.text(), X_OK) {
                return self.failed(path, Intent::Execute, errno);
            }
            let file = files::open(AT_FDCWD, path.text(), O_PATH)?;
            real.set_to_target(files::path_to(&file).path())?;
            if Metadata::of(AT_FDCWD, real.text()).is_ok_and(|found| !found.is_file()) {
                break;
            }
            let (spelt, real) = (path.text(), real.text());
            self.report(Sighting::Executed { path: spelt, real })?;
            let mut head = [0; 256];
            let script = files::open(AT_FDCWD, spelt, files::O_NONBLOCK)?;
            files::read(script.0, &mut head)?;
            let line = head.strip_prefix(b"#!").ok_or(EINVAL)?.trim_ascii_start();
            let mut words = line.split(|byte| b" \t\n\0".contains(byte));
            path.set(pid, AT_FDCWD, words.next().ok_or(EINVAL)?)?;
        }
        Ok(())
    }

    fn report(&self, sighting: Sighting<'_>) -> Result<()> {
        let mut bytes = [0; MAX_SIGHTING];
        files::write(self.socket, crate::wire::encode(&sighting, &mut bytes))
    }
}

fn can_write(path: &Path, spare: &mut [u8; PATH_MAX]) -> Result<()> {
    match access(path.text(), W_OK) {
        Err(ENOENT) => {
            spare[..=path.length].copy_from_slice(&path.bytes[..=path.length]);
            access(files::split(spare)?.0, W_OK)
        }
        result => result,
    }
}
