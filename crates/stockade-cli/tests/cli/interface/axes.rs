//! `--require`, `--waive` and `--backend`: enforce or refuse.

use crate::support::{SECRET, World, cgroups, result};

for_each_user!(every_axis_holds_by_default_where_the_machine_can);
fn every_axis_holds_by_default_where_the_machine_can(world: &World) {
    let result = world.result(&[], "true");
    for axis in result::AXES {
        let expected = axis != "resources" || cgroups::offered(world);
        assert_eq!(result::holds(&result, axis), expected, "{result:#}");
    }
}

for_each_user!(a_required_axis_holds_or_nothing_runs);
fn a_required_axis_holds_or_nothing_runs(world: &World) {
    world
        .sh(&["--require", "user,process_tree"], "true")
        .succeeds();
    for axes in ["resources", "user,resources", "all"] {
        if cgroups::enforced_or_refused(world, &["--require", axes]) {
            let result = world.result(&["--require", axes], "true");
            assert!(result::holds(&result, "resources"));
        }
    }
}

for_each_user!(an_axis_that_does_not_hold_is_mentioned_unless_waived);
fn an_axis_that_does_not_hold_is_mentioned_unless_waived(world: &World) {
    let said = world.sh(&[], "true").succeeds().stderr;
    assert_eq!(
        said.contains("resources"),
        !cgroups::offered(world),
        "{said}"
    );
    let options = ["--waive", "resources"];
    world.sh(&options, "true").succeeds().says_nothing();
    let held = result::holds(&world.result(&options, "true"), "resources");
    assert_eq!(held, cgroups::offered(world));
}

for_each_user!(waiving_an_axis_does_not_switch_its_guard_off);
fn waiving_an_axis_does_not_switch_its_guard_off(world: &World) {
    let decoy = world.decoy(&world.in_outside("file"));
    let result = world.result(&["--waive", "all"], &format!("touch made; cat {decoy}"));
    assert!(!result.to_string().contains(SECRET) && !world.exists("made"));
    assert!(result::holds(&result, "paths") && result::holds(&result, "filesystem"));
}

for_each_user!(a_backend_that_this_machine_lacks_is_refused);
fn a_backend_that_this_machine_lacks_is_refused(world: &World) {
    for backend in ["macos_seatbelt", "windows_job_object", "unavailable"] {
        let ran = world.sh(&["--json", "--backend", backend], "true");
        ran.exits(125).refusal("E_UNENFORCEABLE");
    }
    world
        .sh(&["--backend", "linux_namespaces"], "true")
        .succeeds();
}

as_unprivileged!(without_namespaces_a_run_is_confined_or_refused);
fn without_namespaces_a_run_is_confined_or_refused(world: &World) {
    let decoy = world.decoy(&world.in_outside("file"));
    // The limit belongs to the scratch user namespace, not to the machine.
    let line = format!(
        "echo 0 > /proc/sys/user/max_user_namespaces && exec setpriv --bounding-set -all \
            $STOCKADE sh --json 'touch made; cat {decoy}'"
    );
    let unshare = world
        .program("unshare")
        .env("STOCKADE", crate::support::binary());
    let ran = unshare.args(["--map-root-user", "sh", "-c", &line]).run();
    confined_or_refused(world, ran);
}

for_each_user!(stockade_inside_stockade_is_confined_or_refused);
fn stockade_inside_stockade_is_confined_or_refused(world: &World) {
    let (decoy, binary) = (
        world.decoy(&world.in_outside("file")),
        crate::support::binary(),
    );
    let inner = [binary, "sh", "--json", &format!("touch made; cat {decoy}")];
    let ran = world.run(&["--read", binary, "--read", &decoy], &inner);
    confined_or_refused(world, ran);
}

#[track_caller]
fn confined_or_refused(world: &World, ran: crate::support::Ran) {
    let ran = ran.never_shows(SECRET);
    assert!(!world.exists("made"));
    match ran.json().get("error") {
        Some(_) => drop(ran.exits(125).refusal("E_UNENFORCEABLE")),
        None => assert!(result::holds(&ran.json(), "paths")),
    }
}
