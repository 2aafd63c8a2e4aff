//! Runs a test as root and as an unprivileged user.
//!
//! Started by root, each test starts the test program again in a private mount namespace, and the
//! unprivileged half then drops to a numeric user that has no account. The whole body runs there,
//! so its files, servers and signals are that user's. Started by anyone else, the unprivileged
//! half runs in place and the root half is skipped.

use std::io::{Read, Seek};
use std::mem::ManuallyDrop;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};

use super::{SECRET, World, reachable, signals, skip};

/// Declares `name::root` and `name::unprivileged`, which both call `fn name(&World)`.
macro_rules! for_each_user {
    ($name:ident) => {
        declare_tests!($name: root Root, unprivileged Unprivileged);
    };
}

/// Declares `name::root` alone. The body may mount things: its mount namespace is private.
macro_rules! as_root {
    ($name:ident) => {
        declare_tests!($name: root Root);
    };
}

/// The same as `for_each_user!`, and again as `name::landlock` in a world that prefers that backend.
macro_rules! on_both_backends {
    ($name:ident) => {
        mod $name {
            declare_tests!(namespaces: root Root, unprivileged Unprivileged);
            fn namespaces(world: &$crate::support::World) {
                super::$name(world);
            }

            declare_tests!(landlock: root Root, unprivileged Unprivileged);
            fn landlock(world: &$crate::support::World) {
                world.prefer_landlock();
                super::$name(world);
            }
        }
    };
}

/// Much as `on_both_backends!`, in a network namespace that has only a loopback. There any port can
/// be bound, and [`ELSEWHERE`] is local too.
macro_rules! offline {
    ($name:ident) => {
        mod $name {
            declare_tests!(namespaces, run_offline: root Root, unprivileged Unprivileged);
            fn namespaces(world: &$crate::support::World) {
                let _stopper = $crate::boxes::Boxed::with_namespaces(world);
                super::$name(world);
            }

            declare_tests!(landlock, run_offline: unprivileged Unprivileged);
            fn landlock(world: &$crate::support::World) {
                world.prefer_landlock();
                namespaces(world);
            }
        }
    };
}

/// Declares `name::unprivileged` alone.
macro_rules! as_unprivileged {
    ($name:ident) => {
        declare_tests!($name: unprivileged Unprivileged);
    };
}

/// The same as `for_each_user!`, for a body that calls the library: its process has the world's
/// environment and working directory, and [`SECRET`](super::SECRET) in `$DECOY`.
macro_rules! for_each_user_in_process {
    ($name:ident) => {
        declare_tests!($name, run_in_world: root Root, unprivileged Unprivileged);
    };
}

macro_rules! declare_tests {
    ($name:ident: $($test:ident $user:ident),+) => {
        declare_tests!($name, run_as: $($test $user),+);
    };
    ($name:ident, $runner:ident: $($test:ident $user:ident),+) => {
        mod $name {
            use $crate::support::users::{User, $runner};
            $(#[test]
            fn $test() {
                let path = concat!(module_path!(), "::", stringify!($test));
                $runner(User::$user, path, super::$name);
            })+
        }
    };
}

/// An address that is not a loopback one.
pub const ELSEWHERE: &str = "192.0.2.7";

const USER_ID: &str = "61234";
const GROUP_ID: &str = "61235";
const SECONDARY_GROUP_ID: &str = "61236";

/// Set in the test program's second start, and in its third.
const RESTARTED: &str = "STOCKADE_TEST_RESTARTED";

/// Names the world of a test program that was started with that world's environment.
const WORLD: &str = "STOCKADE_TEST_WORLD";

#[derive(Clone, Copy)]
pub enum User {
    Root,
    Unprivileged,
}

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// A group of this user's other than the primary one. The user that root drops to has one.
pub fn secondary_group() -> Option<u32> {
    let primary = rustix::process::getegid();
    let groups = rustix::process::getgroups().unwrap();
    let other = groups.into_iter().find(|group| *group != primary);
    other.map(|group| group.as_raw())
}

pub fn run_as(user: User, path: &str, body: impl FnOnce(&World)) {
    let (_crate, name) = path.split_once("::").unwrap();
    let restarted = std::env::var_os(RESTARTED).is_some();
    signals::stop_passing_on_ignored();
    match (user, is_root(), restarted) {
        (_, true, false) => restart_in_namespaces(name, &[]),
        (User::Unprivileged, true, true) => restart_unprivileged(name),
        (User::Root, true, true) | (User::Unprivileged, false, _) => body(&World::new()),
        (User::Root, false, _) => skip_root_half(),
    }
}

