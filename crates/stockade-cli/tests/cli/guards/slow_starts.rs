//! A start that strace holds up, as a busy machine may.

use super::BACKENDS;
use crate::support::{World, binary, eventually, installed};

for_each_user!(a_slow_set_up_takes_nothing_from_the_time_limit);
fn a_slow_set_up_takes_nothing_from_the_time_limit(world: &World) {
    if !installed(&["strace"]) {
        return;
    }
    for backend in BACKENDS {
        let slow = ["-fo", "/dev/null", "-e", "inject=chdir:delay_enter=500ms"];
        let strace = world.program("strace").args(slow);
        let run = strace.args([binary(), "run", "--timeout", "100ms"]);
        run.args(backend).args(["sleep", "50"]).run().exits(124);
    }
}

for_each_user!(a_signal_that_comes_as_the_command_starts_reaches_it);
fn a_signal_that_comes_as_the_command_starts_reaches_it(world: &World) {
    if !installed(&["strace"]) {
        return;
    }
    let (pid, ready) = (world.in_outside("pid"), world.in_outside("ready"));
    let start = format!("echo $$ > {pid}; exec \"$0\" \"$@\"");
    let line = format!("trap 'exit 7' USR1; : > {ready}; sleep 50 & wait");
    // The time limit is set for the second time just after the command has started.
    let slow = "inject=timerfd_settime:delay_enter=500ms:when=2";
    let strace = world
        .program("strace")
        .args(["-o", "/dev/null", "-e", slow]);
    let options = ["--timeout", "20s", "--write", &world.outside];
    let stockade = strace.args(["sh", "-c", &start, binary(), "run"]);
    let run = stockade.args(options).args(["sh", "-c", &line]).spawn();
    eventually("the command starts", || world.exists(&ready));
    world.host(&format!("kill -USR1 $(cat {pid})"));
    run.wait().exits(7);
}
