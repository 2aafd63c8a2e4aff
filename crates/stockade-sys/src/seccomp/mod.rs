//! Compiles the rules into a seccomp filter.
//!
//! The filter gives each rule its own answer, which seccompiler's one action a filter cannot.

mod rules;

use libc::{BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JGT, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET, BPF_W};
use rules::{Answer, Rule, When};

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
}

/// The filter, as the bytes of its instructions.
pub fn compile(options: Options) -> Vec<u8> {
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
    for (rules, wanted) in [
        (rules::ALWAYS, true),
        (rules::NO_SET_ID, options.forbid_set_id),
        (rules::ASSIST_RENAMES, options.assist_renames),
    ] {
        if wanted {
            rules.iter().for_each(|rule| filter.rule(rule));
        }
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
    /// Expects the call's number to be loaded, and leaves it so for a call that it does not name.
    /// A call that it names is decided here, so no call may be in two rules.
    fn rule(&mut self, rule: &Rule) {
        let (matched, allowed) = (action(rule.answer), libc::SECCOMP_RET_ALLOW);
        let mut body = Filter::default();
        match rule.when {
            When::Always => body.answer(matched),
            When::HasAnyBit { argument, bits } => {
                body.test(argument, BPF_JSET, &[bits], matched, allowed);
            }
            When::IsOneOf { argument, values } => {
                body.test(argument, BPF_JEQ, values, matched, allowed);
            }
            When::IsNoneOf { argument, values } => {
                body.test(argument, BPF_JEQ, values, allowed, matched);
            }
        }
        let calls: Vec<u32> = rule.calls.iter().map(|&call| call as u32).collect();
        self.skip_unless_any(BPF_JEQ, &calls, body.0.len());
        self.0.extend(body.0);
    }

    fn test(&mut self, argument: u32, comparison: u32, values: &[u32], if_any: u32, if_none: u32) {
        self.load(ARGUMENTS + 8 * argument);
        self.skip_unless_any(comparison, values, 1);
        self.answer(if_any);
        self.answer(if_none);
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

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn no_call_is_in_two_rules() {
        let rules = [rules::ALWAYS, rules::NO_SET_ID, rules::ASSIST_RENAMES];
        let mut seen = HashSet::new();
        for call in rules.into_iter().flatten().flat_map(|rule| rule.calls) {
            assert!(seen.insert(call), "{call}");
        }
    }
}
