//! What is refused before a guest starts.

use super::{Guests, RUNTIME};
use crate::support::{SECRET, World, binary};

as_root!(a_missing_runtime_never_falls_back_to_the_host);
guest_tests!(as_root:
    the_runtime_is_found_beside_the_program_or_on_the_path,
    a_runtime_of_another_release_is_refused,
    a_file_that_is_no_module_is_named,
    bad_limits_are_refused,
    a_network_grant_is_unenforceable,
);

const PASS: [&str; 4] = ["python", "--json", "-c", "pass"];

/// A copy of `stockade` with nothing beside it.
fn lone_binary(world: &World) -> String {
    let copy = format!("{}/stockade", world.mkdir(&format!("{}/bin", world.root)));
    world.host(&format!("cp {} {copy}", binary()));
    copy
}

fn a_missing_runtime_never_falls_back_to_the_host(world: &World) {
    let stockade = lone_binary(world);
    let ran = format!("{}/ran", world.outside);
    for name in ["stockade-wasi", "python3", "python"] {
        let decoy = world.write(&format!("bin/{name}"), format!("#!/bin/sh\n: > {ran}"));
        world.chmod(&decoy, 0o755);
    }
    let path = format!("bin:{}", world.path("bin"));
    for configured in ["", "/nonexistent"] {
        let python = world.program(&stockade).args(PASS).env("PATH", &path);
        let refused = python.env("STOCKADE_WASI", configured).run().exits(125);
        let recovery = refused.refusal("E_TOOL_UNAVAILABLE")["recovery"].to_string();
        assert!(recovery.contains("scripts/install") && recovery.contains("stockade run"));
    }
    assert!(!world.exists(&ran));
}

fn the_runtime_is_found_beside_the_program_or_on_the_path(guests: &Guests) {
    let stockade = lone_binary(guests);
    let python = || guests.program(&stockade).args(PASS);
    let directory = RUNTIME.rsplit_once('/').unwrap().0;
    python().env("PATH", directory).run().succeeds();
    guests.host(&format!("cp -p {RUNTIME} {stockade}-wasi"));
    python().env("PATH", "").run().succeeds();
}

fn a_runtime_of_another_release_is_refused(guests: &Guests) {
    let other = guests.write(&format!("{}/other", guests.outside), "#!/bin/sh\nexit 64");
    guests.chmod(&other, 0o755);
    for run in [guests.stockade(&PASS), guests.wasm(&["--json"], "")] {
        let refused = run.env("STOCKADE_WASI", &other).run();
        let error = refused.refusal("E_TOOL_UNAVAILABLE");
        assert!(
            error["subject"]
                .as_str()
                .unwrap()
                .contains("another release")
        );
    }
}

fn a_file_that_is_no_module_is_named(guests: &Guests) {
    let foreign = r#"(module (import "env" "f" (func)) (func (export "_start")))"#;
    let cases: [(&[u8], &str); 7] = [
        (b"", "not WebAssembly"),
        (SECRET.as_bytes(), "not WebAssembly"),
        (b"\0asm\x01\0\0\0\x01\x7f", "not a valid module"),
        (b"\0asm\x0d\0\x01\0", "component"),
        (b"(module (func", "not valid text"),
        (b"(module)", "_start"),
        (foreign.as_bytes(), "env::f"),
    ];
    let run = |name| guests.stockade(&["wasm", "--json", name]).run();
    for (contents, why) in cases {
        guests.write("bad.wasm", contents);
        let ran = run("bad.wasm").exits(126).never_shows(SECRET);
        ran.stdout_has("bad.wasm").stdout_has(why);
    }
    guests.host("mkfifo pipe; truncate -s 1T huge.wasm");
    run("huge.wasm").exits(126).stdout_has("256 MiB");
    run("pipe").exits(126);
    run(".").exits(126);
    run("missing.wasm").exits(127).refusal("E_TOOL_UNAVAILABLE");
}

fn bad_limits_are_refused(guests: &Guests) {
    for fuel in ["0", "-1", "lots", "1e99"] {
        let ran = guests.python(&["--json", &format!("--fuel={fuel}")], "pass");
        ran.exits(125).refusal("E_INVALID_ARGS");
    }
    let program = guests.sh(&["--json", "--fuel", "1000"], "true");
    program.exits(125).refusal("E_UNENFORCEABLE");
}

fn a_network_grant_is_unenforceable(guests: &Guests) {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port().to_string();
    let socket = format!("{}/socket", guests.outside);
    let _listener = std::os::unix::net::UnixListener::bind(&socket).unwrap();
    for (flag, value) in [
        ("--net", "service.test"),
        ("--host-port", &port),
        ("--publish", &port),
        ("--socket", &socket),
    ] {
        let refused = guests.python(&["--json", flag, value], "pass");
        assert_eq!(
            refused.refusal("E_UNENFORCEABLE")["subject"],
            "a guest has no network"
        );
    }
    (guests.python(&["--deny-net", "service.test"], "pass")).succeeds();
}
