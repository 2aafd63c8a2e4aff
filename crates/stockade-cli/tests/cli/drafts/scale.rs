//! Stockade's own work is near linear, and a signal ends it.

use rustix::process::Signal;
use serde_json::json;

use super::BACKENDS;
use crate::support::{World, binary, eventually, installed};

for_each_user!(holes_are_never_read);
fn holes_are_never_read(world: &World) {
    let write =
        |text| format!("printf {text} | dd of=sparse bs=1G seek=900 conv=notrunc status=none");
    world.host(&format!("truncate -s 1T sparse; {}", write("old")));
    let same = world.result(&[], "touch sparse");
    assert!(same["exit_code"] == 0 && same["changes"]["modified"] == 0);
    assert_eq!(world.result(&[], &write("new"))["changes"]["modified"], 1);
    world.apply(&[]).succeeds();
    let read = "dd if=sparse bs=1 skip=900G count=3 status=none";
    world.host(read).prints("new");
}

for_each_user!(a_hole_equals_zeros_and_nothing_else);
fn a_hole_equals_zeros_and_nothing_else(world: &World) {
    world.host("truncate -s 4M hole; head -c 4M /dev/urandom > data");
    let modified = |line| world.result(&[], line)["changes"]["modified"].clone();
    assert_eq!(modified("head -c 4M /dev/zero > hole"), 0);
    assert_eq!(modified("truncate -s 3M data; truncate -s 4M data"), 1);
    assert_eq!(modified("truncate -s -1 hole; printf x >> hole"), 1);
}

for_each_user!(deep_directories_cost_a_few_calls_each);
fn deep_directories_cost_a_few_calls_each(world: &World) {
    const LEVELS: usize = 500;
    if !installed(&["strace"]) {
        return;
    }
    let files = json!({format!("{}f", "d/".repeat(LEVELS - 1)): "deep"});
    let line =
        json!({"id": 1, "arm": {"shell": {"text": "find . -name f | xargs cat"}}, "files": files});
    let log = world.in_outside("calls");
    let strace = world.program("strace").args(["-f", "-o", &log]);
    let batch = strace.args(["-e", "trace=openat", binary(), "batch"]);
    let answer = batch.feed(format!("{line}\n")).succeeds().json();
    assert!(answer["stdout"] == "deep" && answer["changes"]["added"] == 1);
    let calls = world.read(&log).lines().count();
    assert!(calls < 40 * LEVELS, "{calls} calls");
}

for_each_user!(thousands_of_ignore_rules_meet_thousands_of_files);
fn thousands_of_ignore_rules_meet_thousands_of_files(world: &World) {
    world.host("seq -f '*a*_%g_*b*' 4000 > .gitignore");
    let line = "seq -f a%gb 5000 | xargs touch; seq -f a_%g_b 3990 4010 | xargs touch";
    let changes = &world.result(&["--discard"], line)["changes"];
    assert!(changes["added"] == 5021 && changes["ignored"] == 11);
}

for_each_user!(a_signal_ends_a_long_set_up);
fn a_signal_ends_a_long_set_up(world: &World) {
    if !installed(&["strace"]) {
        return;
    }
    // Strace makes the copy take minutes.
    world.host("seq 2000 | xargs touch");
    let pid = world.in_outside("pid");
    let start = format!("echo $$ > {pid}; exec \"$0\" \"$@\"");
    let slow = [
        "-o",
        "/dev/null",
        "-e",
        "inject=utimensat:delay_enter=200ms",
    ];
    let strace = world.program("strace").args(slow);
    let stockade = strace.args(["sh", "-c", &start, binary(), "run"]);
    let run = stockade.args(BACKENDS[1]).args(["true"]).spawn();
    eventually("the copy begins", || {
        let copied = "find $XDG_STATE_HOME -path '*/tree/*' -type f || true";
        !world.host(copied).stdout.is_empty()
    });
    world.host(&format!("kill -TERM $(cat {pid})"));
    run.wait().exits(128 + Signal::TERM.as_raw());
    world.sh(&BACKENDS[1], "ls | wc -l").prints("2000\n");
}
