//! Commits made inside reach the real repository intact.

use crate::support::{World, installed};

const COMMIT: &str =
    "git mv d moved; echo new > f; git add -A; git commit -qm inside; git tag mark";

fn repository(world: &World) -> bool {
    let has_git = installed(&["git"]);
    if has_git {
        world.host("mkdir d; echo a > d/a; echo old > f");
        world.git_init();
    }
    has_git
}

fn has_the_commit(world: &World, directory: &str) {
    let check = "git fsck --strict 2>&1; git status --porcelain; git log --format=%s; git tag; cat f moved/a";
    world
        .host(&format!("cd {directory}; {check}"))
        .prints("inside\nfirst\nmark\nnew\na\n");
}

for_each_user!(a_commit_is_applied);
fn a_commit_is_applied(world: &World) {
    if !repository(world) {
        return;
    }
    world.draft(&[], COMMIT);
    assert_eq!(
        world.changes(&[]),
        ["deleted d/a", "modified f", "added moved/a"]
    );
    // Looking at the real tree rewrites its index, and must not count as a change to it.
    world.host("touch -d 2001-01-01 .git/index; git status; git update-index --force-write-index");
    assert_eq!(world.apply(&[]).succeeds().stderr, "");
    has_the_commit(world, ".");
    assert!(world.drafts().is_empty());
}

for_each_user!(a_commit_in_a_linked_work_tree_is_applied);
fn a_commit_in_a_linked_work_tree_is_applied(world: &World) {
    if !repository(world) {
        return;
    }
    world.host("git worktree add -q -b side ../linked");
    let line =
        format!("set -e; {COMMIT}; touch \"$(git rev-parse --git-common-dir)/hooks/post-commit\"");
    world.shell(&[], &line).in_dir("../linked").run().succeeds();
    world.host("git log --format=%s side").prints("first\n");

    let applied = world
        .stockade(&["apply"])
        .in_dir("../linked")
        .run()
        .succeeds();
    applied.stderr_has(&format!(
        "1 change that the host may run or trust: {}",
        world.path(".git/hooks/post-commit")
    ));
    has_the_commit(world, "../linked");
    assert!(!world.exists(".git/hooks/post-commit"));
    world
        .host("git status --porcelain; git log --format=%s")
        .prints("first\n");
}

for_each_user!(a_commit_does_not_overwrite_one_made_outside);
fn a_commit_does_not_overwrite_one_made_outside(world: &World) {
    if !repository(world) {
        return;
    }
    world.draft(&[], COMMIT);
    world.host("touch other; git add other; git commit -qm outside");
    world
        .apply(&[])
        .exits(125)
        .stderr_has(".git/refs/heads/main")
        .stderr_has(".git/index");
    world
        .host("git fsck --strict 2>&1; git log --format=%s")
        .prints("outside\nfirst\n");
}

for_each_user!(looking_with_git_leaves_no_draft);
fn looking_with_git_leaves_no_draft(world: &World) {
    if !repository(world) {
        return;
    }
    world
        .sh(&[], "touch f; git status -s && git diff && git log")
        .succeeds();
    assert!(world.drafts().is_empty());
}

for_each_user!(the_hosts_git_is_never_run);
fn the_hosts_git_is_never_run(world: &World) {
    if !repository(world) {
        return;
    }
    world.draft(&[], COMMIT);
    let decoy = world.write(
        &format!("{}/git", world.outside),
        "#!/bin/sh\n: > \"$0.ran\"\n",
    );
    world.chmod(&decoy, 0o755);
    for subcommand in ["drafts", "diff", "apply"] {
        world
            .stockade(&[subcommand])
            .env("PATH", &world.outside)
            .run()
            .succeeds();
    }
    assert!(!world.exists(&format!("{decoy}.ran")));
    world
        .program("git")
        .env("PATH", &world.outside)
        .run()
        .succeeds();
    assert!(world.exists(&format!("{decoy}.ran")));
}
