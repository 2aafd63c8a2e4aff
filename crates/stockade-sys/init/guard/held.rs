//! One held call, and access to what its arguments name.

use core::ffi::CStr;

use crate::calls::{EBADF, EFAULT, EINVAL, ENAMETOOLONG, ENOENT, Owned, Result, call, out, raw};
use crate::descendants::number;
use crate::files::{self, AT_FDCWD, O_CLOEXEC, O_NOFOLLOW, O_PATH, PATH_MAX, ShortPath};
use crate::notification::Notification;
use crate::numbers::*;
use crate::wire::{Fd, MAX_PASSED, Passed, Wire, encode};

pub struct Held {
    listener: Fd,
    call: Notification,
}

pub enum Reply {
    Value(usize),
    /// The kernel makes the call itself. This is safe only where init checked nothing but its
    /// registers, or where Landlock will check it.
    Continue,
    /// Another process will answer.
    Later,
}

impl Held {
    pub fn receive(listener: Fd) -> Option<Held> {
        Notification::receive(listener).map(|call| Held { listener, call })
    }

    pub fn number(&self) -> usize {
        self.call.number as usize
    }

    pub fn arguments(&self) -> [usize; 6] {
        self.call.arguments
    }

    pub fn reply(&self, reply: Result<Reply>) {
        match reply {
            Ok(Reply::Value(value)) => self.call.answer(self.listener, Ok(value)),
            Ok(Reply::Continue) => self.call.let_continue(self.listener),
            Ok(Reply::Later) => {}
            Err(errno) => self.call.answer(self.listener, Err(errno)),
        }
    }

    /// Has the library answer. `made` goes with the call, unless it is `NONE`.
    pub fn pass_on(&self, library: Fd, made: Fd) -> Result<Reply> {
        let (id, thread, number) = (self.call.id, self.call.pid, self.call.number);
        let [a, b, c, d, e, f] = self.call.arguments.map(|it| it as u64);
        let passed = Passed::Call {
            id,
            thread,
            number,
            a,
            b,
            c,
            d,
            e,
            f,
        };
        let mut room = [0; MAX_PASSED];
        crate::channel::send_bytes(library, encode(&passed, &mut room), made).map(|()| Reply::Later)
    }

    /// Whether a descriptor of the caller's is a TCP socket at this moment.
    pub fn is_tcp(&self, fd: Fd) -> bool {
        const GETXATTR: usize = by_arch(191, 8);
        let (path, mut name) = (ShortPath::of_descriptor(self.call.pid, fd), [0u8; 32]);
        let [path, key] = [path.path(), c"system.sockprotoname"].map(|it| it.as_ptr() as usize);
        // SAFETY: the kernel writes at most `name.len()` bytes.
        let _ = unsafe { raw(GETXATTR, &[path, key, out(&mut name), name.len()]) };
        name.starts_with(b"TCP")
    }

    /// While the call is held, its thread's id can name no other thread.
    fn is_still_held(&self) -> Result<()> {
        const NOTIF_ID_VALID: u32 = 0x4008_2102;
        call!(IOCTL, self.listener, NOTIF_ID_VALID, &[self.call.id]).map(drop)
    }

    pub fn read(&self, address: usize, buffer: &mut [u8]) -> Result<()> {
        let length = self.call.read(address, buffer)?;
        (length == buffer.len()).then_some(()).ok_or(EFAULT)
    }

    pub fn write<const N: usize>(&self, address: usize, words: &[usize; N]) -> Result<()> {
        const PWRITE: usize = by_arch(18, 68);
        let path = ShortPath::new("/proc/").number(self.call.pid).text("/mem");
        let memory = files::open(AT_FDCWD, path.path(), files::O_WRONLY)?;
        self.is_still_held()?;
        let length = call!(PWRITE, memory.0, words, size_of_val(words), address)?;
        (length == size_of_val(words)).then_some(()).ok_or(EFAULT)
    }

