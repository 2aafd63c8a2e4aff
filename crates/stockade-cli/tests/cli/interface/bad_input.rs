//! Bad input gets one line with a recovery and the right status, and nothing runs.

use crate::support::{Invocation, Ran, World};

/// Checks the refusal in both forms. `start` is given the options that select one.
#[track_caller]
fn is_refused(code: &str, culprit: &str, start: impl Fn(&[&str]) -> Invocation) {
    one_line(start(&[]).run().exits(125)).stderr_has(culprit);
    one_line(start(&["--quiet"]).run().exits(125));
    start(&["--json"]).run().exits(125).refusal(code);
}

#[track_caller]
pub fn one_line(ran: Ran) -> Ran {
    let line = ran.stderr.strip_suffix('\n').unwrap_or("\n");
    let has_recovery = line.rsplit_once("; ").is_some_and(|(_, it)| !it.is_empty());
    let is_one_line = !line.contains(char::is_control);
    assert!(
        has_recovery && is_one_line && ran.stdout.is_empty(),
        "{ran}"
    );
    ran
}

/// A run with `options` that would leave a mark on the host.
fn marking(world: &World, form: &[&str], options: &[&str]) -> Invocation {
    let options = [form, &["--write", &world.outside], options].concat();
    world.shell(&options, &format!("touch {}/ran", world.outside))
}

#[track_caller]
fn nothing_ran(world: &World) {
    let mark = world.in_outside("ran");
    assert!(!world.exists(&mark));
    marking(world, &[], &[]).run().succeeds();
    std::fs::remove_file(mark).unwrap();
}

#[track_caller]
fn each_is_refused(world: &World, flag: &str, values: &[&str]) {
    for value in values {
        let option = format!("{flag}={value}");
        is_refused("E_INVALID_ARGS", "", |form| {
            marking(world, form, &[&option])
        });
    }
    nothing_ran(world);
}

for_each_user!(an_unknown_flag_is_refused);
fn an_unknown_flag_is_refused(world: &World) {
    for flag in ["--frobnicate", "--memroy", "--mem", "-z", "--unconfined"] {
        is_refused("E_INVALID_ARGS", flag, |form| marking(world, form, &[flag]));
    }
    nothing_ran(world);
    marking(world, &[], &["--memroy"])
        .run()
        .stderr_has("--memory");
}

for_each_user!(an_incomplete_command_line_is_refused);
fn an_incomplete_command_line_is_refused(world: &World) {
    for rest in [&[][..], &["--"], &["--timeout"], &["--read"]] {
        let start = |form: &[&str]| world.stockade(&["run"]).args(form).args(rest);
        is_refused("E_INVALID_ARGS", "", start);
    }
    for args in [
        &["frobnicate"][..],
        &["completions"],
        &["completions", "cmd"],
    ] {
        one_line(world.stockade(args).run().exits(125));
    }
    world.stockade(&[]).run().exits(125).stderr_has("run");
}

for_each_user!(a_bad_size_is_refused);
fn a_bad_size_is_refused(world: &World) {
    let bad = ["", "lots", "-1", "1,5G", "2X", "99999999999T"];
    each_is_refused(world, "--max-output", &bad);
    each_is_refused(world, "--memory", &[&bad[..], &["0"]].concat());
}

for_each_user!(a_bad_duration_is_refused);
fn a_bad_duration_is_refused(world: &World) {
    each_is_refused(
        world,
        "--timeout",
        &["", "soon", "0", "-1s", "1:30", "9999999999d"],
    );
}

for_each_user!(a_bad_count_is_refused);
fn a_bad_count_is_refused(world: &World) {
    each_is_refused(
        world,
        "--cpus",
        &["", "two", "0", "-1", "NaN", "inf", "1,5"],
    );
    each_is_refused(
        world,
        "--pids",
        &["", "many", "0", "-1", "1.5", "99999999999999999999"],
    );
}

for_each_user!(an_extreme_ceiling_runs_or_is_refused_in_one_line);
fn an_extreme_ceiling_runs_or_is_refused_in_one_line(world: &World) {
    for ceiling in [
        "--memory=1",
        "--memory=512",
        "--memory=16000000T",
        "--cpus=0.0000001",
        "--cpus=1e300",
        "--pids=1",
        "--pids=18446744073709551615",
        "--max-output=0",
        "--max-output=16000000T",
    ] {
        let ran = world.run(&[ceiling, "--timeout=20s"], &["true"]);
        match ran.status.code() {
            Some(0 | 137) => {}
            _ => drop(one_line(ran.exits(125))),
        }
    }
}

