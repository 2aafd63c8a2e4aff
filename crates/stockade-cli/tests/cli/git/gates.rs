//! State that needs something sensitive, or a path that was not named, is not applied in part.

use super::{BACKENDS, Project};
use crate::support::World;

/// Each pair is what runs beside a commit, and what the refusal names.
pub fn needs_the_flag(world: &World, start: &str, cases: &[(&str, &str)]) {
    let Some(project) = Project::new(world, start) else {
        return;
    };
    for (line, named) in cases {
        project.reset();
        project.confined(&[], &format!("commit g 1\n{line}"));
        let [subject, recovery] = project.is_refused(&[], "E_SANDBOX_DENIED");
        assert!(subject.contains(named), "{line}: {subject}");
        assert!(recovery.contains("with --include-sensitive;"), "{recovery}");
        world.apply(&["--include-sensitive"]).succeeds();
        assert!(world.drafts().is_empty(), "{line}");
    }
}

for_each_user!(a_setting_that_runs_or_redirects_stops_the_apply);
fn a_setting_that_runs_or_redirects_stops_the_apply(world: &World) {
    let start = "git remote add origin https://own.invalid/a; git config protocol.allow never
        git config branch.main.remote origin";
    let cases = [
        "git config core.fsmonitor decoy",
        "git config core.hooksPath decoy",
        "git config filter.a.clean decoy",
        "git config alias.st '!decoy'",
        "git config include.path ../decoy",
        "git config core.worktree ../..",
        "git config core.bare true",
        "git config --unset protocol.allow",
        "git remote add other ext::decoy",
        "git remote add other decoy://a",
        "git remote set-url origin https://other.invalid/a",
        "git remote set-url --push origin https://other.invalid/a",
        "git config remote.origin.uploadpack decoy",
        "git config remote.origin.fetch '+refs/heads/*:refs/heads/*'",
        "git config branch.side.remote https://other.invalid/a",
        "git remote add other https://other.invalid/a; git config branch.main.remote other",
        "git remote remove origin",
        "git remote rename origin old",
        "git remote add other https://other.invalid/a; git config branch.side.remote other",
        "git config submodule.a.update '!decoy'",
        "echo '[user][core]pager=decoy' >> .git/config",
    ];
    needs_the_flag(world, start, &cases.map(|line| (line, ".git/config")));
}

for_each_user!(state_that_runs_or_leads_elsewhere_stops_the_apply);
fn state_that_runs_or_leads_elsewhere_stops_the_apply(world: &World) {
    let cases = [
        (
            "git rebase --exec decoy main side || git checkout main g",
            "git-rebase-todo",
        ),
        (
            "git rebase main side || echo decoy > .git/rebase-merge/strategy",
            "strategy",
        ),
        (
            "git cherry-pick ..side || git config -f .git/sequencer/opts options.strategy decoy",
            "opts",
        ),
        ("printf 'ab\\t../outside\\0' > .git/MERGE_RR", "MERGE_RR"),
        (
            "mkdir .gix; touch .gix/a; git add .gix; sed -i s/.gix/.git/ .git/index",
            ".git/index",
        ),
        (
            "echo $LIBRARY/.git/objects > .git/objects/info/alternates",
            "alternates",
        ),
        (
            "git worktree add -q tree; echo $LIBRARY/.git > .git/worktrees/tree/commondir",
            "commondir",
        ),
        ("git worktree add -q /tmp/tree", "gitdir"),
        ("mkdir d; echo \"gitdir: $LIBRARY/.git\" > d/.git", "d/.git"),
        (
            "git init -q --bare .git/refs/heads/in",
            "refs/heads/in/config",
        ),
        (
            "git clone -q -c core.pager=decoy $LIBRARY copy",
            "copy/.git/config",
        ),
        (
            "git init -q --bare b; git -C b config core.pager decoy",
            "b/config",
        ),
        ("git worktree prune", "worktrees/unseen/HEAD"),
    ];
    needs_the_flag(world, "git worktree add -q ../unseen", &cases);
}

