//! The copy behaves like a real directory, and applying it gives what a direct run gives.

use std::os::unix::fs::MetadataExt;

use crate::support::{World, installed, secondary_group, skip};

const TREE: &str = "mkdir -p d/sub e; echo a > d/a; echo b > d/sub/b; echo f > f; ln -s f link";

#[track_caller]
fn agrees_with_a_direct_run(world: &World, line: &str, listed: &[&str]) {
    let (before, expected) = (world.snapshot(), world.directly(line));
    world.draft(&[], line);
    world.snapshot().assert_is(&before);
    assert_eq!(world.changes(&[]), listed, "{line}");
    world.apply(&[]).succeeds();
    world.snapshot().assert_is(&expected);
    assert!(world.drafts().is_empty());
}

for_each_user!(an_existing_directory_can_be_renamed);
fn an_existing_directory_can_be_renamed(world: &World) {
    if !installed(&["python3"]) {
        return;
    }
    world.host(TREE);
    // `mv` would fall back on copying.
    let line = r#"python3 -c 'import os; os.rename("d", "e/moved")'"#;
    let listed = [
        "deleted d/a",
        "deleted d/sub/b",
        "added e/moved/a",
        "added e/moved/sub/b",
    ];
    agrees_with_a_direct_run(world, line, &listed);
}

for_each_user!(hard_links_across_directories_stay_links);
fn hard_links_across_directories_stay_links(world: &World) {
    world.host(TREE);
    agrees_with_a_direct_run(
        world,
        "ln d/a e/a; echo n > n; ln n e/n",
        &["added e/a", "added e/n", "added n"],
    );
    world.host("echo same > x; echo same > y");
    agrees_with_a_direct_run(world, "ln -f x y", &["modified y"]);
}

for_each_user!(a_remade_directory_loses_its_old_entries);
fn a_remade_directory_loses_its_old_entries(world: &World) {
    world.host(TREE);
    let line = "rm -r d; mkdir d; touch d/new; echo a > d/a";
    agrees_with_a_direct_run(world, line, &["added d/new", "deleted d/sub/b"]);
}

for_each_user!(entries_can_change_type_or_only_mode);
fn entries_can_change_type_or_only_mode(world: &World) {
    world.host(TREE);
    for (line, listed) in [
        (
            "rm f; mkdir f; touch f/in",
            &["modified f", "added f/in"][..],
        ),
        ("rm -r f; echo again > f", &["modified f", "deleted f/in"]),
        ("rm f; ln -s d f", &["modified f"]),
        ("rm f; mkdir f; touch f/a", &["modified f", "added f/a"]),
        ("rm -r f; ln -s d f", &["modified f", "deleted f/a"]),
        ("rm f; touch f", &["modified f"]),
        ("rm f; mkfifo f", &["modified f"]),
        ("chmod 755 d/a", &["modified d/a"]),
        ("chmod 700 d", &["modified d"]),
        ("chmod 750 .", &["modified ."]),
        ("rmdir e; mkdir empty", &["deleted e", "added empty"]),
    ] {
        agrees_with_a_direct_run(world, line, listed);
    }
}

for_each_user!(closed_and_read_only_entries_are_carried_over);
fn closed_and_read_only_entries_are_carried_over(world: &World) {
    world.host("mkdir ro gone; touch ro/old gone/old; chmod 555 ro gone");
    let line = "chmod u+w ro gone; touch ro/new; rm -r ro/old gone; chmod u-w ro
        mkdir shut; echo in > shut/in; chmod 0 shut/in shut";
    let listed = [
        "deleted gone/old",
        "added ro/new",
        "deleted ro/old",
        "added shut/in",
    ];
    agrees_with_a_direct_run(world, line, &listed);
}

for_each_user!(writing_nothing_new_is_no_change);
fn writing_nothing_new_is_no_change(world: &World) {
    world.host(TREE);
    let line =
        ": >> f; echo a > d/a; touch d/sub/b; mv d x; mv x d; mkdir t; rmdir t; ln -sf f link";
    let result = world.result(&[], line);
    assert_eq!(result["exit_code"], 0, "{result}");
    assert_eq!(result["changes"]["paths"].to_string(), "[]");
    assert!(world.drafts().is_empty());
}

