//! Policy files, and trust in them.

mod sandbox_runtime;
mod trust;
mod user;

use serde_json::Value;

use crate::network::server::Server;
use crate::support::{SECRET, World};

fn explained(world: &World, options: &[&str]) -> Value {
    let explain = world.stockade(&["explain", "--json"]).args(options);
    explain.run().succeeds().json()
}

for_each_user!(a_file_grants_what_its_flags_would);
fn a_file_grants_what_its_flags_would(world: &World) {
    let port = Server::files(&world.outside).port;
    let (beside, in_home) = (
        world.decoy(&format!("{}/data", world.outside)),
        world.decoy("../notes"),
    );
    let text = format!(
        "\u{feff}read = ['data', '~/notes']\r\nnet = 'good.test:{port}'\r\n\
         [resolve]\r\n'good.test' = '127.0.0.1'\r\n[env]\r\nWORD = 'set'\r\n"
    );
    let policy = world.write(&format!("{}/policy.toml", world.outside), text);
    let line = format!("cat {beside} {in_home} && curl -fsS good.test:{port} && echo $WORD");
    world.sh(&[], &line).fails();
    world
        .sh(&["--policy", &policy], &line)
        .prints(&format!("{SECRET}{SECRET}hello\nset\n"));
}

as_unprivileged!(a_flag_overrides_a_value_and_extends_a_list);
fn a_flag_overrides_a_value_and_extends_a_list(world: &World) {
    world.write(
        "policy",
        "timeout = '1ms'\ndraft = 'named'\nenv = ['A=file', 'B=file']",
    );
    world.sh(&["--policy", "policy"], "sleep 5").exits(124);
    let options = ["--policy", "policy", "--timeout", "1m", "--env", "B=flag"];
    let line = "sleep 0.1; touch new; echo $A $B";
    let result = world.result(&[&options[..], &["--discard"]].concat(), line);
    assert_eq!(result["stdout"], "file flag\n");
    assert_eq!(result["changes"]["draft"], Value::Null);
    assert_eq!(world.result(&options, line)["changes"]["draft"], "named");
}

as_root!(sizes_are_read_as_people_write_them);
fn sizes_are_read_as_people_write_them(world: &World) {
    for size in ["'2G'", "'2 GiB'", "'2gb'", "2_147_483_648"] {
        world.write("policy", format!("memory = {size}"));
        let limits = &explained(world, &["--policy", "policy"])["limits"];
        assert_eq!(limits["memory_bytes"], 2u64 << 30, "{size}");
    }
}

as_unprivileged!(a_bad_file_is_refused_and_nothing_runs);
fn a_bad_file_is_refused_and_nothing_runs(world: &World) {
    world.write("typo", "quiet = true\nnett = []");
    world.write("large", "#".repeat(2 << 20));
    let refusal = |path| {
        world
            .sh(&["--json", "--policy", path], "echo ran")
            .exits(125)
            .refusal("E_INVALID_ARGS")
    };
    assert_eq!(refusal("typo")["subject"], "line 2: unknown key 'nett'");
    assert_eq!(refusal("typo")["recovery"], "did you mean 'net'?");
    for path in ["large", "absent", ".", "/dev/zero"] {
        refusal(path);
    }
}

as_unprivileged!(a_policy_reaches_the_mcp_server);
fn a_policy_reaches_the_mcp_server(world: &World) {
    world.write("stockade.toml", "json = true\nread = 'absent'");
    let serve = || world.stockade(&["mcp"]).run();
    serve().exits(125).stderr_has("stockade trust");
    world.stockade(&["trust"]).run().succeeds();
    serve().exits(125).stderr_has("absent");
    world.write("absent", "");
    serve().succeeds();
}

as_unprivileged!(one_file_serves_programs_and_guests);
fn one_file_serves_programs_and_guests(world: &World) {
    let Some(guests) = crate::wasi::Guests::of(world) else {
        return;
    };
    world.write(
        "stockade.toml",
        "net = 'a.test'\nfuel = 100_000_000_000\nenv.WORD = 'set'",
    );
    let code = "import os; print(os.environ['WORD'])";
    guests.python(&[], code).exits(125);
    world.stockade(&["trust"]).run().succeeds();
    guests.python(&[], code).prints("set\n");
    guests.wasm(&[], "").run().succeeds();
    world.sh(&[], "echo $WORD").prints("set\n");
}
