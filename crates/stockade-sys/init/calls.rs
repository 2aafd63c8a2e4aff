//! The raw system call, and the small process calls that several modules share.

use core::arch::asm;
use core::ffi::CStr;

use crate::numbers::*;
use crate::wire::{Fd, UNASSISTED};

pub type Errno = i32;
pub type Result<T> = core::result::Result<T, Errno>;

pub const EPERM: Errno = 1;
pub const ENOENT: Errno = 2;
pub const ESRCH: Errno = 3;
pub const EINTR: Errno = 4;
pub const EBADF: Errno = 9;
pub const EACCES: Errno = 13;
pub const EFAULT: Errno = 14;
pub const EEXIST: Errno = 17;
pub const EXDEV: Errno = 18;
pub const ENOTDIR: Errno = 20;
pub const EINVAL: Errno = 22;
pub const EMFILE: Errno = 24;
pub const ENAMETOOLONG: Errno = 36;

pub const SIGKILL: i32 = 9;
pub const SIGTERM: i32 = 15;
pub const SIGCHLD: i32 = 17;
pub const SIGCONT: i32 = 18;
pub const SIGURG: i32 = 23;

pub const POLLIN: i16 = 1;
pub const POLLRDHUP: i16 = 0x2000;

/// Makes a system call, and turns a negative result into its errno.
///
/// # Safety
/// Every pointer among the arguments must be valid for what the call reads or writes through it.
pub unsafe fn raw(number: usize, given: &[usize]) -> Result<usize> {
    let absent = |index| if index == 5 { UNASSISTED as usize } else { 0 };
    let at = |index: usize| given.get(index).copied().unwrap_or(absent(index));
    let result: isize;
    #[cfg(target_arch = "x86_64")]
    // SAFETY: this is the kernel's calling convention; the caller answers for the arguments.
    unsafe {
        asm!("syscall", inlateout("rax") number => result, in("rdi") at(0), in("rsi") at(1),
            in("rdx") at(2), in("r10") at(3), in("r8") at(4), in("r9") at(5),
            lateout("rcx") _, lateout("r11") _, options(nostack));
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: this is the kernel's calling convention; the caller answers for the arguments.
    unsafe {
        asm!("svc 0", in("x8") number, inlateout("x0") at(0) => result, in("x1") at(1),
            in("x2") at(2), in("x3") at(3), in("x4") at(4), in("x5") at(5), options(nostack));
    }
    match result {
        -4095..0 => Err(-result as Errno),
        _ => Ok(result as usize),
    }
}

/// An argument through which the kernel writes nothing.
pub trait Input {
    fn word(self) -> usize;
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Input for $integer {
            fn word(self) -> usize {
                self as usize
            }
        }
    )*};
}
integers!(i32, u32, u64, usize);

impl Input for &CStr {
    fn word(self) -> usize {
        self.as_ptr() as usize
    }
}

impl<T> Input for &[T] {
    fn word(self) -> usize {
        self.as_ptr() as usize
    }
}

impl<T, const N: usize> Input for &[T; N] {
    fn word(self) -> usize {
        self.as_ptr() as usize
    }
}

/// A system call that writes to none of this process's memory. Calls that do use [`raw`].
macro_rules! call {
    ($number:expr $(, $argument:expr)*) => {
        $crate::calls::read_only($number, &[$($crate::calls::Input::word($argument)),*])
    };
}
pub(crate) use call;

pub fn read_only(number: usize, arguments: &[usize]) -> Result<usize> {
    // SAFETY: `call!` is used only for calls that read their pointers, and a bad one is `EFAULT`.
    unsafe { raw(number, arguments) }
}

/// The address of a place for the kernel to write to.
pub fn out<T: ?Sized>(place: &mut T) -> usize {
    (place as *mut T).cast::<u8>() as usize
}

/// A descriptor that is closed when dropped.
pub struct Owned(pub Fd);

impl Owned {
    pub fn from(result: Result<usize>) -> Result<Owned> {
        result.map(|fd| Owned(fd as Fd))
    }

    /// Moves the descriptor to the number that the plan chose.
    pub fn place(self, number: Fd) -> Result<()> {
        match call!(DUP3, self.0, number, crate::files::O_CLOEXEC) {
            // The number is past the limit on open files.
            Err(EBADF) => Err(EMFILE),
            placed => placed.map(drop),
        }
    }

