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

/// `struct seccomp_data`.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub number: u32,
    pub architecture: u32,
    pub arguments: [u64; 6],
}

impl Call {
    fn word_at(&self, offset: u32) -> u32 {
        let mut bytes = [self.number, self.architecture, 0, 0]
            .map(u32::to_ne_bytes)
            .concat();
        bytes.extend(self.arguments.map(u64::to_ne_bytes).as_flattened());
        assert_eq!(offset % 4, 0, "the kernel rejects an unaligned load");
        u32::from_ne_bytes(*bytes[offset as usize..].first_chunk().unwrap())
    }
}

/// What the program returns. It panics on leaving the program, which the kernel would not load.
pub fn run(program: &[libc::sock_filter], call: &Call) -> u32 {
    let (mut next, mut accumulator) = (0, 0);
    loop {
        let libc::sock_filter { code, jt, jf, k } = program[next];
        let skip = |is_true: bool| usize::from(if is_true { jt } else { jf });
        next += 1;
        match code {
            LD => accumulator = call.word_at(k),
            AND => accumulator &= k,
            JA => next += k as usize,
            JEQ => next += skip(accumulator == k),
            JGT => next += skip(accumulator > k),
            JGE => next += skip(accumulator >= k),
            JSET => next += skip(accumulator & k != 0),
            RET => return k,
            _ => panic!("unknown opcode {code:#x}"),
        }
    }
}
