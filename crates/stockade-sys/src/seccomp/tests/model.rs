//! What a list of rules means, worked out without BPF, and seeded calls to compare a filter on.

use libc::{
    ENOSYS, SECCOMP_RET_ALLOW, SECCOMP_RET_ERRNO, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_USER_NOTIF,
};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::super::rules::{Action, NEWEST_KNOWN, Rule, When};
use super::interpreter::{Call, decode, run};

const X86_64: u32 = 0xc000_003e;
const AARCH64: u32 = 0xc000_00b7;
const IS_X86_64: bool = cfg!(target_arch = "x86_64");

pub const NATIVE: u32 = if IS_X86_64 { X86_64 } else { AARCH64 };
/// The other of those two, i386 and 32-bit Arm.
pub const FOREIGN: [u32; 3] = [NATIVE ^ X86_64 ^ AARCH64, 0x4000_0003, 0x4000_0028];
pub const X32: u32 = 0x4000_0000;

pub fn errno(errno: i32) -> u32 {
    SECCOMP_RET_ERRNO | errno as u32
}

/// A native call. The arguments that are not given are zero.
pub fn call(number: libc::c_long, given: &[u64]) -> Call {
    Call {
        number: number as u32,
        architecture: NATIVE,
        arguments: std::array::from_fn(|index| given.get(index).copied().unwrap_or(0)),
    }
}

fn is_met(when: When, call: &Call) -> bool {
    let low = |argument: u32| call.arguments[argument as usize] as u32;
    match when {
        When::Always => true,
        When::HasAnyBit { argument, bits } => low(argument) & bits != 0,
        When::IsOneOf { argument, values } => values.contains(&low(argument)),
        When::IsNoneOf { argument, values } => !values.contains(&low(argument)),
        When::Masked {
            argument,
            mask,
            values,
            among,
        } => values.contains(&(low(argument) & mask)) == among,
        When::IsOtherId { argument, own } => ![own, u32::MAX].contains(&low(argument)),
        When::Both(first, second) => is_met(*first, call) && is_met(*second, call),
    }
}

/// The index of the rule that decides, if one does, and the verdict.
fn verdict(rules: &[Rule<'_>], call: &Call) -> (Option<usize>, u32) {
    if call.architecture != NATIVE || (X32..2 * X32).contains(&call.number) {
        return (None, SECCOMP_RET_KILL_PROCESS);
    }
    if call.number > NEWEST_KNOWN {
        return (None, errno(ENOSYS));
    }
    let applies = |it: &Rule<'_>| it.calls.contains(&call.number.into()) && is_met(it.when, call);
    let index = rules.iter().position(applies);
    let verdict = index.map_or(SECCOMP_RET_ALLOW, |index| match rules[index].action {
        Action::Errno(number) => errno(number),
        Action::Notify => SECCOMP_RET_USER_NOTIF,
    });
    (index, verdict)
}

/// Adds the values on which a condition turns to those of its argument.
fn collect_values(when: When, all: &mut [Vec<u32>; 6]) {
    let (argument, values) = match when {
        When::Always => return,
        When::Both(first, second) => {
            collect_values(*first, all);
            return collect_values(*second, all);
        }
        When::HasAnyBit { argument, bits } => {
            let single = (0..32).map(|shift| bits & (1 << shift));
            let single = single.filter(|&bit| bit != 0);
            (argument, single.chain([!bits]).collect())
        }
        When::IsOtherId { argument, own } => (argument, vec![own, u32::MAX]),
        When::IsOneOf { argument, values } | When::IsNoneOf { argument, values } => {
            (argument, values.to_vec())
        }
        When::Masked {
            argument,
            mask,
            values,
            ..
        } => {
            let padded = values.iter().flat_map(|value| [*value, value | !mask]);
            (argument, padded.collect())
        }
    };
    all[argument as usize].extend(values);
}

/// Mostly values that the rule names. The upper halves are noise, which no rule may look at.
fn arguments_for(when: When) -> impl Strategy<Value = [u64; 6]> {
    let mut named = [const { Vec::new() }; 6];
    collect_values(when, &mut named);
    named.map(|mut values| {
        values.push(0);
        let low = prop_oneof![6 => select(values), 1 => 0..32u32, 1 => any::<u32>()];
        (any::<u32>(), low).prop_map(|(high, low)| (u64::from(high) << 32) | u64::from(low))
    })
}

/// `STOCKADE_TEST_CASES` asks for a longer search.
pub fn runner(seed: u64, cases: u32) -> TestRunner {
    let asked = std::env::var("STOCKADE_TEST_CASES").map(|cases| cases.parse().unwrap());
    TestRunner::new(Config {
        cases: asked.unwrap_or(cases),
        rng_seed: RngSeed::Fixed(seed),
        failure_persistence: None,
        ..Config::default()
    })
}

/// Tries each call of each rule with `samples` sets of arguments, also through the other ABIs, and
/// then every number. Returns for each rule whether it decided any call.
#[track_caller]
pub fn agrees(filter: &[u8], rules: &[Rule<'_>], seed: u64, samples: usize) -> Vec<bool> {
    let (program, mut runner) = (decode(filter), runner(seed, 1));
    let mut has_decided = vec![false; rules.len()];
    let mut check = |call: Call| {
        let (index, wanted) = verdict(rules, &call);
        assert_eq!(run(&program, &call), wanted, "rule {index:?}: {call:x?}");
        index.inspect(|&index| has_decided[index] = true);
    };
    for rule in rules {
        let strategy = arguments_for(rule.when);
        for _ in 0..samples {
            let arguments = strategy.new_tree(&mut runner).unwrap().current();
            (rule.calls.iter()).for_each(|&number| check(call(number, &arguments)));
        }
        for &number in rule.calls {
            check(call(number | libc::c_long::from(X32), &[]));
            for architecture in FOREIGN {
                check(Call {
                    architecture,
                    ..call(number, &[])
                });
            }
        }
    }
    let edges = [X32 - 1, X32, 2 * X32 - 1, 2 * X32, u32::MAX];
    for number in (0..NEWEST_KNOWN + 3).chain(edges) {
        check(call(number.into(), &[]));
    }
    has_decided
}
