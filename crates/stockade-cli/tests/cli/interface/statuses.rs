//! Exit statuses, and the difference between the command's failure and Stockade's.

use super::bad_input::one_line;
use crate::support::World;

for_each_user!(the_exit_status_is_the_commands_own);
fn the_exit_status_is_the_commands_own(world: &World) {
    for code in [0, 1, 42, 124, 125, 126, 127, 137, 255] {
        let line = format!("exit {code}");
        world.sh(&[], &line).exits(code);
        let result = world.sh(&["--json"], &line).exits(code).json();
        assert_eq!(result["status"], "exited");
        assert_eq!(result["exit_code"], code);
        assert_eq!((result.get("signal"), result.get("error")), (None, None));
    }
}

for_each_user!(a_signal_gives_128_and_its_number);
fn a_signal_gives_128_and_its_number(world: &World) {
    for signal in [1, 2, 6, 9, 11, 13, 15] {
        let line = format!("ulimit -c 0; kill -{signal} $$; sleep 5");
        let result = world.sh(&["--json"], &line).exits(128 + signal).json();
        assert_eq!(result["status"], "signalled");
        assert_eq!(result["signal"], signal);
        assert_eq!(result.get("exit_code"), None);
    }
}

for_each_user!(a_caller_that_ignores_sigchld_still_gets_the_status);
fn a_caller_that_ignores_sigchld_still_gets_the_status(world: &World) {
    let line = "env --ignore-signal=CHLD $STOCKADE sh 'exit 7' || echo $?";
    world.host(line).prints("7\n");
}

for_each_user!(a_time_limit_gives_124_and_says_so);
fn a_time_limit_gives_124_and_says_so(world: &World) {
    let ran = world.sh(
        &["--timeout", "200ms"],
        "trap 'exit 0' TERM; sleep 300 & wait",
    );
    ran.exits(124).stderr_has("--timeout");
}

#[track_caller]
fn cannot_start(world: &World, program: &str, status: i32) -> String {
    let ran = world.run(&["--json"], &[program]).exits(status);
    ran.refusal("E_TOOL_UNAVAILABLE");
    let ran = one_line(world.run(&[], &[program]).exits(status));
    ran.stderr_has(program).stderr
}

for_each_user!(a_missing_program_gives_127);
fn a_missing_program_gives_127(world: &World) {
    for program in ["no-such-program", "./no-such-program", "/no/such/program"] {
        cannot_start(world, program, 127);
    }
    world.write_script("here", "");
    cannot_start(world, "here", 127);
    world.run(&[], &["./here"]).succeeds();
}

for_each_user!(a_line_given_as_a_program_is_not_guessed_at);
fn a_line_given_as_a_program_is_not_guessed_at(world: &World) {
    cannot_start(world, "echo ran", 127);
}

for_each_user!(a_program_that_cannot_be_executed_gives_126);
fn a_program_that_cannot_be_executed_gives_126(world: &World) {
    world.write("plain", "#!/bin/sh\n");
    world.mkdir("dir");
    world.chmod(&world.write("damaged", b"\x7fELF\0\0\0"), 0o755);
    for program in ["./plain", "./dir", "./damaged"] {
        cannot_start(world, program, 126);
    }
    world.chmod("plain", 0o755);
    world.run(&[], &["./plain"]).succeeds();
}

for_each_user!(a_missing_interpreter_is_named_as_the_cause);
fn a_missing_interpreter_is_named_as_the_cause(world: &World) {
    world.chmod(&world.write("script", "#!/no/such/shell\n"), 0o755);
    let ran = one_line(world.run(&[], &["./script"]));
    assert!(matches!(ran.status.code(), Some(126 | 127)), "{ran}");
    ran.stderr_has("interpreter");
}

for_each_user!(a_program_outside_the_view_gives_127_and_the_grant_that_it_needs);
fn a_program_outside_the_view_gives_127_and_the_grant_that_it_needs(world: &World) {
    let tool = world.write_script(&world.in_outside("tool"), "echo ran");
    assert!(cannot_start(world, &tool, 127).contains("--read"));
    let by_name = |options: &[&str]| {
        let run = world.stockade(&["run"]).args(options).args(["tool"]);
        run.path_first(&world.home).run()
    };
    let tool = world.write_script(&world.in_home("tool"), "echo ran");
    by_name(&[]).exits(127).stderr_has("--read");
    by_name(&["--read", &tool]).prints("ran\n");
}

for_each_user!(the_search_for_a_program_passes_over_what_cannot_be_executed);
fn the_search_for_a_program_passes_over_what_cannot_be_executed(world: &World) {
    world.write("bin/echo", "not a program");
    world.mkdir("bin/true");
    for program in ["echo", "true"] {
        let run = world.stockade(&["run", program]);
        run.path_first(&world.path("bin")).run().succeeds();
    }
}
