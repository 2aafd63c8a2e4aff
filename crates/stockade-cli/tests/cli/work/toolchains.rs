//! Real compilers, package managers and test runners.

use std::path::Path;

use crate::support::{Toolchain, World, checkout, installed, skip};

on_both_backends!(cargo_tests_with_a_crate_that_is_cached_but_not_unpacked);
fn cargo_tests_with_a_crate_that_is_cached_but_not_unpacked(world: &World) {
    let Some(rust) = Toolchain::rust(world) else {
        return;
    };
    // Stockade itself depends on itoa, so it is in the cache.
    let manifest = "[package]\nname = 'demo'\nedition = '2021'\n[dependencies]\nitoa = '1'\n";
    world.write("Cargo.toml", manifest);
    let test = r#"#[test] fn formats() { assert_eq!(itoa::Buffer::new().format(42), "42") }"#;
    world.write("src/lib.rs", test);
    let cargo_home = world.in_home(".cargo");
    let before = world.fingerprint(&cargo_home);

    let cargo = world.stockade(&["run", "--", "cargo", "test", "--offline"]);
    let ran = rust.equip(cargo).run();
    ran.succeeds().stdout_has("test formats ... ok");
    assert_eq!(world.fingerprint(&cargo_home), before);
    assert!(!world.exists("target") && !world.exists("Cargo.lock"));
}

on_both_backends!(stockade_builds_and_tests_its_own_policy_crate);
fn stockade_builds_and_tests_its_own_policy_crate(world: &World) {
    let Some(rust) = Toolchain::rust(world) else {
        return;
    };
    let sources = ["Cargo.toml", "Cargo.lock", "crates"].map(|name| checkout().join(name));
    let copy = world.program("cp").args(["-r", "-t", "."]).args(sources);
    copy.run().succeeds();

    let cargo = world.stockade(&["run", "--", "cargo", "test", "--offline"]);
    let ran = rust.equip(cargo).args(["-p", "stockade-policy"]).run();
    ran.succeeds().stdout_has("reads_sizes ... ok");
    assert!(!world.exists("target"));
}

on_both_backends!(a_venv_and_pytest_work_through_pyenv_shims);
fn a_venv_and_pytest_work_through_pyenv_shims(world: &World) {
    let Some(pyenv) = Toolchain::pyenv() else {
        return;
    };
    let wheels = Path::new(env!("CARGO_TARGET_TMPDIR")).join("wheels");
    if !wheels.exists() {
        return skip("pytest's wheels are missing; scripts/test fetches them");
    }
    let copy = world.program("cp").args(["-r", "-t", "."]).args([wheels]);
    copy.run().succeeds();
    let test = "def test_files(tmp_path):\n    assert (tmp_path / 'a').write_text('abc') == 3\n";
    world.write("test_demo.py", test);

    let line = "command -v python3 && python3 -m venv .venv &&
        .venv/bin/pip install -q --no-index --find-links wheels pytest && .venv/bin/pytest -q";
    let ran = pyenv.equip(world.shell(&[], line)).run().succeeds();
    ran.stdout_has("/shims/python3").stdout_has("1 passed");
    assert!(!world.exists(".venv"));
}

on_both_backends!(a_venv_that_was_made_outside_works_inside);
fn a_venv_that_was_made_outside_works_inside(world: &World) {
    let Some(pyenv) = Toolchain::pyenv() else {
        return;
    };
    let venv = ["-c", "python3 -m venv --without-pip .venv"];
    pyenv.equip(world.program("sh").args(venv)).run().succeeds();
    let python = world.shell(
        &[],
        "python -c 'import os, sys; print(os.path.relpath(sys.prefix))'",
    );
    let activated = pyenv.equip(python).path_first(&world.path(".venv/bin"));
    activated.run().prints(".venv\n");
}

