//! Disks that fill. Each is a small file system in memory, mounted for the test alone.

use super::notes;
use crate::support::{World, binary, installed};

/// At most 60 MiB, slowly enough to be watched, and then it waits to be stopped.
const FILL: &str = "for n in $(seq 60); do head -c 1M /dev/zero > $n; sleep 0.02; done; sleep 20";

fn mount(world: &World, directory: &str, options: &str) {
    world.host(&format!("mount -t tmpfs -o {options} scratch {directory}"));
}

as_root!(a_run_is_stopped_before_the_disk_is_full);
fn a_run_is_stopped_before_the_disk_is_full(world: &World) {
    mount(world, &world.state, "size=32m");
    let ran = world.sh(&["--json"], FILL).exits(137);
    let result = ran.json();
    assert!(
        result["status"] == "disk_full" && notes(&result).contains("not kept"),
        "{result}"
    );
    assert!(result["changes"]["added"].as_u64() < Some(32), "{result}");
    world.host("find $XDG_STATE_HOME -type f").prints("");
    world.draft(&[], "head -c 8M /dev/zero > fits");
}

as_root!(an_unprivileged_run_is_stopped_too);
fn an_unprivileged_run_is_stopped_too(world: &World) {
    mount(world, &world.state, "size=32m");
    world.host(&format!(
        "cp {} {}/stockade; chown -R 61234:61235 {}",
        binary(),
        world.outside,
        world.root
    ));
    let user = world
        .program("setpriv")
        .args(["--reuid=61234", "--regid=61235", "--clear-groups"]);
    let run = user.args([&format!("{}/stockade", world.outside), "sh", "--json", FILL]);
    assert_eq!(run.run().exits(137).json()["status"], "disk_full");
}

as_root!(a_burst_or_a_flood_of_files_is_reported_too);
fn a_burst_or_a_flood_of_files_is_reported_too(world: &World) {
    mount(world, &world.state, "size=8m,nr_inodes=500");
    for line in ["head -c 16M /dev/zero > f", "seq 1000 | xargs touch"] {
        assert_eq!(world.result(&[], line)["status"], "disk_full", "{line}");
    }
}

as_root!(a_named_draft_that_filled_the_disk_is_kept_until_discarded);
fn a_named_draft_that_filled_the_disk_is_kept_until_discarded(world: &World) {
    mount(world, &world.state, "size=8m");
    world.draft(&["--draft", "work"], "echo precious > kept");
    let result = world.result(&["--draft", "work"], "head -c 16M /dev/zero > big");
    assert!(
        result["status"] == "disk_full" && notes(&result).contains("stockade discard work"),
        "{result}"
    );
    world.diff(&["work"]).succeeds().stdout_has("+precious");
    world.stockade(&["discard", "work"]).run().succeeds();
    world.draft(&[], "head -c 4M /dev/zero > fits");
}

as_root!(an_apply_that_does_not_fit_is_undone);
fn an_apply_that_does_not_fit_is_undone(world: &World) {
    if !installed(&["mount"]) {
        return;
    }
    mount(world, &world.workspace, "size=2m");
    world.write("a", "old");
    let before = world.snapshot();
    world.draft(&[], "echo new > a; head -c 4M /dev/zero > big");
    world
        .apply(&[])
        .exits(125)
        .stderr_has("big")
        .stderr_has("free some space");
    world.snapshot().assert_is(&before);
    world.host("mount -o remount,size=8m $PWD");
    world.apply(&[]).succeeds();
    assert_eq!(world.read("a"), "new\n");
}
