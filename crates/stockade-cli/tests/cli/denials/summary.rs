//! A command that succeeded is not told of as a failure, and what did not hold takes one line.

use serde_json::json;

use super::follow::BACKENDS;
use crate::mcp::client::Client;
use crate::support::{World, result};

const UPDATE_CHECK: &str = "getent hosts updates.test; getent hosts telemetry.test; true";

for_each_user!(a_refused_update_check_is_no_failure);
fn a_refused_update_check_is_no_failure(world: &World) {
    let calm = ["--waive", "resources"];
    let said = world
        .sh(&calm, UPDATE_CHECK)
        .succeeds()
        .never_shows("denied");
    assert_eq!(said.stderr.lines().count(), 1, "{said}");
    said.stderr_has("--net updates.test --net telemetry.test");
    let denials = &world.result(&calm, UPDATE_CHECK)["denials"];
    assert_eq!(
        denials[0]["recovery_args"],
        json!(["--net", "updates.test"])
    );
    let failed = world.sh(&calm, "getent hosts updates.test");
    failed.fails().stderr_has("denied: network (updates.test)");

    let answer = Client::start(world, &calm).sh(UPDATE_CHECK);
    assert!(
        !answer.text.contains("denied") && answer["denials"] == *denials,
        "{answer}"
    );
    answer.says("--net updates.test");
}

/// Two axes do not hold, and for some users a third.
fn weak() -> Vec<&'static str> {
    [BACKENDS[1], ["--write", "."]].concat()
}

for_each_user!(all_that_did_not_hold_takes_one_line_with_the_way_to_accept_it);
fn all_that_did_not_hold_takes_one_line_with_the_way_to_accept_it(world: &World) {
    let said = world.sh(&weak(), "true").succeeds().stderr;
    assert_eq!(said.lines().count(), 1, "{said}");
    let (_, advice) = said.trim_end().split_once("--waive ").unwrap();
    let (axes, advice) = advice.split_once(", or for good with ").unwrap();
    assert!(axes.starts_with("filesystem,user"), "{said}");
    let waived = [&weak()[..], &["--waive", axes]].concat();
    world.sh(&waived, "true").succeeds().says_nothing();

    let (setting, file) = advice.split_once(" in ").unwrap();
    world.write(&file.replace('~', &world.home), setting);
    world.sh(&weak(), "true").succeeds().says_nothing();
}

for_each_user!(a_server_does_not_repeat_what_was_waived);
fn a_server_does_not_repeat_what_was_waived(world: &World) {
    let answer = Client::start(world, &weak()).sh("true");
    let answer = answer.says("not guaranteed: filesystem");
    assert_eq!(
        answer.says("--waive filesystem,user").text.lines().count(),
        2
    );
    let waived = [&weak()[..], &["--waive", "filesystem,user,resources"]].concat();
    let answer = Client::start(world, &waived).sh("true");
    assert_eq!(answer.text.lines().count(), 1, "{answer}");
    assert!(!result::holds(&answer.structured, "user"));
}

for_each_user!(paths_with_one_recovery_share_a_line);
fn paths_with_one_recovery_share_a_line(world: &World) {
    let line = format!("cd {}; touch $PWD/a $PWD/b $PWD/c", world.outside);
    let said = world.sh(&["--read", &world.outside], &line).fails();
    assert_eq!(said.stderr.matches("denied").count(), 1, "{said}");
    said.stderr_has("/a and 2 more");
}
