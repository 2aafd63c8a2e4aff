//! A recovery names the package that a file belongs to, and nothing personal.

use super::follow::{BACKENDS, follow, follow_on_both, follow_refusal, follow_with};
use super::recovery_args;
use crate::support::{SECRET, Toolchain, World, installed};

/// A program that reads a file of its installation, as Go's does. Returns the installation.
fn sdk(world: &World, path: &str) -> String {
    let top = world.in_home(path);
    world.write(&format!("{top}/src/fmt"), "built\n");
    world.write(&format!("{top}/VERSION"), "1");
    world.write_script(&format!("{top}/bin/og"), r#"cat "${0%/*}/../src/fmt""#);
    top
}

for_each_user!(an_installation_is_named_however_its_program_is_started);
fn an_installation_is_named_however_its_program_is_started(world: &World) {
    let top = &sdk(world, "kits/og 1.2");
    for line in [
        format!("'{top}/bin/og'"),
        format!("sh -c \"'{top}/bin/og'\""),
        "~/kits/'og 1.2'/bin/og".into(),
        format!("'{top}/bin/og' | cat"),
    ] {
        follow_on_both(world, &line, &["--read", top], "built\n");
    }
    for backend in BACKENDS {
        follow_refusal(world, &backend, &format!("{top}/bin/og")).prints("built\n");
    }
}

for_each_user!(a_program_that_only_the_commands_own_path_finds);
fn a_program_that_only_the_commands_own_path_finds(world: &World) {
    let top = &sdk(world, "kits/og");
    for line in [
        "PATH=~/kits/og/bin:$PATH og",
        "export PATH=\"$HOME/kits/og/bin:$PATH\"; sh -c og; true",
        "PATH=$PATH:${HOME}/kits/og/bin env og",
    ] {
        follow_on_both(world, line, &["--read", top], "built\n");
    }
    for backend in BACKENDS {
        let result = world.result(&backend, "PATH=~/kits/og/bin:$PATH absent");
        assert_eq!(recovery_args(&result), [[""; 0]; 0]);
    }
}

for_each_user!(an_npm_prefix_is_named_without_its_token);
fn an_npm_prefix_is_named_without_its_token(world: &World) {
    let prefix = &world.in_home("node-things");
    let modules = format!("{prefix}/lib/node_modules");
    world.write(&format!("{modules}/hoisted/index.js"), "console.log('ran')");
    world.write(&format!("{modules}/tool/package.json"), "{}");
    let source = "#!/usr/bin/env node\nrequire('hoisted')";
    world.chmod(
        &world.write(&format!("{modules}/tool/bin/cli.js"), source),
        0o755,
    );
    world.host("cd ~/node-things; mkdir bin; ln -s ../lib/node_modules/tool/bin/cli.js bin/tool");
    let token = &world.decoy(&format!("{prefix}/etc/npmrc"));
    let flags = ["--read", prefix, "--hide", token];
    for program in [
        format!("{prefix}/bin/tool"),
        format!("node {modules}/tool/bin/cli.js"),
    ] {
        follow_on_both(world, &program, &flags, "ran\n");
    }
    let line = format!("cat {token}");
    world.sh(&flags, &line).fails().never_shows(SECRET);
    world.sh(&flags[..2], &line).prints(SECRET);
}

for_each_user!(every_dependency_by_path_is_named_at_once);
fn every_dependency_by_path_is_named_at_once(world: &World) {
    let Some(rust) = Toolchain::rust(world) else {
        return;
    };
    for (name, needs) in [
        ("project", &["sib", "other"][..]),
        ("sib", &["deeper"]),
        ("other", &[]),
        ("deeper", &[]),
        ("unused", &[]),
    ] {
        let needs = needs
            .iter()
            .map(|it| format!("{it} = {{ path = \"../{it}\" }}\n"));
        let manifest =
            format!("[package]\nname = \"{name}\"\nedition = \"2021\"\n[dependencies]\n");
        world.write(
            &format!("../{name}/Cargo.toml"),
            manifest + &String::from_iter(needs),
        );
        world.write(&format!("../{name}/src/lib.rs"), "");
    }
    for backend in BACKENDS {
        let run = |more: &[&str]| world.stockade(&["run"]).args(backend).args(more);
        let mut flags =
            follow_with(|more| rust.equip(run(more).args(["cargo", "check", "--offline"]))).flags;
        flags.retain(|word| word != "--read");
        flags.sort();
        assert_eq!(
            flags,
            ["deeper", "other", "sib"].map(|it| world.in_home(it))
        );
    }
}

for_each_user!(a_dependency_that_is_missed_as_a_directory_brings_the_others);
fn a_dependency_that_is_missed_as_a_directory_brings_the_others(world: &World) {
    world.write("go.mod", "replace a => ../a\nreplace b => ../b\n");
    let [a, b, c] = ["a", "b", "c"].map(|name| {
        world.write(&format!("../{name}/go.mod"), "");
        world.in_home(name)
    });
    let line = "ls ../a && ls ../b";
    follow_on_both(
        world,
        line,
        &["--read", &a, "--read", &b],
        "go.mod\ngo.mod\n",
    );
    follow_on_both(world, "ls ../c", &["--read", &c], "go.mod\n");
}

for_each_user!(a_python_package_is_named_however_it_is_found);
fn a_python_package_is_named_however_it_is_found(world: &World) {
    let top = &world.in_home("shapes");
    world.write("../shapes/pyproject.toml", "");
    world.write("../shapes/src/round/__init__.py", "from . import area");
    world.write("../shapes/src/round/area.py", "print('round')");
    world.write("../shapes/src/main.py", "import round");
    world.host("python3 -m venv --without-pip .venv; cd .venv/lib/*/site-packages; echo ~/shapes/src > shapes.pth");
    for line in [
        "python3 ../shapes/src/main.py",
        "PYTHONPATH=../shapes/src python3 -c 'import round.area'",
        "PYTHONPATH=~/shapes/src python3 -m round.area 2>&1 | tail -n 1; exit ${PIPESTATUS[0]}",
        ".venv/bin/python -c 'import round'",
    ] {
        follow_on_both(world, line, &["--read", top], "round\n");
    }
    world.write("../scripts/main.py", "import helper");
    world.write("../scripts/helper.py", "print('helped')");
    let flags = ["--read", &world.in_home("scripts")];
    follow_on_both(world, "python3 ~/scripts/main.py", &flags, "helped\n");
}

for_each_user!(a_linked_node_package_is_named);
fn a_linked_node_package_is_named(world: &World) {
    world.write("../sib/package.json", r#"{"main": "lib/main.js"}"#);
    world.write("../sib/lib/main.js", "console.log('linked')");
    world.host("mkdir node_modules; ln -s ../../sib node_modules/sib");
    let flags = ["--read", &world.in_home("sib")];
    for name in ["sib", "../sib/lib/main"] {
        follow_on_both(
            world,
            &format!("node -e \"require('{name}')\""),
            &flags,
            "linked\n",
        );
    }
}

for_each_user!(a_sibling_repository_is_named_without_its_secrets);
fn a_sibling_repository_is_named_without_its_secrets(world: &World) {
    if !installed(&["make"]) {
        return;
    }
    world.write("../sib/make/rules", "include ../sib/make/more");
    world.write("../sib/make/more", "all: ; @echo first");
    world.host("cd ../sib; git init -q; git add -A; git commit -qm first");
    let (top, secret) = (
        world.in_home("sib"),
        world.decoy(&world.in_home("sib/.env")),
    );
    for line in ["git -C ../sib log --format=%s", "make -f ../sib/make/rules"] {
        follow_on_both(world, line, &["--read", &top, "--hide", &secret], "first\n");
    }
}

for_each_user!(a_scripts_interpreter_comes_with_it);
fn a_scripts_interpreter_comes_with_it(world: &World) {
    let (top, far) = (&sdk(world, "kits/og"), &world.in_home("tools"));
    world.host("cp /bin/sh ~/kits/og/bin/shell");
    for script in ["script", "../tools/bin/script"] {
        world.chmod(
            &world.write(script, format!("#!{top}/bin/shell\necho ran")),
            0o755,
        );
    }
    follow_on_both(world, "./script", &["--read", top], "ran\n");
    let line = format!("{far}/bin/script");
    follow_on_both(world, &line, &["--read", far, "--read", top], "ran\n");
    for backend in BACKENDS {
        follow_refusal(world, &backend, "./script").prints("ran\n");
    }
}

for_each_user!(nothing_personal_is_named_whole);
fn nothing_personal_is_named_whole(world: &World) {
    world.host(
        "for top in ~ ~/.config ~/.password-store ~/.fly; do git init -q $top; done; git init -q",
    );
    world.write("../package.json", "{}");
    for (path, named) in [
        ("bin/tool", "bin"),
        ("tool", "tool"),
        (".local/sbin/tool", ".local/sbin"),
        (".fly/bin/tool", ".fly/bin"),
        (".config/tool", ".config/tool"),
        (".config/app/tool", ".config/app/tool"),
        (".password-store/bin/tool", ".password-store/bin/tool"),
        ("Downloads/tool", "Downloads/tool"),
    ] {
        let tool = world.write_script(&world.in_home(path), "echo ran");
        follow_on_both(world, &tool, &["--read", &world.in_home(named)], "ran\n");
    }
    let key = world.decoy(&world.in_home(".ssh/key"));
    for backend in BACKENDS {
        for line in ["ls ~/.ssh", "ls ~/.fly", "echo > ~/.ssh/known_hosts"] {
            let result = world.result(&backend, line);
            assert_eq!(recovery_args(&result), [[""; 0]], "{result}");
        }
        follow(world, &backend, "cat ~/.ssh/key").advised(&["--read", &key]);
    }
}

for_each_user!(a_trace_names_the_package_too);
fn a_trace_names_the_package_too(world: &World) {
    let top = &sdk(world, "kits/og");
    let program = format!("{top}/bin/og 2>&-");
    let trace = |more: &[&str]| world.stockade(&["trace"]).args(more);
    let followed = follow_with(|more| trace(more).args(["--", "sh", "-c", &program]));
    followed.advised(&["--read", top]).printed("built\n");
}
