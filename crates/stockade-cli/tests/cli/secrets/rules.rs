//! `--allow-request`.

use super::{Api, CURL, GRANT};
use crate::support::{World, result};

const RULE: &[&str] = &["--allow-request", "GET api.test/open/*"];

offline!(only_matching_requests_arrive_and_the_recovery_works);
fn only_matching_requests_arrive_and_the_recovery_works(world: &World) {
    let Some(api) = Api::start(world) else { return };
    api.sh(
        RULE,
        "curl -sS https://api.test/open/a http://api.test/%6fpen/b?c",
    )
    .prints("open\nopen\n");
    api.heard();
    let post = "curl -fsS -d x https://api.test/open/a";
    for wider in [&[][..], &["--net", "api.test"], GRANT] {
        let denied = api.result(&[RULE, wider].concat(), post);
        let recovery = result::strings(&result::denial(&denied, "request")["recovery_args"]);
        assert_eq!(
            (api.heard(), &recovery[..]),
            (
                String::new(),
                &["--allow-request", "POST api.test:443/open/a"][..]
            )
        );
        api.sh(&[RULE, &recovery].concat(), post).prints("open\n");
        api.heard();
    }
    let both = [GRANT, &["--allow-request", "GET api.test/"]].concat();
    api.sh(
        &both,
        &format!("{CURL} https://api.test/ https://api.test/echo"),
    )
    .stdout_has("hello\nstockade: GET api.test:443/echo is refused");
}

offline!(no_spelling_slips_by);
fn no_spelling_slips_by(world: &World) {
    let Some(api) = Api::start(world) else { return };
    world.write("ask.py", r#"import socket, sys
for request in sys.argv[1:]:
    it = socket.create_connection(('api.test', 80)); it.sendall(request.replace('|', '\r\n').encode() + b'\r\n\r\n')
    print(it.recv(12)[9:].decode())"#);
    let get = |target: &str, more: &str| format!("GET {target} HTTP/1.1|Host: api.test{more}");
    let requests = [
        get("/open/../shut", ""),
        get("/open/%2e%2E/shut", ""),
        get("/open/..%2fshut", ""),
        get("/open/..;/shut", ""),
        get("/open/%252e%252e/shut", ""),
        get("http://other.test/open/a", ""),
        get("/open/a", "|Host: other.test"),
        get("/open/a", "|X-HTTP-Method-Override: DELETE"),
        get("/open/a", "|X-Original-URL: /shut"),
        get("/open/a", "|Content-Length: 22||DELETE /shut HTTP/1.1"),
        "CONNECT other.test:80 HTTP/1.1".into(),
    ];
    let ask = |options, requests: &[String]| {
        api.stockade("run", options)
            .args(["python3", "ask.py"])
            .args(requests)
            .run()
    };
    ask(RULE, &requests).prints(&"403\n".repeat(requests.len()));
    ask(RULE, &["SSH-2.0-client".into()]).stderr_has("not HTTP");
    assert_eq!(api.heard(), "");
    ask(RULE, &[get("/open/a", "|Connection: Upgrade|Upgrade: h2c")]).prints("200\n");
    assert!(!api.heard().contains("h2c"));
    ask(&["--net", "api.test"], &requests[..5]).prints(&"200\n".repeat(5));
}

offline!(a_rule_that_misses_the_secrets_destination_does_not_pass_unsaid);
fn a_rule_that_misses_the_secrets_destination_does_not_pass_unsaid(world: &World) {
    let Some(api) = Api::start(world) else { return };
    let line = format!("{CURL} https://api.test/");
    let with = |rule| api.sh(&[GRANT, &["--allow-request", rule]].concat(), &line);
    with("GET api.test:8443/*")
        .exits(125)
        .stderr_has("'* api.test/*'");
    with("GET apii.test/*")
        .prints("hello\n")
        .stderr_has("no rule narrowed the secret that went to api.test:443");
    with("GET api.test/*")
        .prints("hello\n")
        .never_shows("narrowed");
}
