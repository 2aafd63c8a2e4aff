//! Under `linux_landlock` the copy is what runs, though it has another path.

use crate::support::World;

const SITE: &str = "$(echo $VENV/lib/*/site-packages)";

/// A package in `src`, installed in `venv` as pip's two kinds of editable install have it.
fn install(world: &World, venv: &str) {
    world.prefer_landlock();
    world.write("src/listed.py", "word = 'real'\n");
    world.write("lib/mapped.py", "word = 'real'\n");
    world.host(&format!(
        r#"VENV={venv}; python3 -m venv --without-pip $VENV; echo $PWD/src > {SITE}/__editable__.listed.pth
        echo "import sys; sys.path.append('$PWD/lib')" > {SITE}/__editable___mapped_finder.py
        echo import __editable___mapped_finder > {SITE}/__editable__.mapped.pth
        printf '#!%s\nimport sys, importlib; print(importlib.import_module(sys.argv[1]).word)' $VENV/bin/python > $VENV/bin/tool
        chmod +x $VENV/bin/tool"#
    ));
}

const EDIT: &str = "sed -i s/real/copy/ src/*.py lib/*.py";

for_each_user!(an_editable_install_in_the_workspace_imports_the_copy);
fn an_editable_install_in_the_workspace_imports_the_copy(world: &World) {
    install(world, &world.path(".venv"));
    let line = format!("{EDIT}; .venv/bin/tool listed; . .venv/bin/activate; tool mapped");
    world
        .sh(&["--env", "PYTHONDONTWRITEBYTECODE=1"], &line)
        .prints("copy\ncopy\n")
        .stderr_has("2 modified in");
    world.host(".venv/bin/tool mapped").prints("real\n");
}

for_each_user!(one_outside_imports_the_copy_or_fails);
fn one_outside_imports_the_copy_or_fails(world: &World) {
    let venv = world.in_outside("venv");
    install(world, &venv);
    let run = |name: &str| {
        let command = world.shell(&["--read", &venv], &format!("{EDIT}; tool {name}"));
        command.path_first(&format!("{venv}/bin")).run()
    };
    run("listed").prints("copy\n");
    run("mapped").fails().stderr_has("No module named");
}

for_each_user!(a_virtual_environment_that_was_made_inside_works_once_it_is_applied);
fn a_virtual_environment_that_was_made_inside_works_once_it_is_applied(world: &World) {
    world.prefer_landlock();
    let make = r#"python3 -m venv --without-pip env; printf '#!%s\nimport sys; print(sys.prefix)' $PWD/env/bin/python > env/bin/tool
        chmod +x env/bin/tool"#;
    world.sh(&["--draft", "d"], make).succeeds();
    world
        .sh(&["--draft", "d"], "test $(env/bin/tool) = $PWD/env")
        .succeeds();
    world
        .stockade(&["apply", "d", "--include-ignored", "--include-sensitive"])
        .run()
        .succeeds();
    world
        .host(". env/bin/activate; tool")
        .prints(&format!("{}\n", world.path("env")));
    world.host(&format!("! grep -rI {} env", world.state));
}

for_each_user!(the_real_tree_is_closed_and_a_word_that_names_it_means_the_copy);
fn the_real_tree_is_closed_and_a_word_that_names_it_means_the_copy(world: &World) {
    world.prefer_landlock();
    let file = world.write("sub/file", "real\n");
    for options in [&[][..], &["--read", &world.home]] {
        world
            .sh(options, &format!("cat {file}"))
            .fails()
            .stderr_has("use a relative path");
    }
    let line = r#"echo copy > sub/file; cat "$0" "${1#--at=}" "${LIST#*:}""#;
    let variable = format!("LIST=/usr:{file}");
    world
        .run(
            &["--env", &variable],
            &["sh", "-c", line, &file, &format!("--at={file}")],
        )
        .prints("copy\ncopy\ncopy\n");
}

for_each_user!(the_homes_settings_are_not_found_above_the_copy);
fn the_homes_settings_are_not_found_above_the_copy(world: &World) {
    world.prefer_landlock();
    world.write(&world.in_home("package.json"), "{}");
    let state = world.mkdir(&world.in_home(".local/state"));
    let run = |options: &[&str], line: &str| {
        world
            .shell(options, line)
            .env("XDG_STATE_HOME", &state)
            .run()
    };
    let search = "until test $PWD = /; do cd ..; test ! -e package.json || exit 1; done";
    let copy = run(
        &["--draft", "d"],
        &format!("echo kept > new; pwd; {search}"),
    )
    .succeeds()
    .stdout;
    run(&["--draft", "d"], "cat new").prints("kept\n");
    // The copy is Stockade's own, whatever is granted above it.
    let cat = format!("cat {}/new", copy.trim());
    world.host(&cat).prints("kept\n");
    for backend in ["linux_landlock", "linux_namespaces"] {
        run(&["--backend", backend, "--read", "/var/tmp"], &cat).fails();
    }
    world
        .stockade(&["discard", "d"])
        .env("XDG_STATE_HOME", &state)
        .run()
        .succeeds();
    assert!(!world.exists(copy.trim()));
}

for_each_user!(a_line_that_names_the_real_tree_is_told_even_if_it_succeeds);
fn a_line_that_names_the_real_tree_is_told_even_if_it_succeeds(world: &World) {
    world.prefer_landlock();
    let told = |command: &[&str]| {
        world
            .run(&[], command)
            .succeeds()
            .stderr
            .contains("is not the copy")
    };
    let real = &world.workspace;
    assert!(told(&["sh", "-c", &format!("PYTHONPATH={real}/src true")]));
    assert!(!told(&[
        "true",
        real,
        &format!("--at={real}/src"),
        &format!("x {real}2")
    ]));
    world
        .stockade(&["doctor"])
        .slow()
        .run()
        .stdout_has("your settings name linux_landlock");
}

for_each_user!(an_environment_outside_finds_a_flat_project_in_the_copy);
fn an_environment_outside_finds_a_flat_project_in_the_copy(world: &World) {
    world.prefer_landlock();
    let (package, venv) = (world.mkdir("flat"), world.in_outside("venv"));
    world.write("flat/__init__.py", "print('old')");
    world.host(&format!(
        "/usr/bin/python3 -m venv --without-pip {venv}; cd {venv}/lib/*/site-packages
        echo \"MAPPING: dict[str, str] = {{'flat': '{package}'}}\" > __editable___flat_1_finder.py"
    ));
    let line = "sed -i s/old/new/ flat/__init__.py; cd /; python -c 'import flat'";
    let run = world
        .shell(&["--read", &venv], line)
        .path_first(&format!("{venv}/bin"));
    run.run().prints("new\n");
}
