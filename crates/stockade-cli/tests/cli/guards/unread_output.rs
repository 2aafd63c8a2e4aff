//! A reader that stalls must not keep Stockade from ending.

use rustix::process::Signal;

use crate::support::{Running, Sleeper, World, binary};

fn with_unread_output(world: &World, options: &str, line: &str) -> Running {
    let start = format!("mkfifo ../unread; exec $0 sh {options} '{line}' 1<> ../unread");
    world.program("sh").args(["-c", &start, binary()]).spawn()
}

for_each_user!(a_time_limit_ends_a_run_whose_output_nobody_reads);
fn a_time_limit_ends_a_run_whose_output_nobody_reads(world: &World) {
    with_unread_output(world, "--timeout 1s", "yes")
        .wait()
        .exits(124);
}

for_each_user!(a_signal_ends_a_run_whose_output_nobody_reads);
fn a_signal_ends_a_run_whose_output_nobody_reads(world: &World) {
    let sleeper = Sleeper::new();
    let line = format!("head -c 100000 /dev/zero; yes & {sleeper}");
    let running = with_unread_output(world, "", &line);
    sleeper.started(1);
    running.signal(Signal::TERM);
    assert!(!running.wait().status.success());
}
