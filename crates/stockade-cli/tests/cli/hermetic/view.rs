//! What `--hermetic` leaves in view.

use serde_json::json;

use super::{has_denial, script};
use crate::support::{SECRET, World, installed};

for_each_user!(no_host_program_is_visible_but_the_base);
fn no_host_program_is_visible_but_the_base(world: &World) {
    let list = "for p in /usr/bin/* /usr/sbin/* /usr/local/bin/* /usr/libexec/* /opt/*; do
        [ -e \"$p\" ] && ! [ \"$p\" -ef /bin/sh ] && echo $p; done; true";
    world.sh(&["--hermetic"], list).prints("/usr/bin/env\n");
    world
        .sh(&["--hermetic", "--tool", "cat"], list)
        .prints("/usr/bin/cat\n/usr/bin/env\n");
    world.sh(&[], list).stdout_has("/usr/bin/ls\n");
}

for_each_user!(the_home_is_fresh_and_has_no_toolchain);
fn the_home_is_fresh_and_has_no_toolchain(world: &World) {
    let cached = world.decoy(&format!("{}/.cargo/registry/cached", world.home));
    let line = format!("cat {cached} ~/.gitconfig; echo $CARGO_HOME");
    let run = |options| {
        world
            .shell(options, &line)
            .env("CARGO_HOME", format!("{}/.cargo", world.home))
            .run()
    };
    run(&["--hermetic", "--tool", "cat"]).prints("\n");
    run(&[])
        .stdout_has(SECRET)
        .stdout_has("[user]")
        .stdout_has(".cargo\n");
}

for_each_user!(a_missing_program_is_a_denial_that_names_it);
fn a_missing_program_is_a_denial_that_names_it(world: &World) {
    world.chmod(&world.write("script", "#!/usr/bin/cat\n"), 0o755);
    for (line, missing) in [
        ("ls 2>&-", "ls"),
        ("env ls", "ls"),
        ("/usr/bin/ls", "/usr/bin/ls"),
        ("./script", "/usr/bin/cat"),
    ] {
        let result = world.result(&["--hermetic"], line);
        assert!(has_denial(&result, "program", missing), "{result}");
        assert_eq!(result["denials"].as_array().unwrap().len(), 1, "{result}");
        assert_eq!(
            result["denials"][0]["recovery_args"],
            json!(["--tool", missing])
        );
        world
            .sh(&["--hermetic", "--tool", missing], line)
            .succeeds();
    }
    assert_eq!(
        world.result(&["--hermetic"], "env sh -c 'exit 3'")["denials"],
        json!([])
    );
    world
        .run(&["--hermetic"], &["ls"])
        .exits(127)
        .stderr_has("--tool ls");
}

for_each_user!(a_tool_brings_its_own_files);
fn a_tool_brings_its_own_files(world: &World) {
    if !installed(&["gcc", "make", "python3"]) {
        return;
    }
    world.write(
        "main.c",
        "#include <stdio.h>\nint main(void) { puts(\"built\"); }\n",
    );
    let tools = ["make", "cc", "as", "ld"]
        .map(|tool| ["--tool", tool])
        .concat();
    world
        .sh(
            &[&["--hermetic"], &tools[..]].concat(),
            "make -s main && ./main",
        )
        .prints("built\n");
    let python = ["python3", "-c", "import json; print(json.dumps([1]))"];
    world
        .run(&["--hermetic", "--tool", "python3"], &python)
        .prints("[1]\n");
}

for_each_user!(a_directory_of_tools_goes_on_the_path);
fn a_directory_of_tools_goes_on_the_path(world: &World) {
    script(
        world,
        &format!("{}/kit/bin/greet", world.outside),
        "echo hello",
    );
    let kit = format!("{}/kit", world.outside);
    world
        .run(&["--hermetic", "--tool", &kit], &["greet"])
        .prints("hello\n");
    world
        .run(&["--hermetic", "--tool", "no-such-tool"], &["env"])
        .exits(127)
        .stderr_has("not on PATH");
}
