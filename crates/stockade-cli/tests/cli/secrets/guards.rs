//! Where a secret must not get.

use serde_json::json;

use super::{Api, CURL, GRANT, KEY, SEARCH};
use crate::support::users::ELSEWHERE;
use crate::support::{World, result};

offline!(it_is_in_no_variable_file_or_result);
fn it_is_in_no_variable_file_or_result(world: &World) {
    let Some(api) = Api::start(world) else { return };
    let leaky = ["--env", "KEY", "--env", "COPY", "--draft", "kept", "--json"];
    let run = |options: &[&str]| {
        let line = format!("{CURL} -o saved https://api.test/echo; echo $KEY $COPY; {SEARCH}");
        api.stockade("sh", &[options, &leaky].concat())
            .env("COPY", format!("a{KEY}"))
            .args([line])
            .run()
    };
    let result = run(GRANT).never_shows(KEY).json();
    let said = result["stdout"].as_str().unwrap();
    let placeholder = said.split(' ').next().unwrap();
    assert!(
        placeholder.ends_with("-stockade-placeholder")
            && said == format!("{placeholder} a{placeholder}\n"),
        "{said}"
    );
    assert_eq!(
        result["secrets"],
        json!([{"name": "KEY", "destinations": ["api.test"]}])
    );
    assert!(
        result["notes"].to_string().contains("asterisks"),
        "{result}"
    );
    assert!(!run(GRANT).stdout.contains(placeholder));
    world.host(&format!(
        "! grep -rsaq -D skip -e {KEY} -e 'PRIVATE KEY' {} {}",
        world.state, world.cache
    ));
    api.stockade("explain", GRANT)
        .run()
        .stdout_has("KEY=api.test")
        .never_shows(KEY);
    run(&["--net", "api.test"]).stdout_has("made-up-5ecre7\\n");
}

offline!(it_goes_to_its_own_destination_alone);
fn it_goes_to_its_own_destination_alone(world: &World) {
    let Some(api) = Api::start(world) else { return };
    let line = format!("{CURL} --location-trusted https://api.test/redirect");
    for other in [
        ["--net", "other.test"],
        ["--allow-request", "GET other.test/*"],
    ] {
        api.sh(&[GRANT, &other].concat(), &line).prints("open\n");
        let heard = api.heard();
        assert!(
            Vec::from_iter(heard.lines().map(|it| it.contains(KEY))) == [true, false],
            "{heard}"
        );
    }
    api.sh(&["--secret", "KEY=api.test,other.test"], &line)
        .prints("open\n");
    assert!(api.heard().lines().all(|it| it.contains(KEY)));
    for version in ["--http1.1", "--http2"] {
        api.sh(
            GRANT,
            &format!("{CURL} {version} -H 'Host: other.test' https://api.test/"),
        )
        .stdout_has("another host");
    }
    api.sh(
        GRANT,
        &format!("{CURL} -X TRACE -d $KEY https://api.test/?$KEY"),
    )
    .prints("no\n");
    assert!(!api.heard().contains(KEY));
}

