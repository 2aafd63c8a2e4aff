//! Machines that lack something. Each is played by namespaces or a filter of the test's own.

use serde_json::Value;

use super::without_namespaces;
use crate::support::{Invocation, SECRET, World, binary, result};

/// Starts its arguments under a filter. The first lists calls as `NUMBER:ERRNO`; the second says
/// whether `unshare` works only for a user namespace, which then brings no capability.
const FILTERED: &str = "import ctypes, os, struct, sys
code = [(0x20, 0, 0, 0)]
for number, errno in (map(int, call.split(':')) for call in sys.argv[1].split()):
    code += [(0x15, 0, 1, number), (6, 0, 0, 0x50000 | errno)]
if sys.argv[2] == 'powerless':
    unshare = {'x86_64': 272, 'aarch64': 97}[os.uname().machine]
    code += [(0x15, 0, 3, unshare), (0x20, 0, 0, 16), (0x15, 1, 0, 0x10000000), (6, 0, 0, 0x50001)]
code += [(6, 0, 0, 0x7fff0000)]
program = ctypes.create_string_buffer(b''.join(struct.pack('HBBI', *it) for it in code))
prctl = ctypes.CDLL(None).prctl
assert prctl(38, 1, 0, 0, 0) == 0
assert prctl(22, 2, struct.pack('HP', len(code), ctypes.addressof(program)), 0, 0) == 0
os.execv(sys.argv[3], sys.argv[3:])";

const NO_LANDLOCK: &str = "444:38 445:38 446:38";

fn filtered(world: &World, calls: &str, namespaces: &str) -> Invocation {
    let python = world.program("python3");
    python.args(["-c", FILTERED, calls, namespaces, binary()])
}

/// Has `stockade` write to the workspace and read a decoy. Neither may reach the host.
#[track_caller]
fn confined_by(backend: &str, world: &World, stockade: Invocation) -> Value {
    let decoy = world.decoy(&world.in_outside("file"));
    let line = format!(
        "echo > made && echo ran; echo > {}/made; cat {decoy}",
        world.workspace
    );
    let ran = stockade.args(["sh", "--json", &line]).run();
    let result = ran.never_shows(SECRET).json();
    assert!(
        result["backend"] == backend && result["stdout"] == "ran\n",
        "{result:#}"
    );
    for axis in &result::AXES[..3] {
        assert!(result::holds(&result, axis), "{result:#}");
    }
    assert!(!world.exists("made"));
    result
}

for_each_user!(blocked_user_namespaces_bring_landlock);
fn blocked_user_namespaces_bring_landlock(world: &World) {
    confined_by("linux_landlock", world, without_namespaces(world, &[]));
    let named = ["sh", "--json", "--backend", "linux_namespaces", "true"];
    let ran = without_namespaces(world, &named).run();
    let recovery = &ran.refusal("E_UNENFORCEABLE")["recovery"];
    assert!(recovery.as_str().unwrap().contains("max_user_namespaces"));
    let doctor = without_namespaces(world, &["doctor"]).slow().run();
    let doctor = doctor.succeeds().stdout_has("linux_landlock");
    doctor.stdout_has("max_user_namespaces");
}

for_each_user!(user_namespaces_without_capabilities_bring_landlock);
fn user_namespaces_without_capabilities_bring_landlock(world: &World) {
    confined_by("linux_landlock", world, filtered(world, "", "powerless"));
}

for_each_user!(a_proc_with_masked_paths_brings_landlock);
fn a_proc_with_masked_paths_brings_landlock(world: &World) {
    let mask = r#"mount --bind /dev/null /proc/uptime && exec setpriv --bounding-set -all "$@""#;
    let options = [
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        mask,
        "sh",
        binary(),
    ];
    let stockade = world.program("unshare").args(options);
    confined_by("linux_landlock", world, stockade);
}

for_each_user!(namespaces_need_no_landlock);
fn namespaces_need_no_landlock(world: &World) {
    let result = confined_by("linux_namespaces", world, filtered(world, NO_LANDLOCK, ""));
    assert_eq!(result["guarantees"]["paths"]["by"], "mount namespace");
}

