//! The compiler, on rules that no run has: random ones, and those too long for a short jump.

use libc::{EPERM, SECCOMP_RET_ALLOW, c_long};
use proptest::collection::vec;
use proptest::prelude::*;

use super::super::bpf::compile;
use super::super::rules::{Action, Rule, When, deny};
use super::interpreter::{JA, decode, run};
use super::model::{agrees, call, errno, runner};

/// Few numbers, so that rules overlap. Some lists are empty, and some need a long jump.
fn list() -> impl Strategy<Value = Vec<u32>> {
    prop_oneof![12 => vec(0..8u32, 0..4), 1 => vec(0..400u32, 240..280)]
}

fn condition() -> impl Strategy<Value = When> {
    let parts = (0..6, 0..6u32, 0..16u32, list(), any::<bool>());
    let simple = parts.prop_map(|(kind, argument, word, values, among)| {
        let (values, bits, own, mask) = (&*values.leak(), word, word, word);
        match kind {
            0 => When::Always,
            1 => When::HasAnyBit { argument, bits },
            2 => When::IsOneOf { argument, values },
            3 => When::IsNoneOf { argument, values },
            4 => When::IsOtherId { argument, own },
            _ => When::Masked {
                argument,
                mask,
                values,
                among,
            },
        }
    });
    simple.prop_recursive(2, 4, 2, |inner| {
        let leak = |when| &*Box::leak(Box::new(when));
        (inner.clone(), inner)
            .prop_map(move |(first, second)| When::Both(leak(first), leak(second)))
    })
}

fn rule() -> impl Strategy<Value = Rule<'static>> {
    let action = prop_oneof![Just(Action::Notify), (1..100).prop_map(Action::Errno)];
    (list(), condition(), action).prop_map(|(calls, when, action)| Rule {
        calls: Vec::from_iter(calls.into_iter().map(c_long::from)).leak(),
        when,
        action,
    })
}

#[test]
fn any_rules_compile_to_what_they_mean() {
    let searched = runner(1, 100).run(&vec(rule(), 0..6), |rules| {
        agrees(&compile(&rules), &rules, 2, 8);
        Ok(())
    });
    searched.unwrap();
}

#[test]
fn a_jump_past_255_instructions_does_not_wrap() {
    for (count, needs_long_jump) in [(256, false), (257, true), (400, true)] {
        let calls = Vec::from_iter(0..count).leak();
        let program = decode(&compile(&[deny(calls, When::Always, EPERM)]));
        assert_eq!(program.iter().any(|it| it.code == JA), needs_long_jump);
        for number in 0..count {
            assert_eq!(run(&program, &call(number, &[])), errno(EPERM), "{number}");
        }
        assert_eq!(run(&program, &call(count, &[])), SECCOMP_RET_ALLOW);
    }
}

#[test]
fn a_condition_of_any_length_is_skipped_whole() {
    for count in 250..260 {
        let (argument, values) = (0, &*Vec::from_iter(0..count).leak());
        let rules = [
            deny(&[1], When::IsOneOf { argument, values }, 1),
            deny(&[2], When::IsNoneOf { argument, values }, 2),
            deny(&[1, 2, 3], When::Always, 3),
        ];
        let program = decode(&compile(&rules));
        for (value, wanted) in [(0, [1, 3, 3]), (count - 1, [1, 3, 3]), (count, [3, 2, 3])] {
            let verdicts = [1, 2, 3].map(|number| run(&program, &call(number, &[value.into()])));
            assert_eq!(verdicts, wanted.map(errno), "{value} among {count}");
        }
    }
}
