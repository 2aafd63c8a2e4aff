//! The calls that the filter refuses, each with its own errno, on both Linux backends.
//!
//! Each probe is harmless if it is let through: its arguments are invalid, or it only makes a
//! descriptor. The control is the same probe unconfined, where it must get another answer.

use std::path::Path;

use libc::*;

use super::BACKENDS;
use crate::support::{Invocation, World, skip, under_outer_filter};

/// As a pointer, a descriptor, a command or a set of flags, this is invalid.
const BAD: c_long = -1;

/// What a probe answers for a call that succeeds.
const SUCCESS: c_int = 0;

const LANDLOCK: [&str; 2] = ["--backend", "linux_landlock"];

/// A call's name, its number and arguments, and the errno that refuses it.
struct Probe(&'static str, Vec<c_long>, c_int);

macro_rules! probe {
    ($call:ident($($argument:expr),*) => $errno:expr) => {
        Probe(stringify!($call($($argument),*)), vec![$call $(, $argument as c_long)*], $errno)
    };
}

/// A command that makes each call, and prints its errno.
fn command(probes: &[Probe]) -> [String; 3] {
    let calls: Vec<_> = probes.iter().map(|Probe(_, call, _)| call).collect();
    let source = format!(
        "import ctypes
syscall = ctypes.CDLL(None, use_errno=True).syscall
for call in {calls:?}:
    result = syscall(*map(ctypes.c_long, (call + [0] * 6)[:7]))
    print(ctypes.get_errno() if result < 0 else {SUCCESS})"
    );
    ["python3".into(), "-c".into(), source]
}

fn unconfined(world: &World, probes: &[Probe]) -> Invocation {
    let [program, arguments @ ..] = command(probes);
    world.program(&program).args(arguments)
}

fn confined(world: &World, backend: &[&str], probes: &[Probe]) -> Invocation {
    let run = world.stockade(&["run"]).args(backend);
    run.args(["--"]).args(command(probes))
}

#[track_caller]
fn answers(probes: &[Probe], invocation: Invocation) -> Vec<c_int> {
    let ran = invocation.run().succeeds();
    let answers: Vec<_> = ran.stdout.lines().map(|it| it.parse().unwrap()).collect();
    assert_eq!(answers.len(), probes.len(), "{ran}");
    answers
}

#[track_caller]
fn gets_its_errno(probes: &[Probe], backend: &[&str], invocation: Invocation) {
    for (Probe(name, _, errno), answer) in probes.iter().zip(answers(probes, invocation)) {
        assert_eq!(answer, *errno, "{name} with {backend:?}");
    }
}

/// The backends refuse each call, to which this kernel itself gives another answer.
#[track_caller]
fn refused(world: &World, backends: &[[&str; 2]], probes: &[Probe]) {
    for backend in backends {
        gets_its_errno(probes, backend, confined(world, backend, probes));
    }
    let controls = answers(probes, unconfined(world, probes));
    for (Probe(name, _, errno), control) in probes.iter().zip(controls) {
        if control == *errno {
            skip(&format!("this machine refuses {name} unconfined too"));
        }
    }
}

/// The same, for calls that a kernel may lack, or refuse in the same words. An outer filter answers
/// them in its place, with `EDOM`. Of two filters that give an errno, the inner one wins.
#[track_caller]
fn refused_before_the_kernel(world: &World, errno: c_int, calls: &[(&'static str, c_long)]) {
    // Stockade's own calls, which mount for one, lack this sixth argument.
    const MARK: c_long = 0x7e57_ca11;
    let probe = |name, call, errno| Probe(name, vec![call, BAD, BAD, BAD, BAD, BAD, MARK], errno);
    let refusals = calls.iter().map(|&(name, call)| probe(name, call, errno));
    // What Stockade allows does reach the outer filter.
    let probes: Vec<_> = (refusals.chain([probe("getsid", SYS_getsid, EDOM)])).collect();
    let numbers: Vec<_> = probes.iter().map(|it| it.1[0].to_string()).collect();
    let (mark, edom) = (MARK.to_string(), EDOM.to_string());
    let options = ["marked", &mark, &edom, &numbers.join(",")];
    let outer = |inner| under_outer_filter(world, &options, inner);

    let controls = answers(&probes, outer(unconfined(world, &probes)));
    assert_eq!(controls, vec![EDOM; probes.len()]);
    for backend in &BACKENDS {
        gets_its_errno(&probes, backend, outer(confined(world, backend, &probes)));
    }
}

macro_rules! named {
    ($($call:ident),* $(,)?) => { &[$((stringify!($call), $call)),*] };
}

for_each_user!(bpf_performance_counters_and_userfaultfd_are_refused);
fn bpf_performance_counters_and_userfaultfd_are_refused(world: &World) {
    /// With this flag the call needs no privilege.
    const UFFD_USER_MODE_ONLY: c_int = 1;
    let probes = [
        probe!(SYS_bpf(BAD, BAD, 8) => EPERM),
        probe!(SYS_perf_event_open(BAD, 0, BAD, BAD, BAD) => EPERM),
        probe!(SYS_userfaultfd(UFFD_USER_MODE_ONLY) => EPERM),
    ];
    refused(world, &BACKENDS, &probes);
}

for_each_user!(a_call_newer_than_the_rules_fails_as_on_an_older_kernel);
fn a_call_newer_than_the_rules_fails_as_on_an_older_kernel(world: &World) {
    let calls = [
        ("the first unknown call", 470),
        ("a later call", 1000),
        ("the last number below x32's", 0x3fff_ffff),
    ];
    refused_before_the_kernel(world, ENOSYS, &calls);
}

for_each_user!(no_namespace_can_be_made_or_entered);
fn no_namespace_can_be_made_or_entered(world: &World) {
    // `clone` rejects a thread that shares no signal handlers, and `unshare` rejects this flag.
    let invalid = [(SYS_clone, CLONE_THREAD), (SYS_unshare, CLONE_PTRACE)];
    let kinds = [
        ("CLONE_NEWUSER", CLONE_NEWUSER),
        ("CLONE_NEWNS", CLONE_NEWNS),
        ("CLONE_NEWPID", CLONE_NEWPID),
        ("CLONE_NEWNET", CLONE_NEWNET),
        ("CLONE_NEWIPC", CLONE_NEWIPC),
        ("CLONE_NEWUTS", CLONE_NEWUTS),
        ("CLONE_NEWCGROUP", CLONE_NEWCGROUP),
    ];
    let mut probes = vec![
        probe!(SYS_setns(BAD) => EPERM),
        probe!(SYS_clone3(BAD) => ENOSYS),
    ];
    for (call, flag) in invalid {
        let probe = |(name, kind)| Probe(name, vec![call, c_long::from(kind | flag)], EPERM);
        probes.extend(kinds.map(probe));
    }
    refused(world, &BACKENDS, &probes);
}

for_each_user!(every_call_that_mounts_is_refused);
fn every_call_that_mounts_is_refused(world: &World) {
    const OPEN_TREE_ATTR: c_long = 467;
    let calls = named![
        SYS_mount,
        SYS_umount2,
        SYS_pivot_root,
        SYS_chroot,
        SYS_open_tree,
        OPEN_TREE_ATTR,
        SYS_move_mount,
        SYS_fsopen,
        SYS_fsconfig,
        SYS_fsmount,
        SYS_fspick,
        SYS_mount_setattr,
        SYS_open_by_handle_at,
    ];
    refused_before_the_kernel(world, EPERM, calls);
}

for_each_user!(calls_that_administer_the_machine_are_refused);
fn calls_that_administer_the_machine_are_refused(world: &World) {
    const KEXEC_FILE_LOAD: c_long = if cfg!(target_arch = "x86_64") {
        320
    } else {
        294
    };
    let calls = named![
        SYS_init_module,
        SYS_finit_module,
        SYS_delete_module,
        SYS_kexec_load,
        KEXEC_FILE_LOAD,
        SYS_reboot,
        SYS_swapon,
        SYS_swapoff,
        SYS_acct,
        SYS_quotactl,
        SYS_syslog,
        SYS_fanotify_init,
    ];
    refused_before_the_kernel(world, EPERM, calls);
}

for_each_user!(every_call_on_keyrings_is_refused);
fn every_call_on_keyrings_is_refused(world: &World) {
    let probes = [
        probe!(SYS_keyctl(BAD) => EPERM),
        probe!(SYS_add_key(BAD, BAD) => EPERM),
        probe!(SYS_request_key(BAD, BAD) => EPERM),
    ];
    refused(world, &BACKENDS, &probes);
}

for_each_user!(every_call_on_io_uring_is_refused);
fn every_call_on_io_uring_is_refused(world: &World) {
    let calls = named![
        SYS_io_uring_setup,
        SYS_io_uring_enter,
        SYS_io_uring_register
    ];
    refused_before_the_kernel(world, ENOSYS, calls);
}

for_each_user!(requests_that_type_into_a_terminal_are_refused);
fn requests_that_type_into_a_terminal_are_refused(world: &World) {
    // The kernel ignores the upper half of a request.
    const DISGUISED: c_long = (1 << 32) | TIOCSTI as c_long;
    let probes = [
        probe!(SYS_ioctl(BAD, TIOCSTI) => EPERM),
        probe!(SYS_ioctl(BAD, DISGUISED) => EPERM),
        probe!(SYS_ioctl(BAD, TIOCLINUX) => EPERM),
        probe!(SYS_ioctl(BAD, TIOCSETD) => EPERM),
    ];
    refused(world, &BACKENDS, &probes);
}

for_each_user!(sockets_that_no_network_namespace_confines_cannot_be_made);
fn sockets_that_no_network_namespace_confines_cannot_be_made(world: &World) {
    // Even a kernel that lacks the family first rejects the flags in this type.
    let probes = [
        probe!(SYS_socket(AF_VSOCK, BAD) => EAFNOSUPPORT),
        probe!(SYS_socket(AF_PACKET, BAD) => EAFNOSUPPORT),
        probe!(SYS_socket(AF_ALG, BAD) => EAFNOSUPPORT),
        probe!(SYS_socketpair(AF_TIPC, BAD) => EAFNOSUPPORT),
    ];
    refused(world, &BACKENDS, &probes);

    // These sockets are only made. None is bound or connected.
    let vsock = [probe!(SYS_socket(AF_VSOCK, SOCK_STREAM) => EAFNOSUPPORT)];
    let unix = [probe!(SYS_socket(AF_UNIX, SOCK_STREAM) => SUCCESS)];
    for backend in &BACKENDS {
        gets_its_errno(&vsock, backend, confined(world, backend, &vsock));
        gets_its_errno(&unix, backend, confined(world, backend, &unix));
    }
    let ip = [probe!(SYS_socket(AF_INET, SOCK_STREAM) => SUCCESS)];
    gets_its_errno(&ip, &[], confined(world, &[], &ip));
    if Path::new("/sys/class/misc/vsock").exists() {
        assert_eq!(answers(&vsock, unconfined(world, &vsock)), [SUCCESS]);
    }
}

for_each_user!(without_namespaces_message_queues_leases_and_listeners_are_refused);
fn without_namespaces_message_queues_leases_and_listeners_are_refused(world: &World) {
    const NEW_LISTENER: c_ulong = SECCOMP_FILTER_FLAG_NEW_LISTENER;
    let probes = [
        probe!(SYS_mq_open(BAD) => ENOSYS),
        probe!(SYS_mq_unlink(BAD) => ENOSYS),
        probe!(SYS_fcntl(BAD, F_SETLEASE) => EINVAL),
        probe!(SYS_seccomp(SECCOMP_SET_MODE_FILTER, NEW_LISTENER, BAD) => EBUSY),
    ];
    refused(world, &[LANDLOCK], &probes);
}
