//! `exec`: arms, arguments, descriptions and results.

use serde_json::json;

use super::client::{Client, shell, with};
use crate::support::{SECRET, World, result};

for_each_user!(a_result_has_the_common_shape_and_the_output_in_both_forms);
fn a_result_has_the_common_shape_and_the_output_in_both_forms(world: &World) {
    let line = "echo to-out; echo to-err >&2; exit 3";
    let answer = Client::start(world, &[]).sh(line);
    let of_run = world.stockade(&["sh", "--json", line]).run().json();
    for (field, value) in of_run.as_object().unwrap() {
        assert!(
            answer[field.as_str()] == *value || field == "usage",
            "{field}: {answer}"
        );
    }
    assert!(!answer.is_error && answer["handle"].is_null());
    answer.says("exit 3").says("to-out\n[stderr]\nto-err");
}

for_each_user!(the_program_arm_passes_words_as_they_are);
fn the_program_arm_passes_words_as_they_are(world: &World) {
    let mut client = Client::start(world, &[]);
    let program = |path, args| json!({"arm": {"program": {"path": path, "args": args}}});
    let answer = client.exec(program("printf", json!(["[%s]", "a b", "$HOME", "*", ""])));
    assert!(answer.prints("[a b][$HOME][*][]")["interpreter"].is_null());
    let missing = client.exec(program("echo hi", json!([])));
    missing.refused("E_TOOL_UNAVAILABLE").says("the shell arm");
}

for_each_user!(cwd_stdin_and_timeout_reach_the_command);
fn cwd_stdin_and_timeout_reach_the_command(world: &World) {
    let sub = world.mkdir("sub");
    let mut client = Client::start(world, &[]);
    let mut run = |line, more| client.exec(with(shell(line), more));
    run("pwd", json!({"cwd": "sub"})).prints(&format!("{sub}\n"));
    run("pwd", json!({"cwd": "missing"})).refused("E_INVALID_ARGS");
    run("wc -c", json!({"stdin": "é".repeat(500_000)})).prints("1000000\n");
    run("cat; test -c /dev/stdin", json!({"stdin": null})).prints("");
    let late = run("echo early; sleep 50", json!({"timeout_ms": 3000}));
    assert_eq!(
        (&late["status"], late.stdout()),
        (&json!("timed_out"), "early\n")
    );
    late.says("timeout_ms");
}

for_each_user!(a_call_cannot_raise_the_operators_time_limit);
fn a_call_cannot_raise_the_operators_time_limit(world: &World) {
    let mut client = Client::start(world, &["--timeout", "2s"]);
    let asking = |ms: u64| with(shell("true"), json!({"timeout_ms": ms}));
    client.exec(asking(2001)).refused("E_SANDBOX_DENIED");
    client.exec(asking(2000)).prints("");
    assert_eq!(client.sh("sleep 50")["status"], "timed_out");
}

for_each_user!(malformed_arguments_are_refused_and_nothing_runs);
fn malformed_arguments_are_refused_and_nothing_runs(world: &World) {
    let mut client = Client::start(world, &["--write", "."]);
    let (line, good) = ("touch ran", shell("touch ran"));
    for arguments in [
        json!({}),
        json!({"command": line}),
        json!({"arm": line}),
        json!({"arm": {}}),
        json!({"arm": good["arm"].to_string()}),
        json!({"arm": {"bash": {"text": line}}}),
        json!({"arm": {"shell": line}}),
        json!({"arm": {"shell": {"text": [line]}}}),
        json!({"arm": {"shell": {"text": "touch ran\0"}}}),
        json!({"arm": {"shell": {"text": line}, "program": {"path": "true"}}}),
        json!({"arm": {"program": {"path": "touch", "args": "ran"}}}),
        json!({"arm": {"program": {"path": "touch", "args": ["ran", 1]}}}),
        json!({"arm": {"program": {"path": ""}}}),
        json!({"arm": {"python": {"code": "1"}}, "where": "host"}),
        json!({"arm": {"python": {"code": "1"}}, "tty": true}),
        with(good.clone(), json!({"where": "Host"})),
        with(good.clone(), json!({"background": true})),
        with(good.clone(), json!({"tty": "yes"})),
        with(good.clone(), json!({"cwd": "a\0b"})),
        with(good.clone(), json!({"timeout_ms": 0})),
        with(good.clone(), json!({"timeout_ms": -5})),
        with(good.clone(), json!({"timeout_ms": 1e300})),
        with(good.clone(), json!({"timeout_ms": "100"})),
    ] {
        let answer = client.exec(arguments.clone());
        assert_eq!(
            answer["error"]["code"], "E_INVALID_ARGS",
            "{arguments}: {answer}"
        );
    }
    client
        .call("job", good.clone())
        .refused("E_INVALID_ARGS")
        .says("call exec");
    let wait = json!({"action": "wait", "handle": "job-1"});
    client.exec(wait).refused("E_INVALID_ARGS").says("call job");
    assert!(!world.exists("ran"));

    let strict =
        json!({"arm": {"shell": {"text": line}, "python": null}, "where": null, "timeout_ms": 5e4});
    client.exec(strict).prints("");
    assert!(world.exists("ran"));
}

