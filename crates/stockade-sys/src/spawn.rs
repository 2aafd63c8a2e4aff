//! Starts the helper's process, with its socket as its standard input and an empty environment.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};

use rustix::process::Pid;

/// Returns at once. `posix_spawn` would hold the caller until the program has been loaded, which is
/// a twentieth of a short run. If it cannot be loaded, the socket is closed.
///
/// Neither descriptor may be one of the lowest three. The helper starts with every signal blocked.
#[cfg(target_arch = "x86_64")]
pub fn spawn(program: BorrowedFd<'_>, socket: BorrowedFd<'_>) -> io::Result<Pid> {
    use std::ffi::c_char;
    use std::ptr::null;

    struct Arguments([*const c_char; 2]);
    // SAFETY: they point at a constant, or nowhere.
    unsafe impl Sync for Arguments {}
    static ARGUMENTS: Arguments = Arguments([c"stockade-init".as_ptr(), null()]);

    let (all, mut before) = (u64::MAX, 0u64);
    let set_mask = |new: &u64, old: *mut u64| {
        // SAFETY: both point at a kernel signal set of eight bytes, or `old` is null. The C library's
        // wrapper would leave its own signals open.
        unsafe { libc::syscall(libc::SYS_rt_sigprocmask, libc::SIG_SETMASK, new, old, 8) }
    };
    if set_mask(&all, &mut before) != 0 {
        return Err(io::Error::last_os_error());
    }
    let result: i64;
    // SAFETY: the child shares the caller's memory until it executes the program or exits, and never
    // leaves this block. It writes no memory, has no use for a stack, and reads only constants. With
    // every signal blocked, no handler can run in it.
    unsafe {
        std::arch::asm!(
            "syscall",
            "test rax, rax",
            "jnz 4f",
            // The socket replaces each of the caller's three streams.
            "mov edi, r12d",
            "mov esi, 2",
            "2:",
            "mov eax, {dup2}",
            "syscall",
            "test rax, rax",
            "js 3f",
            "dec esi",
            "jns 2b",
            // The list's final null serves as the empty path and as the empty environment.
            "mov edi, r13d",
            "mov rdx, r14",
            "lea rsi, [r14 + 8]",
            "mov r10, rsi",
            "mov r8d, {by_descriptor}",
            "mov eax, {execveat}",
            "syscall",
            "3:",
            "mov edi, 127",
            "mov eax, {exit}",
            "syscall",
            "ud2",
            "4:",
            dup2 = const libc::SYS_dup2,
            execveat = const libc::SYS_execveat,
            exit = const libc::SYS_exit_group,
            by_descriptor = const libc::AT_EMPTY_PATH,
            inlateout("rax") libc::SYS_clone => result,
            in("rdi") i64::from(libc::CLONE_VM | libc::SIGCHLD),
            in("rsi") 0usize,
            in("r12") socket.as_raw_fd(),
            in("r13") program.as_raw_fd(),
            in("r14") ARGUMENTS.0.as_ptr(),
            out("rcx") _,
            out("r11") _,
            options(nostack),
        );
    }
    set_mask(&before, std::ptr::null_mut());
    let pid = Pid::from_raw(result.max(0) as i32);
    pid.ok_or_else(|| io::Error::from_raw_os_error(-result as i32))
}

#[cfg(not(target_arch = "x86_64"))]
pub fn spawn(program: BorrowedFd<'_>, socket: BorrowedFd<'_>) -> io::Result<Pid> {
    use std::os::unix::process::CommandExt;
    use std::process::{Command, Stdio};

    let child = Command::new(format!("/proc/self/fd/{}", program.as_raw_fd()))
        .arg0("stockade-init")
        .env_clear()
        .stdin(socket.try_clone_to_owned()?)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    Ok(Pid::from_child(&child))
}