for_each_user!(with_neither_only_a_waiver_lets_a_command_run);
fn with_neither_only_a_waiver_lets_a_command_run(world: &World) {
    let sh = |options: &[&str]| {
        let stockade = filtered(world, NO_LANDLOCK, "powerless");
        stockade
            .args(["sh", "--json"])
            .args(options)
            .args(["touch made"])
            .run()
    };
    let refusal = sh(&[]).exits(125).refusal("E_UNENFORCEABLE").to_string();
    for words in ["namespaces are", "Landlock is", "--waive paths,network"] {
        assert!(refusal.contains(words), "{refusal}");
    }
    let result = sh(&["--waive", "paths,network"]).succeeds().json();
    assert!(result["backend"] == "copied_tree" && !world.exists("made"));
}

for_each_user!(with_nowhere_to_write_the_refusal_names_the_state_directory);
fn with_nowhere_to_write_the_refusal_names_the_state_directory(world: &World) {
    let not_a_directory = world.write(&world.in_outside("file"), "");
    let stockade = without_namespaces(world, &["sh", "--json", "--waive", "all", "true"]);
    let ran = stockade.env("XDG_STATE_HOME", not_a_directory).run();
    let refusal = ran.exits(125).json()["error"].to_string();
    assert!(refusal.contains("set XDG_STATE_HOME"), "{refusal}");
}

as_root!(a_read_only_cgroup_tree_costs_only_resources);
fn a_read_only_cgroup_tree_costs_only_resources(world: &World) {
    // With `bind`, only this test's own view of each mount changes.
    world.host(
        "for tree in $(findmnt -nrt cgroup,cgroup2 -o TARGET); do
            mount -o remount,bind,ro $tree
        done",
    );
    for (backend, stockade) in [
        ("linux_namespaces", world.program(binary())),
        ("linux_landlock", without_namespaces(world, &[])),
    ] {
        let result = confined_by(backend, world, stockade);
        assert_eq!(result["guarantees"]["resources"]["reason"], "no_cgroup");
    }
    let ceiling = without_namespaces(world, &["sh", "--json", "--memory", "1G", "true"]);
    ceiling.run().refusal("E_UNENFORCEABLE");
}

for_each_user!(stockade_inside_stockade_gets_landlock);
fn stockade_inside_stockade_gets_landlock(world: &World) {
    let outer = [
        "run",
        "--read",
        binary(),
        "--read",
        &world.outside,
        "--",
        binary(),
    ];
    confined_by("linux_landlock", world, world.stockade(&outer));
    // The outer sandbox has the one listener, so what init would judge is refused.
    let inner = world
        .stockade(&outer)
        .args(["sh", "echo > new && chmod +x new"]);
    inner.run().fails().stderr_has("not permitted");
    let explained = world.stockade(&outer).args(["explain"]).run();
    explained.stdout_has("chmod");
}

for_each_user!(stockade_inside_landlock_is_confined_or_refused);
fn stockade_inside_landlock_is_confined_or_refused(world: &World) {
    let decoy = world.decoy(&world.in_outside("file"));
    let outer = ["run", "--read", binary(), "--read", &decoy, "--", binary()];
    let inner = without_namespaces(world, &outer).args(["run", "--json", "cat", &decoy]);
    let ran = inner.run().never_shows(SECRET);
    match ran.json()["error"]["code"].as_str() {
        Some(code) => drop(ran.exits(125).refusal(code)),
        None => assert!(result::holds(&ran.json(), "paths")),
    }
}

for_each_user!(a_runs_own_refusal_does_not_bring_a_weaker_backend);
fn a_runs_own_refusal_does_not_bring_a_weaker_backend(world: &World) {
    let options = ["--json", "--write", ".", "--require", "filesystem"];
    let refusal = world.sh(&options, "true").refusal("E_UNENFORCEABLE");
    assert_eq!(refusal["action"], "guarantee filesystem");
}
