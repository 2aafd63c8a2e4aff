//! `where: host`.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::client::{Client, shell, with};
use crate::support::{SECRET, Sleeper, World, eventually, result};

fn on_host(line: &str) -> Value {
    with(shell(line), json!({"where": "host"}))
}

for_each_user!(the_host_takes_the_operators_leave_and_guarantees_nothing);
fn the_host_takes_the_operators_leave_and_guarantees_nothing(world: &World) {
    let mut client = Client::start(world, &[]);
    client
        .exec(on_host("touch ran"))
        .refused("E_SANDBOX_DENIED")
        .says("--allow-host");
    assert!(!world.exists("ran"));

    let mut client = Client::start(world, &["--allow-host"]);
    client.sh("touch ran").prints("");
    assert!(!world.exists("ran"), "the sandbox is still the default");
    let answer = client
        .exec(on_host("touch ran"))
        .prints("")
        .says("not guaranteed: filesystem");
    assert!(world.exists("ran") && answer["backend"] == "host" && answer["interpreter"] == "bash");
    assert!(
        !result::AXES
            .iter()
            .any(|axis| result::holds(&answer.structured, axis))
    );
}

for_each_user!(a_host_command_gets_the_allow_list_and_the_lower_priority);
fn a_host_command_gets_the_allow_list_and_the_lower_priority(world: &World) {
    let server = world.stockade(&["mcp", "--allow-host", "--env", "DECLARED"]);
    let mut client = Client::of(server.env("DECOY", SECRET).env("DECLARED", "yes"));
    client
        .exec(on_host("echo $DECLARED $DECOY $HOME"))
        .prints(&format!("yes {}\n", world.home));
    let confined = client.sh("nice");
    client.exec(on_host("nice")).prints(confined.stdout());
    client
        .exec(on_host("ls /proc/$$/fd; cat"))
        .prints("0\n1\n2\n");
    client
        .exec(with(on_host("cat"), json!({"stdin": "fed"})))
        .prints("fed");
    client
        .exec(with(on_host("true"), json!({"cwd": "missing"})))
        .refused("E_INVALID_ARGS");
    let missing = json!({"arm": {"program": {"path": "no-such-program"}}, "where": "host"});
    client.exec(missing).refused("E_TOOL_UNAVAILABLE");
}

for_each_user!(a_host_command_is_a_job_like_any_other);
fn a_host_command_is_a_job_like_any_other(world: &World) {
    let (mut client, sleeper) = (Client::hasty(world, &["--allow-host"]), Sleeper::new());
    let prompt = on_host("read -p 'name? ' name < /dev/tty; echo hello $name");
    let job = client.background(with(prompt, json!({"tty": true})), "name? ");
    let typed = json!({"action": "write", "handle": job, "text": "Ada\n", "timeout_ms": 50_000});
    client.call("job", typed).prints("Ada\nhello Ada\n");

    let job = client.background(on_host(&format!("{sleeper} & echo up; {sleeper}")), "up");
    sleeper.started(2);
    assert_eq!(client.job("kill", &job)["status"], "cancelled");
    client
        .exec(on_host(&format!("{sleeper} & echo done")))
        .prints("done\n");
    let late = client.exec(with(
        on_host(&sleeper.to_string()),
        json!({"timeout_ms": 200}),
    ));
    assert_eq!(late["status"], "timed_out");
    eventually("the groups end", || sleeper.alive().is_empty());
}

for_each_user!(a_host_jobs_process_group_ends_when_the_server_is_killed);
fn a_host_jobs_process_group_ends_when_the_server_is_killed(world: &World) {
    let (mut client, sleeper) = (Client::hasty(world, &["--allow-host"]), Sleeper::new());
    let line = format!("trap '' HUP TERM IO; {sleeper} & echo up; {sleeper}");
    client.background(on_host(&line), "up");
    sleeper.started(2);
    client.signal(Signal::KILL);
    eventually("the group ends", || sleeper.alive().is_empty());
}
