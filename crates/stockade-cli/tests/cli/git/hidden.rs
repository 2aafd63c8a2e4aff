//! History never loses a tracked file because it was hidden.

use super::{BACKENDS, Project};
use crate::support::{SECRET, World};

const START: &str = "mkdir keys; commit keys/a 1; commit .env secret";

for_each_user!(state_that_drops_a_hidden_file_is_refused);
fn state_that_drops_a_hidden_file_is_refused(world: &World) {
    let Some(project) = Project::new(world, START) else {
        return;
    };
    for (hide, line, named) in [
        (".env", "git commit -qam all", ".env"),
        ("**/.env", "git add -A", ".env"),
        ("keys", "git commit -qam all", "keys/a"),
        (".env", "git stash -q", ".env"),
        (
            ".env",
            "git switch -qc other; git commit -qam all; git reset -q main; git commit -qam again; git switch -q main",
            ".env",
        ),
    ] {
        for backend in BACKENDS {
            project.reset();
            project.confined(
                &["--backend", backend, "--hide", hide],
                &format!("echo 1 > g; {line}"),
            );
            for flags in [&[][..], &["--force", "--include-sensitive"]] {
                let [subject, _] = project.is_refused(flags, "E_CONFLICT");
                assert!(subject.contains(named), "{line}: {subject}");
            }
        }
    }
}

for_each_user!(either_recovery_keeps_it_tracked);
fn either_recovery_keeps_it_tracked(world: &World) {
    let Some(project) = Project::new(world, START) else {
        return;
    };
    let (hide, look) = (
        ["--hide", ".env"],
        "git show HEAD:.env HEAD:g; git status -s",
    );
    project.confined(&hide, "echo 1 > g; git commit -qam all");
    let [_, recovery] = project.is_refused(&[], "E_CONFLICT");
    world.apply(&["--", "g"]).succeeds();
    project.host(look).prints("secret\n0\n M g\n");

    project.host(&format!("{} .env", recovery.split('`').nth(1).unwrap()));
    project.confined(&hide, "git commit -qam all");
    world.apply(&[]).succeeds();
    project.host(look).prints("secret\n1\n");
}

for_each_user!(a_commit_that_leaves_it_alone_is_applied);
fn a_commit_that_leaves_it_alone_is_applied(world: &World) {
    let Some(project) = Project::new(world, START) else {
        return;
    };
    let expected = project.directly("commit g 1");
    project.confined(&["--hide", ".env"], "commit g 1");
    world.apply(&[]).succeeds();
    project.assert_is(&expected, "a commit of another file");
}

for_each_user!(a_diff_says_nothing_of_hidden_refs);
fn a_diff_says_nothing_of_hidden_refs(world: &World) {
    let Some(project) = Project::new(world, &format!("git tag {SECRET}; git pack-refs")) else {
        return;
    };
    for (hide, is_shown) in [(&["--hide", ".git/packed-refs"][..], false), (&[], true)] {
        project.confined(hide, "rm -f .git/packed-refs; git branch new");
        let diff = world.diff(&[]).stdout_has("added refs/heads/new");
        assert_eq!(diff.stdout.contains(SECRET), is_shown, "{diff}");
    }
}