    pub fn leak(self) -> Fd {
        core::mem::ManuallyDrop::new(self).0
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        let _ = call!(CLOSE, self.0);
    }
}

/// Closes every descriptor but the first three and `kept`, in which negative ones are ignored.
pub fn close_all_but(kept: &[Fd]) {
    let mut first = 3;
    while let Some(&next) = kept.iter().filter(|&&fd| fd >= first).min() {
        if next > first {
            let _ = call!(CLOSE_RANGE, first, next - 1);
        }
        first = next + 1;
    }
    let _ = call!(CLOSE_RANGE, first, u32::MAX);
}

#[repr(C)]
pub struct PollFd {
    fd: Fd,
    wanted: i16,
    seen: i16,
}

impl PollFd {
    /// Waits for `wanted` and for a hang-up. A negative `fd` is never ready.
    pub fn new(fd: Fd, wanted: i16) -> PollFd {
        let seen = 0;
        PollFd { fd, wanted, seen }
    }

    pub fn ready(&self) -> bool {
        self.seen != 0
    }

    pub fn has_only_hung_up(&self) -> bool {
        const POLLHUP: i16 = 0x10;
        self.seen == POLLHUP
    }
}

/// Waits for an event.
pub fn poll(fds: &mut [PollFd]) {
    loop {
        // SAFETY: `PollFd` has the layout of `struct pollfd`.
        match unsafe { raw(PPOLL, &[out(fds), fds.len(), 0]) } {
            Err(EINTR) => continue,
            Ok(_) => return,
            // Init ends with the monitor, and the sandbox with init.
            Err(_) => exit(1),
        }
    }
}

/// Forks, and returns the child's id, or zero in the child.
pub fn fork(flags: u64) -> Result<i32> {
    call!(CLONE, flags | SIGCHLD as u64).map(|pid| pid as i32)
}

/// Waits for a child, and returns its id and status.
pub fn wait(pid: i32, options: usize) -> Result<(i32, i32)> {
    const __WALL: usize = 0x4000_0000;
    let mut status = 0i32;
    // SAFETY: `status` is an `int`.
    let pid = unsafe { raw(WAIT4, &[pid as usize, out(&mut status), options | __WALL]) }?;
    Ok((pid as i32, status))
}

pub fn kill(pid: i32, signal: i32) {
    let _ = call!(KILL, pid, signal);
}

pub fn block(signals: u64) {
    const SIG_BLOCK: i32 = 0;
    let _ = call!(RT_SIGPROCMASK, SIG_BLOCK, &[signals], 0, 8);
}

/// Blocks these signals and no others.
pub fn block_only(signals: u64) {
    const SIG_SETMASK: i32 = 2;
    let _ = call!(RT_SIGPROCMASK, SIG_SETMASK, &[signals], 0, 8);
}

pub const fn signal_set(signal: i32) -> u64 {
    1 << (signal - 1)
}

/// Undoes whatever the caller ignored or blocked.
pub fn reset_signals() {
    for signal in 1..=64 {
        let _ = call!(RT_SIGACTION, signal, &[0u64; 4], 0, 8);
    }
    block_only(0);
}

pub fn new_session() -> Result<()> {
    call!(SETSID).map(drop)
}

pub fn set_umask(mask: usize) -> usize {
    call!(UMASK, mask).unwrap_or(0o022)
}

/// Memory that is never unmapped: a file's bytes, or zeroes when `file` is negative.
pub fn map(length: usize, file: Fd) -> Result<&'static mut [usize]> {
    const READ_WRITE: i32 = 3;
    const PRIVATE: i32 = 2;
    const ANONYMOUS: i32 = 0x20;
    let flags = PRIVATE | if file < 0 { ANONYMOUS } else { 0 };
    let address = call!(MMAP, 0, length, READ_WRITE, flags, file, 0)?;
    // SAFETY: the mapping is new, aligned, private and whole pages long.
    Ok(unsafe { core::slice::from_raw_parts_mut(address as *mut usize, length.div_ceil(8)) })
}

pub fn exit(code: i32) -> ! {
    loop {
        let _ = call!(EXIT_GROUP, code);
    }
}
