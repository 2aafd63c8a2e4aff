//! The result JSON, receipts and the summary.

use serde_json::{Value, json};

use crate::support::{World, result};

/// Where there is no cgroup, that would be worth a summary of its own.
const CALM: [&str; 2] = ["--waive", "resources"];

for_each_user!(the_result_has_every_field_of_the_contract);
fn the_result_has_every_field_of_the_contract(world: &World) {
    let ran = world.sh(&["--json"], "echo out; echo err >&2; exit 3");
    let result = ran.exits(3).says_nothing().json();
    let expected = json!({
        "schema": 1, "arm": "program", "backend": "linux_namespaces",
        "status": "exited", "exit_code": 3, "stdout": "out\n", "stderr": "err\n",
        "truncated": {"stdout": 0, "stderr": 0}, "denials": [],
        "changes": {"draft": null, "added": 0, "modified": 0, "deleted": 0, "paths": []},
    });
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(&result[field], value, "{field}");
    }
    assert!(result["usage"]["wall_ms"].is_u64() && result["usage"]["cpu_ms"].is_u64());
    assert_eq!(result["guarantees"].as_object().unwrap().len(), 6);
    for axis in result::AXES {
        let answer = &result["guarantees"][axis];
        let explained = match result::holds(&result, axis) {
            true => answer["by"].is_string(),
            false => answer["reason"].is_string() && answer["why"].is_string(),
        };
        assert!(explained, "{axis}: {answer}");
    }
    let statement = result["statement"].as_str().unwrap();
    assert!(statement.starts_with("linux_namespaces guarantees that "));
}

for_each_user!(usage_covers_descendants);
fn usage_covers_descendants(world: &World) {
    let spin = "python3 -c 'import time\nwhile time.process_time() < 0.3: pass'";
    let usage = &world.result(&[], &format!("({spin} &) | cat"))["usage"];
    let [cpu, wall] = ["cpu_ms", "wall_ms"].map(|name| usage[name].as_u64().unwrap());
    assert!(cpu >= 250 && wall >= 250, "{usage}");
}

for_each_user!(changes_are_counted_and_listed);
fn changes_are_counted_and_listed(world: &World) {
    for name in ["edited", "removed", "opened"] {
        world.write(name, "old");
    }
    let line = "echo new > edited; rm removed; touch made /tmp/a ~/b; : >> opened";
    let changes = &world.result(&[], line)["changes"];
    let expected = json!([
        {"path": "edited", "kind": "modified"},
        {"path": "made", "kind": "added"},
        {"path": "removed", "kind": "deleted"},
    ]);
    let mut paths = changes["paths"].as_array().unwrap().clone();
    paths.sort_by_key(|change| change["path"].to_string());
    assert_eq!(Value::from(paths), expected);
    assert_eq!(
        ["added", "modified", "deleted"].map(|n| &changes[n]),
        [1; 3]
    );

    let many = &world.result(&[], "touch $(seq 150)")["changes"];
    assert_eq!(many["added"], 150);
    assert_eq!(many["paths"].as_array().unwrap().len(), 100);
}

for_each_user!(long_output_keeps_its_head_and_tail);
fn long_output_keeps_its_head_and_tail(world: &World) {
    let line = "printf 0123456789abcdef; printf 01234567 >&2";
    let result = world.result(&["--max-output", "8"], line);
    assert_eq!(result["stdout"], "0123cdef");
    assert_eq!(result["stderr"], "01234567");
    assert_eq!(result["truncated"], json!({"stdout": 8, "stderr": 0}));
    assert_eq!(result["exit_code"], 0);
}

for_each_user!(a_cut_never_splits_a_character);
fn a_cut_never_splits_a_character(world: &World) {
    world.write("emoji", "😀".repeat(100));
    for limit in 17..25 {
        let result = world.result(&["--max-output", &limit.to_string()], "cat emoji");
        let kept = result["stdout"].as_str().unwrap();
        assert!(
            kept.len() >= 16 && kept.chars().all(|c| c == '😀'),
            "{kept}"
        );
        assert_eq!(result["truncated"]["stdout"], 400 - kept.len());
    }
}

