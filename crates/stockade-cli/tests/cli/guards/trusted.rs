//! What the host runs or trusts stays read-only under every `--write`, unless it is named.

use serde_json::json;

use super::BACKENDS;
use crate::drafts::notes;
use crate::support::{SECRET, World};

for_each_user!(hiding_what_is_around_the_workspace_lifts_no_guard);
fn hiding_what_is_around_the_workspace_lifts_no_guard(world: &World) {
    world.git_init();
    let line = "echo x > .git/hooks/decoy";
    let hidden = [&["--hide", ".."][..], &["--hide", &world.root], &[]];
    let shown = [&[][..], &["--read", &world.root], &["--write", &world.root]];
    for (hidden, shown) in hidden
        .into_iter()
        .flat_map(|it| shown.map(|also| (it, also)))
    {
        let options = [hidden, shown, &["--write", "."]].concat();
        world.sh(&options, "touch file").succeeds();
        world.sh(&options, line).fails();
        world
            .sh(&[&options, &BACKENDS[1][..]].concat(), line)
            .exits(125);
        assert!(!world.exists(".git/hooks/decoy"), "{options:?}");
    }
    let named = ["--hide", "..", "--write", ".", "--write", ".git/hooks"];
    world.sh(&named, line).succeeds();
    assert!(world.exists(".git/hooks/decoy"));
}

for_each_user!(trusted_files_are_guarded_under_any_write);
fn trusted_files_are_guarded_under_any_write(world: &World) {
    world.host("cd ../../outside; git init -q other; git init -q --bare bare.git");
    for (tree, trusted) in [
        ("../.claude", "settings.json"),
        ("../.codex", "config.toml"),
        ("../.cargo", "config.toml"),
        ("../.local", "bin/tool"),
        ("../notes", "deep/er/.envrc"),
        ("../../outside/other", ".git/hooks/pre-commit"),
        ("../../outside/other/.git", "config"),
        ("../../outside/bare.git", "hooks/update"),
    ] {
        let file = world.write(&format!("{tree}/{trusted}"), "");
        let (change, other) = (format!("echo '#' > {file}"), format!("touch {tree}/other"));
        world.sh(&["--write", tree], &other).succeeds();
        world.sh(&["--write", tree], &change).fails();
        let replace = format!("cd {tree}; mv {} aside", trusted.split('/').next().unwrap());
        world.sh(&["--write", tree], &replace).fails();
        let landlock = [&BACKENDS[1][..], &["--json", "--write", tree]].concat();
        let refusal = world.sh(&landlock, &change).refusal("E_UNENFORCEABLE");
        assert_eq!(world.read(&file), "", "{file}");

        let recovery = refusal["recovery"].as_str().unwrap();
        let flags = recovery.split_once(" with ").unwrap().1.split(',').next();
        let flags = Vec::from_iter(flags.unwrap().split(' '));
        for backend in BACKENDS {
            world.write(&file, "");
            let options = [&backend[..], &["--write", tree], &flags].concat();
            world.sh(&options, &change).succeeds();
            assert_eq!(world.read(&file), "#\n");
        }
    }
}

for_each_user!(a_new_trusted_file_under_any_write_is_named);
fn a_new_trusted_file_under_any_write_is_named(world: &World) {
    let tree = world.mkdir(&world.in_home(".claude"));
    for backend in BACKENDS {
        let options = [&backend[..], &["--write", &tree]].concat();
        let quiet = world.result(&options, &format!("touch {tree}/history.jsonl"));
        assert_eq!(quiet["changes"]["notes"], json!(null));
        let result = world.result(&options, &format!("echo {{}} > {tree}/settings.json"));
        assert!(notes(&result).contains(".claude/settings.json"), "{result}");
        world.host(&format!("rm {tree}/settings.json"));
    }
}

