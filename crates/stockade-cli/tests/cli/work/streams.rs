//! Standard input, output and error, when they are pipes and files.

use crate::support::{Ran, World, eventually};

fn every_byte() -> Vec<u8> {
    (0..3_000_000u32).map(|n| (n ^ n >> 8) as u8).collect()
}

/// Bash does not wait for the filter, which prints nothing until well after bash has exited. A busy
/// machine may use up the time that it is given.
pub fn a_filter_is_heard(run: impl Fn(&str) -> Ran) {
    let line = "rm -f ready log; bash -c 'exec > >(: > ready; sort > log; sleep 0.08; cat log)
        until [ -e ready ]; do :; done; echo b; echo a'";
    eventually("one finishes in time", || {
        run(line).succeeds().stdout == "a\nb\n"
    });
}

on_both_backends!(a_filter_that_outlives_the_command_gets_to_finish);
fn a_filter_that_outlives_the_command_gets_to_finish(world: &World) {
    a_filter_is_heard(|line| world.sh(&["--write", "."], line));
    assert_eq!(world.read("log"), "a\nb\n");
    a_filter_is_heard(|line| world.sh(&[], line));
}

/// The limit is shorter than the wait for the `sleep`. A slow start may use it up anyway.
pub fn exits_in_time(run: impl Fn(&[&str], &str) -> Ran) {
    let status = |line| run(&["--json", "--timeout", "200ms"], line).json()["status"].clone();
    eventually("one starts in time", || {
        status("sleep 5 & exit 3") == "exited"
    });
    assert_eq!(status("sleep 5 & sleep 5"), "timed_out");
}

on_both_backends!(the_wait_for_what_is_left_running_is_outside_the_time_limit);
fn the_wait_for_what_is_left_running_is_outside_the_time_limit(world: &World) {
    exits_in_time(|options, line| world.sh(options, line));
}

on_both_backends!(binary_data_passes_through_pipes_intact);
fn binary_data_passes_through_pipes_intact(world: &World) {
    let ran = world.stockade(&["run", "cat"]).feed(every_byte());
    assert!(ran.succeeds().stdout_bytes == every_byte());
}

on_both_backends!(binary_data_passes_through_files_intact);
fn binary_data_passes_through_files_intact(world: &World) {
    world.write("../in", every_byte());
    world.host(
        "$STOCKADE run --quiet tee /dev/stderr < ../in > ../out 2> ../err
        cmp ../in ../out; cmp ../in ../err",
    );
    let append = "echo a > ../log; { $STOCKADE run echo b; echo c; } >> ../log; cat ../log";
    world.host(append).prints("a\nb\nc\n");
}

on_both_backends!(a_reader_that_leaves_ends_the_writer);
fn a_reader_that_leaves_ends_the_writer(world: &World) {
    let line = "{ $STOCKADE run --quiet yes || echo $? >&2; } | head -1";
    assert_eq!(world.host(line).prints("y\n").stderr, "141\n");
}

on_both_backends!(a_command_that_leaves_ends_the_run_with_input_pending);
fn a_command_that_leaves_ends_the_run_with_input_pending(world: &World) {
    world.host("yes | $STOCKADE run head -1").prints("y\n");
    let input_left_open = world.stockade(&["run", "echo", "done"]).spawn();
    input_left_open.wait().prints("done\n");
}

on_both_backends!(input_that_the_command_does_not_read_stays_unread);
fn input_that_the_command_does_not_read_stays_unread(world: &World) {
    world.write("../lines", "a\nb\nc\n");
    let group = "{ $STOCKADE run true; $STOCKADE sh 'read line; echo got $line'; cat; }";
    for line in [
        format!("cat ../lines | {group}"),
        format!("{group} < ../lines"),
    ] {
        world.host(&line).prints("got a\nb\nc\n");
    }
}

on_both_backends!(streams_can_be_opened_by_name);
fn streams_can_be_opened_by_name(world: &World) {
    let line = "cat /dev/stdin > /dev/stdout; echo x > /dev/stderr; echo y > /dev/fd/1";
    let ran = world.stockade(&["sh", "--quiet", line]).feed("in\n");
    assert_eq!(ran.prints("in\ny\n").stderr, "x\n");
}

on_both_backends!(output_and_error_keep_their_order_in_one_destination);
fn output_and_error_keep_their_order_in_one_destination(world: &World) {
    let line = "for n in $(seq 200); do echo out $n; echo err $n >&2; done";
    let expected = world.host(&format!("({line}) 2>&1")).stdout;
    let ran = world.host(&format!("$STOCKADE sh --quiet '{line}' 2>&1"));
    ran.prints(&expected);
}

on_both_backends!(output_arrives_while_the_command_runs);
fn output_arrives_while_the_command_runs(world: &World) {
    let mut running = world
        .shell(&[], "printf 'name? '; read a; echo hello $a")
        .spawn();
    running.wait_for("name? ");
    running.send("you\n");
    running.wait().prints("name? hello you\n");
}

on_both_backends!(a_slow_reader_loses_nothing);
fn a_slow_reader_loses_nothing(world: &World) {
    let line = "$STOCKADE run head -c 100000 /dev/zero | { sleep 1; wc -c; }";
    world.host(line).prints("100000\n");
}

on_both_backends!(a_non_blocking_pipe_loses_nothing);
fn a_non_blocking_pipe_loses_nothing(world: &World) {
    // Node leaves the pipes that it shares with its children in this mode.
    let line = "python3 -c 'import os, sys; os.set_blocking(0, False); os.set_blocking(1, False)
os.execv(sys.argv[1], sys.argv[1:])' $STOCKADE run cat";
    let line =
        format!("{{ sleep 0.5; head -c 1000000 /dev/zero; }} | {line} | {{ sleep 1; wc -c; }}");
    world.host(&line).prints("1000000\n");
}

on_both_backends!(streams_may_be_sockets);
fn streams_may_be_sockets(world: &World) {
    // As they are for every child of Node.
    let line = "python3 -c 'import socket, subprocess, sys
ours, theirs = socket.socketpair()
ours.sendall(b\"text\"); ours.shutdown(socket.SHUT_WR)
subprocess.run(sys.argv[1:], stdin=theirs, stdout=theirs, check=True)
print(ours.recv(9))' $STOCKADE run tr a-z A-Z";
    world.host(line).prints("b'TEXT'\n");
}

on_both_backends!(closed_streams_do_no_harm);
fn closed_streams_do_no_harm(world: &World) {
    world
        .host("$STOCKADE run echo ran <&- 2>&-")
        .prints("ran\n");
    world.host("$STOCKADE run true <&- >&- 2>&-");
}

on_both_backends!(output_that_cannot_be_delivered_is_a_failure);
fn output_that_cannot_be_delivered_is_a_failure(world: &World) {
    for options in ["", "--json"] {
        let line = format!("$STOCKADE run {options} echo lost > /dev/full || echo failed");
        world.host(&line).prints("failed\n").never_shows("panicked");
    }
}

on_both_backends!(a_file_on_standard_input_can_be_sought_and_mapped);
fn a_file_on_standard_input_can_be_sought_and_mapped(world: &World) {
    world.write("input", "one\ntwo\nthree\n");
    let script =
        "import mmap, os; print(mmap.mmap(0, 0, prot=mmap.PROT_READ)[:3]); os.lseek(0, 4, 1)";
    let line = format!("{{ read -r first; $STOCKADE run python3 -c '{script}'; cat; }} < input");
    world.host(&line).prints("b'one'\nthree\n");
}
