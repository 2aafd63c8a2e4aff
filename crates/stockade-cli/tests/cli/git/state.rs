//! Everyday work needs no flag, and leaves the host where a direct run would.

use super::{BACKENDS, Project};
use crate::support::World;

/// Each pair is what runs inside, and what the host does after the apply.
fn agrees_with_the_host(world: &World, start: &str, cases: &[(&str, &str)]) {
    let Some(project) = Project::new(world, start) else {
        return;
    };
    for (line, afterwards) in cases {
        let expected = project.directly(&format!("{line}\n{afterwards}"));
        for backend in BACKENDS {
            project.reset();
            project.confined(&["--backend", backend], line);
            world.apply(&[]).succeeds().says_nothing();
            project.host(afterwards);
            project.assert_is(&expected, &format!("{backend}: {line}"));
        }
    }
}

for_each_user!(the_host_goes_on_with_an_unfinished_operation);
fn the_host_goes_on_with_an_unfinished_operation(world: &World) {
    let finish = |verb| format!("echo both > f; git add f; git {verb} --continue");
    let cases = [
        ("! git merge side", &*finish("merge")),
        (
            "git config rerere.enabled true; ! git merge side",
            &finish("merge"),
        ),
        (
            "echo edit > g; ! git merge --autostash side",
            "git merge --abort",
        ),
        (
            "ln -s f link; git add link; commit g 1",
            "git diff-files --quiet g link",
        ),
        ("! git merge --squash side", "git commit -qa"),
        (
            "! git rebase -X patience --signoff main side",
            &finish("rebase"),
        ),
        ("! git rebase --apply main side", &finish("rebase")),
        ("! git cherry-pick -x main..side", &finish("cherry-pick")),
        ("! git revert side~", &finish("revert")),
        (
            "git bisect start side side~3",
            "git bisect good; git bisect reset",
        ),
        ("echo edit > g; touch new; git stash -u", "git stash pop"),
    ];
    agrees_with_the_host(world, "", &cases);
}

for_each_user!(an_operation_that_the_host_began_is_finished_inside);
fn an_operation_that_the_host_began_is_finished_inside(world: &World) {
    let cases = [
        ("echo both > f; git add f; git rebase --continue", ""),
        ("git rebase --abort; ! git merge main; git commit -qa", ""),
    ];
    agrees_with_the_host(world, "! git rebase --exec true main side", &cases);
}

for_each_user!(new_repositories_and_remotes_arrive_whole);
fn new_repositories_and_remotes_arrive_whole(world: &World) {
    let cases = [
        ("git clone -q $LIBRARY copy", "git -C copy pull -q"),
        (
            "git init -q new; (cd new; git config user.name New; commit a 1)",
            "",
        ),
        (
            "git init -q --bare hub.git; git remote add origin hub.git; git push -qu origin main",
            "commit g 1; git push -q",
        ),
        (
            "git remote add library $LIBRARY; git fetch -q library; git branch -t l library/main",
            "git remote remove library",
        ),
        (
            "git worktree add -q tree side; (cd tree; commit g 1)",
            "git worktree move tree moved",
        ),
    ];
    agrees_with_the_host(world, "", &cases);
}

for_each_user!(existing_submodules_and_work_trees_are_worked_in);
fn existing_submodules_and_work_trees_are_worked_in(world: &World) {
    let start =
        "submodule add $LIBRARY used; submodule add $LIBRARY deep/absent; git commit -qm add
        submodule deinit deep/absent; rm -rf .git/modules/deep; git worktree add -q tree side";
    let cases = [
        ("submodule update --init", ""),
        ("(cd used; commit l 2); git commit -qam bump", ""),
        ("submodule deinit used", ""),
        ("git worktree remove tree", ""),
        ("(cd tree; ! git merge main~)", "git -C tree commit -qa"),
    ];
    agrees_with_the_host(world, start, &cases);
}

for_each_user!(what_git_tracks_comes_though_a_rule_ignores_it);
fn what_git_tracks_comes_though_a_rule_ignores_it(world: &World) {
    let cases = [
        ("git clone -q $LIBRARY copy", ""),
        ("git worktree add -q tree side", ""),
    ];
    agrees_with_the_host(world, "commit .gitignore '[hl]'", &cases);
}

for_each_user!(a_merge_in_a_linked_work_tree_keeps_both_parents);
fn a_merge_in_a_linked_work_tree_keeps_both_parents(world: &World) {
    let Some(project) = Project::new(world, "git worktree add -q ../linked side") else {
        return;
    };
    let line = project.script("git config rerere.enabled true; git merge main || :");
    world.shell(&[], &line).in_dir("../linked").run().succeeds();
    let apply = world.stockade(&["apply"]).in_dir("../linked");
    apply.run().succeeds().says_nothing();
    let parents = "cd ../linked; git commit -qa 2>/dev/null; git log -1 --format=%p | wc -w";
    project.host(parents).prints("2\n");
}

for_each_user!(large_file_storage_comes_with_its_commit);
fn large_file_storage_comes_with_its_commit(world: &World) {
    // It stores what git-lfs stores, where git-lfs does.
    let start = r#"commit .gitattributes '*.bin filter=lfs'
        git config filter.lfs.clean 'cd .git; mkdir -p lfs/objects/ab/cd lfs/tmp; cat > lfs/objects/ab/cd/abcd; echo pointer'
        git config filter.lfs.smudge 'cd .git; cat lfs/objects/ab/cd/abcd'"#;
    let line = "git config lfs.repositoryformatversion 0; commit a.bin large";
    agrees_with_the_host(world, start, &[(line, "rm a.bin; git checkout a.bin")]);
}

for_each_user!(a_lock_is_neither_brought_nor_overridden);
fn a_lock_is_neither_brought_nor_overridden(world: &World) {
    let Some(project) = Project::new(world, "") else {
        return;
    };
    project.confined(
        &[],
        "commit g 1; touch .git/HEAD.lock .git/refs/heads/main.lock",
    );
    world.write(".git/index.lock", "");
    let [subject, _] = project.is_refused(&[], "E_CONFLICT");
    assert!(subject.contains(".git/index.lock"), "{subject}");
    world.host("rm .git/index.lock");
    world.apply(&["--include-sensitive"]).succeeds();
    project
        .host("commit g 2; git log -2 --format=%s")
        .prints("g 2\ng 1\n");
}