for_each_user!(remembered_listings_never_lose_a_trusted_file);
fn remembered_listings_never_lose_a_trusted_file(world: &World) {
    world.host("mkdir -p a/old b/new c/moved; touch a/old/.envrc; seq 600 | (cd b; xargs touch)");
    // A directory is remembered once it has not changed for two seconds.
    std::thread::sleep(std::time::Duration::from_millis(2100));
    let write = ["--write", "."];
    let is_guarded = |file: &str| {
        world.sh(&write, &format!("echo x > {file}")).fails();
        assert_eq!(world.read(file), "", "{file}");
    };
    is_guarded("a/old/.envrc");
    let stored = format!("{}/stockade/listings", world.cache);
    world.host(&format!(
        "case $(stat -fc %T .) in ext*|xfs|btrfs|tmpfs) grep -q envrc {stored}/*; esac"
    ));
    is_guarded("a/old/.envrc");

    // The modification times are put back, as an archiver would.
    world.host("touch -r b/new ../then; touch b/new/.envrc; touch -r ../then b/new");
    is_guarded("b/new/.envrc");
    world.host("mv c/moved c/aside; mv a/old c/moved");
    is_guarded("c/moved/.envrc");

    world.host(&format!(
        "mkdir -p {stored}; for file in {stored}/*; do echo '[' > $file; done"
    ));
    is_guarded("b/new/.envrc");
    world.sh(&write, "echo x > b/new/plain").succeeds();
}

for_each_user!(a_guarded_file_that_is_named_can_be_replaced);
fn a_guarded_file_that_is_named_can_be_replaced(world: &World) {
    world.write("AGENTS.md", "old");
    let replace = "echo new > next && mv next AGENTS.md";
    world.sh(&["--write", "."], replace).fails();
    assert_eq!(world.read("AGENTS.md"), "old");
    let named = ["--write", ".", "--write", "AGENTS.md"];
    world.sh(&named, replace).succeeds();
    assert_eq!(world.read("AGENTS.md"), "new\n");
}

for_each_user!(another_workspace_in_a_batch_shows_no_hidden_guarded_file);
fn another_workspace_in_a_batch_shows_no_hidden_guarded_file(world: &World) {
    let file = world.decoy("private/.envrc");
    let line = json!({"id": 1, "arm": {"shell": {"text": format!("cat {file}")}}, "workspace": world.outside});
    let batch = |options: &[&str]| {
        let batch = world.stockade(&["batch", "--write", "."]).args(options);
        batch.feed(line.to_string())
    };
    batch(&[]).stdout_has(SECRET);
    batch(&["--hide", "private"]).never_shows(SECRET);
}

for_each_user!(the_users_configuration_can_be_neither_seen_nor_changed);
fn the_users_configuration_can_be_neither_seen_nor_changed(world: &World) {
    let base = world.mkdir(&world.in_home(".config"));
    let plant = format!("mkdir -p {base}/stockade && echo > {base}/stockade/config.toml");
    world.sh(&["--write", &base], &plant).fails();
    assert!(!world.exists(&format!("{base}/stockade/config.toml")));

    // A dotfile manager keeps the file elsewhere.
    let real = world.write(&world.in_outside("config.toml"), format!("# {SECRET}\n"));
    let beside = world.decoy(&world.in_outside("beside"));
    world.host(&format!("ln -s {real} {base}/stockade/config.toml"));
    let look = format!("cat {base}/stockade/config.toml; cat {real}");
    for backend in BACKENDS {
        let options = [&backend[..], &["--read", &base, "--read", &world.outside]].concat();
        world.sh(&options, &look).fails().never_shows(SECRET);
        world.sh(&options, &format!("cat {beside}")).prints(SECRET);
    }
    let write = ["--write", &world.outside];
    world.sh(&write, &format!("echo > {real}")).fails();
    assert!(world.read(&real).contains(SECRET));
    let named = ["--json", "--read", &format!("{base}/stockade")];
    world.sh(&named, "true").refusal("E_UNENFORCEABLE");

    world.host(&format!(
        "mv {base}/stockade ../moved; ln -s ../moved {base}/stockade"
    ));
    let relink = format!("rm {base}/stockade");
    (world.sh(&["--json", "--write", &base], &relink)).refusal("E_UNENFORCEABLE");
}

