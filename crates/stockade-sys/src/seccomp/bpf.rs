//! Compiles rules into classic BPF.
//!
//! Every jump leads forwards, so the program is written from its end: a jump's target then exists
//! before the jump does.

use libc::{
    BPF_ABS, BPF_ALU, BPF_AND, BPF_JA, BPF_JEQ, BPF_JGE, BPF_JGT, BPF_JMP, BPF_JSET, BPF_LD,
    BPF_RET, BPF_W, ENOSYS, SECCOMP_RET_ALLOW, SECCOMP_RET_ERRNO, SECCOMP_RET_KILL_PROCESS,
    SECCOMP_RET_USER_NOTIF,
};

use super::rules::{Action, NEWEST_KNOWN, Rule, When};

const NATIVE_ARCHITECTURE: u32 = match cfg!(target_arch = "x86_64") {
    true => 0xc000_003e,
    false => 0xc000_00b7,
};
/// x32 calls have the native architecture and this bit in their number.
const X32_BIT: u32 = 0x4000_0000;

// Offsets in `struct seccomp_data`.
const NUMBER: u32 = 0;
const ARCHITECTURE: u32 = 4;
const ARGUMENTS: u32 = 16;

/// A filter in which the first rule that applies decides, and any other call is allowed.
pub fn compile(rules: &[Rule<'_>]) -> Vec<u8> {
    let mut program = Program::default();
    program.ret(SECCOMP_RET_ALLOW);
    rules.iter().rev().for_each(|rule| program.rule(rule));
    let known = program.start();

    let unknown = program.ret(SECCOMP_RET_ERRNO | ENOSYS as u32);
    let kill = program.ret(SECCOMP_RET_KILL_PROCESS);
    let positive = program.jump(BPF_JGE, X32_BIT, kill, unknown);
    // A tracer skips a call by making its number negative.
    let newer = program.jump(BPF_JGE, 1 << 31, unknown, positive);
    program.jump(BPF_JGT, NEWEST_KNOWN, newer, known);
    let native = program.load(NUMBER);

    // Another ABI numbers its calls differently, so no rule would mean what it says.
    let kill = program.ret(SECCOMP_RET_KILL_PROCESS);
    program.jump(BPF_JEQ, NATIVE_ARCHITECTURE, native, kill);
    program.load(ARCHITECTURE);
    program.bytes()
}

/// A filter that refuses nothing, to find out whether one can be installed.
pub fn allow_all() -> Vec<u8> {
    let mut program = Program::default();
    program.ret(SECCOMP_RET_ALLOW);
    program.bytes()
}

/// An instruction's position, counted from the program's end.
type Label = u32;

/// Instructions, the last first. Each method puts its code before all that is there.
#[derive(Default)]
struct Program(Vec<[u8; 8]>);

impl Program {
    /// Expects the call's number to be loaded, and leaves it so if the rule does not apply.
    fn rule(&mut self, rule: &Rule<'_>) {
        let next_rule = self.start();
        let unmet = match rule.when {
            When::Always => next_rule,
            _ => self.load(NUMBER),
        };
        self.ret(match rule.action {
            Action::Errno(errno) => SECCOMP_RET_ERRNO | errno as u32,
            Action::Notify => SECCOMP_RET_USER_NOTIF,
        });
        self.require(rule.when, unmet);
        let calls: Vec<u32> = rule.calls.iter().map(|&call| call as u32).collect();
        self.compare(&calls, true, next_rule);
    }

    /// Falls through if the condition is met.
    fn require(&mut self, when: When, unmet: Label) {
        let (argument, mask, values, among) = match when {
            When::Always => return,
            When::Both(first, second) => {
                self.require(*second, unmet);
                return self.require(*first, unmet);
            }
            When::HasAnyBit { argument, bits } => {
                self.jump(BPF_JSET, bits, self.start(), unmet);
                self.load(ARGUMENTS + 8 * argument);
                return;
            }
            When::IsOtherId { argument, own } => (argument, None, &[own, u32::MAX][..], false),
            When::IsOneOf { argument, values } => (argument, None, values, true),
            When::IsNoneOf { argument, values } => (argument, None, values, false),
            When::Masked {
                argument,
                mask,
                values,
                among,
            } => (argument, Some(mask), values, among),
        };
        self.compare(values, among, unmet);
        if let Some(mask) = mask {
            self.push(BPF_ALU | BPF_AND, mask, 0, 0);
        }
        self.load(ARGUMENTS + 8 * argument);
    }

    /// Falls through if what is loaded is `among` the values, or is not.
    fn compare(&mut self, values: &[u32], among: bool, unmet: Label) {
        let met = self.start();
        let (found, mut otherwise) = if among { (met, unmet) } else { (unmet, met) };
        for &value in values.iter().rev() {
            otherwise = self.jump(BPF_JEQ, value, found, otherwise);
        }
        if values.is_empty() {
            self.goto(otherwise);
        }
    }

    /// A comparison can skip only 255 instructions. Further than that, it leads to two `ja`.
    fn jump(&mut self, comparison: u32, value: u32, if_true: Label, if_false: Label) -> Label {
        match [if_true, if_false].map(|target| u8::try_from(self.start() - target)) {
            [Ok(if_true), Ok(if_false)] => {
                self.push(BPF_JMP | comparison, value, if_true, if_false)
            }
            _ => {
                self.goto(if_false);
                self.goto(if_true);
                self.push(BPF_JMP | comparison, value, 0, 1)
            }
        }
    }

    fn goto(&mut self, target: Label) -> Label {
        self.push(BPF_JMP | BPF_JA, self.start() - target, 0, 0)
    }

    fn load(&mut self, offset: u32) -> Label {
        self.push(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0)
    }

    fn ret(&mut self, action: u32) -> Label {
        self.push(BPF_RET, action, 0, 0)
    }

    fn push(&mut self, code: u32, value: u32, if_true: u8, if_false: u8) -> Label {
        let ([a, b], [c, d, e, f]) = ((code as u16).to_ne_bytes(), value.to_ne_bytes());
        self.0.push([a, b, if_true, if_false, c, d, e, f]);
        self.start()
    }

    /// The first instruction so far.
    fn start(&self) -> Label {
        self.0.len() as Label
    }

    fn bytes(self) -> Vec<u8> {
        self.0.into_iter().rev().flatten().collect()
    }
}
