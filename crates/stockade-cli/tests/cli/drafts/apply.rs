//! Applying by path, and what a hostile draft cannot make apply do.

use super::notes;
use crate::support::{SECRET, World, installed};

for_each_user!(paths_are_applied_alone_and_the_rest_stays);
fn paths_are_applied_alone_and_the_rest_stays(world: &World) {
    world.host("mkdir -p src old/sub; touch src/a old/sub/a old/b");
    let line = "echo 1 > src/a; mkdir -p new/deep; touch new/deep/x new/y; rm -r old";
    let expected = world.directly(line);
    world.draft(&[], line);

    let from_src = [
        "apply",
        "--workspace",
        "..",
        "--",
        "a",
        "../new/deep/x",
        "../old/sub/a",
    ];
    let ran = world.stockade(&from_src).in_dir("src").run().succeeds();
    ran.stdout_has("1 added, 1 modified, 1 deleted")
        .stderr_has("2 changes at other paths: new/y, old/b");
    world
        .host("find . -mindepth 2 | sort | xargs")
        .prints("./new/deep ./new/deep/x ./old/b ./src/a\n");
    assert_eq!(world.changes(&[]), ["added new/y", "deleted old/b"]);

    world.apply(&[]).succeeds();
    world.snapshot().assert_is(&expected);
    assert!(world.drafts().is_empty());
}

for_each_user!(a_wrong_path_or_name_is_refused_and_nothing_is_applied);
fn a_wrong_path_or_name_is_refused_and_nothing_is_applied(world: &World) {
    world.apply(&["--json"]).refusal("E_INVALID_ARGS");
    world.write("real", "");
    world.draft(&[], "touch f");
    for args in [
        &["--", "f", "typo"][..],
        &["--", "../outside"],
        &["missing"],
        &["../up"],
        &[""],
    ] {
        world
            .apply(&[&["--json"], args].concat())
            .refusal("E_INVALID_ARGS");
    }
    world.apply(&["real"]).exits(125).stderr_has("-- real");
    assert!(!world.exists("f"));
    world.apply(&["--", &world.path("f")]).succeeds();
    assert!(world.exists("f"));
}

for_each_user!(no_link_sends_a_write_outside);
fn no_link_sends_a_write_outside(world: &World) {
    let outside = &world.outside;
    world.decoy(&format!("{outside}/f"));
    world.host(&format!(
        "mkdir d swapped; touch d/f swapped/f; ln -s {outside} out; ln -s {outside}/f direct"
    ));
    let line = format!(
        "rm -r d out direct; ln -s {outside} d; mkdir out; echo x | tee out/f direct swapped/f"
    );
    world.draft(&[], &line);
    world.host(&format!("rm -r swapped; ln -s {outside} swapped"));
    world.diff(&[]).succeeds().never_shows(SECRET);
    world.apply(&["--force"]).succeeds();
    world.host("cat out/f direct swapped/f").prints("x\nx\nx\n");
    world.host(&format!("cat {outside}/*")).prints(SECRET);
}

