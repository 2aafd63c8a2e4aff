//! `--ask` and `stockade allow`.

use serde_json::{Value, json};

use crate::mcp::client::{Client, shell};
use crate::secrets::Api;
use crate::support::users::ELSEWHERE;
use crate::support::{Terminal, World, binary, eventually, result};

const FETCH: &str = "curl -fsS https://api.test/open";
const UNAWARE: &str = "curl -fsS --noproxy '*' https://api.test/open";

fn questions(world: &World) -> Vec<Value> {
    world.stockade(&["ps", "--json"]).run().json()["questions"]
        .as_array()
        .unwrap()
        .clone()
}

/// Waits for the one question, and returns who asks.
fn asker(world: &World) -> String {
    eventually("it asks", || !questions(world).is_empty());
    let question = &questions(world)[0];
    assert_eq!(question["destination"], "api.test:443");
    question["name"].as_str().unwrap().into()
}

offline!(a_connection_waits_for_the_answer);
fn a_connection_waits_for_the_answer(world: &World) {
    let Some(api) = Api::start(world) else { return };
    for line in [FETCH, UNAWARE] {
        let run = api
            .stockade("sh", &["--ask", "--json", &format!("{line} && {line}")])
            .spawn();
        let name = asker(world);
        assert_eq!(api.heard(), "");
        world
            .stockade(&["ps"])
            .run()
            .stdout_has(&format!("stockade allow {name} --net api.test:443"));
        world
            .stockade(&["allow", &name, "--net", "api.test:443"])
            .run()
            .succeeds();
        let result = run.finish().json();
        assert_eq!(
            (&result["stdout"], &result["allowed"]),
            (&json!("open\nopen\n"), &json!(["api.test:443"]))
        );
        api.heard();
    }
}

offline!(no_answer_is_a_refusal_and_some_things_are_never_asked);
fn no_answer_is_a_refusal_and_some_things_are_never_asked(world: &World) {
    let Some(api) = Api::start(world) else { return };
    result::denial(
        &api.result(&["--ask", "--ask-timeout", "200ms"], FETCH),
        "network",
    );
    let run = api
        .stockade(
            "sh",
            &["--ask", "--ask-timeout", "1h", &format!("{FETCH}; {FETCH}")],
        )
        .spawn();
    world
        .stockade(&["allow", &asker(world), "--net", "api.test", "--refuse"])
        .run()
        .succeeds();
    run.finish().fails();
    let local = format!(
        "curl -fsS --noproxy '' http://127.0.0.1/open || curl -fsS http://{ELSEWHERE}/open"
    );
    api.sh(
        &["--ask", "--ask-timeout", "1h", "--deny-net", "api.test"],
        &format!("{FETCH} || {local}"),
    )
    .fails();
    assert_eq!(api.heard(), "");
}

offline!(a_command_cannot_answer);
fn a_command_cannot_answer(world: &World) {
    let Some(api) = Api::start(world) else { return };
    api.stockade("start", &["--ask", "--read", binary(), "b"])
        .run()
        .succeeds();
    let waiting = world.stockade(&["sh", "--box", "b", FETCH]).spawn();
    asker(world);
    let answer = format!(
        "XDG_STATE_HOME={} {} allow b --workspace {} --net api.test",
        world.state,
        binary(),
        world.workspace
    );
    world
        .stockade(&["sh", "--box", "b", &answer])
        .run()
        .exits(125);
    // Another state directory does not hide this one.
    let other = world.stockade(&["sh", "--read", binary(), "--write", &world.state, &answer]);
    other.env("XDG_STATE_HOME", &world.outside).run().exits(125);
    assert_eq!((questions(world).len(), api.heard()), (1, String::new()));
    world.host(&answer);
    waiting.finish().prints("open\n");
}

