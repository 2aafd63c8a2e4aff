//! What a run wrote outlasts a kill of Stockade itself.

use rustix::process::Signal;

use super::{BACKENDS, notes};
use crate::support::{SECRET, World, binary, installed};

fn kill_after(world: &World, options: &[&str], line: &str) {
    let run = world.shell(options, &format!("set -e; {line}; echo ready; cat"));
    let run = run.spawn();
    run.wait_for("ready");
    run.signal(Signal::KILL);
    run.wait();
}

for_each_user!(each_next_command_offers_what_a_killed_run_wrote);
fn each_next_command_offers_what_a_killed_run_wrote(world: &World) {
    let line =
        "echo new > edit; rm gone; mkdir -p d/closed; echo in > d/closed/f; chmod 500 d/closed";
    for backend in &BACKENDS {
        for next in [&["run", "true"][..], &["drafts"], &["diff"], &["apply"]] {
            world.host("chmod -R u+w .; rm -rf d; echo old | tee edit gone");
            let expected = world.directly(line);
            kill_after(world, backend, line);
            let offered = world.stockade(next).run().succeeds();
            offered.stderr_has("before it was cut off");
            if next != ["apply"] {
                world
                    .sh(&[], "cat edit")
                    .prints("old\n")
                    .never_shows("draft");
                world.apply(&[]).succeeds();
            }
            world.snapshot().assert_is(&expected);
            assert!(world.drafts().is_empty());
        }
    }
}

for_each_user!(a_killed_run_that_kept_or_changed_nothing_leaves_no_draft);
fn a_killed_run_that_kept_or_changed_nothing_leaves_no_draft(world: &World) {
    world.write("f", "");
    for backend in &BACKENDS {
        kill_after(world, &[backend, &["--discard"][..]].concat(), "touch new");
        kill_after(world, backend, "true");
        kill_after(world, backend, "touch f");
        let next = world.result(backend, "true");
        assert!(next["changes"]["notes"].is_null(), "{next}");
        assert!(world.drafts().is_empty());
        let left = world.host("find $XDG_STATE_HOME -name new 2> /dev/null || true");
        left.prints("");
    }
}

for_each_user!(a_killed_runs_draft_waits_for_its_own_workspace_and_keeps_its_guards);
fn a_killed_runs_draft_waits_for_its_own_workspace_and_keeps_its_guards(world: &World) {
    for backend in &BACKENDS {
        world.host("echo old > both");
        let hiding = [backend, &["--hide", "d/key"][..]].concat();
        world.decoy("d/key");
        kill_after(world, &hiding, "rm -r d; echo ours > both");
        let elsewhere = world.shell(&[], "true").in_dir(&world.outside);
        elsewhere.run().succeeds().never_shows("draft");
        world.write("both", "theirs");

        let next = world.result(&[], "touch later");
        assert!(notes(&next).contains("cut off"), "{next}");
        world.apply(&[]).succeeds().never_shows("cut off");
        world.diff(&[]).stdout_has("+ours").never_shows(SECRET);
        world.apply(&["--json"]).refusal("E_CONFLICT");
        world.apply(&["--force"]).succeeds();
        assert_eq!(world.read("d/key"), SECRET);
        world.host("rm later");
    }
}

for_each_user!(a_kill_while_the_changes_are_being_kept_loses_none);
fn a_kill_while_the_changes_are_being_kept_loses_none(world: &World) {
    if !installed(&["strace"]) {
        return;
    }
    let line = "echo new | tee a d/b d/new; rm gone";
    for call in ["linkat", "?renameat,?renameat2", "fsync"] {
        for number in 1.. {
            world.host("rm -rf d; mkdir d; echo old | tee a d/b gone");
            let expected = world.directly(line);
            let inject = format!("inject={call}:signal=KILL:when={number}");
            let strace = world.program("strace").args(["-o", "/dev/null"]);
            let stockade = strace.args(["-e", &inject, binary(), "sh"]);
            let ran = stockade.args(BACKENDS[1]).args([line]).run();
            world.apply(&[]).succeeds();
            world.snapshot().assert_is(&expected);
            if ran.status.success() {
                assert!(number > 1, "no {call} was disturbed");
                break;
            }
        }
    }
}