for_each_user!(the_recovery_gives_what_a_direct_run_gives);
fn the_recovery_gives_what_a_direct_run_gives(world: &World) {
    let Some(project) = Project::new(world, "commit AGENTS.md old") else {
        return;
    };
    for (line, named) in [
        ("submodule add $LIBRARY sub", ".gitmodules"),
        ("commit AGENTS.md new; commit g 1", "AGENTS.md"),
        ("git switch -q side", "AGENTS.md"),
        ("commit g 1; git gc -q", "as `git gc` does"),
    ] {
        let expected = project.directly(line);
        for backend in BACKENDS {
            project.reset();
            project.confined(&["--backend", backend], line);
            let [subject, _] = project.is_refused(&[], "E_SANDBOX_DENIED");
            assert!(subject.contains(named), "{line}: {subject}");
            world.apply(&["--include-sensitive"]).succeeds();
            project.assert_is(&expected, line);
        }
    }
}

for_each_user!(paths_bring_files_alone_or_all_of_the_state);
fn paths_bring_files_alone_or_all_of_the_state(world: &World) {
    let Some(project) = Project::new(world, "") else {
        return;
    };
    let line = "commit f 1; commit g 1; touch untracked";
    let expected = project.directly(line);
    project.confined(&[], line);
    for paths in [&["--", ".git/refs"][..], &["--", ".git", "f"]] {
        let [_, recovery] = project.is_refused(paths, "E_INVALID_ARGS");
        assert!(recovery.contains("apply again with no path"), "{recovery}");
    }
    world.apply(&["--", "f"]).succeeds();
    project.host("git status -s").prints(" M f\n");
    world.apply(&["--", ".git", "g"]).succeeds();
    project.host("git status -s").prints("");
    world.apply(&[]).succeeds();
    project.assert_is(&expected, line);
}

for_each_user!(a_work_tree_is_not_applied_without_its_git_directory);
fn a_work_tree_is_not_applied_without_its_git_directory(world: &World) {
    let Some(project) = Project::new(world, "") else {
        return;
    };
    project.confined(&[], "git worktree add -q tree side");
    project.is_refused(&["--", "tree"], "E_INVALID_ARGS");
    world.apply(&["--", "tree", ".git"]).succeeds();
    project.host("git -C tree status -sb").prints("## side\n");
}

for_each_user!(what_the_state_does_not_need_is_merely_left_out);
fn what_the_state_does_not_need_is_merely_left_out(world: &World) {
    let Some(project) = Project::new(world, "") else {
        return;
    };
    project.confined(&[], "commit g 1; touch .envrc .git/hooks/pre-push");
    let applied = world.apply(&[]).succeeds();
    applied.stderr_has("may run or trust: .envrc, .git/hooks/pre-push;");
    project.confined(&[], "echo 2 > g; git config core.hooksPath decoy");
    let applied = world.apply(&[]).succeeds();
    applied.stderr_has("may run or trust: .git/config;");
    let look = "git log -1 --format=%s; git status -s; ! git config core.hooksPath";
    project.host(look).prints("g 1\n M g\n");
    assert!(!world.exists(".git/hooks/pre-push"));
}

for_each_user!(a_repository_is_not_completed_around_files_applied_before);
fn a_repository_is_not_completed_around_files_applied_before(world: &World) {
    let Some(project) = Project::new(world, "") else {
        return;
    };
    project.confined(&[], "mkdir b; git config -f b/config core.pager decoy");
    world.apply(&[]).succeeds();
    project.confined(&[], "mkdir b/objects b/refs; cp .git/HEAD b");
    world.apply(&[]).succeeds().stdout_has("applied nothing");
    project.host("! git -C b config core.pager");
    world.apply(&["--include-sensitive"]).succeeds();
    project.host("git -C b config core.pager").prints("decoy\n");
}

for_each_user!(apply_accounts_for_every_change_that_a_commit_counted);
fn apply_accounts_for_every_change_that_a_commit_counted(world: &World) {
    let Some(project) = Project::new(world, "") else {
        return;
    };
    let changes = &world.result(&[], &project.script("commit g 1"))["changes"];
    let (added, modified) = (&changes["added"], changes["modified"].as_u64().unwrap() - 1);
    let line = format!("{added} added, {modified} modified (and 1 of git's own notes");
    world.apply(&[]).succeeds().stdout_has(&line);
}
