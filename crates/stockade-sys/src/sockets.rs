//! What serving a sandbox's network needs beyond rustix.

use std::io;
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

/// Ties a new socket to the loopback. Undoing that takes `CAP_NET_RAW`.
pub fn tie_to_loopback(socket: BorrowedFd<'_>) -> io::Result<()> {
    const LOOPBACK_INDEX: libc::c_int = 1;
    set_option(
        socket,
        (libc::SOL_SOCKET, libc::SO_BINDTOIFINDEX),
        &LOOPBACK_INDEX,
    )
}

/// Has a TCP socket drop the packets whose time to live is under `least`.
pub fn expect_hops(socket: BorrowedFd<'_>, least: u8, is_ipv6: bool) -> io::Result<()> {
    let least = &libc::c_int::from(least);
    if is_ipv6 {
        set_option(socket, (libc::IPPROTO_IPV6, libc::IPV6_MINHOPCOUNT), least)?;
    }
    set_option(socket, (libc::IPPROTO_IP, libc::IP_MINTTL), least)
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
    set_option(
        socket,
        (libc::SOL_SOCKET, libc::SO_ATTACH_FILTER),
        &description,
    )
}

fn set_option<T>(
    socket: BorrowedFd<'_>,
    (level, name): (libc::c_int, libc::c_int),
    value: &T,
) -> io::Result<()> {
    let (at, size) = (
        std::ptr::from_ref(value).cast(),
        size_of::<T>() as libc::socklen_t,
    );
    // SAFETY: `value` has the size given. The kernel only reads it, and what it points at.
    match unsafe { libc::setsockopt(socket.as_raw_fd(), level, name, at, size) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
