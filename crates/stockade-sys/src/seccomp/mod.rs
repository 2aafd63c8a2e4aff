//! Compiles the rules into a seccomp filter.
//!
//! The filter gives each rule its own answer, which seccompiler's one action a filter cannot.

mod guarded;
mod rules;
#[cfg(test)]
mod tests;
mod watched;

pub use guarded::Guarded;
use libc::{
    BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JGE, BPF_JGT, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET, BPF_W,
};
use rules::{Answer, Rule, When};
use rustix::process::{getegid, geteuid};
pub use watched::Watch;

use crate::wire::WatchedCall;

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

/// The parts of the filter that depend on the run.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Holds renames for init. The filter then needs a listener.
    pub assist_renames: bool,
    /// Refuses modes with the set-user-id or set-group-id bit.
    pub forbid_set_id: bool,
    /// Holds these calls for init too.
    pub watch: Watch,
}

/// The filter for a command in a user namespace, where it has this process's ids, as the bytes of
/// its instructions.
pub fn compile(options: Options) -> Vec<u8> {
    let (uid, gid) = (geteuid().as_raw(), getegid().as_raw());
    compile_with(options, &rules::keep_owners(uid, gid))
}

/// The filter for a command that has Landlock and no namespaces.
pub fn compile_guarded(options: Options, guarded: &Guarded) -> Vec<u8> {
    compile_with(options, &guarded.rules())
}

/// A filter that refuses nothing, to find out whether one can be installed.
pub fn allow_all() -> Vec<u8> {
    let mut filter = Filter::default();
    filter.answer(libc::SECCOMP_RET_ALLOW);
    filter.0.concat()
}

fn compile_with(options: Options, more: &[Rule<'static>]) -> Vec<u8> {
    let mut filter = Filter::default();
    // Another ABI numbers its calls differently, so no rule would mean what it says.
    filter.load(ARCHITECTURE);
    filter.jump(BPF_JEQ, NATIVE_ARCHITECTURE, 1, 0);
    filter.answer(libc::SECCOMP_RET_KILL_PROCESS);
    filter.load(NUMBER);
    filter.jump(BPF_JGT, rules::NEWEST_KNOWN, 0, 4);
    // A tracer skips a call by making its number negative.
    filter.jump(BPF_JGE, 1 << 31, 2, 0);
    filter.jump(BPF_JGE, X32_BIT, 0, 1);
    filter.answer(libc::SECCOMP_RET_KILL_PROCESS);
    filter.answer(action(Answer::Fail(libc::ENOSYS)));
    // The first rule that applies decides, so every refusal comes before the calls that are held.
    let set_id = rules::NO_SET_ID.iter().filter(|_| options.forbid_set_id);
    rules::ALWAYS
        .iter()
        .chain(set_id)
        .chain(more)
        .for_each(|rule| filter.rule(rule));
    let renames = rules::RENAMES
        .iter()
        .copied()
        .filter(|_| options.assist_renames);
    let watched = options
        .watch
        .calls()
        .map(|WatchedCall::Path { number, .. }| number.into());
    let held: Vec<libc::c_long> = renames.chain(watched).collect();
    if !held.is_empty() {
        filter.rule(&rules::hold(&held));
    }
    filter.answer(libc::SECCOMP_RET_ALLOW);
    filter.0.concat()
}

fn action(answer: Answer) -> u32 {
    match answer {
        Answer::Fail(errno) => libc::SECCOMP_RET_ERRNO | errno as u32,
        Answer::AskInit => libc::SECCOMP_RET_USER_NOTIF,
    }
}

#[derive(Default)]
struct Filter(Vec<[u8; 8]>);

impl Filter {
    /// Expects the call's number to be loaded, and leaves it so if the rule does not apply.
    fn rule(&mut self, rule: &Rule<'_>) {
        let mut body = Filter::test(rule.when, 1);
        body.answer(action(rule.answer));
        if !matches!(rule.when, When::Always) {
            body.load(NUMBER);
        }
        let calls: Vec<u32> = rule.calls.iter().map(|&call| call as u32).collect();
        self.skip_unless_any(BPF_JEQ, &calls, body.0.len());
        self.0.extend(body.0);
    }

    /// Code that goes on if the condition is met, and otherwise skips what follows it.
    fn test(when: When, skipped: usize) -> Filter {
        let mut code = Filter::default();
        let (argument, mask, values, among) = match when {
            When::Always => return code,
            When::Both(first, second) => {
                let second = Filter::test(*second, skipped);
                code = Filter::test(*first, second.0.len() + skipped);
                code.0.extend(second.0);
                return code;
            }
            When::HasAnyBit { argument, bits } => {
                code.load(ARGUMENTS + 8 * argument);
                code.skip_unless_any(BPF_JSET, &[bits], skipped);
                return code;
            }
            When::IsOtherId { argument, own } => {
                code.load(ARGUMENTS + 8 * argument);
                code.jump(BPF_JEQ, own, 1 + skipped, 0);
                code.jump(BPF_JEQ, u32::MAX, skipped, 0);
                return code;
            }
            When::IsOneOf { argument, values } => (argument, None, values, true),
            When::IsNoneOf { argument, values } => (argument, None, values, false),
            When::Masked {
                argument,
                mask,
                values,
                among,
            } => (argument, Some(mask), values, among),
        };
        code.load(ARGUMENTS + 8 * argument);
        if let Some(mask) = mask {
            code.push(BPF_ALU | BPF_AND, mask, 0, 0);
        }
        if among {
            code.skip_unless_any(BPF_JEQ, values, skipped);
        } else {
            for (index, &value) in values.iter().enumerate() {
                code.jump(BPF_JEQ, value, values.len() - index - 1 + skipped, 0);
            }
        }
        code
    }

    fn skip_unless_any(&mut self, comparison: u32, values: &[u32], skipped: usize) {
        for (index, &value) in values.iter().enumerate() {
            let later = values.len() - index - 1;
            self.jump(
                comparison,
                value,
                later,
                if later == 0 { skipped } else { 0 },
            );
        }
    }

    fn load(&mut self, offset: u32) {
        self.push(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0);
    }

    fn jump(&mut self, comparison: u32, value: u32, if_true: usize, if_false: usize) {
        self.push(BPF_JMP | comparison, value, if_true as u8, if_false as u8);
    }

    fn answer(&mut self, action: u32) {
        self.push(BPF_RET, action, 0, 0);
    }

    fn push(&mut self, code: u32, value: u32, if_true: u8, if_false: u8) {
        let ([a, b], [c, d, e, f]) = ((code as u16).to_ne_bytes(), value.to_ne_bytes());
        self.0.push([a, b, if_true, if_false, c, d, e, f]);
    }
}
