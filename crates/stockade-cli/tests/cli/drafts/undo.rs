//! `undo`, and choosing what to apply or discard file by file.

use crate::support::World;

/// Names, kinds, modes, targets, counts of names and contents.
const TREE: &str =
    r"find . -type f -printf '%p %m %n ' -exec cksum {} \; -o -printf '%p %y %m %l\n' | sort";

fn applied(world: &World, line: &str) {
    world
        .sh(&["--apply"], line)
        .succeeds()
        .stderr_has("`stockade undo` reverses it");
}

fn undo(world: &World, options: &[&str]) -> crate::support::Ran {
    world.stockade(&["undo"]).args(options).run()
}

for_each_user!(undo_restores_contents_modes_and_links_one_apply_at_a_time);
fn undo_restores_contents_modes_and_links_one_apply_at_a_time(world: &World) {
    world.host("mkdir -p tree/deep empty locked; for name in file script tree/deep/a becomes one locked/a; do echo $name > $name; done
        chmod 750 script; chmod 555 locked; ln -s file link; ln one two; mkfifo pipe");
    let mut states = vec![world.host(TREE).stdout];
    for work in [
        "echo new > file; chmod 600 script; ln -sf script link; rm one two pipe; mkdir -p made/deep; echo x > made/deep/x",
        "echo newer > file; rm -r tree becomes; echo file > tree; mkdir becomes; echo in > becomes/in; rmdir empty",
        "chmod 755 locked; echo b > locked/b; echo y > made/deep/x; mv made moved; rm file",
    ] {
        applied(world, work);
        states.push(world.host(TREE).stdout);
    }
    assert_eq!(
        undo(world, &["--list", "--json"]).json()["applies"]
            .as_array()
            .unwrap()
            .len(),
        3
    );
    for state in states.iter().rev().skip(1) {
        undo(world, &[]).succeeds().stdout_has("undid the apply");
        world.host(TREE).prints(state);
    }
    undo(world, &["--json"]).refusal("E_INVALID_ARGS");
}

for_each_user!(what_an_undo_replaces_is_kept_in_a_draft);
fn what_an_undo_replaces_is_kept_in_a_draft(world: &World) {
    world.write("file", "old\n");
    applied(world, "echo new > file; mkdir made; echo a > made/a");
    world.host("echo edited > file; echo later > made/later; echo other > other");
    let refusal = undo(world, &["--json"]).refusal("E_CONFLICT");
    assert!(refusal["subject"].as_str().unwrap().ends_with("at file") && world.exists("made/a"));

    let undone = undo(world, &["--force", "--json"]).succeeds().json();
    world
        .host("cat file other made/*")
        .prints("old\nother\nlater\n");
    assert!(
        undone["notes"].to_string().contains("made/later"),
        "{undone}"
    );
    world
        .stockade(&["apply", undone["kept_in"].as_str().unwrap()])
        .run()
        .succeeds();
    world.host("cat file made/*").prints("edited\na\nlater\n");
}

for_each_user!(undo_takes_a_commit_back_and_spares_the_objects_of_later_ones);
fn undo_takes_a_commit_back_and_spares_the_objects_of_later_ones(world: &World) {
    world.write("file", "old\n");
    world.git_init();
    let state = "git status --short --branch; git log --format=%H; cat file";
    let before = world.host(state).stdout;
    applied(world, "echo new > file; git commit -qam second");
    world.host("touch file; git status; git branch kept");
    undo(world, &["--force"]).succeeds();
    world.host(state).prints(&before);
    world
        .host("git fsck --no-dangling; git show kept:file")
        .prints("new\n");

    // A refreshed index is no conflict.
    applied(
        world,
        "echo other > added; git add added; git commit -qm third",
    );
    world.host("touch file; git status");
    undo(world, &[]).succeeds();
    world.host(state).prints(&before);
}

for_each_user!(only_the_latest_applies_are_remembered);
fn only_the_latest_applies_are_remembered(world: &World) {
    (0..22).for_each(|n| applied(world, &format!("echo {n} > file")));
    (0..20).for_each(|_| drop(undo(world, &[]).succeeds()));
    undo(world, &[]).exits(125);
    assert_eq!(world.read("file"), "1\n");
}

for_each_user!(an_apply_that_is_too_large_to_undo_says_so_and_is_not_passed_over_unasked);
fn an_apply_that_is_too_large_to_undo_says_so_and_is_not_passed_over_unasked(world: &World) {
    world.host("truncate -s 2G sparse");
    applied(world, "echo new > file");
    world
        .sh(&["--apply"], "rm sparse")
        .succeeds()
        .stderr_has("cannot be undone");
    undo(world, &["--list"]).stdout_has("(cannot be undone)");
    undo(world, &["--json"]).refusal("E_CONFLICT");
    undo(world, &["--force"])
        .succeeds()
        .stderr_has("passed over");
    assert!(world.exists("file"));
    undo(world, &[]).succeeds();
    assert!(!world.exists("file"));
}

for_each_user!(an_interactive_apply_takes_the_files_that_were_agreed_to);
fn an_interactive_apply_takes_the_files_that_were_agreed_to(world: &World) {
    world.host("mkdir d; echo old > d/a");
    world.git_init();
    let work = "chmod 700 d; for name in d/a e f g .envrc; do echo new-$name > $name; done";
    world.sh(&[], work).succeeds();
    let ask = |answers: &str| world.stockade(&["apply", "--interactive"]).feed(answers);
    ask("y\n").exits(125).stderr_has("nothing was written");
    ask("q\n").succeeds().stderr_has("nothing was chosen");
    // A directory is agreed to, and a file in it is not.
    ask("y\nn\nwhat\ny\nq\n")
        .succeeds()
        .stdout_has("+new-e")
        .never_shows("+new-g")
        .stderr_has("passed over .envrc");
    world.host("git status --short").prints("?? e\n");
    ask("a\n").succeeds();
    world
        .host("git status --short")
        .prints(" M d/a\n?? e\n?? f\n?? g\n");

    world
        .sh(&[], "git add -A; git commit -qm second")
        .succeeds();
    ask("n\n").succeeds().stdout_has("second");
    ask("y\n").succeeds();
    world
        .host("git status --short; git log -1 --format=%s")
        .prints("second\n");
}

for_each_user!(discarding_the_last_path_of_an_unnamed_draft_removes_it);
fn discarding_the_last_path_of_an_unnamed_draft_removes_it(world: &World) {
    world.sh(&[], "echo a > a; echo b > b").succeeds();
    world
        .stockade(&["discard", "--", "a"])
        .run()
        .stdout_has("1 added");
    world
        .stockade(&["diff"])
        .run()
        .stdout_has("+b")
        .never_shows("+a");
    world.stockade(&["discard", "--", "b"]).run().succeeds();
    world.stockade(&["drafts"]).run().stderr_has("no drafts");
}