on_both_backends!(npm_installs_a_local_package_and_runs_scripts);
fn npm_installs_a_local_package_and_runs_scripts(world: &World) {
    if !installed(&["node", "npm"]) {
        return;
    }
    let tool = r#"{"name": "tool", "version": "1.0.0", "bin": {"tool": "main.js"}}"#;
    world.write("tool/package.json", tool);
    world.write("tool/main.js", "#!/usr/bin/env node\nconsole.log(6 * 7)\n");
    let package = r#"{"scripts": {"test": "tool"}, "dependencies": {"tool": "file:tool"}}"#;
    world.write("package.json", package);

    let line = "export npm_config_update_notifier=false
        npm install --offline --no-audit --silent && npm test --silent";
    world.shell(&[], line).slow().run().prints("42\n");
    assert!(!world.exists("node_modules") && !world.exists(&world.in_home(".npm")));
}

on_both_backends!(make_builds_with_gcc_and_rebuilds_nothing_that_is_current);
fn make_builds_with_gcc_and_rebuilds_nothing_that_is_current(world: &World) {
    if !installed(&["make", "gcc"]) {
        return;
    }
    world.write("a.c", "int answer(void) { return 42; }\n");
    let main = "#include <stdio.h>\nint answer(void);\nint main() { printf(\"%d\", answer()); }\n";
    world.write("main.c", main);
    world.write("Makefile", "CC = gcc\nmain: main.o a.o\n");

    world.sh(&[], "make -s -j2 && ./main").prints("42");
    assert!(!world.exists("main"));
    world.run(&[], &["make", "--question"]).fails();
    world.host("make -s");
    world.run(&[], &["make", "--question"]).succeeds();
}

const CACHED: [&str; 11] = [
    ".cargo/registry/cache/file",
    ".rustup/toolchains/stable/file",
    ".pyenv/versions/3/file",
    ".local/share/uv/python/file",
    ".cache/pip/file",
    "miniconda3/pkgs/file",
    ".nvm/versions/node/file",
    ".npm/_cacache/file",
    "go/pkg/mod/file",
    ".m2/repository/file",
    ".gradle/caches/file",
];

for_each_user!(toolchains_in_the_home_are_writable_on_a_copy_that_is_never_kept);
fn toolchains_in_the_home_are_writable_on_a_copy_that_is_never_kept(world: &World) {
    for path in CACHED {
        world.write(&world.in_home(path), "old");
    }
    let before = world.fingerprint(&world.home);
    let line = format!(
        "cd; for f in {}; do cat $f && printf new > $f && cat $f && touch $f.2 || exit; done",
        CACHED.join(" ")
    );
    for _ in 0..2 {
        let run = world.shell(&["--json"], &line).env_remove("XDG_CACHE_HOME");
        let result = run.run().succeeds().json();
        assert_eq!(result["stdout"], "oldnew".repeat(CACHED.len()));
        assert_eq!(result["changes"]["paths"], serde_json::json!([]));
    }
    let after = world.fingerprint(&world.home);
    // Stockade's own cache is in this home too, for want of XDG_CACHE_HOME.
    let files = |listing: &str| -> Vec<String> {
        let lines = listing.lines().filter(|line| line.contains("/file"));
        lines.map(str::to_owned).collect()
    };
    assert_eq!(files(&after), files(&before));
}

on_both_backends!(a_toolchain_that_a_variable_locates_is_found);
fn a_toolchain_that_a_variable_locates_is_found(world: &World) {
    let tool = world.write_script(&world.in_outside("bin/tool"), "ls $CARGO_HOME/bin/");
    let tool = || world.stockade(&["run", "--", &tool]);
    let located = tool().env("CARGO_HOME", &world.outside).run();
    located.prints("tool\n");
    tool().run().exits(127);
}

on_both_backends!(a_toolchain_behind_a_symlink_is_found);
fn a_toolchain_behind_a_symlink_is_found(world: &World) {
    world.write_script(&world.in_outside("cargo/bin/tool"), "echo found");
    world.host(&format!("ln -s {}/cargo ~/.cargo", world.outside));
    let run = world.stockade(&["run", "--", "tool"]);
    let ran = run.path_first(&world.in_home(".cargo/bin")).run();
    ran.prints("found\n");
}