for_each_user!(no_setuid_bit_socket_or_attribute_is_carried_over);
fn no_setuid_bit_socket_or_attribute_is_carried_over(world: &World) {
    if !installed(&["python3"]) {
        return;
    }
    let python = |code: &str| format!("python3 -c 'import os, socket; {code}'");
    world.host(&format!(
        "touch old; {}",
        python(r#"os.setxattr("old", "user.real", b"1")"#)
    ));
    let code =
        r#"socket.socket(socket.AF_UNIX).bind("s"); os.setxattr("tagged", "user.draft", b"1")"#;
    world.draft(
        &[],
        &format!(
            "mkdir many; (cd many; seq 100 | xargs touch); echo x | tee new old tagged; chmod 755 new old; chmod 6755 new old || true; {}",
            python(code)
        ),
    );
    world.apply(&[]).succeeds();
    world
        .host("test ! -e s; stat -c '%n %a' new old")
        .prints("new 755\nold 755\n");
    world
        .host(&python(
            r#"print(os.listxattr("tagged"), os.listxattr("old"))"#,
        ))
        .prints("[] ['user.real']\n");
}

for_each_user!(a_hidden_file_is_never_shown_deleted_or_overwritten);
fn a_hidden_file_is_never_shown_deleted_or_overwritten(_: &World) {
    for line in [
        "rm -r d",
        "rm -r d; mkdir d",
        "rm -r d; touch d",
        "mv d e",
        "rm d/plain; echo x > d/secret",
    ] {
        let world = World::new();
        world.decoy("d/secret");
        world.write("d/plain", "");
        world.draft(&["--hide", "d/secret"], line);
        world
            .diff(&[])
            .succeeds()
            .never_shows("secret")
            .never_shows(SECRET);
        world
            .apply(&["--force", "--include-ignored", "--include-sensitive"])
            .succeeds();
        world
            .host("ls d; cat d/secret")
            .prints(&format!("secret\n{SECRET}"));
    }
}

for_each_user!(hiding_holds_across_the_runs_of_a_named_draft);
fn hiding_holds_across_the_runs_of_a_named_draft(world: &World) {
    world.decoy("d/secret");
    world.decoy("edited");
    let hiding = ["--draft", "work", "--hide", "d/secret", "--hide", "edited"];
    let result = world.result(&hiding, "rm -r d; mkdir d; echo own > d/secret");
    assert!(
        notes(&result).contains("never shown or applied: d/secret"),
        "{result}"
    );

    world.draft(&hiding[..2], "echo more >> edited");
    assert_eq!(world.changes(&["work"]), ["modified edited"]);
    world
        .sh(&hiding, "cat edited")
        .exits(125)
        .never_shows(SECRET);
    world.apply(&["work"]).succeeds();
    assert_eq!(world.read("d/secret"), SECRET);
}

for_each_user!(a_sparse_file_stays_sparse);
fn a_sparse_file_stays_sparse(world: &World) {
    world.draft(
        &[],
        "echo head > f; truncate -s 200M f; echo middle >> f; truncate -s 400M f",
    );
    world.apply(&[]).succeeds();
    let check = "stat -c %s f; test $(stat -c %b f) -lt 1000; tr -d '\\0' < f";
    world.host(check).prints("419430400\nhead\nmiddle\n");
}

for_each_user!(a_tree_too_deep_to_name_is_left_out_and_can_be_discarded);
fn a_tree_too_deep_to_name_is_left_out_and_can_be_discarded(world: &World) {
    if !installed(&["python3"]) {
        return;
    }
    let dig =
        r#"python3 -c 'import os; [(os.mkdir("deep"), os.chdir("deep")) for _ in range(1500)]'"#;
    world.draft(&[], &format!("touch plain; {dig}"));
    world.diff(&[]).succeeds().stdout_has("too deep");
    world.apply(&[]).succeeds().stderr_has("too deep");
    world.host("ls").prints("plain\n");
    world.stockade(&["discard"]).run().succeeds();
    world.host("find $XDG_STATE_HOME -name deep").prints("");
}

for_each_user!(an_edited_source_is_newer_than_what_the_host_built_meanwhile);
fn an_edited_source_is_newer_than_what_the_host_built_meanwhile(world: &World) {
    world.write("source", "old");
    world.draft(&[], "echo new > source; touch -d 2001-01-01 source added");
    world.host("touch -d 2002-01-01 built");
    world.apply(&[]).succeeds();
    world.host("ls -t").prints("source\nbuilt\nadded\n");
}

as_unprivileged!(a_directory_that_was_closed_since_is_a_conflict);
fn a_directory_that_was_closed_since_is_a_conflict(world: &World) {
    world.host("mkdir d; touch d/f");
    world.draft(&[], "touch a; echo new > d/f");
    world.chmod("d", 0o000);
    world.apply(&[]).exits(125);
    assert!(!world.exists("a"));
    world.chmod("d", 0o755);
    world.apply(&[]).succeeds();
    assert_eq!(world.read("d/f"), "new\n");
}

for_each_user!(a_large_apply_shares_nothing_with_a_draft_that_runs_again);
fn a_large_apply_shares_nothing_with_a_draft_that_runs_again(world: &World) {
    world.write("d/old", "");
    let named = ["--draft", "work"];
    // Files in a remade directory stay in the draft after a partial apply.
    world.draft(
        &named,
        "touch left; rm -r d; mkdir d; cd d; echo one | tee $(seq 100)",
    );
    world.apply(&["work", "--", "d"]).succeeds();
    world.host("stat -c %h d/7").prints("2\n");

    world
        .sh(&named, "echo two >> d/7; cat d/7")
        .prints("one\ntwo\n");
    world
        .host("cat d/7; stat -c %h d/* | sort -u")
        .prints("one\n1\n");
    world.apply(&["work"]).succeeds();
    assert_eq!(world.read("d/7"), "one\ntwo\n");
}
