//! The sandbox has no signing key, and says so when it matters.

use super::{BACKENDS, configure_git};
use crate::support::World;

const COMMITS: &str = "commits made in it are unsigned";
const TAGS: &str = "tags made in it are unsigned";

for_each_user!(a_run_that_made_a_commit_is_told_that_it_is_unsigned);
fn a_run_that_made_a_commit_is_told_that_it_is_unsigned(world: &World) {
    world.write_script("commit", "git commit -q --allow-empty -m new");
    world.write_script("release", "git tag -m new v$(git tag | wc -l)");
    world.git_init();
    configure_git(world, "[commit]\ngpgSign\n[tag]\ngpgSign = yes");
    // Landlock cannot keep a file unwritten inside a directory that is written in place.
    let in_place = [".", ".git/config", ".git/hooks"]
        .map(|path| ["--write", path])
        .concat();
    for backend in BACKENDS {
        for writes in [&[][..], &in_place] {
            let sh = |line| world.sh(&[&backend, writes].concat(), line).succeeds();
            sh("./commit").stderr_has(COMMITS).never_shows(TAGS);
            sh("./release").stderr_has(TAGS).never_shows(COMMITS);
            sh("git log; git checkout -q --detach").never_shows("unsigned");
            sh("echo $$ > new; git add new").never_shows("unsigned");
        }
    }
}

as_unprivileged!(the_note_is_for_this_runs_commit_among_any_number_of_changes);
fn the_note_is_for_this_runs_commit_among_any_number_of_changes(world: &World) {
    world.write_script("commit", "git commit -q --allow-empty -m new");
    world.git_init();
    configure_git(world, "[commit]\ngpgSign");
    let sh = |line| world.sh(&["--draft", "own"], line).succeeds();
    sh("touch $(seq 150)").never_shows(COMMITS);
    sh("./commit").stderr_has(COMMITS);
}

as_unprivileged!(the_note_follows_the_setting_that_holds_in_the_workspace);
fn the_note_follows_the_setting_that_holds_in_the_workspace(world: &World) {
    world.git_init();
    let commit = || world.sh(&[], "git commit -q --allow-empty -m new");
    world.write(&world.in_home(".signed"), "[commit]\ngpgSign = true");
    configure_git(world, "[includeIf \"gitdir:~/other/\"]\npath = .signed");
    commit().succeeds().never_shows(COMMITS);
    configure_git(world, "[includeIf \"gitdir:~/project/\"]\npath = .signed");
    commit().succeeds().stderr_has(COMMITS);
    world.host("git config commit.gpgSign false");
    commit().succeeds().never_shows(COMMITS);
    world.host("git config commit.gpgSign true");
    commit().fails().stderr_has("add --no-gpg-sign");
    world
        .sh(&[], "git commit -q --allow-empty -m new --no-gpg-sign")
        .succeeds();
}

as_unprivileged!(a_granted_key_signs);
fn a_granted_key_signs(world: &World) {
    world.git_init();
    let key = world.decoy(&world.in_home("key"));
    let signer = world.write_script("signer", "for last; do :; done; cat ~/key > \"$last.sig\"");
    configure_git(
        world,
        &format!(
            "[commit]\ngpgSign\n[user]\nsigningKey = ~/key\n[gpg]\nformat = ssh\n[gpg \"ssh\"]\nprogram = {signer}"
        ),
    );
    let line = "git commit -q --allow-empty -m new && git cat-file commit HEAD";
    world
        .sh(&["--read", &key], line)
        .stdout_has("gpgsig")
        .never_shows(COMMITS);
    world
        .sh(&[], line)
        .never_shows("gpgsig")
        .stderr_has(COMMITS);
}