    pub fn text<'a>(&self, address: usize, buffer: &'a mut [u8; PATH_MAX]) -> Result<&'a CStr> {
        let length = self.call.read(address, buffer)?;
        CStr::from_bytes_until_nul(&buffer[..length]).map_err(|_| ENAMETOOLONG)
    }

    /// The caller's own open file, as a descriptor of init's.
    pub fn get_fd(&self, fd: Fd) -> Result<Owned> {
        const PIDFD_GETFD: usize = 438;
        let process = status_field(self.call.pid as i32, b"Tgid:\t")?;
        let process = Owned::from(call!(PIDFD_OPEN, process, 0))?;
        self.is_still_held()?;
        Owned::from(call!(PIDFD_GETFD, process.0, fd, 0))
    }

    /// Adds a descriptor to the caller's, and returns its number there.
    pub fn add_fd(&self, fd: &Owned, flags: usize) -> Result<usize> {
        const NOTIF_ADDFD: u32 = 0x4018_2103;
        let request = [self.call.id, (fd.0 as u64) << 32, (flags as u64) << 32];
        call!(IOCTL, self.listener, NOTIF_ADDFD, &request)
    }

    /// What one of the caller's descriptors, or its working directory, refers to.
    pub fn object(&self, fd: Fd) -> Result<Owned> {
        (fd >= 0 || fd == AT_FDCWD).then_some(()).ok_or(EBADF)?;
        let path = ShortPath::of_descriptor(self.call.pid, fd);
        let object = files::open(AT_FDCWD, path.path(), O_PATH);
        let object = object.map_err(|errno| if errno == ENOENT { EBADF } else { errno })?;
        self.is_still_held().map(|()| object)
    }

    /// What a path of the caller's refers to. A link in `/proc` may lead into another mount
    /// namespace, where the same names mean other files, so only its own descriptors are followed.
    pub fn find(&self, base: Fd, path: &CStr, follows: bool) -> Result<Owned> {
        const RESOLVE_NO_MAGICLINKS: usize = 2;
        let (base, path) = match own_descriptor(path) {
            Some((fd, rest)) if rest.is_empty() => return self.object(fd),
            Some((fd, rest)) => (fd, rest),
            None if path.to_bytes().starts_with(b"/") => (AT_FDCWD, path),
            None => (base, path),
        };
        let flags = O_PATH | O_CLOEXEC | if follows { 0 } else { O_NOFOLLOW };
        let (base, how) = (self.object(base)?, [flags, 0, RESOLVE_NO_MAGICLINKS]);
        Owned::from(call!(OPENAT2, base.0, path, &how, size_of_val(&how)))
    }
}

/// The descriptor and the rest, from a path such as `/proc/self/fd/3/name`.
fn own_descriptor(path: &CStr) -> Option<(Fd, &CStr)> {
    let prefixes: [&[u8]; 3] = [b"/proc/self/fd/", b"/proc/thread-self/fd/", b"/dev/fd/"];
    let path = path.to_bytes_with_nul();
    let after = prefixes.iter().find_map(|it| path.strip_prefix(*it))?;
    let digits = after.iter().position(|it| matches!(it, b'/' | 0))?;
    let slashes = after[digits..].iter().take_while(|&&it| it == b'/').count();
    let rest = CStr::from_bytes_until_nul(&after[digits + slashes..]).ok()?;
    Some((number(&after[..digits])?, rest))
}

/// Whether the object is one of `roots` or lies beneath one. The command can move nothing into or
/// out of the directories that it may change, so the answer lasts.
pub fn is_within(object: &Owned, mut roots: &[u8]) -> bool {
    let mut buffer = [0; PATH_MAX];
    let Ok(length) = files::read_link(files::path_to(object).path(), &mut buffer) else {
        return false;
    };
    let path = &buffer[..length];
    let covers = |root: &CStr| matches!(path.strip_prefix(root.to_bytes()), Some([] | [b'/', ..]));
    // These have no name, and every one that the command holds was made for it.
    path.starts_with(b"pipe:")
        || path.starts_with(b"socket:")
        || core::iter::from_fn(|| <&CStr>::take(&mut roots)).any(covers)
}

/// A number from the start of a thread's `status`. The kernel escapes the line breaks in its name.
pub fn status_field(thread: i32, name: &[u8]) -> Result<i32> {
    let path = ShortPath::new("/proc/")
        .number(thread as u32)
        .text("/status");
    let mut text = [0; 512];
    let length = files::read(files::open(AT_FDCWD, path.path(), 0)?.0, &mut text)?;
    let mut lines = text[..length].split(|&byte| byte == b'\n');
    (lines.find_map(|line| number(line.strip_prefix(name)?))).ok_or(EINVAL)
}
