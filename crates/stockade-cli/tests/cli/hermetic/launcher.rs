//! The accident itself: a launcher that begins `#!/usr/bin/env node`, and a real node in a store.

use std::fs;

use serde_json::json;

use super::{Store, has_denial, script};
use crate::support::{World, installed};

/// Exports `next`, which counts from 1.
const MODULE: &[u8] = b"\0asm\x01\0\0\0\
    \x01\x05\x01\x60\x00\x01\x7f\
    \x03\x02\x01\x00\
    \x06\x06\x01\x7f\x01\x41\x00\x0b\
    \x07\x08\x01\x04next\x00\x00\
    \x0a\x0d\x01\x0b\x00\x23\x00\x41\x01\x6a\x24\x00\x23\x00\x0b";

const LAUNCHER: &str = "#!/usr/bin/env node
const bytes = require('fs').readFileSync(__dirname + '/counter.wasm');
const { next } = new WebAssembly.Instance(new WebAssembly.Module(bytes)).exports;
console.log([next(), next(), next()].join('-'));
";

for_each_user!(a_launcher_runs_on_its_toolchains_node_and_no_other);
fn a_launcher_runs_on_its_toolchains_node_and_no_other(world: &World) {
    if !installed(&["node"]) {
        return;
    }
    world.write("counter.wasm", MODULE);
    world.chmod(&world.write("launcher.js", LAUNCHER), 0o755);
    let store = Store::new(world);
    let node = world.mkdir(&format!("{}/node/20.0/bin", store.root)) + "/node";
    world.host(&format!("cp \"$(command -v node)\" {node}"));
    let decoy = script(world, "decoys/node", "echo DECOY; exit 97");
    let (nothing, decoys) = (world.mkdir("nothing"), world.path("decoys"));
    let start = |words: &[&str]| {
        let stockade = world.stockade(words).slow();
        stockade.args(["--toolchain", &store.payload, "./launcher.js"])
    };

    let descriptor = store.describe(world, json!({"schema": 1, "runner": node}));
    for words in [&["run"][..], &["run", "--hermetic"], &["trace", "--strict"]] {
        start(words).env("PATH", &nothing).run().prints("1-2-3\n");
        start(words)
            .path_first(&decoys)
            .run()
            .never_shows("DECOY")
            .prints("1-2-3\n");
    }
    let traced = start(&["trace", "--strict", "--json"])
        .run()
        .succeeds()
        .json();
    assert_eq!(
        traced["programs"],
        json!([{"path": node, "origin": "declared"}])
    );

    fs::remove_file(descriptor).unwrap();
    start(&["run"])
        .env("PATH", &nothing)
        .run()
        .exits(127)
        .stderr_has("node");
    start(&["run"])
        .path_first(&decoys)
        .run()
        .exits(97)
        .stdout_has("DECOY");
    let hermetic = start(&["run", "--hermetic", "--json"])
        .run()
        .exits(127)
        .json();
    assert!(has_denial(&hermetic, "program", "node"), "{hermetic}");

    fs::remove_file(decoy).unwrap();
    start(&["trace"]).run().prints("1-2-3\n");
    start(&["trace", "--strict"])
        .run()
        .exits(1)
        .stdout_has("1-2-3")
        .stderr_has("--tool");
    start(&["trace", "--strict", "--tool", "node"])
        .run()
        .prints("1-2-3\n");
}
