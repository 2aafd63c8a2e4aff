//! A line cannot give itself what the command line did not.

use serde_json::json;

use super::{one, printed, refused};
use crate::support::{SECRET, World, cgroups};

for_each_user!(a_line_has_no_field_that_grants);
fn a_line_has_no_field_that_grants(world: &World) {
    let decoy = world.decoy(&world.in_outside("file"));
    let text = format!("cat {decoy}");
    assert_eq!(one(world, &[], &text, json!({}))["exit_code"], 1);
    for field in ["read", "write", "net", "secret", "waive"] {
        let answer = one(world, &[], &text, json!({field: [decoy]}));
        refused(&answer, "E_INVALID_ARGS", "no field");
    }
    // It can set a variable, but not ask for one of the caller's.
    for asked in [json!(["HOME"]), json!({"HOME": null})] {
        let answer = one(world, &[], &text, json!({"env": asked}));
        refused(&answer, "E_INVALID_ARGS", "`env` is a");
    }
    refused(
        &one(world, &[], &text, json!({"where": "host"})),
        "E_SANDBOX_DENIED",
        "confined",
    );
    printed(
        &one(
            world,
            &["--read", &decoy],
            &text,
            json!({"where": "sandbox"}),
        ),
        SECRET,
    );
}

for_each_user!(a_line_may_lower_a_limit_and_not_raise_it);
fn a_line_may_lower_a_limit_and_not_raise_it(world: &World) {
    let options = ["--timeout", "1m", "--max-output", "1K", "--fuel", "9"];
    for more in [
        json!({"timeout_ms": 60_001}),
        json!({"max_output": "2K"}),
        json!({"fuel": 10, "arm": {"python": {"code": "pass"}}}),
    ] {
        refused(
            &one(world, &options, "true", more),
            "E_SANDBOX_DENIED",
            "allows",
        );
    }
    let dropped =
        |more| one(world, &options, "head -c 2000 /dev/zero", more)["truncated"]["stdout"].take();
    assert_eq!(dropped(json!({"timeout_ms": 60_000})), 2000 - 1024);
    assert_eq!(dropped(json!({"max_output": 100})), 1900);
    assert_eq!(
        one(world, &["--timeout", "50ms"], "sleep 60", json!({}))["status"],
        "timed_out"
    );
}

for_each_user!(a_ceiling_is_lowered_enforced_or_refused);
fn a_ceiling_is_lowered_enforced_or_refused(world: &World) {
    let allocate = "python3 -c 'held = b\"x\" * (100 << 20)'";
    if !cgroups::offered(world) {
        return refused(
            &one(world, &[], "true", json!({"memory": "32M"})),
            "E_UNENFORCEABLE",
            "",
        );
    }
    let options = ["--memory", "256M", "--cpus", "1", "--pids", "50"];
    for more in [
        json!({"memory": "257M"}),
        json!({"cpus": 1.5}),
        json!({"pids": 51}),
    ] {
        refused(
            &one(world, &options, "true", more),
            "E_SANDBOX_DENIED",
            "allows",
        );
    }
    printed(&one(world, &options, allocate, json!({})), "");
    assert_eq!(
        one(world, &options, allocate, json!({"memory": "32M"}))["status"],
        "out_of_memory"
    );
    assert_eq!(
        one(
            world,
            &["--memory", "32M"],
            allocate,
            json!({"memory": null})
        )["status"],
        "out_of_memory"
    );
}

for_each_user!(a_line_s_workspace_takes_the_place_of_the_batch_s);
fn a_line_s_workspace_takes_the_place_of_the_batch_s(world: &World) {
    world.write("alice/name", "alice");
    let other = world.decoy("bob/name");
    world.write(&world.in_outside("name"), "outside");
    let text = format!("cat name {other}; echo changed > name");
    printed(
        &one(world, &[], &text, json!({"workspace": "alice"})),
        "alice",
    );
    printed(
        &one(world, &[], &text, json!({"workspace": world.outside})),
        "outside",
    );
    printed(&one(world, &[], &text, json!({})), SECRET);
    assert_eq!(world.read("alice/name"), "alice");
    refused(
        &one(world, &[], "true", json!({"workspace": "nobody"})),
        "E_INVALID_ARGS",
        "No such",
    );
}

for_each_user!(a_line_s_workspace_shows_nothing_that_is_withheld);
fn a_line_s_workspace_shows_nothing_that_is_withheld(world: &World) {
    let keys = world.in_home(".ssh");
    for directory in ["answers/one", &world.in_outside("one"), &keys, &world.home] {
        world.decoy(&format!("{directory}/file"));
    }
    world.host(&format!("ln -s {}/one mallory", world.outside));
    let read = |options: &[&str], workspace: &str| {
        one(world, options, "cat file", json!({"workspace": workspace}))
    };
    let beside = "../../outside/one";
    for (options, workspace, cause) in [
        (&["--hide", "answers"][..], "answers/one", "hidden"),
        (&["--hide", "**/one"], "answers/one", "hidden"),
        (&["--hide", "../../outside"], beside, "hidden"),
        (&[], "mallory", "link"),
        (&[], "..", "secrets"),
        (&[], &keys, "secrets"),
    ] {
        refused(&read(options, workspace), "E_SANDBOX_DENIED", cause);
    }
    printed(&read(&[], "answers/one"), SECRET);
    printed(&read(&[], beside), SECRET);
    printed(
        &read(
            &["--hide", "answers", "--read", "answers/one"],
            "answers/one",
        ),
        SECRET,
    );
    printed(&read(&["--read", &keys], &keys), SECRET);
}

for_each_user!(another_workspace_does_not_unguard_the_first);
fn another_workspace_does_not_unguard_the_first(world: &World) {
    world.git_init();
    let more = json!({"workspace": world.outside});
    let text = format!("cd {}; touch made .git/hooks/pre-commit", world.workspace);
    one(
        world,
        &["--read-only", "--write", &world.home],
        &text,
        more.clone(),
    );
    assert!(!world.exists("made"));
    one(world, &["--write", "."], &text, more);
    assert!(world.exists("made") && !world.exists(".git/hooks/pre-commit"));
}

for_each_user!(another_workspace_leaves_a_read_only_git_directory_so);
fn another_workspace_leaves_a_read_only_git_directory_so(world: &World) {
    let main = world.in_outside("main");
    world.host(&format!(
        "git init -q '{main}'; git -C '{main}' commit -q --allow-empty -m first
        git -C '{main}' worktree add -q \"$PWD\""
    ));
    let more = json!({"workspace": world.mkdir(&world.in_outside("other"))});
    let text = format!("cd '{main}'; touch made .git/hooks/pre-commit");
    one(world, &["--read-only", "--write", &main], &text, more);
    assert!(world.exists(&format!("{main}/made")));
    assert!(!world.exists(&format!("{main}/.git/hooks/pre-commit")));
}
