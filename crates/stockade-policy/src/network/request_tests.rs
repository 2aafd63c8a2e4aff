use percent_encoding::percent_decode_str;
use proptest::prelude::*;
use proptest::sample::select;

use super::{RequestRule, SecretRule};

fn passes(rule: &str, request: &str) -> bool {
    let (method, target) = request.split_once(' ').unwrap();
    let rule: RequestRule = rule.parse().unwrap();
    rule.matches(Some(method).filter(|it| *it != "WEBSOCKET"), target)
}

#[test]
fn a_rule_takes_its_method_and_its_paths() {
    for (rule, request, expected) in [
        ("get h/a/*", "GET /a/b?c=../..", true),
        ("GET h/a/*", "HEAD /a/", true),
        ("GET h/a/*", "GET /%61/@scope%2fname/.well-known/x..y", true),
        ("GET h/é*", "GET /%c3%a9", true),
        ("GET h/a/*", "GET /a", false),
        ("GET h/a/*", "GET /a%2fb", false),
        ("GET h/a/*", "POST /a/b", false),
        ("GET h/a/*", "WEBSOCKET /a/b", false),
        ("* h/a/*", "WEBSOCKET /a/b", true),
        ("GET h/a", "GET /a?any", true),
        ("GET h/a", "GET /a/", false),
        ("GET h/a?s=up", "GET /a?s=up", true),
        ("GET h/a?s=up", "GET /a?s=up&s=down", false),
        ("GET h/a/*", "GET /a/%c0%ae%c0%ae/b", false),
        ("GET h/a/*", "GET /a/%u002e%u002e/b", false),
        ("GET h/a/*", "GET /a/%ef%bc%8e%ef%bc%8e/b", false),
    ] {
        assert_eq!(passes(rule, request), expected, "{rule}: {request}");
    }
}

#[test]
fn a_malformed_rule_is_refused() {
    for text in [
        "",
        "GET",
        "h/a",
        "GET h",
        "GET https://h/a",
        "GET h/*/a",
        "GET h/a/../*",
        "GET,PUT h/",
        "GET h/%",
    ] {
        assert!(text.parse::<RequestRule>().is_err(), "{text}");
    }
    for text in ["", "A", "A=", "=h", "1A=h", "A B=h", "A=h,", "A=made/up"] {
        let refusal = text.parse::<SecretRule>().unwrap_err();
        assert!(!refusal.to_string().contains("made/up"));
    }
}

/// The segments that a server finds, after some of the things that servers do.
fn as_served(target: &str, decodings: usize, is_windows: bool, cuts: bool) -> Vec<String> {
    let mut path = target.split('?').next().unwrap().to_owned();
    for _ in 0..decodings {
        path = percent_decode_str(&path).decode_utf8_lossy().into_owned();
    }
    if is_windows {
        path = path.replace('\\', "/").replace(' ', "");
    }
    let mut segments = Vec::new();
    for segment in path.split('/') {
        let ends: &[char] = if cuts { &[';', '\0', '?', '#'] } else { &[] };
        match segment.split(ends).next().unwrap() {
            "" | "." => {}
            ".." => drop(segments.pop()),
            name => segments.push(name.to_owned()),
        }
    }
    segments
}

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "/", "/", "/", ".", "..", "..", "%2e", "%2E", "%252e", "%2f", "%252F", "\\", "%5c", ";", "%3b", "%00",
    "%20", "?", "%3f", "%", "25", "2e", "open", "shut",
];

fn target() -> impl Strategy<Value = String> {
    prop::collection::vec(select(PIECES), 0..7).prop_map(|it| format!("/open/{}", it.concat()))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 5000, ..crate::seeded() })]

    #[test]
    fn no_server_finds_a_matching_path_outside_the_rule(
        target in target(), decodings in 0..4usize, is_windows: bool, cuts: bool,
    ) {
        if passes("GET h/open/*", &format!("GET {target}")) {
            let found = as_served(&target, decodings, is_windows, cuts);
            prop_assert_eq!(found.first().map(String::as_str), Some("open"));
        }
    }

    #[test]
    fn the_rule_that_is_advised_lets_the_request_pass(target in target()) {
        let advised = RequestRule::text_for(Some("PUT"), &"h:1", &target);
        let request = format!("PUT {target}");
        prop_assert!(passes(&advised, &request), "{}", advised);
        prop_assert_eq!(advised.parse::<RequestRule>().unwrap().to_string(), advised);
    }
}