pub fn run_offline(user: User, path: &str, body: fn(&World)) {
    let raise = format!(
        "import fcntl, socket, struct
it = socket.socket()
fcntl.ioctl(it, 0x8914, struct.pack('16sH22x', b'lo', 1))
fcntl.ioctl(it, 0x8916, struct.pack('16sH2x4s16x', b'lo:1', 2, socket.inet_aton('{ELSEWHERE}')))
open('/proc/sys/net/ipv4/ip_unprivileged_port_start', 'w').write('0')"
    );
    match (is_root(), std::env::var_os(RESTARTED).is_some()) {
        (false, false) => return skip_root_half(),
        (true, false) => {
            return restart_in_namespaces(path.split_once("::").unwrap().1, &["--net"]);
        }
        (true, true) => {
            let interfaces = std::fs::read_to_string("/proc/net/route").unwrap();
            assert!(interfaces.lines().count() <= 1, "this is not a new network");
            assert!(
                Command::new("python3")
                    .args(["-c", &raise])
                    .status()
                    .unwrap()
                    .success()
            );
        }
        (false, true) => {}
    }
    run_as(user, path, body);
}

/// The body has a `/dev` of its own, where these are other names for `/dev/zero`: `decoy`, and
/// `nvidia0`, `nvidia1`, `nvidiactl` and `nvidia-uvm`; `grouped`, for root and the user's other
/// group alone; and `closed`, for root alone.
pub fn run_with_devices(user: User, path: &str, body: fn(&World)) {
    let furnish = format!(
        "mount -t tmpfs -o mode=755 none /dev; cd /dev; mkdir -m 1777 shm; mkdir by-id
        mknod -m 666 null c 1 3; mknod -m 666 urandom c 1 9; ln -s ../decoy by-id/link
        for name in zero decoy nvidia0 nvidia1 nvidiactl nvidia-uvm; do mknod -m 666 $name c 1 5; done
        mknod -m 660 grouped c 1 5; chgrp {SECONDARY_GROUP_ID} grouped; mknod -m 600 closed c 1 5
        mkdir -p /run/opengl-driver/lib; echo decoy > /run/opengl-driver/lib/libcuda.so.1"
    );
    match (is_root(), std::env::var_os(RESTARTED).is_some()) {
        (false, false) => return skip_root_half(),
        (true, true) => {
            let line = format!("mount -t tmpfs -o mode=755 none /run; {furnish}");
            assert!(
                Command::new("sh")
                    .args(["-ec", &line])
                    .status()
                    .unwrap()
                    .success()
            );
        }
        _ => {}
    }
    run_as(user, path, body);
}

pub fn run_in_world(user: User, path: &str, body: fn(&World)) {
    if let Ok(root) = std::env::var(WORLD) {
        // The process that made the world removes it.
        return body(&ManuallyDrop::new(World::at(root)));
    }
    run_as(user, path, |world| {
        let (_crate, name) = path.split_once("::").unwrap();
        let program = world.program(std::env::current_exe().unwrap().to_str().unwrap());
        let program = program.env(WORLD, &world.root).env("DECOY", SECRET);
        let ran = program.args(["--exact", name, "--nocapture"]).run();
        ran.succeeds().stdout_has(" 1 passed");
    });
}

fn skip_root_half() {
    static SAID: AtomicBool = AtomicBool::new(false);
    if skip::forbidden() || !SAID.swap(true, Ordering::Relaxed) {
        skip::skip("every `::root` test needs the suite to be started by root");
    }
}

fn this_test(launcher: &str, options: &[&str], name: &str) -> Command {
    let mut command = Command::new(launcher);
    command.args(options).arg(std::env::current_exe().unwrap());
    command.args(["--exact", name, "--nocapture"]);
    command.env(RESTARTED, "1");
    command
}

fn restart_in_namespaces(name: &str, more: &[&str]) {
    // A file, because a process that a failing test leaks would hold a pipe open.
    let mut log = tempfile::tempfile().unwrap();
    let status = this_test(
        "unshare",
        &[&["--mount", "--propagation=private"], more].concat(),
        name,
    )
    .stdin(Stdio::null())
    .stdout(log.try_clone().unwrap())
    .stderr(log.try_clone().unwrap())
    .status()
    .expect("unshare, from util-linux, starts");
    let mut bytes = Vec::new();
    log.rewind().unwrap();
    log.read_to_end(&mut bytes).unwrap();
    let said = String::from_utf8_lossy(&bytes);
    // A name that matches no test would succeed too.
    assert!(status.success() && said.contains(" 1 passed"), "{said}");
    skip::repeat_from(&said);
}

fn restart_unprivileged(name: &str) {
    reachable::open_the_way();
    let identity = [
        ["--reuid", USER_ID],
        ["--regid", GROUP_ID],
        ["--groups", SECONDARY_GROUP_ID],
    ];
    let error = this_test("setpriv", identity.as_flattened(), name).exec();
    panic!("setpriv, from util-linux, did not start: {error}");
}
