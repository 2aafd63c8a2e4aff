//! Files that a line takes out of its copy.

use serde_json::{Value, json};

use crate::batch::one;
use crate::support::{SECRET, World};

fn ask(world: &World, options: &[&str], line: &str, more: Value) -> Value {
    let backend = if world.has_namespaces() {
        "linux_namespaces"
    } else {
        "linux_landlock"
    };
    one(
        world,
        &[options, &["--backend", backend]].concat(),
        line,
        more,
    )
}

fn names(answer: &Value) -> Vec<&str> {
    let files = answer["files"]
        .as_object()
        .unwrap_or_else(|| panic!("{answer:#}"));
    files.keys().map(|name| &**name).collect()
}

on_both_backends!(it_takes_the_files_as_the_command_left_them);
fn it_takes_the_files_as_the_command_left_them(world: &World) {
    for name in ["same.txt", "gone.txt", "d/old.txt", "e/dropped.txt"] {
        world.write(name, "old");
    }
    world
        .sh(&["--draft", "build"], "echo b > built.txt; rm -r e")
        .succeeds();
    let line = r"rm -r gone.txt d; mkdir -p d/deep; echo é > d/deep/new.txt; printf '\377' > a.bin
        touch other; chmod 0 a.bin d/deep";
    let answer = ask(
        world,
        &[],
        line,
        json!({"from": "build", "fetch": ["**/*.txt", "./a.bin", "none"]}),
    );
    let files = json!({"a.bin": {"base64": "/w=="}, "built.txt": {"text": "b\n"},
        "d/deep/new.txt": {"text": "é\n"}, "same.txt": {"text": "old"}});
    assert_eq!(answer["files"], files, "{answer:#}");
    assert!(answer.get("notes").is_none(), "{answer:#}");
    assert!(ask(world, &[], "true", json!({})).get("files").is_none());

    let flood = json!({"fetch": ["a"], "output_limit": 9});
    assert_eq!(
        names(&ask(world, &[], "touch a; seq 99; sleep 20", flood)),
        ["a"]
    );
}

on_both_backends!(it_follows_no_link_and_shows_nothing_hidden);
fn it_follows_no_link_and_shows_nothing_hidden(world: &World) {
    let decoy = world.decoy(&world.in_outside("decoy"));
    world.decoy("tests/answer");
    let line = format!(
        "ln -s {decoy} file; ln -s {} dir; mkfifo pipe; touch plain",
        world.outside
    );
    let more = json!({"fetch": ["**", "dir/decoy", "tests/answer"]});
    let answer = ask(world, &["--hide", "tests"], &line, more.clone());
    assert_eq!(names(&answer), ["plain"]);
    assert!(!answer.to_string().contains(SECRET));
    assert!(
        answer["notes"].to_string().contains("dir, file"),
        "{answer:#}"
    );
    assert_eq!(
        names(&ask(world, &[], &line, more)),
        ["plain", "tests/answer"]
    );
}

for_each_user!(it_is_bounded_and_says_so);
fn it_is_bounded_and_says_so(world: &World) {
    let answer = ask(
        world,
        &[],
        "truncate -s 1T a; touch b $(seq -f c%g 1000)",
        json!({"fetch": ["*"]}),
    );
    assert_eq!((names(&answer).len(), names(&answer)[0]), (1000, "b"));
    assert!(
        answer["notes"].to_string().contains("64 MiB: a"),
        "{answer:#}"
    );
}