as_unprivileged!(files_of_a_secondary_group_can_be_written);
fn files_of_a_secondary_group_can_be_written(world: &World) {
    let Some(group) = secondary_group() else {
        return skip("this user has no secondary group");
    };
    // Enough beside them that they are not found by a glance at the top of the tree.
    world.host(&format!(
        "{TREE}; seq 300 | xargs touch; chgrp -R {group} d f; chmod g+s d/sub"
    ));
    assert_eq!(
        world.result(&[], "cat f d/a")["changes"]["paths"].to_string(),
        "[]"
    );
    let line = "echo more >> f; echo more >> d/sub/b; touch d/sub/new; mv d/a d/z";
    let listed = [
        "deleted d/a",
        "modified d/sub/b",
        "added d/sub/new",
        "added d/z",
        "modified f",
    ];
    agrees_with_a_direct_run(world, line, &listed);
    for path in ["f", "d/sub/b", "d/sub/new"] {
        assert_eq!(
            std::fs::metadata(world.path(path)).unwrap().gid(),
            group,
            "{path}"
        );
    }

    world.draft(&[], "cd d/sub; seq 100 | xargs touch");
    world.apply(&[]).succeeds();
    world
        .host("stat -c %g d/sub/* | sort -u")
        .prints(&format!("{group}\n"));

    world.draft(&["--draft", "work"], "rm -r d; mkdir d; echo own > f");
    world
        .sh(&["--draft", "work"], "ls d; cat f")
        .prints("own\n");
}

as_unprivileged!(a_hidden_file_of_a_secondary_group_stays_hidden);
fn a_hidden_file_of_a_secondary_group_stays_hidden(world: &World) {
    let Some(group) = secondary_group() else {
        return skip("this user has no secondary group");
    };
    world.decoy("d/secret");
    world.host(&format!("chgrp -R {group} d"));
    world.sh(&["--hide", "d/secret"], "ls d").prints("");
    world.sh(&[], "ls d").prints("secret\n");
}

as_root!(applying_as_root_keeps_the_tree_its_owners);
fn applying_as_root_keeps_the_tree_its_owners(world: &World) {
    world.host("echo old > f; chown -R 61240:61241 .");
    world.draft(&[], "echo new > f; mkdir d; touch d/new");
    world.apply(&[]).succeeds();
    world
        .host("stat -c %u:%g f d d/new | sort -u")
        .prints("61240:61241\n");
}

as_root!(a_mount_inside_the_tree_is_shown_or_refused);
fn a_mount_inside_the_tree_is_shown_or_refused(world: &World) {
    world.host("mkdir -p d/mnt; mount -t tmpfs -o size=1m scratch d/mnt; echo inner > d/mnt/f");
    let ran = world.sh(&["--json"], "cat d/mnt/f && echo new > d/mnt/f");
    if ran.json().get("error").is_some() {
        return drop(ran.stdout_has("d/mnt").exits(125));
    }
    assert_eq!(ran.succeeds().json()["stdout"], "inner\n");
    assert_eq!(world.read("d/mnt/f"), "inner\n");
    assert_eq!(world.changes(&[]), ["modified d/mnt/f"]);
    world.apply(&[]).succeeds();
    assert_eq!(world.read("d/mnt/f"), "new\n");
}

for_each_user!(a_tree_that_holds_the_state_directory_works_or_is_refused);
fn a_tree_that_holds_the_state_directory_works_or_is_refused(world: &World) {
    world.write("f", "old\n");
    let state = world.mkdir("state");
    let run = world.shell(&["--json"], "cat f; ls state; echo new > f");
    let ran = run.env("XDG_STATE_HOME", &state).run();
    if ran.json().get("error").is_some() {
        return drop(ran.stdout_has("XDG_STATE_HOME").exits(125));
    }
    assert_eq!(ran.succeeds().json()["stdout"], "old\n");
    world
        .stockade(&["apply"])
        .env("XDG_STATE_HOME", &state)
        .run()
        .succeeds();
    assert_eq!(world.read("f"), "new\n");
}
