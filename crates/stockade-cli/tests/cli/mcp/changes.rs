//! What becomes of writes, and the `changes` tool.

use serde_json::json;

use super::client::{Client, shell};
use crate::support::World;

for_each_user!(each_command_sees_the_real_tree_as_it_is_now);
fn each_command_sees_the_real_tree_as_it_is_now(world: &World) {
    world.write("file", "one\n");
    let mut client = Client::start(world, &[]);
    let wrote = client.sh("echo mine > file");
    let draft = wrote["changes"]["draft"].as_str().unwrap().to_owned();
    assert!(
        wrote["notes"][0]
            .as_str()
            .unwrap()
            .contains("next command will not")
    );
    wrote.says(&format!("1 modified (file), in draft {draft}"));
    client.sh("cat file").prints("one\n");
    world.write("file", "two\n");
    client.sh("cat file").prints("two\n");
}

for_each_user!(ignored_output_is_not_offered_and_hides_no_edit);
fn ignored_output_is_not_offered_and_hides_no_edit(world: &World) {
    world.write(".gitignore", "built\n");
    world.git_init();
    let mut client = Client::start(world, &["--allow-apply"]);
    client.sh("echo mine > edit").says("you apply it");
    let built = client.sh("touch built").says("1 git-ignored");
    assert!(!built.text.contains("apply"), "{built}");
    client.changes("apply");
    assert_eq!(world.read("edit"), "mine\n");
}

for_each_user!(with_write_commands_work_in_place);
fn with_write_commands_work_in_place(world: &World) {
    let mut client = Client::start(world, &["--write", "."]);
    client
        .sh("echo mine > file")
        .says("not guaranteed: filesystem");
    assert_eq!(world.read("file"), "mine\n");
    client.changes("diff").refused("E_INVALID_ARGS");
}

for_each_user!(a_draft_is_shown_and_discarded_but_applied_only_with_leave);
fn a_draft_is_shown_and_discarded_but_applied_only_with_leave(world: &World) {
    world.write("file", "old\n");
    let mut client = Client::start(world, &[]);
    client.changes("diff").refused("E_INVALID_ARGS");
    let wrote = client.sh("echo new > file");
    let diff = client.changes("diff").says("-old\n+new");
    assert!(diff["diff"].as_str().unwrap().contains("+new") && diff["modified"] == 1);
    assert_eq!(
        client.changes("list")["drafts"][0]["draft"],
        wrote["changes"]["draft"]
    );
    client.changes("apply").refused("E_SANDBOX_DENIED");
    client
        .call("changes", json!({"action": "discard", "paths": ["other"]}))
        .refused("E_INVALID_ARGS");
    client.changes("discard").says("discarded");
    assert_eq!(client.changes("list")["drafts"], json!([]));
    assert_eq!(world.read("file"), "old\n");

    let mut client = Client::start(world, &["--allow-apply"]);
    client.sh("echo new > file");
    client.changes("apply").says("1 modified (file)");
    assert_eq!(world.read("file"), "new\n");
}

for_each_user!(apply_never_writes_a_sensitive_file_or_over_a_hosts_edit);
fn apply_never_writes_a_sensitive_file_or_over_a_hosts_edit(world: &World) {
    world.write("file", "old\n");
    world.git_init();
    let (mut client, hook) = (
        Client::start(world, &["--allow-apply"]),
        ".git/hooks/pre-commit",
    );
    let wrote = client.sh(&format!(
        "mkdir -p .git/hooks; echo x > {hook}; echo new > plain"
    ));
    let by_name = json!({"action": "apply", "paths": [hook]});
    client
        .call("changes", by_name)
        .refused("E_SANDBOX_DENIED")
        .says("only the user");
    let by_flag = json!({"action": "apply", "include_sensitive": true});
    client.call("changes", by_flag).refused("E_INVALID_ARGS");
    assert_eq!(
        client.changes("apply").says(hook)["left_out"][0]["reason"],
        "sensitive"
    );
    assert!(world.exists("plain") && !world.exists(hook));
    let draft = wrote["changes"]["draft"].as_str().unwrap();
    world
        .stockade(&["apply", draft, "--include-sensitive"])
        .run()
        .succeeds();
    assert!(world.exists(hook));

    client.sh("echo agent > file");
    world.write("file", "person\n");
    client.changes("apply").refused("E_CONFLICT");
    assert_eq!(world.read("file"), "person\n");
}

for_each_user!(the_users_other_drafts_are_out_of_reach);
fn the_users_other_drafts_are_out_of_reach(world: &World) {
    world.sh(&["--draft", "theirs"], "touch a").succeeds();
    let unnamed = world.result(&[], "touch b")["changes"]["draft"].take();
    for options in [
        &["--allow-apply"][..],
        &["--allow-apply", "--draft", "mine"],
    ] {
        let mut client = Client::start(world, options);
        for action in ["diff", "apply", "discard"] {
            for draft in [json!("theirs"), unnamed.clone(), json!(null)] {
                let answer = client.call("changes", json!({"action": action, "draft": draft}));
                answer.refused("E_INVALID_ARGS");
            }
        }
        assert_eq!(client.changes("list")["drafts"], json!([]));
    }
    Client::start(world, &["--draft", "theirs"])
        .changes("diff")
        .says("1 added");
}

for_each_user!(drafts_of_commands_that_overlapped_must_be_named);
fn drafts_of_commands_that_overlapped_must_be_named(world: &World) {
    let mut client = Client::hasty(world, &["--allow-apply"]);
    let job = client.background(shell("touch slow; echo up; sleep 300"), "up");
    let quick = client.sh("touch quick");
    client.job("kill", &job);
    client.changes("apply").refused("E_CONFLICT");
    client.call(
        "changes",
        json!({"action": "apply", "draft": quick["changes"]["draft"]}),
    );
    assert!(world.exists("quick") && !world.exists("slow"));
}

for_each_user!(a_large_diff_is_cut_and_can_be_narrowed);
fn a_large_diff_is_cut_and_can_be_narrowed(world: &World) {
    let mut client = Client::start(world, &[]);
    client.sh("for n in $(seq 300); do seq 100 > f$n; done");
    let whole = client.changes("diff").says("narrow it");
    assert!(whole["added"] == 300 && whole.structured.to_string().len() < 64 << 10);
    let part = client.call("changes", json!({"action": "diff", "paths": ["f150"]}));
    assert_eq!(part.says("+++ b/f150")["diff_truncated"], 0);
}
