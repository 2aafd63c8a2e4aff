//! Ignored and sensitive files are applied only when asked for.

use super::notes;
use crate::support::{World, installed};

for_each_user!(ignored_files_need_a_flag_or_their_path);
fn ignored_files_need_a_flag_or_their_path(world: &World) {
    world.write(".gitignore", "target/\n*.log\n!kept.log\n");
    world.draft(
        &[],
        "mkdir src target; touch src/a src/a.log kept.log target/x target/y",
    );
    let ran = world.apply(&["--", "."]).succeeds();
    ran.stderr_has("3 changes that git ignores: src/a.log, target; add --include-ignored");
    world.host("find * | xargs").prints("kept.log src src/a\n");

    world.apply(&["--", "target"]).succeeds();
    assert!(world.exists("target/y") && !world.exists("src/a.log"));
    world.apply(&["--include-ignored"]).succeeds();
    assert!(world.exists("src/a.log") && world.drafts().is_empty());
}

for_each_user!(a_tracked_file_is_never_ignored);
fn a_tracked_file_is_never_ignored(world: &World) {
    if !installed(&["git"]) {
        return;
    }
    world.host("mkdir dist; touch dist/tracked");
    world.git_init();
    world.host("echo dist > .git/info/exclude");
    world.draft(
        &[],
        "echo x | tee dist/tracked dist/forced dist/output; git add -f dist/forced",
    );
    assert_eq!(
        world.changes(&[]),
        ["added dist/forced", "modified dist/tracked"]
    );
}

for_each_user!(a_drafts_own_rules_fold_only_its_own_files);
fn a_drafts_own_rules_fold_only_its_own_files(world: &World) {
    world.write("src/main", "old");
    world.draft(&[], "mkdir venv; touch venv/x; echo '*' | tee venv/.gitignore src/.gitignore; echo new > src/main");
    assert_eq!(
        world.changes(&[]),
        ["added src/.gitignore", "modified src/main"]
    );
    world
        .diff(&[])
        .stdout_has("# git-ignored: 2 added in venv\n");
}

const SENSITIVE: &[&str] = &[
    ".git/hooks/pre-commit",
    ".git/config",
    ".git/info/attributes",
    ".git/objects/info/alternates",
    ".git/modules/m/refs/config",
    "stockade.toml",
    "sub/.envrc",
    ".VSCode/tasks.json",
    ".claude/settings.json",
    ".mcp.json",
    "nested/.git/config",
    "bare/config",
    "own-hooks/pre-push",
    "linked-settings",
];

for_each_user!(sensitive_files_are_listed_and_need_their_flag);
fn sensitive_files_are_listed_and_need_their_flag(world: &World) {
    if !installed(&["git"]) {
        return;
    }
    world.host("mkdir bare; touch bare/HEAD linked-settings; ln -s linked-settings .envrc");
    world.git_init();
    world.host("git config core.hooksPath own-hooks");
    let write = |path: &&str| format!("mkdir -p $(dirname {path}); echo '# drafted' >> {path}\n");
    world.draft(
        &[],
        &format!(
            "touch plain\n{}",
            SENSITIVE.iter().map(write).collect::<String>()
        ),
    );

    world
        .apply(&["--json", "--", "plain", "stockade.toml"])
        .refusal("E_SANDBOX_DENIED");
    assert!(!world.exists("plain"));
    let (diff, applied) = (
        world.diff(&[]).succeeds(),
        world.apply(&["--include-ignored"]).succeeds(),
    );
    let listed = diff
        .stdout
        .lines()
        .find(|line| line.starts_with("# sensitive"))
        .unwrap();
    for path in SENSITIVE {
        assert!(
            listed.contains(path) && applied.stderr.contains(path),
            "{path}: {diff}{applied}"
        );
    }
    world
        .host("ls plain; grep -rl drafted . || true")
        .prints("plain\n");

    world
        .diff(&["--", ".git/hooks"])
        .stdout_has("# +# drafted\n");
    world.apply(&["--include-sensitive"]).succeeds();
    world
        .host("grep -rl drafted . | wc -l")
        .prints(&format!("{}\n", SENSITIVE.len()));
}

for_each_user!(the_git_directory_is_not_removed_or_redirected_unasked);
fn the_git_directory_is_not_removed_or_redirected_unasked(world: &World) {
    if !installed(&["git"]) {
        return;
    }
    world.git_init();
    let before = world.snapshot();
    for line in [
        "rm -rf .git",
        "rm -rf .git; echo 'gitdir: x' > .git",
        "rm -rf .git; ln -s x .git",
        "ln -s /x .git/refs/link",
    ] {
        world.draft(&[], line);
        world
            .apply(&[])
            .succeeds()
            .stdout_has("applied nothing")
            .stderr_has("--include-sensitive");
        world.snapshot().assert_is(&before);
    }
}

for_each_user!(writing_in_place_protects_and_reports_sensitive_files);
fn writing_in_place_protects_and_reports_sensitive_files(world: &World) {
    if !installed(&["git"]) {
        return;
    }
    world.write("sub/.envrc", "old");
    world.git_init();
    let in_place = ["--write", "."];
    for line in [
        "echo x >> .git/config",
        "touch .git/hooks/pre-commit",
        "echo x > sub/.envrc",
        "rm sub/.envrc",
    ] {
        world.sh(&in_place, line).fails();
    }
    assert_eq!(world.read("sub/.envrc"), "old");

    let result = world.result(
        &in_place,
        "touch plain && git add plain && git commit -qm in-place",
    );
    assert!(
        result["exit_code"] == 0 && notes(&result) == "null",
        "{result}"
    );
    world
        .sh(&in_place, "mkdir .vscode; touch sub/stockade.toml")
        .succeeds()
        .stderr_has("review them: .vscode, sub/stockade.toml");
}