for_each_user!(a_missing_shell_is_described_and_names_the_arm_that_works);
fn a_missing_shell_is_described_and_names_the_arm_that_works(world: &World) {
    let shells = ["/bin/bash", "/bin/sh"]
        .into_iter()
        .flat_map(|path| ["--hide", path]);
    let mut client = Client::start(world, &shells.collect::<Vec<_>>());
    assert!(client.description().contains("There is no shell here"));
    client
        .sh("true")
        .refused("E_TOOL_UNAVAILABLE")
        .says("program arm");
    client
        .exec(json!({"arm": {"program": {"path": "true"}}}))
        .prints("");
}

for_each_user!(the_description_tells_what_holds_and_whether_writes_persist);
fn the_description_tells_what_holds_and_whether_writes_persist(world: &World) {
    for (options, says, tools) in [
        (&[][..], "Writes do not persist", 3),
        (&["--discard"], "thrown away", 2),
        (&["--read-only"], "No workspace can be written", 2),
        (&["--draft", "mine"], "in draft mine", 3),
        (
            &["--write", "."],
            "not guarantee that writes to the workspace land on a copy",
            2,
        ),
        (
            &["--read", &world.outside],
            &format!("Also readable: {}", world.outside),
            3,
        ),
    ] {
        let mut client = Client::start(world, options);
        let (description, ran) = (client.description(), client.sh("echo $0"));
        for part in [
            says,
            ran["statement"].as_str().unwrap(),
            ran.stdout().trim(),
        ] {
            assert!(description.contains(part), "{part}: {description}");
        }
        assert!(
            description.len() < 2048,
            "a client may cut it: {description}"
        );
        assert_eq!(client.tools().len(), tools);
    }
}

for_each_user!(annotations_follow_the_grant);
fn annotations_follow_the_grant(world: &World) {
    let hints = |options| {
        let hints = Client::start(world, options).tools()[0]["annotations"].take();
        ["readOnlyHint", "destructiveHint", "openWorldHint"].map(|hint| hints[hint] == true)
    };
    assert_eq!(hints(&["--allow-host"]), [false, true, true]);
    assert_eq!(hints(&["--host-port", "8123"]), [false, true, true]);
    assert_eq!(hints(&["--backend", "linux_landlock"]), [false; 3]);
    assert_eq!(hints(&["--write", "."])[..2], [false, true]);
    // On an old kernel, the system's Unix sockets are an exception.
    if world.result(&[], "true")["guarantees"]["network"]["exceptions"].is_null() {
        assert_eq!(hints(&[]), [false, false, false]);
    }
}

for_each_user!(long_output_keeps_its_head_and_tail_without_escapes);
fn long_output_keeps_its_head_and_tail_without_escapes(world: &World) {
    let line = r"printf '\033[31mhead\033[0m\n'; yes 😀 | head -n 1000000; echo tail; echo why >&2";
    let answer = Client::start(world, &[]).sh(line);
    let (kept, dropped) = (
        answer.stdout(),
        answer["truncated"]["stdout"].as_u64().unwrap(),
    );
    assert!(kept.starts_with("head\n😀\n") && kept.ends_with("😀\ntail\n"));
    assert!(kept.len() <= 16 << 10 && !kept.contains('\u{fffd}'));
    assert_eq!(kept.len() as u64 + dropped, 5_000_010);
    assert!(answer["stderr"] == "why\n" && answer.text.len() < 17 << 10);
    answer.says(&format!("[{dropped} bytes left out]"));

    let short = Client::start(world, &["--max-output", "8"]).sh("echo 0123456789");
    short.prints("0123789\n");
}

for_each_user!(a_shell_failure_is_classified);
fn a_shell_failure_is_classified(world: &World) {
    let mut client = Client::start(world, &[]);
    for (line, class) in [
        ("Get-ChildItem", json!("command_not_found")),
        ("echo (", json!("syntax")),
        ("echo 'open", json!("syntax")),
        (
            r"printf '\377' | iconv -f utf-8 -t utf-16",
            json!("encoding"),
        ),
        ("echo 'a.c: syntax error' >&2; exit 2", json!(null)),
        ("true", json!(null)),
    ] {
        for tty in [false, true] {
            let answer = client.exec(with(shell(line), json!({"tty": tty})));
            assert_eq!(answer["failure_class"], class, "{line}: {answer}");
            assert_eq!(answer["interpreter"], "bash");
        }
    }
}

for_each_user!(commands_are_confined_by_the_servers_grant);
fn commands_are_confined_by_the_servers_grant(world: &World) {
    let line = format!("cat {}", world.decoy(&world.in_outside("secret")));
    let refused = Client::start(world, &[]).sh(&line);
    assert!(refused["exit_code"] == 1 && !refused.text.contains(SECRET));
    assert!(result::holds(&refused.structured, "paths"));
    Client::start(world, &["--read", &world.outside])
        .sh(&line)
        .prints(SECRET);
}

for_each_user!(only_what_the_sandbox_stopped_is_a_denial);
fn only_what_the_sandbox_stopped_is_a_denial(world: &World) {
    let file = world.write(&world.in_outside("file"), "");
    let mut client = Client::start(world, &["--read", &world.outside]);
    for tty in [false, true] {
        let mut run = |line: &str| client.exec(with(shell(line), json!({"tty": tty})));
        assert_eq!(run("false")["denials"], json!([]));
        let denied = run(&format!("touch {file}")).says("restarting the server with --write");
        assert_eq!(result::denial(&denied.structured, "write")["subject"], file);
    }
    let mut client = Client::start(world, &["--write", &world.outside]);
    assert_eq!(
        client.sh(&format!("touch {file}")).prints("")["denials"],
        json!([])
    );
}
