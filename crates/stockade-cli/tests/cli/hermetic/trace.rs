//! `stockade trace`.

use std::os::unix::net::UnixListener;

use serde_json::{Value, json};

use super::{has_denial, script};
use crate::support::{SECRET, World};

fn trace(world: &World, options: &[&str], line: &str) -> Value {
    let trace = world.stockade(&["trace", "--json"]).args(options);
    trace.args(["--", "/bin/sh", "-c", line]).run().json()
}

for_each_user!(every_program_is_listed_with_its_origin);
fn every_program_is_listed_with_its_origin(world: &World) {
    let tool = script(world, &format!("{}/tool", world.outside), "");
    let own = world.write("own", "#!/usr/bin/env cat\n");
    world.chmod(&own, 0o755);
    let line = format!("./own; {tool}; ./own; no-such-program; mv own moved");
    let expected = [
        ("/bin/sh", "base"),
        (&own, "workspace"),
        ("/usr/bin/env", "base"),
        ("/usr/bin/cat", "host"),
        (&tool, "declared"),
        ("/usr/bin/mv", "host"),
    ];
    let expected = expected.map(|(path, origin)| json!({"path": path, "origin": origin}));
    let result = trace(world, &["--tool", &tool], &line);
    assert_eq!(result["programs"], json!(expected));
    assert_eq!(
        (&result["exit_code"], &result["denials"]),
        (&json!(0), &json!([]))
    );
}

for_each_user!(a_link_in_the_workspace_does_not_disguise_a_host_program);
fn a_link_in_the_workspace_does_not_disguise_a_host_program(world: &World) {
    world.host("ln -s /usr/bin/true disguise");
    let result = trace(world, &[], "./disguise");
    assert_eq!(
        result["programs"][1],
        json!({"path": "/usr/bin/true", "origin": "host"})
    );
}

for_each_user!(denials_that_the_command_keeps_quiet_about_are_listed);
fn denials_that_the_command_keeps_quiet_about_are_listed(world: &World) {
    let secret = world.decoy(&format!("{}/secret", world.outside));
    let (hidden, output) = (
        world.decoy(".env"),
        world.mkdir(&format!("{}/out", world.outside)),
    );
    let line = format!(
        "exec 2>&-; cat {secret} .env {secret}.absent absent; echo > {output}/new; mkdir {output}/sub; true"
    );
    let result = trace(world, &["--hide", ".env"], &line);
    let expected = [
        ("read", secret),
        ("hidden", hidden),
        ("write", format!("{output}/new")),
        ("write", format!("{output}/sub")),
    ];
    for (kind, subject) in &expected {
        assert!(has_denial(&result, kind, subject), "{result}");
    }
    assert_eq!(
        result["denials"].as_array().unwrap().len(),
        expected.len(),
        "{result}"
    );
    assert_eq!(
        world.result(&["--hide", ".env"], &line)["denials"],
        json!([])
    );
}

for_each_user!(a_refused_socket_is_listed);
fn a_refused_socket_is_listed(world: &World) {
    let socket = format!("{}/server", world.outside);
    let _server = UnixListener::bind(&socket).unwrap();
    let line = format!(
        "python3 -c 'import socket; exit(socket.socket(socket.AF_UNIX).connect_ex(\"{socket}\"))'"
    );
    assert!(has_denial(&trace(world, &[], &line), "socket", &socket));
    let granted = trace(world, &["--socket", &socket], &line);
    assert!(granted["exit_code"] == 0 && !has_denial(&granted, "socket", &socket));
}

for_each_user!(the_emitted_policy_allows_what_was_seen_and_tracing_allows_nothing);
fn the_emitted_policy_allows_what_was_seen_and_tracing_allows_nothing(world: &World) {
    let input = world.decoy(&format!("{}/it's \"in\"", world.outside));
    let other = world.write(&format!("{}/other", world.outside), "other");
    let output = world.mkdir(&format!("{}/out", world.outside));
    let policy = format!("{}/policy.toml", world.outside);
    let command = [
        "--",
        "/bin/sh",
        "-c",
        "cat \"$0\"; echo made > \"$1/new\"",
        &input,
        &output,
    ];
    let trace = |options: &[&str]| world.stockade(&["trace"]).args(options).args(command).run();

    trace(&["--emit-policy", &policy])
        .fails()
        .never_shows(SECRET);
    assert!(!world.exists(&format!("{output}/new")));
    trace(&["--strict", "--policy", &policy]).prints(SECRET);
    assert_eq!(world.read(&format!("{output}/new")), "made\n");
    world
        .sh(&["--policy", &policy], &format!("cat {other}"))
        .fails();

    let written = world.read(&policy);
    trace(&["--emit-policy", &policy])
        .exits(125)
        .stderr_has("exists");
    assert_eq!(world.read(&policy), written);
}

for_each_user!(a_traced_run_can_still_rename_a_directory);
fn a_traced_run_can_still_rename_a_directory(world: &World) {
    world.write("old/file", "kept");
    let result = trace(
        world,
        &[],
        "python3 -c 'import os; os.rename(\"old\", \"new\")' && cat new/file",
    );
    assert_eq!(result["stdout"], "kept");
}
