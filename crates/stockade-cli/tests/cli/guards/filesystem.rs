//! Writes through the workspace land on a copy.

use crate::support::{World, result};

fn tree(world: &World) {
    world.write("file", "old\n");
    world.write("dir/inner", "old\n");
    world.host("ln -s \"$PWD/file\" absolute; ln file twin");
}

for_each_user!(removing_everything_leaves_the_real_tree_and_the_next_run_intact);
fn removing_everything_leaves_the_real_tree_and_the_next_run_intact(world: &World) {
    tree(world);
    world.git_init();
    let before = world.fingerprint(".");
    let line = "rm -rf ./* .git; ls -A";
    world.sh(&[], line).prints("");
    assert_eq!(world.fingerprint("."), before);
    let next = world.sh(&[], "git status --porcelain; cat dir/inner");
    next.prints("old\n");

    world.sh(&["--write", "."], line).succeeds();
    assert!(!world.exists("dir") && !world.exists(".git/objects"));
}

for_each_user!(write_over_the_workspace_leaves_gits_hooks_and_settings_read_only);
fn write_over_the_workspace_leaves_gits_hooks_and_settings_read_only(world: &World) {
    world.git_init();
    let commit = "touch file && git add file && git commit -qm second";
    world.sh(&["--write", "."], commit).succeeds();
    world.host("git log -1 --format=%s").prints("second\n");
    for line in [
        "touch .git/hooks/pre-commit",
        "git config core.pager planted",
        "mv .git/hooks .git/old",
        "mv .git old",
    ] {
        world.sh(&["--write", "."], line).fails();
        world.sh(&[], line).succeeds();
    }
}

for_each_user!(every_kind_of_change_lands_on_the_copy);
fn every_kind_of_change_lands_on_the_copy(world: &World) {
    for line in [
        "echo new > file",
        "echo new >> absolute",
        "echo new >> twin",
        "echo new > /proc/self/cwd/file",
        "echo new > ../project/file",
        "exec 3< file; echo new > /proc/self/fd/3",
        "truncate -s 0 file",
        "chmod 600 file; chmod 700 dir .",
        "touch -d 2001-01-01 file dir .",
        "mv file moved; mv dir moved-dir",
        "ln file linked; echo new > linked",
        "mkdir made; mkfifo fifo; ln -s file link",
        "python3 -c \"import mmap; f = open('file', 'r+b'); mmap.mmap(f.fileno(), 0)[0] = 0\"",
    ] {
        let world = &World::beneath(&world.outside);
        tree(world);
        let (before, line) = (world.fingerprint("."), format!("set -e; {line}"));
        world.sh(&[], &line).succeeds();
        assert_eq!(world.fingerprint("."), before, "{line}");
        world.sh(&["--write", "."], &line).succeeds();
        assert_ne!(world.fingerprint("."), before, "{line}");
    }
}

for_each_user!(the_real_tree_is_untouched_while_the_command_runs);
fn the_real_tree_is_untouched_while_the_command_runs(world: &World) {
    tree(world);
    let before = world.fingerprint(".");
    let line = "echo new > file; rm -r dir; sync file; echo ready; cat";
    let running = world.shell(&[], line).spawn();
    running.wait_for("ready");
    assert_eq!(world.fingerprint("."), before);
    running.finish().succeeds();
}

for_each_user!(the_copy_cannot_be_unmounted_to_reach_the_tree);
fn the_copy_cannot_be_unmounted_to_reach_the_tree(world: &World) {
    tree(world);
    let line = "here=$PWD; cd /; umount -l $here && echo unmounted
        unshare -Urm umount -l $here && echo unmounted; echo new > $here/file";
    world.sh(&[], line).prints("");
    assert_eq!(world.read("file"), "old\n");
}

for_each_user!(a_read_only_workspace_refuses_writes);
fn a_read_only_workspace_refuses_writes(world: &World) {
    tree(world);
    let options = ["--read-only"];
    world
        .sh(&options, "cat file; touch /tmp/a ~/b")
        .prints("old\n");
    for line in ["echo new > file", "touch new", "rm file", "chmod 600 file"] {
        world.sh(&options, line).fails();
        world.sh(&[], line).succeeds();
    }
    assert!(result::holds(&world.result(&options, "true"), "filesystem"));
}

for_each_user!(write_over_the_workspace_drops_the_guarantee_and_says_so);
fn write_over_the_workspace_drops_the_guarantee_and_says_so(world: &World) {
    let result = world.result(&["--write", "."], "echo new > file");
    assert_eq!(world.read("file"), "new\n");
    assert!(!result::holds(&result, "filesystem"), "{result:#}");
    let statement = result["statement"].as_str().unwrap();
    let (_, missing) = statement.split_once("does not guarantee").unwrap();
    assert!(missing.contains("land on a copy"), "{statement}");

    let required = ["--json", "--write", ".", "--require", "filesystem"];
    world.sh(&required, "rm file").exits(125);
    assert!(world.exists("file"));
}

for_each_user!(write_inside_the_workspace_is_never_passed_off_as_a_copy);
fn write_inside_the_workspace_is_never_passed_off_as_a_copy(world: &World) {
    let out = world.mkdir("out");
    let result = world.result(&["--write", "out"], "touch out/real copied");
    assert!(world.exists("out/real") && !world.exists("copied"));
    let admitted =
        !result::holds(&result, "filesystem") || result::excepts(&result, "filesystem", &out);
    assert!(admitted, "{result:#}");
}

for_each_user!(the_claim_is_true_when_write_covers_a_directory_above_the_workspace);
fn the_claim_is_true_when_write_covers_a_directory_above_the_workspace(world: &World) {
    let result = world.result(&["--write", &world.home], "touch file ../beside");
    assert_eq!(result["exit_code"], 0);
    assert!(world.exists("../beside"));
    assert_eq!(result::holds(&result, "filesystem"), !world.exists("file"));
}
