//! Where writes last, a run that is ended may first clear up. Nothing of it stays behind.

use rustix::process::Signal;

use super::BACKENDS;
use crate::support::{Sleeper, World, binary, installed};

/// A shell that dies at once, with a child that takes a moment to remove its lock.
const HOLDS_A_LOCK: &str = r#"sh -c 'trap "sleep 0.1; rm $0/lock; exit" TERM
    touch $0/lock $0/ran; echo ready; while :; do sleep 0.05; done' "$1"; true"#;

for_each_user!(a_time_limit_lets_git_remove_its_lock);
fn a_time_limit_lets_git_remove_its_lock(world: &World) {
    world.write("file", "old");
    world.git_init();
    world.write("file", "new");
    let line = "GIT_EDITOR='cp .git/index.lock seen; sleep 600 #' git commit -a; true";
    let options = ["--write", ".", "--timeout", "3s"];
    world.sh(&options, line).exits(124);
    assert!(world.exists("seen") && !world.exists(".git/index.lock"));
}

for_each_user!(a_signal_or_a_time_limit_leaves_time_to_clear_up);
fn a_signal_or_a_time_limit_leaves_time_to_clear_up(world: &World) {
    for (backend, is_timed) in BACKENDS
        .into_iter()
        .flat_map(|it| [(it, true), (it, false)])
    {
        let limit = if is_timed { "3s" } else { "10m" };
        let options = [
            &backend[..],
            &["--write", &world.outside, "--timeout", limit],
        ]
        .concat();
        let shell = world.shell(&options, HOLDS_A_LOCK);
        let running = shell.args(["sh", &world.outside]).spawn();
        running.wait_for("ready");
        if !is_timed {
            running.signal(Signal::TERM);
        }
        running.wait().exits(if is_timed { 124 } else { 143 });
        assert_eq!(
            world.host("ls ../../outside; rm ../../outside/*").stdout,
            "ran\n"
        );
    }
}

for_each_user!(what_ignores_the_request_to_end_is_killed);
fn what_ignores_the_request_to_end_is_killed(world: &World) {
    for backend in BACKENDS {
        let sleeper = Sleeper::new();
        let options = [
            &backend[..],
            &["--write", &world.outside, "--timeout", "300ms"],
        ]
        .concat();
        let line = format!("trap '' TERM; setsid {sleeper} & {sleeper}");
        world.sh(&options, &line).exits(124);
        assert_eq!(sleeper.alive(), [0; 0]);
    }
}

as_root!(no_zombie_is_left_to_a_pid_1_that_does_not_reap);
fn no_zombie_is_left_to_a_pid_1_that_does_not_reap(world: &World) {
    if !installed(&["python3"]) {
        return;
    }
    let init = r#"
import glob, subprocess, sys, time
def count():
    return len(glob.glob('/proc/[0-9]*')) - 1
for arguments in ['run true', 'run --backend linux_landlock true', 'run --no-such-flag', 'explain', 'batch']:
    for _ in range(3):
        lines = b'{"id": 1, "arm": {"shell": {"text": "true"}}}\n' * 4
        subprocess.run([sys.argv[1], *arguments.split()], input=lines, capture_output=True)
    print(count())
subprocess.run(['sh', '-c', 'true &'])
print(count())"#;
    let unshare = world.program("unshare");
    let unshare = unshare.args(["--pid", "--fork", "--mount-proc", "python3", "-c", init]);
    unshare.args([binary()]).run().prints("0\n0\n0\n0\n0\n1\n");
}