for_each_user!(invalid_utf8_is_replaced);
fn invalid_utf8_is_replaced(world: &World) {
    let result = world.result(&[], r#"printf 'a\377\0b'; touch "$(printf 'c\377')""#);
    assert_eq!(result["stdout"], "a\u{fffd}\0b");
    assert_eq!(result["changes"]["added"], 1);
}

for_each_user!(both_streams_are_captured_while_input_is_fed);
fn both_streams_are_captured_while_input_is_fed(world: &World) {
    let input = "line\n".repeat(100_000);
    let tee = world.stockade(&["run", "--json", "tee", "/dev/stderr"]);
    let result = tee.feed(input.clone()).json();
    assert!(result["stdout"] == input && result["stderr"] == input);
}

fn receipt(world: &World, path: &str) -> Value {
    serde_json::from_str(&world.read(path)).unwrap()
}

for_each_user!(a_receipt_holds_the_result_while_output_streams);
fn a_receipt_holds_the_result_while_output_streams(world: &World) {
    world.write("receipt.json", "x".repeat(100_000));
    let ran = world.sh(&["--receipt", "receipt.json"], "echo out; exit 3");
    assert_eq!(ran.exits(3).stdout, "out\n");
    let result = receipt(world, "receipt.json");
    assert_eq!(result["exit_code"], 3);
    assert_eq!(result.get("stdout"), Some(&Value::Null));
    assert_eq!(result["truncated"], json!({"stdout": null, "stderr": null}));
    assert!(result::holds(&result, "paths"));
}

for_each_user!(a_refusal_replaces_an_earlier_receipt);
fn a_refusal_replaces_an_earlier_receipt(world: &World) {
    let options = ["--receipt", "../receipt.json"];
    world.run(&options, &["true"]).succeeds();
    world.run(&options, &["no-such-program"]).exits(127);
    assert_eq!(
        receipt(world, options[1])["error"]["code"],
        "E_TOOL_UNAVAILABLE"
    );
}

for_each_user!(the_command_cannot_forge_or_redirect_its_receipt);
fn the_command_cannot_forge_or_redirect_its_receipt(world: &World) {
    let (path, victim) = (
        world.in_outside("receipt"),
        world.write("../victim", "kept"),
    );
    let options = ["--write", &world.outside, "--receipt", &path];
    for forgery in [
        format!("yes | head -c 100000 > {path}"),
        format!("rm -f {path}; echo '{{\"exit_code\": 0}}' > {path}"),
        format!("ln -sf {victim} {path}"),
    ] {
        let ran = world.sh(&options, &format!("{forgery}; exit 3"));
        assert_eq!(world.read(&victim), "kept");
        // Either the receipt is true, or Stockade fails and says that it is not.
        match ran.status.code() {
            Some(3) => assert_eq!(receipt(world, &path)["exit_code"], 3, "{forgery}"),
            _ => drop(ran.exits(125).stderr_has("receipt")),
        }
    }
}

for_each_user!(an_uneventful_run_says_nothing);
fn an_uneventful_run_says_nothing(world: &World) {
    world.sh(&CALM, "echo out").prints("out\n").says_nothing();
    world.sh(&CALM, "false").exits(1).says_nothing();
}

for_each_user!(changes_get_a_short_summary_unless_quiet);
fn changes_get_a_short_summary_unless_quiet(world: &World) {
    let ran = world
        .sh(&CALM, "touch $(seq 150)")
        .prints("")
        .stderr_has("150");
    assert!(ran.stderr.lines().count() <= 5, "{ran}");
    let quiet = world.sh(&["--quiet"], "touch file; echo err >&2");
    assert_eq!(quiet.stderr, "err\n");
}

for_each_user!(a_summary_cannot_drive_the_terminal);
fn a_summary_cannot_drive_the_terminal(world: &World) {
    let ran = world.run(&[], &["touch", "a\x1b[2Jb"]);
    assert!(!ran.succeeds().never_shows("\x1b").stderr.is_empty());
}
