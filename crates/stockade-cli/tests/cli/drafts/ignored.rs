//! Drafts of nothing but git-ignored output, or caches.

use stockade::UNNAMED_DRAFTS_KEPT;

use super::BACKENDS;
use crate::support::World;

const WAIVED: &[&str] = &["--waive", "resources"];
const BUILD: &str = "mkdir build; echo out > build/out";
const TEST: &str =
    "mkdir -p src/__pycache__ .pytest_cache/v; touch src/__pycache__/a.pyc .pytest_cache/v/x";

fn repository(world: &World) {
    world.write(".gitignore", "build/\n*.log\n");
    world.host("echo old | tee f tracked.log");
    world.git_init();
    world.host("git add -f tracked.log; git commit -qm log");
}

for_each_user!(builds_neither_shadow_nor_evict_an_edit);
fn builds_neither_shadow_nor_evict_an_edit(world: &World) {
    repository(world);
    for backend in &BACKENDS {
        let edit = world.draft(backend, "echo more >> f");
        let builds: Vec<_> = (0..=UNNAMED_DRAFTS_KEPT)
            .map(|_| world.draft(backend, BUILD))
            .collect();
        let drafts = world.drafts();
        assert!(drafts.contains(&edit) && !drafts.contains(&builds[0]));
        assert_eq!(world.changes(&[]), ["modified f"]);
        assert_eq!(world.changes(&["--", "."]), ["modified f"]);
        assert_eq!(world.changes(&["--", "build"]), ["added build/out"]);
        assert_eq!(world.changes(&[&builds[1], "--", "build"]).len(), 1);
        world.apply(&[]).succeeds().stdout_has(&edit);
        world.apply(&[]).stdout_has("applied nothing");

        let earlier = world.draft(backend, "rm f");
        let build = world.draft(backend, BUILD);
        let discard = || world.stockade(&["discard"]).run().succeeds();
        let reminder = format!("stockade discard {earlier}");
        discard().stdout_has(&build).stderr_has(&reminder);
        assert_eq!(world.changes(&[]), ["deleted f"]);
        discard().stdout_has(&earlier).says_nothing();
    }
    assert_eq!(world.read("f"), "old\nmore\nmore\n");
}

for_each_user!(the_summary_asks_to_apply_edits_alone);
fn the_summary_asks_to_apply_edits_alone(world: &World) {
    world.sh(WAIVED, TEST).succeeds().says_nothing();
    world
        .sh(&[WAIVED, &["--discard"]].concat(), TEST)
        .succeeds()
        .says_nothing();
    let edited = world.sh(&[], &format!("{TEST}; touch new"));
    edited.stderr_has("stockade: 1 added in draft");
    world.draft(&[], TEST);
    assert!(world.changes(&[]).contains(&"added new".into()));

    repository(world);
    world.sh(WAIVED, TEST).succeeds().says_nothing();
    let built = world.sh(&[], BUILD).never_shows("apply");
    built.stderr_has("1 git-ignored change in draft");
    assert_eq!(world.result(&[], BUILD)["changes"]["ignored"], 1);
    let both = world.sh(&[], &format!("{BUILD}; echo new > tracked.log"));
    both.stderr_has("1 modified (and 1 git-ignored)")
        .stderr_has("stockade apply");
}

for_each_user!(what_an_apply_leaves_of_a_build_is_no_edit_and_can_still_be_had);
fn what_an_apply_leaves_of_a_build_is_no_edit_and_can_still_be_had(world: &World) {
    repository(world);
    world.draft(&[], "touch older");
    world.draft(&[], "touch newer; echo mine > kept.log");
    world.draft(&[], BUILD);
    world.apply(&[]).succeeds().stderr_has("--include-ignored");
    assert_eq!(world.changes(&[]), ["added older"]);
    world.apply(&["--include-ignored"]).succeeds();
    world.host("ls").prints("f\nkept.log\nnewer\ntracked.log\n");
    world.apply(&["--", "build"]).succeeds();
    assert_eq!(world.read("build/out"), "out\n");
}

for_each_user!(a_build_that_overlaps_an_edit_does_not_make_apply_ask);
fn a_build_that_overlaps_an_edit_does_not_make_apply_ask(world: &World) {
    repository(world);
    let build = format!("{BUILD}; echo ready; cat");
    let build = world.shell(&[], &build).spawn();
    build.wait_for("ready");
    let edit = world.draft(&[], "touch new");
    build.finish().succeeds();
    world.apply(&[]).succeeds().stdout_has(&edit);
}

for_each_user!(a_repository_in_the_workspace_has_rules_of_its_own);
fn a_repository_in_the_workspace_has_rules_of_its_own(world: &World) {
    repository(world);
    world.host(
        "mkdir inner; cd inner; git init -q; echo '*.tmp' > .gitignore; touch tracked.tmp
        git add -f .; git commit -qm first",
    );
    let line = "cd inner; echo new | tee new.log new.tmp tracked.tmp";
    assert_eq!(world.result(&[], line)["changes"]["ignored"], 1);
    let edits = ["added inner/new.log", "modified inner/tracked.tmp"];
    assert_eq!(world.changes(&[]), edits);
}
