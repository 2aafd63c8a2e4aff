//! Random operations, run directly in one tree and through a draft in its twin, end the same.

use proptest::prelude::*;
use proptest::sample::select;

use super::Snapshot;
use crate::support::{World, installed, is_root, runner};

/// Few names, so that operations meet. Nothing here can name a path outside the tree.
fn path() -> impl Strategy<Value = String> {
    let names = prop::collection::vec(select(&["a", "b", "c"][..]), 1..=3);
    prop_oneof![2 => names.prop_map(|names| names.join("/")), 1 => "[abc]", 1 => "[ab]/[ab]"]
}

fn operation(with: &'static [&'static str]) -> impl Strategy<Value = String> {
    (select([COMMON, with].concat()), path(), path(), 0..3_u8).prop_map(
        |(line, first, second, text)| {
            line.replace("$1", &first)
                .replace("$2", &second)
                .replace("$3", &text.to_string())
        },
    )
}

const COMMON: &[&str] = &[
    "mkdir -p $1",
    "mkdir -p $1 && echo $3 > $1/a",
    "mkdir -p $1 && seq 2$3 > $1/b",
    "echo $3 > $1",
    "printf $3 >> $1",
    "ln -sT $2 $1",
    "chmod 755 $1",
];

const CHANGES: &[&str] = &[
    ": >> $1",
    "truncate -s '<'$3 $1",
    "sed -i 1$3d $1",
    "rm $1",
    "rm -rf $1",
    "rm -rf $1 && mkdir $1",
    "rm -rf $1 && echo $3 > $1",
    "rmdir $1",
    "mv -fT $1 $2",
    "mv -fT $1 $2",
    // How far a copy into itself gets depends on the order of inodes.
    "case $2 in $1/*) false ;; *) cp -rPT $1 $2 ;; esac",
];

const LINKS_AND_MODES: &[&str] = &[
    "ln -fT $1 $2",
    "ln -fT $1 $2",
    "chmod 700 $1",
    "chmod 555 $1",
    "chmod 0 $1",
];

/// Each operation prints whether it worked, so that the two runs are compared step by step.
fn script(operations: impl Strategy<Value = String>, most: usize) -> impl Strategy<Value = String> {
    let step = operations.prop_map(|line| format!("({line}) 2>/dev/null && echo y || echo n\n"));
    prop::collection::vec(step, 1..most).prop_map(|steps| steps.concat())
}

/// Root gives up its capabilities where it still has them, as it does in the sandbox.
fn launcher(is_unconfined: bool) -> &'static [&'static str] {
    match is_root() && is_unconfined {
        true => &["setpriv", "--bounding-set=-all", "--inh-caps=-all"],
        false => &[],
    }
}

fn run_directly(world: &World, script: &str) -> String {
    let launcher = world.program("env").args(launcher(true));
    launcher.args(["sh", "-c", script]).run().succeeds().stdout
}

for_each_user!(apply_gives_what_a_direct_run_gives);
fn apply_gives_what_a_direct_run_gives(_: &World) {
    compare_with_direct_runs(&[]);
}

for_each_user!(so_does_a_draft_made_in_a_copied_tree);
fn so_does_a_draft_made_in_a_copied_tree(_: &World) {
    compare_with_direct_runs(crate::copied::ELSEWHERE);
}

fn compare_with_direct_runs(backend: &[&str]) {
    let change = || prop_oneof![2 => operation(CHANGES), 1 => operation(LINKS_AND_MODES)];
    let runs = prop::collection::vec(script(change(), 25), 1..=3);
    let cases = (
        script(operation(&["chmod 555 $1"]), 20),
        runs,
        prop::option::of(path()),
    );
    let outcome = runner(0x570c, 32).run(&cases, |(start, runs, first_path)| {
        let (direct, drafted) = (World::new(), World::new());
        assert_eq!(
            run_directly(&direct, &start),
            run_directly(&drafted, &start)
        );
        let options: &[&str] = if runs.len() > 1 {
            &["--draft", "twin"]
        } else {
            &[]
        };
        for run in &runs {
            let run_in = [backend, options].concat();
            let sandboxed = drafted.stockade(&["run"]).args(run_in).args(["--"]);
            let ran = sandboxed
                .args(launcher(!backend.is_empty()))
                .args(["sh", "-c", run]);
            ran.run().prints(&run_directly(&direct, run));
        }
        if let (Some(draft), Some(path)) = (drafted.drafts().first(), first_path)
            && !drafted.changes(&[draft, "--", &path]).is_empty()
        {
            drafted.apply(&[draft, "--", &path]).succeeds();
        }
        if let Some(draft) = drafted.drafts().first() {
            drafted.apply(&[draft]).succeeds();
        }
        drafted.snapshot().assert_is(&direct.snapshot());
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}

as_unprivileged!(git_applies_the_patch_to_the_same_effect);
fn git_applies_the_patch_to_the_same_effect(_: &World) {
    if !installed(&["git"]) {
        return;
    }
    let cases = (script(operation(&[]), 20), script(operation(CHANGES), 25));
    let outcome = runner(0x570c, 24).run(&cases, |(start, run)| {
        let world = World::new();
        world.host(&start);
        let expected: Snapshot = world.directly(&run);
        world.sh(&["--draft", "twin"], &run).succeeds();
        // Git cannot put a file where an empty directory is.
        let patch = world.diff(&["twin"]).succeeds().stdout_bytes;
        world.host("find . -mindepth 1 -depth -type d -empty -delete");
        world
            .program("git")
            .args(["apply", "--allow-empty"])
            .feed(patch)
            .succeeds();
        world
            .snapshot()
            .only_files_and_links()
            .assert_is(&expected.only_files_and_links());
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}
