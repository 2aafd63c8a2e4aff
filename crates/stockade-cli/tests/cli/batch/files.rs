//! The files that a line puts in its copy.

use serde_json::{Value, json};

use super::{batch, one, printed, refused, shell};
use crate::copied::ELSEWHERE;
use crate::support::{SECRET, World};

for_each_user!(files_land_in_the_copy_alone);
fn files_land_in_the_copy_alone(world: &World) {
    world.write_script("src/run", "echo old");
    world.write("src/kept", "kept ");
    world.write("locked/old", "");
    world.chmod("locked", 0o555);
    let before = world.fingerprint(".");
    let files = json!({
        "src/run": "#!/bin/sh\nprintf 'replaced '",
        "./new/deep/é x": "text ",
        "locked/new": {"base64": "AP8=\n"},
        "tool": {"text": "#!/bin/sh\nstat -c %a locked", "executable": true},
    });
    let text = "set -e; src/run; cat src/kept new/deep/*; od -An -tx1 locked/new; ./tool
        echo more >> new/deep/*; touch new/deep/other; rm tool";
    let input = shell(1, text, json!({"files": files})) + &shell(2, "src/run; ls", json!({}));
    let got = batch(world, &["--jobs", "1"], input);
    printed(&got[0], "replaced kept text  00 ff\n555\n");
    printed(&got[1], "old\nlocked\nsrc\n");
    assert_eq!(world.fingerprint("."), before);
}

as_root!(files_belong_to_the_owner_of_the_workspace);
fn files_belong_to_the_owner_of_the_workspace(world: &World) {
    world.host("mkdir src; chown -R 61235:61235 .");
    let text = "set -e; echo b >> src/new/a; touch src/b src/new/c; cat src/new/a";
    printed(
        &one(world, &[], text, json!({"files": {"src/new/a": "a"}})),
        "ab\n",
    );
}

for_each_user!(no_name_leads_out_of_the_copy);
fn no_name_leads_out_of_the_copy(world: &World) {
    let decoy = world.decoy(&world.in_outside("file"));
    world.write("src/kept", "");
    world.host(&format!(
        "ln -s {} out; ln -s src in; ln -s {decoy} last; ln {decoy} twin",
        world.outside
    ));
    let before = [
        world.fingerprint(&world.home),
        world.fingerprint(&world.outside),
    ];
    let not_a_name = "not the name";
    let cases = [
        (decoy.as_str(), not_a_name),
        ("../../outside/file", not_a_name),
        ("src/../../escaped", not_a_name),
        ("", not_a_name),
        (".", not_a_name),
        ("new/", not_a_name),
        ("a\0b", not_a_name),
        (&"d/".repeat(600), not_a_name),
        (&"n".repeat(300), "too long"),
        ("out/file", "out is a link"),
        ("in/new", "in is a link"),
        ("src/kept/new", "src/kept is a file"),
        ("src", "directory"),
    ];
    let line = |(name, _): &(&str, &str)| shell(1, "true", json!({"files": {*name: "placed"}}));
    let got = batch(world, &[], cases.iter().map(line).collect::<String>());
    assert_eq!(got.len(), cases.len());
    for (answer, (_, cause)) in got.iter().zip(cases) {
        refused(answer, "E_INVALID_ARGS", cause);
    }
    let files = json!({"files": {"last": "one ", "twin": "two "}});
    let answer = one(
        world,
        &["--write", &world.outside],
        &format!("cat last twin {decoy}"),
        files,
    );
    printed(&answer, &format!("one two {SECRET}"));
    assert_eq!(
        [
            world.fingerprint(&world.home),
            world.fingerprint(&world.outside)
        ],
        before
    );
}

for_each_user!(a_file_that_would_miss_the_copy_is_refused);
fn a_file_that_would_miss_the_copy_is_refused(world: &World) {
    world.mkdir("out");
    let place = |options: &[&str]| {
        one(
            world,
            options,
            "cat out/a",
            json!({"files": {"out/a": "a"}}),
        )
    };
    for options in [
        &["--write", "."][..],
        &["--write", "out"],
        &["--read", "out"],
        &["--read-only"],
    ] {
        refused(&place(options), "E_INVALID_ARGS", "no copy");
    }
    refused(&place(&["--hide", "out"]), "E_INVALID_ARGS", "hidden");
    printed(&place(&[]), "a");
    assert!(!world.exists("out/a"));
}

as_unprivileged!(malformed_files_are_refused);
fn malformed_files_are_refused(world: &World) {
    let too_many: Value = (0..=10_000).map(|name| (name.to_string(), "")).collect();
    for (files, cause) in [
        (json!(["a"]), "`files` is"),
        (json!({"a": null}), "neither"),
        (json!({"a": {"text": "", "base64": ""}}), "both"),
        (json!({"a": {"base64": "?"}}), "Base64"),
        (json!({"a": {"text": "", "mode": 1}}), "no field"),
        (json!({"a": "", "./a": ""}), "twice"),
        (json!({"a": "", "a/b": ""}), "a is a file"),
        (json!({"./a/b": "", "a": ""}), "directory"),
        (too_many, "limit"),
    ] {
        refused(
            &one(world, &[], "true", json!({"files": files})),
            "E_INVALID_ARGS",
            cause,
        );
    }
}

for_each_user!(files_land_in_a_copied_tree_too);
fn files_land_in_a_copied_tree_too(world: &World) {
    world.write("src/old", "old");
    world.host(&format!("ln -s {} out", world.outside));
    let before = world.fingerprint(".");
    let place = |files| one(world, ELSEWHERE, "cat src/*", json!({"files": files}));
    let answer = place(json!({"src/new": "one ", "src/old": "two"}));
    printed(&answer, "one two");
    assert_eq!(
        json!([answer["changes"]["added"], answer["changes"]["modified"]]),
        json!([1, 1])
    );
    refused(&place(json!({"out/new": ""})), "E_INVALID_ARGS", "link");
    assert_eq!(world.fingerprint("."), before);
    assert!(!world.exists("out/new"));
}
