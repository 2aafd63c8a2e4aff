//! `diff`, `apply` and `discard` while a box is up, and `--apply`.

use super::Boxed;
use crate::support::{World, eventually};

in_each_box!(a_box_is_diffed_and_applied_while_a_command_runs);
fn a_box_is_diffed_and_applied_while_a_command_runs(b: &Boxed) {
    b.host("echo old > edited; echo old > deleted; echo deps > .gitignore");
    b.git_init();
    let line =
        "echo new > edited; rm deleted; mkdir made deps; echo new > made/file; echo dep > deps/a
        echo written; read line; echo $line >> edited; cat deps/a";
    let mut running = b.spawn(&[], line);
    running.wait_for("written");
    assert_eq!(
        b.changes(),
        ["deleted deleted", "modified edited", "added made/file"]
    );
    b.cli(&["apply", "b"])
        .succeeds()
        .stdout_has("1 added, 1 modified, 1 deleted");
    assert!(b.read("edited") == "new\n" && !b.exists("deleted") && !b.exists("deps"));
    assert_eq!(b.changes(), [""; 0]);

    // What was applied follows the host again, and can be changed again.
    b.host("echo host > made/file; echo back > deleted");
    running.send("more\n");
    running
        .finish()
        .succeeds()
        .stdout_has("dep")
        .never_shows("changed beneath");
    b.inside("cat made/file deleted").prints("host\nback\n");
    assert_eq!(b.changes(), ["modified edited"]);
    b.cli(&["apply", "b"]).succeeds();
    assert_eq!(b.read("edited"), "new\nmore\n");
}

fn commit_inside(b: &Boxed) {
    b.write("file", "old\n");
    b.git_init();
    b.inside("echo new > file; git commit -qam inside")
        .succeeds();
}

in_each_box!(an_undone_commit_is_applied_again_unless_the_host_has_staged_something);
fn an_undone_commit_is_applied_again_unless_the_host_has_staged_something(b: &Boxed) {
    commit_inside(b);
    b.cli(&["apply", "b"]).succeeds();
    let undone = b.cli(&["undo", "--json"]).succeeds().json();
    let again = ["apply", undone["kept_in"].as_str().unwrap()];
    b.host("git status; echo host > other; git add other");
    b.cli(&again).exits(125).stderr_has(".git/index");
    b.host("git rm -qf other");
    b.cli(&again).succeeds();
    b.host("git status --short; git log -1 --format=%s")
        .prints("inside\n");
}

in_each_box!(a_conflict_in_the_reflog_alone_has_a_way_on_that_keeps_the_commit);
fn a_conflict_in_the_reflog_alone_has_a_way_on_that_keeps_the_commit(b: &Boxed) {
    commit_inside(b);
    b.host("git switch -qc topic; git switch -q -");
    b.cli(&["apply", "b"])
        .exits(125)
        .stderr_has("add --force, which loses only");
    b.cli(&["apply", "b", "--force"]).succeeds();
    b.host("git status --short; git log -1 --format=%s; git branch --list topic")
        .prints("inside\n  topic\n");
}

in_each_box!(no_later_write_reaches_a_file_that_was_applied);
fn no_later_write_reaches_a_file_that_was_applied(b: &Boxed) {
    b.inside("mkdir many; for n in $(seq 100); do echo first > many/$n; done")
        .succeeds();
    b.cli(&["apply", "b"]).succeeds();
    b.inside("for n in $(seq 100); do echo second >> many/$n; done")
        .succeeds();
    b.host("cat many/* | uniq").prints("first\n");
}

in_each_box!(discarding_paths_gives_them_the_real_trees_version);
fn discarding_paths_gives_them_the_real_trees_version(b: &Boxed) {
    b.host("mkdir gone remade; for name in edited kept gone/a gone/b remade/a remade/b; do echo old > $name; done");
    let work =
        "echo new | tee edited kept > added; rm -r gone remade; mkdir remade; echo new > remade/c";
    for is_up in [true, false] {
        b.inside(work).succeeds();
        (!is_up).then(|| b.stop());
        let discard = b.cli(&[
            "discard", "b", "--", "edited", "added", "gone/a", "remade/b",
        ]);
        discard.stdout_has("1 added, 1 modified, 2 deleted");
        assert_eq!(
            b.changes(),
            [
                "deleted gone/b",
                "modified kept",
                "deleted remade/a",
                "added remade/c"
            ]
        );
        b.cli(&["discard", "b", "--", "edited"])
            .exits(125)
            .stderr_has("changes nothing");
        b.inside("cat edited kept gone/* remade/*; ls")
            .prints("old\nnew\nold\nold\nnew\nedited\ngone\nkept\nremade\n");
        b.cli(&["discard", "b", "--", "."]).succeeds();
        b.inside("cat edited kept gone/* remade/* | uniq -c")
            .prints("      6 old\n");
        assert_eq!(b.changes(), [""; 0]);
    }
}

in_each_box!(the_draft_of_a_box_that_is_up_is_nobody_elses);
fn the_draft_of_a_box_that_is_up_is_nobody_elses(b: &Boxed) {
    b.inside("echo kept > new").succeeds();
    b.cli(&["discard", "b"])
        .exits(125)
        .stderr_has("stockade stop b");
    b.cli(&["discard", "--all"]).exits(125);
    b.sh(&["--draft", "b"], "true")
        .exits(125)
        .stderr_has("--box b");
    b.cli(&["drafts"]).stdout_has("b ");
    b.stop();
    b.sh(&["--draft", "b"], "cat new").prints("kept\n");
    let running = b.shell(&["--draft", "b"], "echo ready; cat").spawn();
    running.wait_for("ready");
    b.command(&["--json"], "true").run().refusal("E_CONFLICT");
}

