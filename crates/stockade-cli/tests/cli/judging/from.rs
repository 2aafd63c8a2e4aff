//! Runs that start from a draft.

use serde_json::json;

use crate::batch::{batch, printed, shell};
use crate::support::{SECRET, World};

const BUILD: &str =
    "echo built > new; echo edited > edited; rm gone; rm -r d; mkdir d; echo 1 > d/one
    ln -s new link; printf '#!/bin/sh\\ncat' > tool; chmod +x tool";
const LOOK: &str = "find . -mindepth 1 -printf '%p %y %m\\n' | sort; cat link edited";

fn build(world: &World) {
    for name in ["edited", "gone", "d/old", "same"] {
        world.write(name, "old\n");
    }
    world.sh(&["--draft", "build"], BUILD).succeeds();
}

on_both_backends!(it_sees_the_draft_and_leaves_it_unchanged);
fn it_sees_the_draft_and_leaves_it_unchanged(world: &World) {
    build(world);
    let seen = world.sh(&["--draft", "build"], LOOK).succeeds().stdout;
    let diff = || world.stockade(&["diff", "build"]).run().succeeds().stdout;
    let before = diff();
    for options in [&["--from", "build"][..], &["--from", "build", "--discard"]] {
        let looked = world.result(options, LOOK);
        assert_eq!(looked["stdout"], seen);
        assert!(
            looked["changes"]["draft"].is_null() && looked["changes"]["paths"] == json!([]),
            "{looked:#}"
        );
        let line = "echo more >> new; echo x > own; mv d e; mv e d; rm tool";
        let paths = json!([{"path": "new", "kind": "added"}, {"path": "own", "kind": "added"}]);
        let changes = &world.result(options, line)["changes"]["paths"];
        let all = changes.as_array().unwrap().iter();
        assert_eq!(
            json!(Vec::from_iter(
                all.filter(|it| !it["path"].to_string().starts_with("\"d"))
            )),
            paths
        );
    }
    assert_eq!(diff(), before);
    world.sh(&[], "cat gone; test ! -e new").prints("old\n");
}

on_both_backends!(a_draft_that_it_leaves_holds_both_and_keeps_their_conflicts);
fn a_draft_that_it_leaves_holds_both_and_keeps_their_conflicts(world: &World) {
    build(world);
    world.write("edited", "the host's\n");
    let result = world.result(&["--from", "build"], "echo x > own");
    let draft = result["changes"]["draft"].as_str().unwrap();
    world.apply(&[draft, "--json"]).refusal("E_CONFLICT");
    world.apply(&[draft, "--force"]).succeeds();
    world
        .host("cat own new edited; ls d; test ! -e gone")
        .prints("x\nbuilt\nedited\none\n");
}

on_both_backends!(taking_back_a_change_of_the_draft_leaves_a_draft);
fn taking_back_a_change_of_the_draft_leaves_a_draft(world: &World) {
    build(world);
    let result = world.result(&["--from", "build"], "rm tool");
    let draft = result["changes"]["draft"].as_str().unwrap();
    world.apply(&[draft]).succeeds();
    world.host("cat new; test ! -e tool").prints("built\n");
}

on_both_backends!(many_lines_start_from_it_at_once);
fn many_lines_start_from_it_at_once(world: &World) {
    build(world);
    let line = |id: u32| {
        let more = json!({"from": "build", "stdin": format!("{id}\n"), "files": {"d/two": "2\n"}});
        shell(id, "./tool >> new; cat new d/*", more)
    };
    let backend = if world.has_namespaces() {
        "linux_namespaces"
    } else {
        "linux_landlock"
    };
    let answers = batch(
        world,
        &["--jobs=6", "--backend", backend],
        String::from_iter((0..12).map(line)),
    );
    for (id, answer) in answers.iter().enumerate() {
        printed(answer, &format!("built\n{id}\n1\n2\n"));
    }
    assert_eq!(answers.len(), 12);
}

on_both_backends!(what_is_hidden_is_hidden_in_the_draft_too);
fn what_is_hidden_is_hidden_in_the_draft_too(world: &World) {
    world.write("edited", "old");
    let line = format!("mkdir d; for f in edited new.ans d/a; do echo {SECRET} > $f; done");
    world.sh(&["--draft", "build"], &line).succeeds();
    let look = "grep -rl decoy . | sort";
    world
        .sh(&["--from", "build"], look)
        .prints("./d/a\n./edited\n./new.ans\n");
    for keep in ["--discard", "--quiet"] {
        let hiding = [
            "--from=build",
            "--hide=edited",
            "--hide=*.ans",
            "--hide=d",
            keep,
        ];
        world.sh(&hiding, look).prints("");
        let beside = ["--from=build", "--hide=d/other", keep];
        world.sh(&beside, "ls d").prints("a\n");
    }
}

for_each_user!(it_starts_from_a_box_that_is_up);
fn it_starts_from_a_box_that_is_up(world: &World) {
    let _stopper = crate::boxes::Boxed::with_namespaces(world);
    world.sh(&["--box", "b"], "echo 1 > a").succeeds();
    world
        .sh(&["--from", "b", "--discard"], "cat a; echo 2 > a")
        .prints("1\n");
    world.sh(&["--box", "b"], "cat a").prints("1\n");
}

for_each_user!(what_it_cannot_go_with_is_refused);
fn what_it_cannot_go_with_is_refused(world: &World) {
    build(world);
    for more in ["--read-only", "--write=.", "--draft=other", "--apply"] {
        world
            .sh(&["--json", "--from=build", more], "true")
            .refusal("E_INVALID_ARGS");
    }
    for name in ["missing", "../build"] {
        world
            .sh(&["--json", "--from", name], "true")
            .refusal("E_INVALID_ARGS");
    }
}
