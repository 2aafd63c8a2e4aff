//! A diff shows new commits, and the refs and settings that changed.

use serde_json::json;

use super::Project;
use crate::mcp::client::Client;
use crate::support::{World, installed};

const WORK: &str = "git switch -qc topic; commit g 1; commit g 2; git branch -qD side
    git tag -am note mark; git remote add origin https://a.invalid/b";

fn ids<const N: usize>(world: &World, names: [&str; N]) -> [String; N] {
    names.map(|name| {
        world
            .host(&format!("git rev-parse {name}"))
            .stdout
            .trim()
            .to_owned()
    })
}

for_each_user!(commits_and_refs_show_in_every_form);
fn commits_and_refs_show_in_every_form(world: &World) {
    let Some(project) = Project::new(world, "git pack-refs --all") else {
        return;
    };
    project.confined(&[], WORK);
    let [patch, stat, json] =
        [&[][..], &["--stat"], &["--json"]].map(|it| world.diff(it).succeeds());
    world.diff(&["--", "g"]).succeeds().never_shows("topic");
    world.host("$STOCKADE diff | git apply --check");
    let [side] = ids(world, ["side"]);
    world.apply(&[]).succeeds();
    let [second, first, mark] = ids(world, ["topic", "topic~", "mark"]);
    let author = "Scratch User <scratch@example.invalid>";
    let remarks = format!(
        "# git, in .git:
#   commit {second:.10} g 2 ({author})
#   commit {first:.10} g 1 ({author})
#   moved HEAD from refs/heads/main to refs/heads/topic
#   deleted refs/heads/side, which was at {side:.10}
#   added refs/heads/topic at {second:.10}
#   added refs/tags/mark at {mark:.10}
#   set remote.origin.fetch=+refs/heads/*:refs/remotes/origin/*
#   set remote.origin.url=https://a.invalid/b
"
    );
    patch.stdout_has(&remarks);
    stat.stdout_has(&remarks);
    let git = &json.json()["git"][0];
    assert_eq!(
        git["commits"][0],
        json!({"id": second, "parents": [first], "author": author, "subject": "g 2"})
    );
    assert_eq!(
        git["refs"][1],
        json!({"name": "refs/heads/side", "old": side, "new": null})
    );
}

as_unprivileged!(every_way_of_storing_history_is_read);
fn every_way_of_storing_history_is_read(_: &World) {
    if !installed(&["git"]) {
        return;
    }
    // Long messages that differ little are stored as deltas.
    let work = r#"for n in $(seq 12); do git commit -q --allow-empty -m "number $n" -m "$(seq 200)"; done
        git branch -qD old; seq 300 | sed 's,.*,create refs/tags/& HEAD,' | git update-ref --stdin"#;
    for (format, packing) in [
        ("", "git gc -q"),
        ("", "git -c repack.useDeltaBaseOffset=false repack -qad"),
        ("--object-format=sha256", "git gc -q"),
        ("--ref-format=reftable", ""),
    ] {
        let world = World::new();
        let init = world.program("git").args(["init", "-b", "main"]);
        if !init.args(format.split_whitespace()).run().status.success() {
            // Only git 2.45 and later can write reftables.
            assert!(format.contains("reftable"));
            continue;
        }
        world.host("git commit -q --allow-empty -m first; git branch old; git gc -q");
        world.draft(&[], &format!("{work}\n{packing}"));
        let json = world.diff(&["--json"]).json();
        let diff = world.diff(&[]).stdout_has("deleted refs/heads/old");
        diff.stdout_has("and 250 more new refs");
        world.apply(&["--include-sensitive"]).succeeds();
        let [commits, refs] = ["commits", "refs"].map(|it| json["git"][0][it].as_array().unwrap());
        let listed = commits
            .iter()
            .map(|it| format!("{} {}\n", it["id"], it["subject"]));
        world
            .host(r#"git log -12 --format='"%H" "%s"'"#)
            .prints(&listed.collect::<String>());
        assert_eq!(
            (refs.len(), &refs[1]["new"]),
            (302, &json!(null)),
            "{format}"
        );
    }
}

for_each_user!(stashes_merges_and_other_repositories_are_shown);
fn stashes_merges_and_other_repositories_are_shown(world: &World) {
    let start = "for n in 1 2; do echo $n > g; git stash -q; done";
    let Some(project) = Project::new(world, start) else {
        return;
    };
    let [older, side] = ids(world, ["stash@{1}", "side"]);
    let line = "git stash drop -q stash@{1}; git clone -q $LIBRARY copy
        git worktree add -q --detach tree; cd tree; git merge side || :";
    project.confined(&[], line);
    world
        .diff(&[])
        .stdout_has(&format!(
            "#   deleted refs/stash, which was at {older:.10}\n"
        ))
        .stdout_has(&format!(
            "#   added worktrees/tree/MERGE_HEAD at {side:.10}\n"
        ))
        .stdout_has("# git, in copy/.git:\n#   commit ");
}

for_each_user!(hostile_history_neither_crashes_nor_drives_a_terminal);
fn hostile_history_neither_crashes_nor_drives_a_terminal(world: &World) {
    let Some(project) = Project::new(world, "") else {
        return;
    };
    let line = r#"git commit -q --allow-empty -m "$(printf 'a\033[2J\rdiff --git a/x b/x')"
        git branch forged $(git commit-tree -m real HEAD^{tree})
        path() { echo .git/objects/$(git rev-parse $1 | sed 's,..,&/,'); }
        cp -f $(path side) $(path forged)
        cd .git; echo junk > "refs/heads/$(printf 'b\033\nc')"; mkfifo refs/heads/pipe
        truncate -s 1G packed-refs
        printf '\377tOc\0\0\0\2' > objects/pack/a.idx; yes | head -c 5000 >> objects/pack/a.idx"#;
    project.confined(&[], line);
    let diff = world
        .diff(&[])
        .succeeds()
        .never_shows("\x1b")
        .never_shows("f side");
    assert!(
        diff.stdout.lines().all(|line| line.starts_with('#')),
        "{diff}"
    );
    diff.stdout_has(r"a\u{1b}[2J\rdiff --git")
        .stdout_has(r"added refs/heads/b\u{1b}\nc at something unreadable")
        .stdout_has("added refs/heads/forged");
}

for_each_user!(an_agent_sees_its_commits_and_cannot_apply_half);
fn an_agent_sees_its_commits_and_cannot_apply_half(world: &World) {
    let Some(project) = Project::new(world, "") else {
        return;
    };
    let mut client = Client::start(world, &["--allow-apply"]);
    client.sh(&project.script("commit AGENTS.md new; commit g 1"));
    let shown = client.changes("diff").says("moved refs/heads/main");
    assert_eq!(shown["git"][0]["commits"][1]["subject"], "AGENTS.md new");
    let refusal = client.changes("apply").refused("E_SANDBOX_DENIED");
    refusal.says("AGENTS.md").says("only the user");
    project
        .host("git log -1 --format=%s; cat g")
        .prints("f main\n0\n");
}
