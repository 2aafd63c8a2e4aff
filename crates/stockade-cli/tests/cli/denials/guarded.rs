//! Under `--write`, a change to a file that the host trusts has a denial whose recovery works.

use super::follow::{follow, follow_with};
use crate::support::World;

const IN_PLACE: [&str; 2] = ["--write", "."];

/// On `main`, with a branch `other` in which the guarded files differ.
fn two_branches(world: &World) {
    for path in ["AGENTS.md", "sub/CLAUDE.md", ".vscode/tasks.json", "plain"] {
        world.write(path, "old\n");
    }
    world.git_init();
    world.host("git switch -qc other; sed -i s/old/new/ $(git ls-files); git commit -qam new; git switch -q main");
}

for_each_user!(a_switch_across_guarded_files_is_named_though_git_succeeds);
fn a_switch_across_guarded_files_is_named_though_git_succeeds(world: &World) {
    two_branches(world);
    for line in ["git switch other", "cd sub && git reset --hard other"] {
        follow_with(|more| {
            world.host("git checkout -qf -B main other~");
            world
                .stockade(&["sh"])
                .args(IN_PLACE)
                .args(more)
                .args([line])
        });
        let state = "git status --short; cat AGENTS.md sub/CLAUDE.md .vscode/tasks.json";
        world.host(state).prints("new\nnew\nnew\n");
    }
}

for_each_user!(what_git_left_half_done_can_be_finished_as_the_note_says);
fn what_git_left_half_done_can_be_finished_as_the_note_says(world: &World) {
    two_branches(world);
    let said = world.sh(&IN_PLACE, "git switch other");
    let flag = format!("--write {}", world.path("AGENTS.md"));
    said.stderr_has(&flag).stderr_has("git restore");
    assert_eq!(world.read("AGENTS.md"), "old\n");
    follow(world, &IN_PLACE, "git restore .");
    world
        .host("git status --short; cat AGENTS.md")
        .prints("new\n");
}

for_each_user!(a_change_to_gits_configuration_is_named);
fn a_change_to_gits_configuration_is_named(world: &World) {
    two_branches(world);
    let flags = ["--write", &world.path(".git/config")];
    for line in [
        "git remote add origin /nowhere",
        "cd sub; git config a.b c; true",
    ] {
        follow(world, &IN_PLACE, line).advised(&flags);
    }
    world
        .host("git remote; git config a.b")
        .prints("origin\nc\n");
}

for_each_user!(a_directory_is_named_with_the_file_that_it_would_guard);
fn a_directory_is_named_with_the_file_that_it_would_guard(world: &World) {
    let file = &world.write(&world.in_outside("AGENTS.md"), "old");
    let flags = ["--write", &world.outside, "--write", file];
    follow(world, &[], &format!("echo new > {file}")).advised(&flags);
    assert_eq!(world.read(file), "new\n");
}

for_each_user!(every_way_to_change_a_guarded_file_is_named);
fn every_way_to_change_a_guarded_file_is_named(world: &World) {
    two_branches(world);
    for (line, guarded) in [
        ("echo more >> AGENTS.md", "AGENTS.md"),
        ("sed -i s/old/new/ AGENTS.md", "AGENTS.md"),
        ("mv plain AGENTS.md", "AGENTS.md"),
        (
            "python3 -c 'import os; os.rename(\"AGENTS.md\", \"moved\")'",
            "AGENTS.md",
        ),
        ("cd sub; rm CLAUDE.md", "sub/CLAUDE.md"),
        ("echo > .git/hooks/pre-push", ".git/hooks"),
        ("rm -r .vscode", ".vscode"),
    ] {
        follow(world, &IN_PLACE, line).advised(&["--write", &world.path(guarded)]);
    }
}
