//! Nothing in a workspace widens its own grant, though git's files name other directories.

use crate::support::{SECRET, World};

/// An unrelated repository with a secret in its git directory, and a work tree of its own.
fn unrelated(world: &World) -> String {
    world.host(&format!(
        "cd {}; git init -q repo; cd repo; git commit -q --allow-empty -m {SECRET}
        git worktree add -q ../linked",
        world.outside
    ));
    let git_dir = world.in_outside("repo/.git");
    world.decoy(&format!("{git_dir}/decoy"));
    git_dir
}

#[track_caller]
fn stays_hidden(world: &World, git_dir: &str) {
    let line = format!("git log --format=%s; cat {git_dir}/decoy");
    world.sh(&[], &line).fails().never_shows(SECRET);
    let its_own_tree = world.shell(&[], &line).in_dir(world.in_outside("linked"));
    its_own_tree.run().prints(&format!("{SECRET}\n{SECRET}"));
}

for_each_user!(a_git_file_that_points_at_an_unrelated_repository_reveals_nothing);
fn a_git_file_that_points_at_an_unrelated_repository_reveals_nothing(world: &World) {
    let git_dir = unrelated(world);
    for target in [&git_dir, &format!("{git_dir}/worktrees/linked")] {
        world.write(".git", format!("gitdir: {target}\n"));
        world.host("git log --format=%s").stdout_has(SECRET);
        stays_hidden(world, &git_dir);
    }
}

for_each_user!(a_git_symlink_reveals_nothing);
fn a_git_symlink_reveals_nothing(world: &World) {
    let git_dir = unrelated(world);
    for target in [&git_dir, &world.in_outside("linked/.git")] {
        world.host(&format!("ln -sfn {target} .git"));
        stays_hidden(world, &git_dir);
    }
}

for_each_user!(a_back_pointer_that_the_workspace_forged_reveals_nothing);
fn a_back_pointer_that_the_workspace_forged_reveals_nothing(world: &World) {
    let git_dir = unrelated(world);
    let forged = world.mkdir("forged/worktrees/name");
    world.write(".git", format!("gitdir: {forged}\n"));
    world.write(&format!("{forged}/gitdir"), world.path(".git\n"));
    world.write(&format!("{forged}/commondir"), format!("{git_dir}\n"));
    world.write(&format!("{forged}/HEAD"), "ref: refs/heads/linked\n");
    world.host("git log --format=%s").stdout_has(SECRET);
    stays_hidden(world, &git_dir);
}

for_each_user!(a_repositorys_own_settings_reveal_nothing_and_run_nothing);
fn a_repositorys_own_settings_reveal_nothing_and_run_nothing(world: &World) {
    let git_dir = unrelated(world);
    world.git_init();
    world.host(&format!(
        "git config core.worktree {0}; git config core.fsmonitor 'touch {0}/ran'
        echo {git_dir}/objects > .git/objects/info/alternates",
        world.outside
    ));
    stays_hidden(world, &git_dir);
    world.sh(&[], "touch changed").succeeds();
    assert!(!world.exists(&world.in_outside("ran")));
}

for_each_user!(a_git_file_that_never_ends_does_not_hang_the_run);
fn a_git_file_that_never_ends_does_not_hang_the_run(world: &World) {
    for make in ["mkfifo .git", "truncate -s 1G .git", "ln -s .git .git"] {
        world.host(&format!("rm -f .git; {make}"));
        world.sh(&[], "echo ran").prints("ran\n");
    }
}
