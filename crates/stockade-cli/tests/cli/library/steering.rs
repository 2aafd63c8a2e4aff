//! Threads, cancellation, time limits and sinks.

use std::io::{self, BufRead, BufReader, Read};
use std::thread;
use std::time::Duration;

use stockade::{Cancellation, Confined, Sandbox, Status};

use super::{grant, sh};
use crate::support::{Sleeper, World};

for_each_user_in_process!(a_run_goes_on_when_the_thread_that_started_it_ends);
fn a_run_goes_on_when_the_thread_that_started_it_ends(world: &World) {
    // A parent-death signal would fire here, because it follows the thread and not the process.
    let stockade = world.shell(&[], "echo ready; read go; echo went on");
    let starter = thread::spawn(|| {
        let running = stockade.spawn();
        running.wait_for("ready");
        running
    });
    let running = starter.join().unwrap();

    let first = grant(world);
    let starter = thread::spawn(move || {
        let sandbox = Confined::detect();
        sandbox.run(&sh("true"), &first).unwrap();
        sandbox
    });
    let sandbox = starter.join().unwrap();
    assert!(
        sandbox
            .run(&sh("sleep 0.2"), &grant(world))
            .unwrap()
            .success()
    );
    running.finish().prints("ready\nwent on\n");
}

for_each_user_in_process!(threads_share_a_sandbox_and_never_each_others_streams);
fn threads_share_a_sandbox_and_never_each_others_streams(world: &World) {
    let (sandbox, grant) = (&Confined::detect(), &grant(world));
    thread::scope(|scope| {
        for id in 0..8 {
            scope.spawn(move || {
                for round in 0..10 {
                    let input = format!("{id} {round}\n");
                    let command = sh("cat > file; cat file; ls /proc/$$/fd; true").stdin(&input);
                    let outcome = sandbox.run(&command, grant).unwrap();
                    assert_eq!(outcome.stdout_text(), input + "0\n1\n2\n");
                }
            });
        }
    });
}

for_each_user_in_process!(cancelling_ends_the_whole_tree_and_keeps_its_output);
fn cancelling_ends_the_whole_tree_and_keeps_its_output(world: &World) {
    let (sleeper, cancellation) = (Sleeper::new(), Cancellation::new());
    let command = sh(&format!(
        "echo before; trap '' TERM; setsid {sleeper} & {sleeper}"
    ));
    let (command, grant) = (command.cancellation(&cancellation), grant(world));
    let run = thread::spawn(move || Confined::detect().run(&command, &grant));
    sleeper.started(2);
    cancellation.cancel();
    let outcome = run.join().unwrap().unwrap();
    sleeper.is_gone();
    assert_eq!(outcome.status, Status::Cancelled);
    assert_eq!(outcome.stdout_text(), "before\n");
}

for_each_user_in_process!(a_command_that_was_already_cancelled_never_starts);
fn a_command_that_was_already_cancelled_never_starts(world: &World) {
    let (mark, cancellation) = (world.in_outside("ran"), Cancellation::new());
    let command = sh(&format!(": > {mark}"));
    let (sandbox, grant) = (Confined::detect(), grant(world).write(&world.outside));
    cancellation.cancel();
    let outcome = sandbox.run(&command.clone().cancellation(&cancellation), &grant);
    assert_eq!(outcome.unwrap().status, Status::Cancelled);
    assert!(!world.exists(&mark));
    sandbox.run(&command, &grant).unwrap();
    assert!(world.exists(&mark));
}

for_each_user_in_process!(a_time_limit_is_an_outcome);
fn a_time_limit_is_an_outcome(world: &World) {
    let limited = |line, limit| Confined::detect().run(&sh(line).timeout(limit), &grant(world));
    let outcome = limited("sleep 300", Duration::from_millis(100)).unwrap();
    assert_eq!(outcome.status, Status::TimedOut);
    assert!(limited("true", Duration::MAX).unwrap().success());
}

for_each_user_in_process!(sinks_get_output_while_the_command_runs);
fn sinks_get_output_while_the_command_runs(world: &World) {
    let ((stdout, out_sink), (stderr, err_sink)) = (io::pipe().unwrap(), io::pipe().unwrap());
    let cancellation = Cancellation::new();
    let command = sh("echo out; echo err >&2; sleep 300").cancellation(&cancellation);
    let (command, grant) = (command.stdout(out_sink).stderr(err_sink), grant(world));
    let run = thread::spawn(move || Confined::detect().run(&command, &grant));
    let first_line = |pipe| BufReader::new(pipe).lines().next().unwrap().unwrap();
    assert_eq!([first_line(stdout), first_line(stderr)], ["out", "err"]);
    cancellation.cancel();
    let outcome = run.join().unwrap().unwrap();
    assert_eq!((outcome.stdout, outcome.stderr), (None, None));
}

for_each_user_in_process!(a_sink_has_all_the_output_when_the_run_returns);
fn a_sink_has_all_the_output_when_the_run_returns(world: &World) {
    let path = world.in_outside("sink");
    let sink = io::BufWriter::new(std::fs::File::create(&path).unwrap());
    let command = sh("head -c 3000001 /dev/zero").stdout(sink);
    Confined::detect().run(&command, &grant(world)).unwrap();
    assert_eq!(world.read(&path).len(), 3_000_001);
}

for_each_user_in_process!(a_sink_that_fails_ends_the_writer);
fn a_sink_that_fails_ends_the_writer(world: &World) {
    let (mut reader, sink) = io::pipe().unwrap();
    thread::spawn(move || reader.read(&mut [0]));
    let outcome = Confined::detect().run(&sh("exec yes").stdout(sink), &grant(world));
    assert_eq!(outcome.unwrap().status, Status::Signalled { signal: 13 });
}