for_each_user!(a_draft_and_its_home_pass_between_backends);
fn a_draft_and_its_home_pass_between_backends(world: &World) {
    let tools = world.mkdir(&world.in_home("tools"));
    world.write(&world.in_home("tools/file"), "granted\n");
    for (round, backend) in ["linux_landlock", "linux_namespaces"]
        .iter()
        .cycle()
        .take(3)
        .enumerate()
    {
        let options = [
            "--draft",
            "d",
            "--backend",
            backend,
            "--waive",
            "user,resources",
            "--read",
            &tools,
        ];
        let ran = world.sh(
            &options,
            "echo >> new; echo >> ~/kept; cat ~/tools/file; cat new ~/kept | wc -l",
        );
        ran.prints(&format!("granted\n{}\n", 2 * round + 2));
    }
}

in_each_box!(with_apply_an_editor_and_git_on_both_sides_see_one_tree);
fn with_apply_an_editor_and_git_on_both_sides_see_one_tree(b: &Boxed) {
    b.host("echo one > file; echo deps > .gitignore");
    b.git_init();
    let state = "git status --short --branch; git log --format=%H; cat file";
    let step = |line: &str| {
        b.command(&["--apply"], line)
            .run()
            .succeeds()
            .never_shows("not applied")
            .never_shows("changed beneath");
        b.inside(state).prints(&b.host(state).stdout);
    };
    step("mkdir deps; echo dep > deps/a; echo two >> file");
    assert!(b.read("file") == "one\ntwo\n" && !b.exists("deps"));
    b.host("echo three >> file");
    step("git commit -qam second");
    b.host("echo four >> file; git commit -qam third");
    step("git switch -qc topic; echo five >> file; git add file");
    b.host("git commit -qm fourth; git switch -q main");
    step("git merge -q topic; git branch -qd topic; test -e deps/a");
    b.host("git fsck; git log --oneline | wc -l")
        .stdout_has("4");

    let hooked = b.report(
        &["--apply"],
        "echo evil > .git/hooks/pre-commit; echo six >> file; exit 3",
    );
    assert_eq!(
        (&hooked["exit_code"], &hooked["applied"]["modified"]),
        (&3.into(), &1.into()),
        "{hooked:#}"
    );
    assert!(
        hooked["changes"]["notes"]
            .to_string()
            .contains("pre-commit")
            && !b.exists(".git/hooks/pre-commit")
    );
}

in_each_box!(apply_takes_only_what_exited_and_a_failure_is_no_success);
fn apply_takes_only_what_exited_and_a_failure_is_no_success(b: &Boxed) {
    eventually("one starts in time", || {
        let options = ["--apply", "--timeout", "300ms"];
        b.command(&options, "echo half > half; sleep 100")
            .run()
            .exits(124);
        assert!(!b.exists("half"));
        b.changes() == ["added half"]
    });
    b.write("half", "host");
    b.command(&["--apply", "--quiet"], "true")
        .run()
        .exits(125)
        .stderr_has("not applied");
    assert_eq!(b.read("half"), "host");

    let alone = b.result(&["--backend", b.backend, "--apply"], "echo whole > whole");
    assert!(
        alone["applied"]["added"] == 1 && alone["changes"]["draft"].is_null(),
        "{alone:#}"
    );
    assert_eq!(b.read("whole"), "whole\n");
}

in_each_box!(an_interactive_apply_refuses_what_changed_after_it_was_shown);
fn an_interactive_apply_refuses_what_changed_after_it_was_shown(b: &Boxed) {
    b.inside("echo harmless > file").succeeds();
    let mut asking = b.stockade(&["apply", "b", "--interactive"]).spawn();
    asking.wait_for("+harmless");
    b.inside("echo swapped > file").succeeds();
    asking.send("y\n");
    asking
        .finish()
        .exits(125)
        .stderr_has("changed file after it was shown");
    assert!(!b.exists("file"));
    b.stockade(&["apply", "b", "-i"])
        .feed("y\n")
        .succeeds()
        .stdout_has("+swapped");
    assert_eq!(b.read("file"), "swapped\n");
}

in_each_box!(gits_state_is_not_applied_from_under_git);
fn gits_state_is_not_applied_from_under_git(b: &Boxed) {
    b.git_init();
    b.inside("git commit -q --allow-empty -m second; touch .git/index.lock")
        .succeeds();
    b.cli(&["apply", "b"])
        .exits(125)
        .stderr_has("stockade discard b -- .git/index.lock");
    b.cli(&["discard", "b", "--", ".git/index.lock"]).succeeds();
    b.cli(&["apply", "b"]).succeeds();
    b.host("git log -1 --format=%s").prints("second\n");
}

in_each_box!(git_on_both_sides_is_named_with_a_recovery_that_works);
fn git_on_both_sides_is_named_with_a_recovery_that_works(b: &Boxed) {
    b.write("ours", "old\n");
    b.git_init();
    // With the host's index, git would overlook an edit of the same size in the same second.
    b.inside("echo longer > ours; git add ours").succeeds();
    b.host("echo host > theirs; git add theirs; git commit -qm host");
    b.inside("true").stderr_has("`stockade discard b -- .git`");
    b.cli(&["apply", "b"])
        .exits(125)
        .stderr_has("`stockade discard b -- .git`");
    b.cli(&["discard", "b", "--", ".git"]).succeeds();
    b.inside("git commit -qam box; git show --format= --name-only")
        .prints("ours\n");
    b.cli(&["apply", "b"]).succeeds();
    b.host("git log -2 --format=%s; git status --short")
        .prints("box\nhost\n");
}
