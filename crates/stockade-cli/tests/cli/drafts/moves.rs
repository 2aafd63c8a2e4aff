//! Moves of which one half would be left out on its own.

use super::BACKENDS;
use crate::support::World;

const START: &str = "rm -rf only.txt notes* scratch old .envrc .vscode ./*.bak
    mkdir -p notes/deep/hollow old; echo only > only.txt; echo kept > old/kept
    echo same | tee notes/a notes/deep/a; touch notes/empty; ln -s a notes/link";

fn start(world: &World) {
    world.host(START);
    world.stockade(&["discard", "--all"]).run().succeeds();
}

fn repository(world: &World) {
    world.write(".gitignore", "scratch/\nold/\n*.bak\n");
    world.git_init();
}

for_each_user!(a_move_to_or_from_an_ignored_place_is_applied_as_on_the_host);
fn a_move_to_or_from_an_ignored_place_is_applied_as_on_the_host(world: &World) {
    repository(world);
    let lines = [
        "mkdir scratch; mv only.txt scratch/",
        "mkdir scratch; mv only.txt scratch/; echo more >> scratch/only.txt",
        "cat only.txt > copy.bak; rm only.txt",
        "mv only.txt only.bak; echo new > only.txt",
        "mv only.txt old/kept",
        "mv notes notes.bak",
        "mv notes notes.bak; echo more | tee -a notes.bak/a notes.bak/empty",
        "mv old/kept notes/",
    ];
    for backend in &BACKENDS {
        for line in lines {
            start(world);
            let expected = world.directly(line);
            world.draft(backend, line);
            world.apply(&[]).succeeds().says_nothing();
            assert_eq!(world.snapshot(), expected, "{backend:?}: {line}");
        }
    }
}

for_each_user!(a_move_is_shown_and_brings_no_other_ignored_file);
fn a_move_is_shown_and_brings_no_other_ignored_file(world: &World) {
    repository(world);
    start(world);
    let line = "mkdir scratch; mv only.txt scratch/; rm notes/empty
        touch scratch/stamp; echo else > scratch/out";
    assert_eq!(world.result(&[], line)["changes"]["ignored"], 2);
    let shown = [
        "deleted notes/empty",
        "deleted only.txt",
        "added scratch/only.txt",
    ];
    assert_eq!(world.changes(&[]), shown);
    world.apply(&[]).succeeds().stderr_has("2 changes that git");
    world.host("ls scratch").prints("only.txt\n");
}

for_each_user!(the_old_path_stays_while_the_new_one_is_left_out);
fn the_old_path_stays_while_the_new_one_is_left_out(world: &World) {
    repository(world);
    let cases: [(&str, &[&str]); 5] = [
        ("mv only.txt .envrc", &[]),
        ("mv notes .vscode", &[]),
        ("mv only.txt only.bak", &["--", "only.txt"]),
        ("mv old scratch", &["--", "old"]),
        ("mv old/kept old/older; mv only.txt old/kept", &[]),
    ];
    for (line, args) in cases {
        start(world);
        let (before, expected) = (world.snapshot(), world.directly(line));
        let draft = world.draft(&[], line);
        world.apply(args).succeeds().stderr_has("was moved");
        assert_eq!(world.snapshot(), before, "{line}");
        let whole = [&draft, "--include-ignored", "--include-sensitive"];
        world.apply(&whole).succeeds();
        assert_eq!(world.snapshot(), expected, "{line}");
    }
}

for_each_user!(a_move_between_ignored_places_stays_in_the_draft_whole);
fn a_move_between_ignored_places_stays_in_the_draft_whole(world: &World) {
    repository(world);
    start(world);
    world.draft(&[], "mv old scratch; touch new");
    world.apply(&[]).succeeds().stderr_has("2 changes that git");
    world
        .host("ls -d new old/* scratch || :")
        .prints("new\nold/kept\n");
}
