//! Two commands that talk to each other.

use serde_json::{Value, json};

use crate::batch::{one, refused};
use crate::support::{SECRET, World};

fn talk(world: &World, first: &str, second: &str, mut more: Value) -> Value {
    more["arm"] = json!({"shell": {"text": second}});
    let backend = if world.has_namespaces() {
        "linux_namespaces"
    } else {
        "linux_landlock"
    };
    one(
        world,
        &["--backend", backend],
        first,
        json!({"interactor": more, "files": {"mine": ""}}),
    )
}

on_both_backends!(each_has_the_others_output_and_nothing_else_of_it);
fn each_has_the_others_output_and_nothing_else_of_it(world: &World) {
    let first = "read n; echo $((n + 1)); cat secret; echo $KEY; echo first >&2; exit 3";
    let second = "echo 41; cat > heard; ls >&2; echo $KEY >&2";
    let more = json!({"files": {"secret": SECRET}, "env": {"KEY": "k"}, "fetch": ["heard"]});
    let answer = talk(world, first, second, more);
    assert!(
        answer["exit_code"] == 3 && answer["stdout"].is_null(),
        "{answer:#}"
    );
    assert!(answer["stderr"].as_str().unwrap().ends_with("first\n"));
    let other = &answer["interactor"];
    assert_eq!(
        (&other["exit_code"], &other["stderr"]),
        (&json!(0), &json!("heard\nsecret\nk\n"))
    );
    assert_eq!(other["files"]["heard"]["text"], "42\n\n");
}

on_both_backends!(the_end_of_one_reaches_the_other);
fn the_end_of_one_reaches_the_other(world: &World) {
    let answer = talk(world, "cat", "cat", json!({"timeout_ms": 300}));
    assert_eq!(
        (&answer["exit_code"], &answer["interactor"]["status"]),
        (&json!(0), &json!("timed_out"))
    );
    let stuck = json!({"timeout_ms": 300, "interactor": {"arm": {"shell": {"text": "cat"}}}});
    let answer = one(world, &[], "cat", stuck);
    assert!(
        answer["status"] == "timed_out" && answer["interactor"]["exit_code"] == 0,
        "{answer:#}"
    );
    assert_eq!(
        talk(world, "exec timeout 20 yes", "read line", json!({}))["interactor"]["exit_code"],
        0
    );
    refused(
        &talk(world, "cat", "true", json!({"from": "missing"})),
        "E_INVALID_ARGS",
        "none of that name",
    );
    refused(
        &talk(world, "cat", "true", json!({"stdin": "a"})),
        "E_INVALID_ARGS",
        "interactor.stdin",
    );
}

on_both_backends!(it_does_not_start_from_the_submissions_draft);
fn it_does_not_start_from_the_submissions_draft(world: &World) {
    world.sh(&["--draft=build"], "touch built").succeeds();
    let sees = |mut interactor: Value| {
        interactor["arm"] = json!({"shell": {"text": "test -e built"}});
        let more = json!({"interactor": interactor});
        let answer = one(world, &["--from=build"], "test -e built", more);
        assert_eq!(answer["exit_code"], 0, "{answer:#}");
        answer["interactor"]["exit_code"] == 0
    };
    assert!(!sees(json!({})) && sees(json!({"from": "build"})));
}
