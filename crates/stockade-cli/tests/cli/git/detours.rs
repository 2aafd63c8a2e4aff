//! Git's state is no roundabout way to a file that needs `--include-sensitive`.

use super::Project;
use super::gates::needs_the_flag;
use crate::support::{World, installed};

for_each_user!(a_work_tree_at_a_sensitive_place_needs_the_flag);
fn a_work_tree_at_a_sensitive_place_needs_the_flag(world: &World) {
    let start = "submodule add $LIBRARY sub; git commit -qm add; git init -q --bare bare
        git config core.hooksPath tools/hooks";
    let lines = [
        ".git/hooks",
        ".git/refs/x",
        "bare/hooks",
        ".vscode",
        "tools",
    ]
    .map(|place| {
        format!(
            "mkdir -p {place}; echo \"gitdir: $PWD/.git/modules/sub\" > {place}/.git
            git config -f .git/modules/sub/config core.worktree \"$PWD/{place}\""
        )
    });
    let mut cases: Vec<_> = lines
        .iter()
        .map(|line| (&**line, "modules/sub/config"))
        .collect();
    cases.extend([
        (
            "git worktree add -q .git/hooks/tree side",
            "worktrees/tree/gitdir",
        ),
        ("rm sub/.git", "sub/.git"),
    ]);
    needs_the_flag(world, start, &cases);
}

for_each_user!(a_sensitive_file_that_only_git_has_needs_the_flag);
fn a_sensitive_file_that_only_git_has_needs_the_flag(world: &World) {
    let named = "own/post-checkout (staged or committed)";
    let ways = [
        "rm -r own",
        "git commit -qm hook; git rm -qrf own",
        "git stash -q",
        "git reset -q; git stash -qu",
        "git switch -qc other; git commit -qm hook; git switch -q main",
    ];
    let lines = ways.map(|way| format!("mkdir own; touch own/post-checkout; git add own; {way}"));
    let mut cases: Vec<_> = lines.iter().map(|line| (&**line, named)).collect();
    cases.extend([
        ("touch .envrc; git add .envrc; rm .envrc", ".envrc (staged"),
        ("git replace HEAD side", ".git (staged"),
        ("git update-index --split-index", ".git/index"),
    ]);
    needs_the_flag(world, "git config core.hooksPath own", &cases);
}

for_each_user!(the_users_own_version_can_be_committed);
fn the_users_own_version_can_be_committed(world: &World) {
    let Some(project) = Project::new(world, "echo own > .envrc") else {
        return;
    };
    let listed = "--include-sensitive: .envrc\n";
    project.confined(&[], "commit .envrc other; echo own > .envrc");
    world.diff(&[]).stdout_has(listed);
    project.confined(&[], "commit .envrc own");
    world.diff(&[]).never_shows(listed);
    world.apply(&[]).succeeds().says_nothing();
    project.host("git show HEAD:.envrc").prints("own\n");
}

/// Gives the index a cached tree that is another commit's, and an extension of no known kind.
const FORGE: &str = r#"
import hashlib, struct, subprocess
tree = lambda name: bytes.fromhex(subprocess.getoutput(f'git rev-parse {name}^{{tree}}'))
index = open('.git/index', 'rb').read()[:-20].replace(tree('main'), tree('side'))
index += b'ZZZZ' + struct.pack('>I', 4) + b'junk'
open('.git/index', 'wb').write(index + hashlib.sha1(index).digest())
"#;

for_each_user!(only_the_entries_of_an_index_are_applied);
fn only_the_entries_of_an_index_are_applied(world: &World) {
    let start = "git config index.threads 2";
    let Some(project) = Project::new(world, start).filter(|_| installed(&["python3"])) else {
        return;
    };
    world.write("forge", FORGE);
    let look = "grep -aoE 'IEOT|ZZZZ' .git/index || :; git ls-tree --name-only $(git write-tree)";
    let line = "commit g 1; python3 forge";
    let forged = project.confined(
        &[],
        &format!("{line}; cp .git/index /tmp/i; {look}; cp /tmp/i .git/index"),
    );
    forged.prints("IEOT\nZZZZ\nf\ng\nh\n");
    world.apply(&[]).succeeds();
    project.host(look).prints("f\ng\n");
    project
        .host("git fsck --no-dangling; git status -s")
        .prints("?? forge\n");
}

for_each_user!(a_nested_repositorys_hooks_path_is_sensitive);
fn a_nested_repositorys_hooks_path_is_sensitive(world: &World) {
    let start = "git init -q nested; git -C nested config core.hooksPath own";
    let Some(project) = Project::new(world, start) else {
        return;
    };
    project.confined(
        &[],
        "mkdir own nested/own; touch own/pre-push nested/own/pre-push",
    );
    let applied = world.apply(&[]).succeeds();
    applied.stderr_has("may run or trust: nested/own/pre-push;");
    assert!(world.exists("own/pre-push") && !world.exists("nested/own"));
}