for_each_user!(a_bad_name_is_refused);
fn a_bad_name_is_refused(world: &World) {
    each_is_refused(world, "--require", &["", "net", "user,,paths"]);
    each_is_refused(world, "--waive", &["everything"]);
    each_is_refused(world, "--backend", &["", "docker", "unconfined"]);
    each_is_refused(world, "--env", &["", "=value"]);
    each_is_refused(world, "--hide", &["", "a[b"]);
}

for_each_user!(a_missing_path_is_refused);
fn a_missing_path_is_refused(world: &World) {
    world.write("file", "");
    world.host("ln -s nowhere dangling; ln -s loop loop");
    for flag in ["--read", "--write", "--workspace"] {
        each_is_refused(world, flag, &["", "dangling", "loop", "file/below"]);
        let start = |form: &[&str]| marking(world, form, &[flag, "missing"]);
        is_refused("E_INVALID_ARGS", "missing", start);
    }
    each_is_refused(world, "--workspace", &["file"]);
    assert!(!world.exists("missing"));
}

for_each_user!(a_receipt_that_cannot_be_written_is_refused_before_the_run);
fn a_receipt_that_cannot_be_written_is_refused_before_the_run(world: &World) {
    for path in ["missing/receipt.json", "."] {
        one_line(marking(world, &[], &["--receipt", path]).run().exits(125));
    }
    nothing_ran(world);
}

for_each_user!(a_cgroup_parent_that_is_no_cgroup_is_refused);
fn a_cgroup_parent_that_is_no_cgroup_is_refused(world: &World) {
    let plain = world.mkdir(&world.in_home("plain"));
    for parent in [&plain, "missing"] {
        let run = world.program(crate::support::binary());
        let options = ["run", "--memory", "1G", "--cgroup-parent", parent, "true"];
        one_line(run.args(options).run().exits(125));
    }
    world.host(&format!("ls -A {plain}")).prints("");
}

for_each_user!(a_state_directory_that_is_a_file_is_refused);
fn a_state_directory_that_is_a_file_is_refused(world: &World) {
    let file = world.write(&world.in_home("file"), "kept");
    let start = |form: &[&str]| marking(world, form, &[]).env("XDG_STATE_HOME", &file);
    is_refused("E_SETUP", "XDG_STATE_HOME", start);
    assert_eq!(world.read(&file), "kept");
    nothing_ran(world);
}

as_unprivileged!(an_unwritable_state_directory_is_refused);
fn an_unwritable_state_directory_is_refused(world: &World) {
    world.chmod(&world.state, 0o500);
    is_refused("E_SETUP", &world.state, |form| marking(world, form, &[]));
    world.chmod(&world.state, 0o700);
    nothing_ran(world);
}

as_root!(a_read_only_or_full_state_directory_is_refused);
fn a_read_only_or_full_state_directory_is_refused(world: &World) {
    for options in ["ro", "nr_inodes=2"] {
        world.host(&format!(
            "mount -t tmpfs -o {options} tmpfs {}",
            world.state
        ));
        is_refused("E_SETUP", "", |form| marking(world, form, &[]));
        world.host(&format!("umount {}", world.state));
    }
    nothing_ran(world);
}

for_each_user!(a_current_directory_that_was_removed_is_refused);
fn a_current_directory_that_was_removed_is_refused(world: &World) {
    let line = "mkdir gone; cd gone; rmdir ../gone; $STOCKADE run echo ran || test $? = 125";
    one_line(world.host(line));
}

for_each_user!(a_refusal_cannot_drive_the_terminal);
fn a_refusal_cannot_drive_the_terminal(world: &World) {
    let hostile = "a\x1b[2J\nb\r";
    for option in ["--read=", "--timeout=", "--require=", "--"] {
        one_line(
            world
                .run(&[&format!("{option}{hostile}")], &["true"])
                .exits(125),
        );
    }
    one_line(world.run(&[], &[hostile]).exits(127));
}
