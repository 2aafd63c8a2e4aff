//! What is wrong gets an error, and the server goes on.

use serde_json::{Value, json};

use super::client::{Client, shell, with};
use crate::support::World;

fn error_for(client: &mut Client, line: impl AsRef<[u8]>) -> (Value, Value) {
    client.send_line(line);
    let mut message = client.receive(|message| message["error"].is_object());
    client.sh("echo next").prints("next\n");
    (message["error"]["code"].take(), message["id"].take())
}

for_each_user!(a_faulty_message_gets_an_error_and_the_next_call_works);
fn a_faulty_message_gets_an_error_and_the_next_call_works(world: &World) {
    let client = &mut Client::start(world, &[]);
    let call = |params: Value| json!({"jsonrpc": "2.0", "id": "x", "method": "tools/call", "params": params});
    let unknown = json!({"jsonrpc": "2.0", "id": "x", "method": "no/such"});
    for (line, code, id) in [
        (r#"{"jsonrpc": "2.0", "id": 1, "#.into(), -32700, None),
        ("not json".into(), -32700, None),
        ("[".repeat(100_000), -32700, None),
        ("[]".into(), -32600, None),
        ("7".into(), -32600, None),
        (
            r#"{"jsonrpc": "2.0", "id": "x", "method": 7}"#.into(),
            -32600,
            Some("x"),
        ),
        (r#"{"id": "x", "method": "ping"}"#.into(), -32600, Some("x")),
        (unknown.to_string(), -32601, Some("x")),
        (call(json!({"name": 7})).to_string(), -32602, Some("x")),
        (
            call(json!({"name": "exec", "arguments": "ls"})).to_string(),
            -32602,
            Some("x"),
        ),
        (
            call(json!({"name": "bash", "arguments": shell("ls")})).to_string(),
            -32602,
            Some("x"),
        ),
    ] {
        assert_eq!(
            error_for(client, &line),
            (json!(code), json!(id)),
            "{line:.200}"
        );
    }
    assert_eq!(error_for(client, b"{\"a\xff\": 1}").0, -32700);

    // Answering these could start an endless exchange.
    for line in [
        "",
        "\r",
        r#"{"jsonrpc": "2.0", "error": 7}"#,
        r#"{"method": "x"}"#,
    ] {
        client.send_line(line);
    }
    client.sh("true").prints("");
    assert_eq!(client.unread, [Value::Null; 0]);
}

for_each_user!(an_oversized_request_gets_an_error_under_its_id);
fn an_oversized_request_gets_an_error_under_its_id(world: &World) {
    let client = &mut Client::start(world, &[]);
    let feeding = |bytes| with(shell("wc -c"), json!({"stdin": "x".repeat(bytes)}));
    let params = json!({"name": "exec", "arguments": feeding(8 << 20)});
    let id_last =
        format!(r#"{{"method":"tools/call","params":{params},"jsonrpc":"2.0","id":"big"}}"#);
    assert_eq!(error_for(client, id_last), (json!(-32600), json!("big")));
    assert_eq!(
        error_for(client, "x".repeat(9 << 20)),
        (json!(-32600), json!(null))
    );
    client.exec(feeding(7 << 20)).prints("7340032\n");
    client
        .sh(&format!(": {}", "x".repeat(1 << 20)))
        .refused("E_INVALID_ARGS");
}

for_each_user!(options_that_cannot_work_are_refused_at_the_start);
fn options_that_cannot_work_are_refused_at_the_start(world: &World) {
    for options in [
        &["--json"][..],
        &["--draft", "a/b"],
        &["--draft", "a", "--write", "."],
        &["--read", "missing"],
        &["--max-jobs", "0"],
    ] {
        let ran = world.stockade(&["mcp"]).args(options).run().exits(125);
        assert!(ran.stdout.is_empty() && !ran.stderr.is_empty(), "{ran}");
    }
    world.stockade(&["mcp"]).run().prints("");
}
