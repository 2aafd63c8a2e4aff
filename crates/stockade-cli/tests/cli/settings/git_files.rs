//! The files that git's settings name.

use super::{BACKENDS, EVERYTHING, agrees, configure_git, in_home};
use crate::support::{SECRET, World};

const STAGED: &str = "git add -A && git ls-files";

for_each_user!(what_is_ignored_everywhere_is_not_staged);
fn what_is_ignored_everywhere_is_not_staged(world: &World) {
    world.git_init();
    for name in [".env", "a.log", "b.tmp"] {
        world.write(name, "");
    }
    let line = "git add -An";
    in_home(world, "dotfiles/git/ignore", ".env");
    world.host("mkdir ~/.config; ln -s ../dotfiles/git ~/.config/git");
    in_home(world, ".config/git/config", "[own]\nkey = beside");
    agrees(world, &[], line, "add 'a.log'\nadd 'b.tmp'\n");
    world.write(&world.in_outside("git/ignore"), "*.log");
    agrees(
        world,
        &[("XDG_CONFIG_HOME", &world.outside)],
        line,
        "add '.env'\nadd 'b.tmp'\n",
    );

    let absolute = in_home(world, ".ignore file", "*.tmp");
    for path in [
        "~/.ignore file",
        &absolute,
        &world.write(&world.in_outside("ignore"), "*.tmp"),
    ] {
        configure_git(world, &format!("[core]\nexcludesFile = {path}"));
        agrees(world, &[], line, "add '.env'\nadd 'a.log'\n");
    }
}

for_each_user!(attributes_templates_and_hooks_apply);
fn attributes_templates_and_hooks_apply(world: &World) {
    in_home(world, ".config/git/attributes", "*.bin own=set");
    in_home(world, ".message", "from the template\n");
    in_home(world, ".template/info/exclude", "templated\n");
    world.write_script(&world.in_home("dotfiles/hook"), "echo hooked >> \"$1\"");
    world.host("mkdir ~/.hooks; ln -s ../dotfiles/hook ~/.hooks/commit-msg");
    configure_git(
        world,
        "[commit]\ntemplate = ~/.message\n[init]\ntemplateDir = ~/.template\n[core]\nhooksPath = ~/.hooks",
    );
    let line = "git init -q; git check-attr own a.bin; git check-ignore templated
        GIT_EDITOR='sed -i s/from/by/' git commit -q --allow-empty; git log --format=%B | grep .";
    agrees(
        world,
        &[],
        line,
        "a.bin: own: set\ntemplated\nby the template\nhooked\n",
    );
    for backend in BACKENDS {
        world
            .sh(
                &backend,
                "echo x >> ~/.hooks/commit-msg || touch ~/.hooks/new",
            )
            .fails();
    }
}

for_each_user!(a_hidden_file_of_settings_stays_hidden);
fn a_hidden_file_of_settings_stays_hidden(world: &World) {
    world.git_init();
    let mark = |name: &str| format!("mark-of-{name}");
    configure_git(
        world,
        &format!(
            "[own]\na = {}\n[include]\npath = ~/more\n[core]\nexcludesFile = ~/.ignore",
            mark("top")
        ),
    );
    in_home(
        world,
        "dotfiles/more",
        format!("[own]\nb = {}", mark("more")),
    );
    in_home(world, "dotfiles/ignore", mark("ignore"));
    in_home(world, ".config/git/ignore", mark("default"));
    in_home(world, ".npmrc", format!("tag={}", mark("npm")));
    in_home(
        world,
        ".cargo/config",
        format!("alias.own = '{}'", mark("cargo")),
    );
    world.host("cd; mv .gitconfig dotfiles/top; ln -s dotfiles/top .gitconfig; ln -s dotfiles/more .; ln -s dotfiles/ignore .ignore");
    let line = format!("git status -s || exit; {EVERYTHING}");
    for backend in BACKENDS {
        let shown = world.sh(&backend, &line).succeeds();
        for (name, hidden) in [
            ("top", "~/.gitconfig"),
            ("top", "~/dotfiles"),
            ("more", "~/more"),
            ("more", "~/dotfiles/m*"),
            ("ignore", "~/.ignore"),
            ("default", "~/.config"),
            ("npm", "~/.npmrc"),
            ("cargo", "~/.cargo/config"),
        ] {
            assert!(shown.stdout.contains(&mark(name)), "{name}: {shown}");
            let options = [&backend[..], &["--hide", hidden]].concat();
            world
                .sh(&options, &line)
                .succeeds()
                .never_shows(&mark(name));
        }
    }
}

