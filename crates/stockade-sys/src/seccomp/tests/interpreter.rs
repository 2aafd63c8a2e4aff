//! As much of classic BPF as the filters use, with the opcodes as the kernel documents them.

pub const LD: u16 = 0x20;
pub const AND: u16 = 0x54;
pub const JA: u16 = 0x05;
pub const JEQ: u16 = 0x15;
pub const JGT: u16 = 0x25;
pub const JGE: u16 = 0x35;
pub const JSET: u16 = 0x45;
pub const RET: u16 = 0x06;

pub fn decode(filter: &[u8]) -> Vec<libc::sock_filter> {
    let (instructions, rest) = filter.as_chunks();
    assert!(rest.is_empty(), "the last instruction is cut short");
    let decode = |&[a, b, jt, jf, c, d, e, f]: &[u8; 8]| {
        let (code, k) = (u16::from_ne_bytes([a, b]), u32::from_ne_bytes([c, d, e, f]));
        libc::sock_filter { code, jt, jf, k }
    };
    instructions.iter().map(decode).collect()
}
