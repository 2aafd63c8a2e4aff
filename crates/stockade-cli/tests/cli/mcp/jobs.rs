//! Commands that outlast their call.

use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};

use super::client::{Client, shell, with};
use crate::support::{Sleeper, World, eventually, installed};

fn on_terminal(line: &str) -> Value {
    with(shell(line), json!({"tty": true}))
}

fn write(handle: &str, text: &str) -> Value {
    json!({"action": "write", "handle": handle, "text": text})
}

/// A line that waits until the test makes this file in the directory outside.
fn gate(world: &World, name: &str) -> String {
    format!(
        "until test -e {}; do sleep 0.02; done",
        world.in_outside(name)
    )
}

for_each_user!(a_long_command_gives_a_handle_by_default_and_leaves_nothing_behind);
fn a_long_command_gives_a_handle_by_default_and_leaves_nothing_behind(world: &World) {
    let (mut client, sleeper) = (Client::of(world.stockade(&["mcp"])), Sleeper::new());
    let line = format!("echo so far; {sleeper}");
    let call = json!({"name": "exec", "arguments": shell(&line), "_meta": {"progressToken": "p"}});
    let id = client.send("tools/call", call);
    let answer = client.answer(id);
    assert!(
        answer["status"] == "backgrounded" && answer["what"] == line,
        "{answer}"
    );
    assert!(answer["usage"]["wall_ms"].as_u64() >= Some(10_000));
    assert!(answer["exit_code"].is_null() && answer["guarantees"]["paths"]["held"] == true);
    assert_eq!(answer.stdout(), "so far\n");
    assert!(answer.text.starts_with(&answer.handle()));

    let progress: Vec<_> = client.unread.iter().map(|it| &it["params"]).collect();
    assert!(progress.len() > 1 && progress.iter().all(|it| it["progressToken"] == "p"));
    assert!(progress.is_sorted_by(|a, b| a["progress"].as_f64() < b["progress"].as_f64()));
    assert_eq!(progress.last().unwrap()["message"], "so far");

    sleeper.started(1);
    client.hang_up();
    assert!(client.await_exit().success());
    sleeper.is_gone();
}

for_each_user!(wait_blocks_and_returns_only_new_output);
fn wait_blocks_and_returns_only_new_output(world: &World) {
    let mut client = Client::hasty(world, &["--write", &world.outside]);
    let line = format!("echo one; {}; echo two; exit 4", gate(world, "go"));
    let job = client.background(shell(&line), "one\n");
    let early = client.call(
        "job",
        json!({"action": "wait", "handle": job, "timeout_ms": 50}),
    );
    assert!(
        early["status"] == "backgrounded" && early.stdout().is_empty(),
        "{early}"
    );

    let waiting = client.begin("job", json!({"action": "wait", "handle": job}));
    world.write(&world.in_outside("go"), "");
    let end = client.answer(waiting);
    assert!(end["exit_code"] == 4 && end.stdout() == "two\n", "{end}");
    assert!(end["background"].is_null());

    let again = client.job("wait", &job);
    assert!(
        again["exit_code"] == 4 && again.stdout().is_empty(),
        "{again}"
    );
    assert!(again["background"].is_null());
    client.job("wait", "job-99").refused("E_INVALID_ARGS");
}

for_each_user!(a_finished_job_is_attached_once);
fn a_finished_job_is_attached_once(world: &World) {
    let mut client = Client::hasty(world, &["--write", &world.outside]);
    let job = client.background(
        shell(&format!("echo up; {}; echo done", gate(world, "go"))),
        "up\n",
    );
    let listed = client.call("job", json!({"action": "list"}));
    assert!(listed["jobs"][0]["handle"] == job && listed["jobs"][0]["status"] == "backgrounded");

    world.write(&world.in_outside("go"), "");
    let mut carrier = None;
    eventually("a refusal brings the news", || {
        let answer = client.call("exec", json!({})).refused("E_INVALID_ARGS");
        carrier.insert(answer)["background"].is_array()
    });
    let carrier = carrier.unwrap().says("[background]").says("\ndone");
    let news = &carrier["background"][0];
    assert!(news["handle"] == job && news["exit_code"] == 0 && news["stdout"] == "done\n");
    let later = client.call("job", json!({"action": "list"}));
    assert!(
        later["background"].is_null() && later["jobs"] == json!([]),
        "{later}"
    );
}

for_each_user!(kill_ends_the_whole_tree_and_keeps_its_draft);
fn kill_ends_the_whole_tree_and_keeps_its_draft(world: &World) {
    let (mut client, sleeper) = (Client::hasty(world, &[]), Sleeper::new());
    let line = format!("touch made; setsid {sleeper} & echo up; {sleeper}");
    let job = client.background(shell(&line), "up");
    sleeper.started(2);
    let killed = client.job("kill", &job);
    sleeper.is_gone();
    assert!(
        killed["status"] == "cancelled" && killed["changes"]["draft"].is_string(),
        "{killed}"
    );
}