for_each_user!(a_setting_does_not_open_the_way_to_a_secret);
fn a_setting_does_not_open_the_way_to_a_secret(world: &World) {
    world.git_init();
    world.decoy(&world.in_home(".ssh/own"));
    world.decoy(&world.in_home(".config/git/credentials"));
    world.decoy(&world.in_home("notes"));
    in_home(
        world,
        "own.pem",
        format!("-----BEGIN PRIVATE KEY-----\n{SECRET}"),
    );
    in_home(
        world,
        ".template/config",
        format!("[github]\ntoken = {SECRET}"),
    );
    in_home(
        world,
        "dotfiles/local",
        format!("[github]\ntoken = {SECRET}"),
    );
    world.host("ln -s ~/notes planted");
    let plain = world.read(&world.in_home(".gitconfig"));
    for (key, path) in [
        ("core.hooksPath", "~"),
        ("core.hooksPath", "~/.config"),
        ("core.hooksPath", "~/.config/git"),
        ("core.hooksPath", "~/dotfiles"),
        ("core.excludesFile", "~/dotfiles/local"),
        ("core.excludesFile", "~/.ssh/own"),
        ("core.excludesFile", "~/project/planted"),
        ("http.sslCAInfo", "~/own.pem"),
        ("init.templateDir", "~/.template"),
    ] {
        in_home(world, ".gitconfig", &plain);
        world.host(&format!("git config --global {key} '{path}'"));
        for backend in BACKENDS {
            let ran = world
                .sh(&backend, &format!("{STAGED}; {EVERYTHING}"))
                .never_shows(SECRET);
            ran.stdout_has("planted").stderr_has("is not used");
        }
    }
    let granted = ["--read", &world.in_home(".template")];
    world
        .sh(&granted, "git init -q new; cat new/.git/config")
        .stdout_has(SECRET)
        .never_shows("not used");
}

for_each_user!(a_file_that_the_command_can_write_names_nothing_outside_the_grant);
fn a_file_that_the_command_can_write_names_nothing_outside_the_grant(world: &World) {
    world.decoy(&world.in_home("notes"));
    world.write("settings", "[core]\nexcludesFile = ~/notes");
    configure_git(world, "[include]\npath = ~/project/settings");
    world.sh(&["--write", "."], "cat ~/notes").fails();
    world.sh(&[], "cat ~/notes").prints(SECRET);
}

as_unprivileged!(a_granted_file_is_shown_as_it_is_even_through_a_link);
fn a_granted_file_is_shown_as_it_is_even_through_a_link(world: &World) {
    configure_git(world, &format!("[github]\ntoken = {SECRET}"));
    world.host("cd; mkdir dotfiles; mv .gitconfig dotfiles/top; ln -s dotfiles/top .gitconfig");
    let (path, line) = (world.in_home(".gitconfig"), "git config github.token");
    for backend in BACKENDS {
        let granted = [&backend[..], &["--read", &path]].concat();
        world.sh(&backend, line).fails();
        world.sh(&granted, line).stdout_has(SECRET);
        let set_aside = world
            .shell(&granted, line)
            .env("GIT_CONFIG_GLOBAL", "/dev/null");
        set_aside.run().fails();
    }
}
