//! What serving a sandbox's network needs beyond rustix.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};

use libc::{
    BPF_ABS, BPF_ALU, BPF_AND, BPF_B, BPF_IND, BPF_JA, BPF_JEQ, BPF_JMP, BPF_JSET, BPF_LD, BPF_LDX,
    BPF_MSH, BPF_RET, BPF_W, sock_filter, sock_fprog,
};

/// The TCP flags of a refusal to connect.
pub const RESET_ACK: u8 = 0x14;
const SYN_ACK: u8 = 0x12;

/// Has a raw IPv4 TCP socket keep only the headers of answers to a request to connect: every
/// refusal, and each acceptance by 127.0.0.1.
pub fn keep_connection_answers(socket: BorrowedFd<'_>) -> io::Result<()> {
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
    attach(socket, &mut program)
}

/// Ties a new TCP socket to the loopback, and has it complete a connection only with a server whose
/// packets have `hops` as their time to live. Whoever is given the socket can undo neither.
pub fn tie_to_loopback(socket: BorrowedFd<'_>, hops: u8) -> io::Result<()> {
    const LOOPBACK_INDEX: libc::c_int = 1;
    const IP_HEADER: u32 = libc::SKF_NET_OFF as u32;
    let mut program = [
        // The packet starts at its TCP header.
        step(BPF_LD | BPF_B | BPF_ABS, 13, 0, 0),
        step(BPF_ALU | BPF_AND, SYN_ACK.into(), 0, 0),
        step(BPF_JMP | BPF_JEQ, SYN_ACK.into(), 0, 6),
        // Only IPv6 has this bit in its version.
        step(BPF_LD | BPF_B | BPF_ABS, IP_HEADER, 0, 0),
        step(BPF_JMP | BPF_JSET, 0x20, 0, 2),
        step(BPF_LD | BPF_B | BPF_ABS, IP_HEADER + 7, 0, 0),
        step(BPF_JMP | BPF_JA, 1, 0, 0),
        step(BPF_LD | BPF_B | BPF_ABS, IP_HEADER + 8, 0, 0),
        step(BPF_JMP | BPF_JEQ, hops.into(), 0, 1),
        step(BPF_RET, u32::MAX, 0, 0),
        step(BPF_RET, 0, 0, 0),
    ];
    attach(socket, &mut program)?;
    set_option(socket, libc::SO_LOCK_FILTER, &1)?;
    set_option(socket, libc::SO_BINDTOIFINDEX, &LOOPBACK_INDEX)
}

fn step(code: u32, k: u32, jt: u8, jf: u8) -> sock_filter {
    let code = code as u16;
    sock_filter { code, jt, jf, k }
}

fn attach(socket: BorrowedFd<'_>, program: &mut [sock_filter]) -> io::Result<()> {
    let description = sock_fprog {
        len: program.len() as u16,
        filter: program.as_mut_ptr(),
    };
    set_option(socket, libc::SO_ATTACH_FILTER, &description)
}

fn set_option<T>(socket: BorrowedFd<'_>, name: libc::c_int, value: &T) -> io::Result<()> {
    let (at, size) = (
        std::ptr::from_ref(value).cast(),
        size_of::<T>() as libc::socklen_t,
    );
    // SAFETY: `value` has the size given. The kernel only reads it, and what it points at.
    match unsafe { libc::setsockopt(socket.as_raw_fd(), libc::SOL_SOCKET, name, at, size) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