offline!(an_echo_is_masked);
fn an_echo_is_masked(world: &World) {
    let Some(api) = Api::start(world) else { return };
    let stars = "*".repeat(KEY.len());
    api.sh(
        GRANT,
        &format!("{CURL} -i --compressed https://api.test/echo"),
    )
    .stdout_has(&format!("x-seen: Bearer {stars}"))
    .stdout_has(&format!("Bearer {stars} Bearer {stars}\n"));
    assert!(api.heard().contains(r#""accept-encoding":"identity""#));
    api.sh(GRANT, "curl -sS --compressed https://api.test/open")
        .prints("open\n");
    assert!(!api.heard().contains("gzip"));
    let basic = api.sh(GRANT, r#"curl -sS -u "me:$KEY" https://api.test/echo"#);
    basic
        .stdout_has(&format!("Basic bWU6{stars}"))
        .stdout_has(&format!(" me:{stars}\n"));
}

offline!(it_goes_only_to_a_server_that_proves_its_name_or_is_local);
fn it_goes_only_to_a_server_that_proves_its_name_or_is_local(world: &World) {
    let Some(api) = Api::start(world) else { return };
    let line = format!("{CURL} -f https://api.test/");
    let distrusted = api
        .stockade("sh", GRANT)
        .env_remove("SSL_CERT_FILE")
        .args(["--json", &line])
        .run()
        .json();
    assert!(
        result::denial(&distrusted, "certificate")["recovery"]
            .to_string()
            .contains("SSL_CERT_FILE")
    );
    let misnamed = [
        "--secret",
        "KEY=wrong.test",
        "--resolve=wrong.test=127.0.0.1",
    ];
    result::denial(
        &api.result(&misnamed, &format!("{CURL} -k https://wrong.test/")),
        "certificate",
    );
    let far = [
        GRANT[0],
        GRANT[1],
        &format!("--resolve=api.test={ELSEWHERE}"),
    ];
    result::denial(
        &api.result(&far, &format!("{CURL} http://api.test/")),
        "secret",
    );
    assert_eq!(api.heard(), "");
    api.sh(&far, &line).prints("hello\n");
    api.sh(
        &["--secret", "KEY=localhost"],
        &format!("{CURL} http://localhost/ http://127.0.0.1/"),
    )
    .prints("hello\nhello\n");
}

offline!(a_mistake_is_refused_and_not_repeated);
fn a_mistake_is_refused_and_not_repeated(world: &World) {
    let Some(api) = Api::start(world) else { return };
    let with = |value: &str, words: &[&str]| {
        api.stockade("run", &["--json"])
            .env("KEY", value)
            .args(words)
            .run()
            .never_shows(KEY)
    };
    let grant = ["--secret", "KEY=api.test", "echo"];
    with(KEY, &["--secret", "UNSET=api.test", "true"])
        .stdout_has("it is not set")
        .refusal("E_INVALID_ARGS");
    with("", &grant).refusal("E_INVALID_ARGS");
    with(&format!("{KEY}\r\nHost: other.test"), &grant).refusal("E_INVALID_ARGS");
    with(KEY, &[&grant[..], &[KEY]].concat())
        .stdout_has("single quotes")
        .refusal("E_INVALID_ARGS");
    with(KEY, &["--secret", &format!("KEY={KEY}"), "true"]).refusal("E_INVALID_ARGS");
    with(
        KEY,
        &[&["--backend", "copied_tree", "--waive", "all"], &grant[..]].concat(),
    )
    .refusal("E_UNENFORCEABLE");
    let saved = with(
        &format!("\u{feff}{KEY}\r\n"),
        &[
            grant[0],
            grant[1],
            "sh",
            "-c",
            &format!("{CURL} https://api.test/"),
        ],
    );
    assert_eq!(saved.json()["stdout"], "hello\n");
}

offline!(a_box_keeps_it_for_every_command);
fn a_box_keeps_it_for_every_command(world: &World) {
    let Some(api) = Api::start(world) else { return };
    api.stockade("start", GRANT).args(["b"]).run().succeeds();
    let inside = |line: &str| world.stockade(&["sh", "--box", "b", "--env", "KEY", line]);
    inside(&format!("{CURL} https://api.test/; {SEARCH}; true"))
        .env("KEY", KEY)
        .run()
        .prints("hello\n");
    inside("true")
        .env("KEY", "another-one")
        .run()
        .stderr_has("the KEY that it started with");
    inside(&format!("echo {KEY}"))
        .run()
        .exits(125)
        .never_shows(KEY);
    world
        .stockade(&["ps"])
        .run()
        .stdout_has("--secret KEY=api.test")
        .never_shows(KEY);
    world.host(&format!("! grep -rsaq -D skip {KEY} {}", world.state));
}

offline!(localhost_is_reached_at_whichever_address_it_listens);
fn localhost_is_reached_at_whichever_address_it_listens(world: &World) {
    let Some(api) = Api::start(world) else { return };
    // The server has port 81 only at 127.0.0.1.
    let line = format!("{CURL} --noproxy '*' 'http://[::1]:81/'");
    api.sh(&["--secret", "KEY=localhost:81"], &line)
        .prints("hello\n");
    api.sh(&["--secret", "KEY=[::1]:81"], &line)
        .never_shows("hello");
}

offline!(a_value_in_place_of_a_name_is_not_repeated);
fn a_value_in_place_of_a_name_is_not_repeated(world: &World) {
    let run = world.stockade(&["run", "--secret", "made_up_0123=api.test", "true"]);
    run.env("KEY", "made_up_0123")
        .run()
        .exits(125)
        .stderr_has("no $")
        .never_shows("made_up");
}
