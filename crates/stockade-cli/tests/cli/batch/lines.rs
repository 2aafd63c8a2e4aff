//! What a line may hold, and what a bad one gets.

use serde_json::{Value, json};

use super::{answers, batch, leaves_no_copy, one, printed, refused, shell};
use crate::support::{World, result};

for_each_user!(each_line_gets_the_common_result_and_its_id);
fn each_line_gets_the_common_result_and_its_id(world: &World) {
    world.write("sub/here", "");
    let program = json!({"id": u64::MAX, "arm": {"program": {"path": "cat"}}, "stdin": "fed"});
    let input = [
        shell("a", "ls; echo oops >&2; exit 3", json!({"cwd": "sub"})),
        format!("{program}\n"),
        shell(-1, "test -t 0 && printf terminal", json!({"tty": true})),
        shell("slow", "sleep 60", json!({"timeout_ms": 50})),
    ];
    let file = world.write(&world.in_outside("lines"), input.concat());
    let got = answers(&world.stockade(&["batch", &file]).run().succeeds());
    let ids: Vec<&Value> = got.iter().map(|answer| &answer["id"]).collect();
    assert_eq!(json!(ids), json!(["a", u64::MAX, -1, "slow"]));
    assert_eq!(
        json!([got[0]["stdout"], got[0]["stderr"], got[0]["exit_code"]]),
        json!(["here\n", "oops\n", 3])
    );
    printed(&got[1], "fed");
    printed(&got[2], "terminal");
    assert_eq!(got[3]["status"], "timed_out");

    let single = world.result(&[], "true");
    for field in single.as_object().unwrap().keys() {
        assert!(got[1].get(field).is_some(), "no {field}");
    }
    assert!(result::holds(&got[1], "paths"));
}

for_each_user!(lines_share_nothing_and_leave_no_draft);
fn lines_share_nothing_and_leave_no_draft(world: &World) {
    world.write("kept", "old");
    let before = world.fingerprint(".");
    let text = "cat kept /tmp/left; echo new > kept; echo left > /tmp/left";
    let input: String = (0..6).map(|id| shell(id, text, json!({}))).collect();
    let got = batch(world, &["--jobs", "2"], input);
    assert_eq!(got.len(), 6);
    for answer in &got {
        printed(answer, "old");
        assert_eq!(answer["changes"]["modified"], 1);
        assert_eq!(answer["changes"]["draft"], Value::Null);
    }
    assert_eq!(world.fingerprint("."), before);
    assert_eq!(
        world.stockade(&["drafts", "--json"]).run().json()["drafts"],
        json!([])
    );
    leaves_no_copy(world);
}

as_unprivileged!(a_bad_line_gets_an_error_and_the_rest_go_on);
fn a_bad_line_gets_an_error_and_the_rest_go_on(world: &World) {
    let with = |more| shell("x", "true", more).into_bytes();
    let bad: [(Vec<u8>, Value, &str); 11] = [
        (b"{\"id\": 1,\n".into(), Value::Null, "not JSON"),
        (b"{\"id\": \"\xff\"}\n".into(), Value::Null, "not JSON"),
        (
            format!("{}\n", "[".repeat(100_000)).into(),
            Value::Null,
            "not JSON",
        ),
        (b"[1]\n".into(), Value::Null, "array"),
        (b"{\"id\": 7}\n".into(), json!(7), "`arm` is missing"),
        (with(json!({"id": null})), Value::Null, "`id` is missing"),
        (with(json!({"id": 1e30})), Value::Null, "`id` is"),
        (with(json!({"arm": "true"})), json!("x"), "`arm` is"),
        (with(json!({"memory": "lots"})), json!("x"), "`memory` is"),
        (with(json!({"pids": -1})), json!("x"), "`pids` is"),
        (with(json!({"workspace": ""})), json!("x"), "`workspace` is"),
    ];
    let mut input: Vec<u8> = bad.iter().flat_map(|(line, ..)| line.clone()).collect();
    input.extend(br#"{"id": "gone", "arm": {"program": {"path": "no-such-program"}}}"#);
    input.extend(format!("\n{}", shell("last", "printf ran", json!({}))).bytes());
    let ran = world.stockade(&["batch"]).feed(input).succeeds();
    let got = answers(&ran.stderr_has("refused 12 of 13 lines; the first is line 1:"));
    for (number, (answer, (_, id, cause))) in (1..).zip(got.iter().zip(&bad)) {
        refused(answer, "E_INVALID_ARGS", cause);
        assert_eq!((&answer["id"], &answer["line"]), (id, &json!(number)));
    }
    refused(&got[11], "E_TOOL_UNAVAILABLE", "no such program");
    printed(&got[12], "ran");
}

as_unprivileged!(a_line_past_the_limit_is_refused_by_its_id);
fn a_line_past_the_limit_is_refused_by_its_id(world: &World) {
    let long = format!(r#"{{"stdin": "{}", "id": "long"}}"#, "x".repeat(16 << 20));
    let got = batch(
        world,
        &[],
        format!("{long}\n{}", shell(2, "printf ran", json!({}))),
    );
    refused(&got[0], "E_INVALID_ARGS", "16 MiB");
    assert_eq!(got[0]["id"], "long");
    printed(&got[1], "ran");
}

as_unprivileged!(a_file_saved_on_windows_is_read_or_its_encoding_named);
fn a_file_saved_on_windows_is_read_or_its_encoding_named(world: &World) {
    let line = |id| shell(id, "printf é", json!({})).trim_end().to_owned();
    let text = format!("\u{feff}{}\r\n\r\n \t\r\n{}", line(1), line(2));
    let got = batch(world, &["-"], text.clone());
    assert_eq!(
        json!([got.len(), got[0]["line"], got[1]["line"]]),
        json!([2, 1, 4])
    );
    got.iter().for_each(|answer| printed(answer, "é"));

    let wide: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let ran = world.stockade(&["batch"]).feed(wide).exits(125);
    assert_eq!(ran.stderr_has("UTF-16").stdout, "");
    world.stockade(&["batch"]).run().prints("").says_nothing();
}

as_unprivileged!(a_bad_command_line_runs_nothing);
fn a_bad_command_line_runs_nothing(world: &World) {
    let touch = format!("touch {}/ran", world.outside);
    for (options, cause) in [
        (&["--jobs", "0"][..], "--jobs"),
        (&["--draft", "kept"], "keeps no drafts"),
        (&["--receipt", "file"], "--receipt"),
        (&["--read", "missing"], "missing"),
        (&["--backend", "windows_job_object"], "windows_job_object"),
        (&["missing.jsonl"], "missing.jsonl"),
        (&["."], "directory"),
    ] {
        let batch = world
            .stockade(&["batch", "--write", &world.outside])
            .args(options);
        let ran = batch
            .feed(shell(1, &touch, json!({})))
            .exits(125)
            .stderr_has(cause);
        assert!(
            ran.stdout.is_empty() && !world.exists(&world.in_outside("ran")),
            "{ran}"
        );
    }
    printed(
        &one(world, &["--write", &world.outside], &touch, json!({})),
        "",
    );
    assert!(world.exists(&world.in_outside("ran")));
}
