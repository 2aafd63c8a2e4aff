//! A draft finds no roundabout way to what needs `--include-sensitive`, or to what is hidden.

use crate::support::{SECRET, World, installed};

for_each_user!(history_is_lost_only_when_asked_for);
fn history_is_lost_only_when_asked_for(_: &World) {
    if !installed(&["git"]) {
        return;
    }
    for loss in [
        "rm -rf .git; git init -q",
        "rm -rf .git/objects/*",
        "rm .git/HEAD",
    ] {
        let world = World::new();
        world.git_init();
        world.draft(&[], &format!("{loss}; touch ordinary"));
        world
            .apply(&[])
            .succeeds()
            .stderr_has("--include-sensitive");
        world
            .host("git fsck; git log --format=%s; ls")
            .prints("first\nordinary\n");
        world.apply(&["--include-sensitive"]).succeeds();
        world.host("! git log");
    }
}

for_each_user!(a_link_on_the_way_to_a_hook_is_sensitive);
fn a_link_on_the_way_to_a_hook_is_sensitive(world: &World) {
    world.host("mkdir -p .git/hooks tools; echo own > tools/pre; ln -s tools scripts");
    world.host("ln -s ../../scripts/pre .git/hooks/pre-commit");
    world.draft(
        &[],
        "rm scripts; mkdir scripts; echo planted > scripts/pre; touch ordinary",
    );
    world.apply(&[]).succeeds();
    assert_eq!(world.read(".git/hooks/pre-commit"), "own\n");
    world.apply(&["--include-sensitive"]).succeeds();
    assert_eq!(world.read(".git/hooks/pre-commit"), "planted\n");
}

for_each_user!(a_sensitive_file_gets_no_second_name);
fn a_sensitive_file_gets_no_second_name(world: &World) {
    world.host("echo own | tee .envrc plain");
    world.draft(&[], "ln .envrc copy; ln plain twin");
    world.apply(&[]).succeeds();
    world.host("echo more | tee -a copy twin");
    assert_eq!(
        [".envrc", "plain"].map(|path| world.read(path)),
        ["own\n", "own\nmore\n"]
    );
}

for_each_user!(a_repository_is_not_made_around_hooks_that_came_earlier);
fn a_repository_is_not_made_around_hooks_that_came_earlier(world: &World) {
    world.host("mkdir -p a/hooks b");
    world.draft(&[], "echo 'ref: refs/heads/main' | tee a/HEAD b/HEAD");
    world.apply(&[]).succeeds();
    assert!(world.exists("b/HEAD") && !world.exists("a/HEAD"));
}

for_each_user!(a_diff_passes_over_later_files_that_a_hidden_glob_matches);
fn a_diff_passes_over_later_files_that_a_hidden_glob_matches(_: &World) {
    for (options, is_shown) in [(&["--hide", "**/.env"][..], false), (&[], true)] {
        let world = World::new();
        world.write("d/file", "");
        world.draft(options, "rm -r d; touch .env");
        world.decoy(".env");
        world.decoy("d/.env");
        let shown = world.diff(&[]).succeeds().stdout;
        assert_eq!(shown.contains(SECRET), is_shown, "{shown}");
    }
}
