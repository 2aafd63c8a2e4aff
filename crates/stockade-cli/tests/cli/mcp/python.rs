//! The Python arm.

use serde_json::{Value, json};

use super::client::{Client, shell, with};
use crate::support::World;
use crate::wasi::Guests;

fn python(code: &str) -> Value {
    json!({"arm": {"python": {"code": code}}})
}

for_each_user!(python_edits_the_draft_that_a_job_holds);
fn python_edits_the_draft_that_a_job_holds(world: &World) {
    let Some(guests) = Guests::of(world) else {
        return;
    };
    // A guest alone has fuel, and programs alone have a network.
    let options = [
        "--draft",
        "work",
        "--fuel",
        "100000000000",
        "--net",
        "name.invalid",
    ];
    let server = guests.stockade(&["mcp", "--background-after", "1ms"]);
    let mut client = Client::of(server.args(options));
    assert!(!client.description().contains("not installed"));
    client.background(shell("echo job > file; echo up; sleep 300"), "up");
    let edit = python("import sys; open('file', 'a').write(sys.stdin.read())");
    client
        .exec(with(edit, json!({"stdin": "guest\n"})))
        .prints("");
    client.sh("cat file").prints("job\nguest\n");
    assert!(!world.exists("file"));
}

for_each_user!(a_sleeping_script_is_a_job_and_keeps_its_time_limit);
fn a_sleeping_script_is_a_job_and_keeps_its_time_limit(world: &World) {
    let Some(guests) = Guests::of(world) else {
        return;
    };
    let mut client = Client::of(guests.stockade(&["mcp", "--background-after", "1ms"]));
    let sleep = python("import time; time.sleep(60)");
    let late = client.exec(with(sleep.clone(), json!({"timeout_ms": 1000})));
    assert!(late["status"] == "timed_out" && late["usage"]["wall_ms"].as_u64() < Some(30_000));

    let running = client.call("exec", sleep);
    let killed = client.job("kill", &running.handle());
    assert!(
        killed["status"] == "cancelled" && running["backend"] == "wasi",
        "{running}"
    );
    for field in ["arm", "guarantees", "env"] {
        assert_eq!(running[field], killed[field]);
    }
    // By now a sandbox is started ahead of each call, and must go with the server.
    for _ in 0..3 {
        client
            .exec(python("print(input.__name__)"))
            .prints("input\n");
    }
    drop(client);
    super::endings::assert_no_copy_is_left(world);
}

for_each_user!(a_missing_guest_is_described_and_names_the_arm_that_works);
fn a_missing_guest_is_described_and_names_the_arm_that_works(world: &World) {
    let server = world.stockade(&["mcp"]);
    let mut client = Client::of(server.env("STOCKADE_WASI", world.in_outside("missing")));
    assert!(
        client
            .description()
            .contains("The python arm is not installed")
    );
    client
        .exec(python("pass"))
        .refused("E_TOOL_UNAVAILABLE")
        .says("program arm");
}