for_each_user!(the_number_of_jobs_is_bounded);
fn the_number_of_jobs_is_bounded(world: &World) {
    let mut client = Client::hasty(world, &["--max-jobs", "2"]);
    let [first, _] = [(); 2].map(|()| client.background(shell("echo up; sleep 300"), "up"));
    client.sh("true").refused("E_CONFLICT").says("kill one");
    client.job("kill", &first);
    client.sh("echo room").prints("room\n");
}

for_each_user!(a_prompt_on_a_terminal_can_be_answered);
fn a_prompt_on_a_terminal_can_be_answered(world: &World) {
    let mut client = Client::hasty(world, &[]);
    let line =
        "read -p 'name? ' name < /dev/tty; echo hello $name; read -sp 'key? ' key; echo ${#key}";
    let job = client.background(on_terminal(line), "name? ");
    let typed = client.call("job", write(&job, "Ada\n"));
    assert_eq!(
        client.read_until(&job, typed.stdout(), "key? "),
        "Ada\nhello Ada\nkey? "
    );
    let last = with(write(&job, "hidden\n"), json!({"timeout_ms": 50_000}));
    client.call("job", last).prints("6\n");
    client
        .call("job", write(&job, "late\n"))
        .refused("E_CONFLICT");

    let job = client.background(on_terminal("echo up; exec sleep 300"), "up");
    client
        .call("job", write(&job, &"x".repeat(2 << 20)))
        .refused("E_INVALID_ARGS");
    client.call("job", write(&job, "\u{3}"));
    assert_eq!(client.job("wait", &job)["signal"], 2);

    let ahead = with(
        on_terminal("read word; test $word = early"),
        json!({"stdin": "early\n"}),
    );
    client.exec(ahead).prints("early\n");
}

for_each_user!(without_a_terminal_nothing_waits_for_input);
fn without_a_terminal_nothing_waits_for_input(world: &World) {
    let mut client = Client::hasty(world, &[]);
    client.sh("read word || echo closed").prints("closed\n");
    let job = client.background(shell("echo up; sleep 300"), "up");
    client
        .call("job", write(&job, "y\n"))
        .refused("E_INVALID_ARGS")
        .says("tty");
}

for_each_user!(git_log_never_waits_on_a_pager);
fn git_log_never_waits_on_a_pager(world: &World) {
    world.git_init();
    world.host("git config core.pager 'echo paging; sleep 300'");
    let mut client = Client::hasty(world, &[]);
    client.sh("git log --format=%s").prints("first\n");
    client
        .exec(on_terminal("git log --format=%s"))
        .prints("first\n");
    client.background(on_terminal("unset GIT_PAGER; git log"), "paging");
}

for_each_user!(a_server_in_one_call_is_reached_from_the_next_and_from_nowhere_else);
fn a_server_in_one_call_is_reached_from_the_next_and_from_nowhere_else(world: &World) {
    if !installed(&["python3"]) {
        return;
    }
    // While the test holds the port, the sandbox can have it only on a loopback of its own.
    let on_host = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = on_host.local_addr().unwrap();
    let port = address.port();
    world.write("page", "served");
    let fetch = format!(
        "python3 -c \"import urllib.request as u; print(u.urlopen('http://localhost:{port}/page', timeout=30).read())\""
    );
    let mut client = Client::hasty(world, &[]);
    assert_eq!(client.sh(&fetch)["exit_code"], 1);
    let serve = format!("python3 -um http.server -b 127.0.0.1 {port}");
    client.background(shell(&serve), "Serving");
    client.sh(&fetch).prints("b'served'\n");

    assert_eq!(Client::start(world, &[]).sh(&fetch)["exit_code"], 1);
    on_host.set_nonblocking(true).unwrap();
    assert!(on_host.accept().is_err());
    TcpStream::connect(address).unwrap();
}

for_each_user!(calls_run_at_the_same_time);
fn calls_run_at_the_same_time(world: &World) {
    let mut client = Client::start(world, &["--write", &world.outside]);
    let line = |n| {
        format!(
            "touch {0}/{n}; until test $(ls {0} | wc -l) = 8; do sleep 0.1; done; echo {n}",
            world.outside
        )
    };
    let calls: Vec<_> = (0..8)
        .map(|n| client.begin("exec", shell(&line(n))))
        .collect();
    for (n, id) in calls.into_iter().enumerate() {
        client.answer(id).prints(&format!("{n}\n"));
    }
}
