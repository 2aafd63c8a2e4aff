//! The floor, which makes a copy and claims nothing else.

use crate::support::{Ran, SECRET, Sleeper, World, eventually, result};

const FLOOR: [&str; 4] = ["--backend", "copied_tree", "--waive", "paths,network"];

fn sh(world: &World, options: &[&str], line: &str) -> Ran {
    world.sh(&[&FLOOR, options].concat(), line)
}

for_each_user!(it_runs_only_with_both_waivers_and_no_restriction);
fn it_runs_only_with_both_waivers_and_no_restriction(world: &World) {
    let line = format!("touch {}/ran", world.outside);
    for waived in ["user", "paths", "network"] {
        let options = ["--json", "--backend", "copied_tree", "--waive", waived];
        world.sh(&options, &line).refusal("E_UNENFORCEABLE");
    }
    let restrictions: [&[&str]; 5] = [
        &["--read-only"],
        &["--hide", "file"],
        &["--deny-net", "example.invalid"],
        &["--memory", "1G"],
        &["--hermetic"],
    ];
    for restriction in restrictions {
        let refused = sh(world, &[&["--json"], restriction].concat(), &line);
        refused.refusal("E_UNENFORCEABLE");
    }
    assert!(!world.exists(&world.in_outside("ran")));
    sh(world, &[], &line).succeeds();
    assert!(world.exists(&world.in_outside("ran")));
}

for_each_user!(it_keeps_the_tree_and_claims_no_more);
fn it_keeps_the_tree_and_claims_no_more(world: &World) {
    world.write("file", "old\n");
    let decoy = world.decoy(&world.in_outside("file"));
    let line = format!("echo new > file; touch ~/mark; cat {decoy}; cat /missing/file");
    let result = sh(world, &["--json"], &line).json();
    assert!(result["stdout"] == SECRET && result["changes"]["modified"] == 1);
    assert_eq!(result["denials"], serde_json::json!([]));
    for axis in result::AXES {
        assert_eq!(result::holds(&result, axis), axis == "filesystem");
    }
    assert!(result::excepts(&result, "filesystem", &world.workspace));
    assert!(world.read("file") == "old\n" && !world.exists(&world.in_home("mark")));
    world.stockade(&["apply"]).run().succeeds();
    assert_eq!(world.read("file"), "new\n");
}

for_each_user!(it_reports_endings_and_ends_the_process_group);
fn it_reports_endings_and_ends_the_process_group(world: &World) {
    let sleeper = Sleeper::new();
    let line = format!("{sleeper} & {sleeper}");
    sh(world, &["--timeout", "200ms"], &line).exits(124);
    eventually("its group ends", || sleeper.alive().is_empty());
    sh(world, &[], "exit 3").exits(3);
    sh(world, &[], "kill -TERM $$").exits(143);
    world.run(&FLOOR, &["no-such-program"]).exits(127);
    world.run(&FLOOR, &[&world.write("plain", "")]).exits(126);
    let variables = world.shell(&FLOOR, "env").env("DECOY", SECRET).run();
    variables.succeeds().never_shows(SECRET);
}