for_each_user!(what_gits_effective_settings_name_is_guarded_and_held_back);
fn what_gits_effective_settings_name_is_guarded_and_held_back(world: &World) {
    world.git_init();
    world.host("git init -q nested; echo nested > .git/info/exclude");
    for (setting, file) in [
        (
            "config core.hooksPath '~/project/hooks'",
            "hooks/pre-commit",
        ),
        ("config --global core.hooksPath .hooks", ".hooks/pre-commit"),
        ("config --global include.path '~/project/common'", "common"),
        (
            "config --global includeIf.onbranch:x.path project/later",
            "later",
        ),
        ("config filter.x.clean 'sh ./tools/clean'", "tools/clean"),
        ("config core.hooksPath .", "post-checkout"),
        (
            "-C nested config core.hooksPath ../shared",
            "shared/pre-push",
        ),
    ] {
        let line = format!("echo '# changed' > {file}");
        world.write(file, "");
        world.sh(&["--write", "."], &line).succeeds();
        world.write(file, "");
        world.host(&format!("git {setting}"));
        world.sh(&["--write", "."], &line).fails();
        if !setting.contains("nested") {
            world.draft(&[], &line);
            world.apply(&[]);
            assert_eq!(world.read(file), "", "{setting}");
            world.apply(&["--include-sensitive"]).succeeds();
            assert_eq!(world.read(file), "# changed\n");
        }
    }
}

for_each_user!(a_way_around_a_guard_is_named);
fn a_way_around_a_guard_is_named(world: &World) {
    world.git_init();
    world.host("mkdir -p own sub; rm -rf .git/hooks; ln -s ../own .git/hooks; ln -s x sub/.envrc");
    let run = |line| world.sh(&["--write", "."], line);
    run("touch own/pre-commit").fails();
    run("touch other").succeeds().never_shows("run or trust");
    for (line, named) in [
        ("rm .git/hooks; mkdir .git/hooks", ".git/hooks"),
        ("rm sub/.envrc; touch sub/.envrc", "sub/.envrc"),
        ("echo ../sub > .git/commondir", ".git/commondir"),
    ] {
        run(line).stderr_has(&format!("run or trust, so review them: {named}"));
    }
}

for_each_user!(a_run_that_outgrows_the_search_or_plants_a_step_says_so);
fn a_run_that_outgrows_the_search_or_plants_a_step_says_so(world: &World) {
    world.git_init();
    world.mkdir("sub");
    let said = |line: &str| {
        let result = world.shell(&["--json", "--write", "."], line).slow().run();
        result.json()["changes"]["notes"].to_string()
    };
    let step =
        "mkdir -p .git/rebase-merge; cd .git/rebase-merge; echo $0 > new; mv new git-rebase-todo";
    assert_eq!(said(&step.replace("$0", "pick 1234")), "null");
    assert!(said(&step.replace("$0", "exec true")).contains("git-rebase-todo"));
    assert!(said("seq 20001 | xargs touch").contains("no longer guarded"));
    assert_eq!(said("true"), "null");
}

for_each_user!(the_usual_configuration_is_guarded_while_another_is_in_use);
fn the_usual_configuration_is_guarded_while_another_is_in_use(world: &World) {
    let base = world.mkdir(&world.in_home(".config"));
    let plant = format!("mkdir -p {base}/stockade && echo > {base}/stockade/config.toml");
    let run = || {
        let shell = world.shell(&["--write", &base], &plant);
        shell.env("XDG_CONFIG_HOME", &world.outside).run()
    };
    run().succeeds().stderr_has(".config/stockade");
    run().fails();
}
