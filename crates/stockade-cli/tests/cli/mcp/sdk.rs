//! A whole task, driven by the official Python SDK.

use std::path::Path;

use crate::support::{World, binary, checkout, installed, skip};
use crate::wasi::{Guests, RUNTIME};

for_each_user!(the_python_sdk_carries_out_a_whole_task);
fn the_python_sdk_carries_out_a_whole_task(world: &World) {
    let sdk = Path::new(env!("CARGO_TARGET_TMPDIR")).join("mcp-sdk");
    let python = sdk.join("python");
    if !python.exists() {
        return skip("the MCP SDK is missing; scripts/test installs it");
    }
    if !installed(&["python3"]) || Guests::of(world).is_none() {
        return;
    }
    let script = checkout().join("crates/stockade-cli/tests/cli/mcp/whole_task.py");
    // One client finds out what the server speaks, and the other opens with `initialize`.
    for mode in ["auto", "legacy"] {
        let client = world.program(python.to_str().unwrap()).args([&script]);
        let client = client.args([binary(), mode]).in_dir(world.mkdir(mode));
        let client = client.env("PYTHONPATH", &sdk).env("STOCKADE_WASI", RUNTIME);
        client.slow().run().succeeds().stdout_has("applied");
    }
}
