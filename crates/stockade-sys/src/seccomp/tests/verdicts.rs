//! Every filter that a run can have, through the interpreter.

use libc::*;

use super::super::rules::{Action, Rule, When, keep_owners};
use super::super::{Guarded, Options, Watch, all_rules, compile, compile_with, held_calls};
use super::interpreter::{Call, decode, run};
use super::model::{FOREIGN, X32, agrees, call, errno};
use crate::wire::UNASSISTED;

/// The options, and the rules that the backend adds.
type Variant = (Options, Vec<Rule<'static>>);

/// Every way to set `N` switches.
fn switches<const N: usize>() -> impl Iterator<Item = [bool; N]> {
    (0..1 << N).map(|bits| std::array::from_fn(|index| bits & (1 << index) != 0))
}

fn with_namespaces() -> impl Iterator<Item = Variant> {
    let watches = [Watch::Nothing, Watch::Programs, Watch::Everything];
    watches.into_iter().flat_map(|watch| {
        switches().map(move |[assist_renames, forbid_set_id, is_root]| {
            let options = Options {
                assist_renames,
                forbid_set_id,
                watch,
            };
            let (uid, gid) = if is_root { (0, 0) } else { (1000, 2000) };
            (options, keep_owners(uid, gid))
        })
    })
}

fn with_landlock() -> impl Iterator<Item = Variant> {
    // The rules change at each of these versions.
    [2, 3, 5, 6, 9].into_iter().flat_map(|landlock_abi| {
        switches().map(move |[has_listener, has_network, is_root, own]| {
            let guarded = Guarded {
                landlock_abi,
                has_listener,
                has_network,
                is_root,
                has_own_shared_memory: own,
                has_devices: false,
            };
            let options = Options {
                assist_renames: false,
                forbid_set_id: is_root,
                watch: Watch::Nothing,
            };
            (options, guarded.rules())
        })
    })
}

fn every_program() -> impl Iterator<Item = Vec<sock_filter>> {
    let variants = with_namespaces().chain(with_landlock());
    variants.map(|(options, more)| decode(&compile_with(options, &more)))
}

#[test]
fn every_filter_gives_the_verdict_of_the_first_rule_that_applies() {
    // A rule that never decides is hidden by an earlier one, or was not really tried.
    let mut has_decided = std::collections::BTreeMap::<_, bool>::new();
    for ((options, more), seed) in with_namespaces().chain(with_landlock()).zip(0..) {
        let held = held_calls(options);
        let rules = all_rules(options, &more, &held);
        let decided = agrees(&compile_with(options, &more), &rules, seed, 8);
        for (rule, decided) in rules.iter().zip(decided) {
            *has_decided.entry(format!("{rule:?}")).or_default() |= decided;
        }
    }
    has_decided.retain(|_, decided| !*decided);
    assert!(has_decided.is_empty(), "{has_decided:#?}");
}

#[test]
fn every_filter_gives_the_documented_verdicts() {
    let (newuser, vsock, typing) = (CLONE_NEWUSER as u64, AF_VSOCK as u64, 0x5412);
    let mut verdicts = vec![
        (call(SYS_getpid, &[]), SECCOMP_RET_ALLOW),
        (call(SYS_clone, &[CLONE_VM as u64]), SECCOMP_RET_ALLOW),
        (call(SYS_clone, &[newuser]), errno(EPERM)),
        (call(SYS_mount, &[]), errno(EPERM)),
        (call(SYS_keyctl, &[]), errno(EPERM)),
        (call(SYS_io_uring_setup, &[]), errno(ENOSYS)),
        (call(SYS_bpf, &[]), errno(EPERM)),
        (call(SYS_perf_event_open, &[]), errno(EPERM)),
        (call(SYS_userfaultfd, &[]), errno(EPERM)),
        (call(SYS_ioctl, &[0, typing]), errno(EPERM)),
        (call(SYS_socket, &[vsock]), errno(EAFNOSUPPORT)),
        (call(470, &[]), errno(ENOSYS)),
        (call(-1, &[]), errno(ENOSYS)),
    ];
    let x32 = call(SYS_getpid | c_long::from(X32), &[]);
    let foreign = FOREIGN.map(|architecture| Call {
        architecture,
        ..call(SYS_getpid, &[])
    });
    verdicts.extend((foreign.into_iter().chain([x32])).map(|it| (it, SECCOMP_RET_KILL_PROCESS)));
    for program in every_program() {
        for (call, wanted) in &verdicts {
            assert_eq!(run(&program, call), *wanted, "{call:x?}");
        }
    }
}

#[test]
fn every_filter_is_short_enough_for_the_kernel() {
    let longest = every_program().map(|program| program.len()).max();
    assert!(longest.unwrap() <= BPF_MAXINSNS as usize);
}

#[test]
fn a_command_that_passes_inits_mark_escapes_only_renames_and_traces() {
    fn reads_the_mark(when: When) -> bool {
        match when {
            When::Always => false,
            When::Both(first, second) => reads_the_mark(*first) || reads_the_mark(*second),
            When::HasAnyBit { argument, .. }
            | When::IsOneOf { argument, .. }
            | When::IsNoneOf { argument, .. }
            | When::Masked { argument, .. }
            | When::IsOtherId { argument, .. } => argument == 5,
        }
    }
    for (options, more) in with_namespaces().chain(with_landlock()) {
        let (held, confining) = (held_calls(options), all_rules(options, &more, &[]));
        assert!(!confining.iter().any(|rule| reads_the_mark(rule.when)));
        let program = decode(&compile_with(options, &more));
        for &number in &held {
            let marked = call(number, &[0, 0, 0, 0, 0, UNASSISTED.into()]);
            assert_ne!(run(&program, &marked), SECCOMP_RET_USER_NOTIF);
        }
    }
}

#[test]
fn with_no_listener_no_call_is_held() {
    for (landlock_abi, [has_network, is_root, has_own_shared_memory]) in
        (2..=9).flat_map(|abi| switches().map(move |switches| (abi, switches)))
    {
        let guarded = Guarded {
            landlock_abi,
            has_listener: false,
            has_network,
            is_root,
            has_own_shared_memory,
            has_devices: false,
        };
        let is_held = |rule: &Rule<'_>| matches!(rule.action, Action::Notify);
        assert!(!guarded.rules().iter().any(is_held), "{guarded:?}");
    }
}

#[test]
fn the_filter_for_namespaces_has_this_processs_ids() {
    let (options, _) = with_namespaces().next().unwrap();
    let program = decode(&compile(options));
    let (uid, gid) = (rustix::process::geteuid(), rustix::process::getegid());
    let chown = |uid: u32| call(SYS_fchown, &[0, uid.into(), gid.as_raw().into()]);
    assert_eq!(run(&program, &chown(uid.as_raw())), SECCOMP_RET_ALLOW);
    assert_eq!(run(&program, &chown(uid.as_raw() ^ 1)), errno(EPERM));
}