offline!(a_box_is_widened_while_it_is_up);
fn a_box_is_widened_while_it_is_up(world: &World) {
    let Some(api) = Api::start(world) else { return };
    api.stockade("start", &["--deny-net", "shut.test", "b"])
        .run()
        .succeeds();
    let inside = |line: &str| world.stockade(&["sh", "--box", "b", line]).run();
    let allow = |rule: &str| world.stockade(&["allow", "b", "--net", rule]).run();
    inside("touch $TMPDIR/mark").succeeds();
    inside(FETCH)
        .fails()
        .stderr_has("stockade allow b --net api.test");
    allow("api.test").succeeds();
    inside(&format!("test -e $TMPDIR/mark && {FETCH}")).prints("open\n");
    for (rule, url) in [
        ("*.test", "https://other.test/open"),
        (ELSEWHERE, &format!("http://{ELSEWHERE}/open")),
    ] {
        inside(&format!("curl -fsS {url}")).fails();
        allow(rule).succeeds();
        inside(&format!("curl -fsS {url}")).prints("open\n");
    }
    world
        .stockade(&["allow", "b", "--net", "api.test", "--refuse"])
        .run()
        .exits(125)
        .stderr_has("is granted");
    allow("shut.test").exits(125).stderr_has("--deny-net");
    let joined = world
        .stockade(&["sh", "--box", "b", "--net", "api.test", "--json", "true"])
        .run()
        .json();
    assert_eq!(joined["allowed"], json!(["api.test", "*.test", ELSEWHERE]));
    world.stockade(&["stop", "b"]).run().succeeds();
    allow("api.test").exits(125);
    api.sh(&["--box", "b"], FETCH).fails();
}

offline!(what_is_remembered_holds_for_this_workspace_alone);
fn what_is_remembered_holds_for_this_workspace_alone(world: &World) {
    let Some(api) = Api::start(world) else { return };
    api.stockade("start", &["b"]).run().succeeds();
    api.stockade("start", &["--deny-net", "api.test", "shut"])
        .run()
        .succeeds();
    api.sh(&[], FETCH).fails();
    let said = world
        .stockade(&["allow", "--net", "api.test", "--remember"])
        .run()
        .succeeds()
        .stderr;
    api.sh(&[], FETCH).prints("open\n");
    api.sh(&["--box", "b"], FETCH).prints("open\n");
    api.stockade("explain", &[])
        .run()
        .stdout_has("api.test, from ");
    api.sh(&["--box", "shut"], FETCH)
        .fails()
        .stderr_has("--deny-net");
    api.sh(&["--no-config"], FETCH).fails();
    api.sh(&["--workspace", &world.mkdir("other")], FETCH)
        .fails();
    std::fs::remove_file(said.trim().rsplit(' ').next().unwrap()).unwrap();
    api.sh(&[], FETCH).fails();
}

offline!(the_terminal_is_asked_only_if_the_command_does_not_have_it);
fn the_terminal_is_asked_only_if_the_command_does_not_have_it(world: &World) {
    let Some(api) = Api::start(world) else { return };
    let mut terminal = Terminal::open(world);
    let run = format!("$STOCKADE run --ask --resolve api.test=127.0.0.1 -- {FETCH} -k");
    terminal.enter(&run);
    terminal.expect("in another terminal");
    terminal.enter("y");
    world
        .stockade(&["allow", &asker(world), "--net", "api.test", "--refuse"])
        .run()
        .succeeds();
    terminal.expect("denied: network");
    drop(terminal);

    let mut terminal = Terminal::open(world);
    terminal.enter(&format!("{run} < /dev/null 2>&1 | cat"));
    terminal.expect("Type it out");
    terminal.enter("y");
    terminal.prompt();
    assert_eq!(api.heard(), "");
    terminal.enter(&format!("{run} < /dev/null > said 2>&1"));
    terminal.expect("reach api.test:443? [y]es");
    terminal.enter("y");
    terminal.prompt();
    assert!(
        world
            .read("said")
            .contains("open\nstockade: you allowed api.test:443")
    );
}

offline!(an_mcp_client_is_asked_where_it_offers_that);
fn an_mcp_client_is_asked_where_it_offers_that(world: &World) {
    let Some(api) = Api::start(world) else { return };
    for (answer, expected) in [
        (json!({"action": "decline"}), ""),
        (json!({"action": "accept", "content": {}}), "open\n"),
        (
            json!({"action": "accept", "content": {"remember": true}}),
            "open\n",
        ),
    ] {
        let server = api.stockade("mcp", &["--ask", "--background-after", "50s"]);
        let mut client = Client::named(server, "test", json!({"elicitation": {}}));
        let call = client.begin("exec", shell(FETCH));
        let question = client.receive(|it| it["method"] == "elicitation/create");
        assert!(
            question["params"]["message"]
                .to_string()
                .contains("api.test:443")
        );
        client.send_line(
            json!({"jsonrpc": "2.0", "id": question["id"], "result": answer}).to_string(),
        );
        assert_eq!(client.answer(call).stdout(), expected);
    }
    eventually("it is remembered", || api.sh(&[], FETCH).status.success());
}
