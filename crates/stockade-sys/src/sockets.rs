//! What serving a sandbox's network needs beyond rustix.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd};

use libc::{
    BPF_ABS, BPF_B, BPF_IND, BPF_JEQ, BPF_JMP, BPF_LD, BPF_LDX, BPF_MSH, BPF_RET, BPF_W,
    sock_filter, sock_fprog,
};

/// The TCP flags of a refusal to connect.
pub const RESET_ACK: u8 = 0x14;
const SYN_ACK: u8 = 0x12;

/// Has a raw IPv4 TCP socket keep only the headers of answers to a request to connect: every
/// refusal, and each acceptance by 127.0.0.1.
pub fn keep_connection_answers(socket: BorrowedFd<'_>) -> io::Result<()> {
    let step = |code: u32, k: u32, jt: u8, jf: u8| {
        let code = code as u16;
        sock_filter { code, jt, jf, k }
    };
    let mut program = [
        // X is where the TCP header starts, and A holds its flags.
        step(BPF_LDX | BPF_B | BPF_MSH, 0, 0, 0),
        step(BPF_LD | BPF_B | BPF_IND, 13, 0, 0),
        step(BPF_JMP | BPF_JEQ, RESET_ACK.into(), 0, 2),
        // Only the reset of a connection that never was has sequence number zero.
        step(BPF_LD | BPF_W | BPF_IND, 4, 0, 0),
        step(BPF_JMP | BPF_JEQ, 0, 3, 4),
        step(BPF_JMP | BPF_JEQ, SYN_ACK.into(), 0, 3),
        step(BPF_LD | BPF_W | BPF_ABS, 12, 0, 0),
        step(BPF_JMP | BPF_JEQ, libc::INADDR_LOOPBACK, 0, 1),
        step(BPF_RET, 80, 0, 0),
        step(BPF_RET, 0, 0, 0),
    ];
    let description = sock_fprog {
        len: program.len() as u16,
        filter: program.as_mut_ptr(),
    };
    // SAFETY: `description` has the size given and points at `program`; the kernel copies both.
    let result = unsafe {
        libc::setsockopt(
            socket.as_raw_fd(),
            libc::SOL_SOCKET,
            libc::SO_ATTACH_FILTER,
            (&raw const description).cast(),
            size_of::<sock_fprog>() as libc::socklen_t,
        )
    };
    match result {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Keeps `SIGPIPE` from this thread. `splice` has no flag for that, and the caller of a library
/// may not have ignored it.
pub fn block_broken_pipe() {
    let mut set = MaybeUninit::uninit();
    // SAFETY: the first call fills `set`, and the others read it.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        libc::sigaddset(set.as_mut_ptr(), libc::SIGPIPE);
        libc::pthread_sigmask(libc::SIG_BLOCK, set.as_ptr(), std::ptr::null_mut());
    }
}
