//! Every descendant ends with the command, and also when Stockade itself is killed.

use rustix::process::Signal;

use crate::support::{Sleeper, World, binary, cgroups, eventually};

/// Starts three descendants that each try to stay behind.
fn daemons(sleeper: &Sleeper) -> String {
    format!(
        "setsid {sleeper} &
        (trap '' TERM HUP INT; setsid {sleeper} > /dev/null 2>&1 &)
        nohup {sleeper} > /dev/null 2>&1 &"
    )
}

for_each_user!(a_daemon_neither_holds_up_nor_survives_the_command);
fn a_daemon_neither_holds_up_nor_survives_the_command(world: &World) {
    let sleeper = Sleeper::new();
    let line = format!("{}\nread go; echo done", daemons(&sleeper));
    let running = world.shell(&[], &line).spawn();
    sleeper.started(3);
    running.finish().prints("done\n");
    sleeper.is_gone();

    let line = format!("setsid {sleeper} > /dev/null 2>&1 & echo done");
    world.host(&line).prints("done\n");
    sleeper.started(1);
}

for_each_user!(nothing_writes_after_stockade_has_returned);
fn nothing_writes_after_stockade_has_returned(world: &World) {
    let log = world.in_outside("log");
    let writer = format!("timeout 20 sh -c 'while :; do echo >> {log}; done'");
    let line = format!("setsid {writer} > /dev/null 2>&1 & until [ -s {log} ]; do :; done");
    for _ in 0..10 {
        world.write(&log, "");
        let run = format!("$STOCKADE sh --write {} \"{line}\"", world.outside);
        let sizes = world.host(&format!("{run}; wc -c < {log}; sleep 0.05; wc -c < {log}"));
        let sizes: Vec<_> = sizes.stdout.lines().collect();
        assert_eq!(sizes[0], sizes[1]);
    }
}

for_each_user!(a_time_limit_ends_the_whole_tree);
fn a_time_limit_ends_the_whole_tree(world: &World) {
    let sleeper = Sleeper::new();
    let line = format!(
        "echo before; {}\ntrap '' TERM; {sleeper}",
        daemons(&sleeper)
    );
    let ran = world.sh(&["--json", "--timeout", "2s"], &line).exits(124);
    sleeper.is_gone();
    let result = ran.json();
    assert_eq!(result["status"], "timed_out");
    assert_eq!(result["stdout"], "before\n");
    assert!(result["usage"]["wall_ms"].as_u64().unwrap() >= 2000);
    world.sh(&["--timeout", "1m"], "sleep 0.2").succeeds();
}

for_each_user!(a_time_limit_ends_a_command_that_stopped_itself);
fn a_time_limit_ends_a_command_that_stopped_itself(world: &World) {
    world.sh(&["--timeout", "1s"], "kill -STOP $$").exits(124);
}

for_each_user!(a_signal_to_stockade_leaves_no_survivor);
fn a_signal_to_stockade_leaves_no_survivor(world: &World) {
    for signal in [Signal::TERM, Signal::INT, Signal::HUP] {
        let sleeper = Sleeper::new();
        let line = format!("{}\n{sleeper}", daemons(&sleeper));
        let running = world.shell(&[], &line).spawn();
        sleeper.started(4);
        running.signal(signal);
        assert!(!running.wait().status.success(), "{signal:?}");
        sleeper.is_gone();
    }
}

for_each_user!(a_signal_is_forwarded_and_the_run_never_exits_zero);
fn a_signal_is_forwarded_and_the_run_never_exits_zero(world: &World) {
    for (signal, name) in [
        (Signal::TERM, "TERM"),
        (Signal::INT, "INT"),
        (Signal::HUP, "HUP"),
    ] {
        let line = format!("trap 'echo cleaned up; exit 0' {name}; echo ready; sleep 300 & wait");
        let running = world.shell(&[], &line).spawn();
        running.wait_for("ready");
        running.signal(signal);
        let ran = running.wait().stdout_has("cleaned up");
        assert!(!ran.status.success(), "{ran}");
    }
}

for_each_user!(a_run_under_nohup_outlasts_a_hang_up);
fn a_run_under_nohup_outlasts_a_hang_up(world: &World) {
    let after_a_hang_up = |launcher| {
        let arguments = [binary(), "sh", "echo ready; read line; sleep 1; echo done"];
        let running = world.program(launcher).args(arguments).spawn();
        running.wait_for("ready");
        running.signal(Signal::HUP);
        running.finish()
    };
    after_a_hang_up("nohup").succeeds().prints("ready\ndone\n");
    after_a_hang_up("env").exits(129);
}

for_each_user!(a_command_that_ignores_the_signal_is_killed);
fn a_command_that_ignores_the_signal_is_killed(world: &World) {
    let sleeper = Sleeper::new();
    let line = format!("trap '' TERM; {sleeper}");
    let running = world.shell(&["--json"], &line).spawn();
    sleeper.started(1);
    running.signal(Signal::TERM);
    let ran = running.wait();
    sleeper.is_gone();
    assert!(
        !ran.status.success() && ran.json()["status"] != "exited",
        "{ran}"
    );
}

for_each_user!(killing_stockade_leaves_no_survivor_and_the_next_run_clears_up);
fn killing_stockade_leaves_no_survivor_and_the_next_run_clears_up(world: &World) {
    let sleeper = Sleeper::new();
    let line = format!("touch leftover; {}\n{sleeper}", daemons(&sleeper));
    let running = world.shell(&["--discard"], &line).spawn();
    let made = cgroups::made_for(sleeper.started(4));
    assert_eq!(!made.is_empty(), cgroups::offered(world));
    let find = format!("find {} -name leftover 2> /dev/null || true", world.state);
    world.host(&find).stdout_has("leftover");

    running.signal(Signal::KILL);
    assert!(!running.wait().status.success());
    eventually("the tree ends", || sleeper.alive().is_empty());
    assert!(!world.exists("leftover"));

    // The kernel may still be taking the sandbox apart when the first of these starts.
    eventually("a later run clears up", || {
        world.sh(&[], "test ! -e leftover").succeeds();
        world.host(&find).stdout.is_empty() && !made.iter().any(|dir| dir.exists())
    });
}

for_each_user!(killing_stockade_during_set_up_leaves_no_survivor);
fn killing_stockade_during_set_up_leaves_no_survivor(world: &World) {
    let sleeper = Sleeper::new();
    for step in 0..60 {
        let running = world.stockade(&["run", "sleep", &sleeper.seconds]).spawn();
        std::thread::sleep(std::time::Duration::from_micros(step * 300));
        running.signal(Signal::KILL);
        running.wait();
    }
    world.sh(&[], "true").succeeds();
    eventually("every tree ends", || sleeper.alive().is_empty());
}

for_each_user!(a_finished_run_leaves_no_cgroup_mount_or_file);
fn a_finished_run_leaves_no_cgroup_mount_or_file(world: &World) {
    let sleeper = Sleeper::new();
    let line = format!("touch leftover ~/leftover /tmp/leftover; {sleeper} & read go; true");
    let running = world.shell(&["--discard"], &line).spawn();
    let made = cgroups::made_for(sleeper.started(1));
    assert!(made.iter().all(|dir| dir.exists()), "{made:?}");
    assert!(!world.read("/proc/self/mountinfo").contains(&world.root));
    running.finish().succeeds();

    let find = format!("find {} -name leftover 2> /dev/null || true", world.root);
    eventually("all is removed", || {
        world.host(&find).stdout.is_empty() && !made.iter().any(|dir| dir.exists())
    });
}
