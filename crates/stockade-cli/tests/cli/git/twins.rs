//! Random git work, run directly and through a draft, ends the same or is not applied at all.

use std::cell::Cell;

use proptest::prelude::*;
use proptest::sample::select;

use super::{BACKENDS, Project};
use crate::support::{World, installed, runner};

/// Each of these changes what some of the work does.
const SETTINGS: &str = r#"cd; mkdir -p .config/git; echo '*.log' > .config/git/ignore
    echo '*.txt filter=upper' > .config/git/attributes
    git config -f .config/git/more alias.save 'commit -q'
    git config -f .config/git/more merge.conflictStyle diff3"#;
const GLOBAL: &[(&str, &str)] = &[
    ("include.path", "~/.config/git/more"),
    ("filter.upper.clean", "tr a-z A-Z"),
    ("init.defaultBranch", "trunk"),
    ("rerere.enabled", "true"),
    ("rebase.autoStash", "true"),
    ("merge.ff", "false"),
    ("branch.autoSetupMerge", "always"),
    ("core.commentChar", ";"),
];

/// `$B` is a branch, `$F` a file and `$N` a number.
const OPERATIONS: &[&str] = &[
    "commit $F $N",
    "commit $F $N",
    "echo $N > $F",
    "echo text $N | tee a.txt a.log; git add $F a.txt; git save -m saved",
    "git rm -q $F && git save -m removed",
    "git save --amend -m amended",
    "git switch -q $B",
    "git switch -qc $B",
    "git branch -qD $B",
    "git tag -am note v$N",
    "git merge $B",
    "git merge side",
    "git rebase $B",
    "git rebase side",
    "git rebase --apply $B",
    "git cherry-pick ..$B",
    "git revert HEAD~$N",
    "git add -u; git merge --continue || git rebase --continue || git cherry-pick --continue",
    "git add -u; git merge --continue || git rebase --continue || git cherry-pick --continue",
    "git merge --abort || git rebase --abort || git cherry-pick --abort",
    "git reset -q --hard $B",
    "echo $N > $F; git stash",
    "git stash pop",
    "submodule add $LIBRARY sub",
    "cd sub && commit l $N",
    "git worktree add -q tree",
    "cd tree && commit $F $N",
    "cd tree && git merge $B",
    "git worktree remove --force tree",
    "git clone -q $LIBRARY copy",
    "git init -q fresh && cd fresh && commit $F $N",
    "git remote add library $LIBRARY && git fetch -q library",
];

/// Each operation prints whether it worked, so that the two runs are compared step by step.
fn script(most: usize) -> impl Strategy<Value = String> {
    let (branch, file) = (
        select(&["main", "side", "new"][..]),
        select(&["f", "g"][..]),
    );
    let step = (select(OPERATIONS), branch, file, 0..3_u8).prop_map(|(line, branch, file, n)| {
        let line = line.replace("$B", branch).replace("$F", file);
        let line = line.replace("$N", &n.to_string());
        format!("({line}) >/dev/null 2>&1 && echo y || echo n\n")
    });
    prop::collection::vec(step, 1..most).prop_map(|steps| steps.concat())
}

/// Returns whether a plain `apply` took the work.
fn compare(start: &str, work: &str, backend: &str) -> bool {
    let world = World::new();
    world.host(SETTINGS);
    for (key, value) in GLOBAL {
        let config = world
            .program("git")
            .args(["config", "--global", key, value]);
        config.run().succeeds();
    }
    let project = Project::new(&world, start).unwrap();
    project.reset();
    let outcomes = project.host(work).stdout;
    // An ignored file stays in the draft.
    world.host("rm -f a.log ../start/a.log");
    let expected = project.report();
    project.reset();
    let (before, draft) = (
        world.fingerprint("."),
        ["--backend", backend, "--draft", "work"],
    );
    project.confined(&draft, work).prints(&outcomes);
    let ran = world.apply(&["work"]);
    let is_taken = ran.status.success() && !ran.stderr.contains("--include-sensitive");
    if !is_taken {
        assert_eq!(world.fingerprint("."), before, "{ran}");
        ran.stderr_has("--include-sensitive");
        world.apply(&["work", "--include-sensitive"]).succeeds();
    }
    project.assert_is(&expected, work);
    is_taken
}

for_each_user!(apply_gives_what_git_gives_on_the_host_or_nothing);
fn apply_gives_what_git_gives_on_the_host_or_nothing(_: &World) {
    if !installed(&["git"]) {
        return;
    }
    let mut runner = runner(0x617, 16);
    let cases = runner.config().cases;
    let taken = Cell::new(0);
    let strategy = (script(4), script(10), select(&BACKENDS[..]));
    let outcome = runner.run(&strategy, |(start, work, backend)| {
        taken.set(taken.get() + u32::from(compare(&start, &work, backend)));
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
    assert!(
        taken.get() * 4 >= cases * 3,
        "{taken:?} of {cases} needed no flag"
    );
}
