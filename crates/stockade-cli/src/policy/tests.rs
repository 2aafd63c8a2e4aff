use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use stockade::SandboxError;

use super::setting::render;
use super::source::decode;
use super::{Setting, Source, document, sandbox_runtime};

fn source(bytes: &[u8]) -> Source {
    Source {
        path: "/base/stockade.toml".into(),
        directory: "/base".into(),
        text: decode(bytes),
    }
}

fn flags(text: impl AsRef<[u8]>) -> Result<String, SandboxError> {
    let settings = document::settings(&source(text.as_ref()))?;
    let flags: Vec<_> = settings
        .iter()
        .filter_map(|it| Some(it.flag()?.display().to_string()))
        .collect();
    Ok(flags.join(" "))
}

#[test]
fn every_form_of_value_stands_for_its_flags() {
    for (text, expected) in [
        ("read-only = true\ndiscard = false", "--read-only"),
        (
            "read = ['a', './b/', '/c', '../d']",
            "--read=/base/a --read=/base/b --read=/c --read=/base/../d",
        ),
        (
            "deny_net = 'a.test'\nhost-port = [0x50, 8_080]",
            "--deny-net=a.test --host-port=80 --host-port=8080",
        ),
        (
            "memory = '2 GiB'\ncpus = 1.5\ntimeout = 90",
            "--memory=2 GiB --cpus=1.5 --timeout=90",
        ),
        (
            "[env]\nZ = '--x'\nA = true\nN = 1",
            "--env=Z=--x --env=A --env=N=1",
        ),
        ("resolve = { 'a.test' = '::1' }", "--resolve=a.test=::1"),
        ("# nothing", ""),
    ] {
        assert_eq!(flags(text).unwrap(), expected);
    }
}

#[test]
fn an_error_has_its_line_and_a_way_out() {
    let cases: &[(&[u8], &str, &str)] = &[
        (
            b"\n\nmemmory = '1G'",
            "line 3: unknown key 'memmory'",
            "'memory'",
        ),
        (
            b"\n[network]\nallow = []",
            "line 2: unknown key 'network'",
            "'net'",
        ),
        (b"policy = 'other'", "line 1: unknown key", ""),
        (
            b"net = [\n'a.test',\n'https://b.test/',\n]",
            "line 3: ",
            "write b.test",
        ),
        (b"\r\nmemory = 2G", "line 2: ", "quotes"),
        ("cpus =\u{a0}1".as_bytes(), "line 1: ", "no-break"),
        ("net = “a.test”".as_bytes(), "line 1: ", "curly"),
        (b"memory = 'lots'", "line 1: 'lots'", "512M"),
        (b"read-only = 'false'", "line 1: ", "true or false"),
        (b"draft = ['a']", "line 1: ", "one value"),
        (b"publish = 70000", "line 1: ", ""),
        (b"deny-net = []\ndeny_net = []", "line 2: ", "one spelling"),
        (b"hide = '$HOME/.ssh'", "line 1: ", "in full"),
        (b"write = ''", "line 1: ", "write ."),
        (b"# caf\xe9\nhide = 'caf\xe9'", "line 2: ", "UTF-8"),
        (b"draft = 'a'\ndiscard = true", "--discard", ""),
    ];
    for (text, subject, recovery) in cases {
        let error = flags(text).unwrap_err();
        let refusal = error.refusal();
        assert!(
            refusal.subject.contains(subject) && refusal.recovery.contains(recovery),
            "{error}"
        );
    }
}

fn any_settings() -> impl Strategy<Value = Vec<Setting>> {
    let list = |name: &'static str, pattern: &'static str| {
        prop::collection::vec(
            pattern.prop_map(move |value| Setting::new(name, value)),
            0..3,
        )
    };
    // In the order in which they are written.
    let lists = [
        list("env", "[A-Z]{1,3}(=[ -~é\n\r\t😀]{0,8})?"),
        list("net", "(\\*\\.)?[a-cü]{1,3}\\.test(:[1-9]{1,4})?"),
        list("read", "(/[a-z \"'\\\\#~$é]{1,6}){1,3}"),
    ];
    lists.prop_map(|lists| lists.concat())
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(7), failure_persistence: None, cases: 128, ..Config::default()
    })]

    #[test]
    fn what_is_written_is_read_back_however_it_is_saved(
        settings in any_settings(),
        ending in prop::sample::select(&["\n", "\r\n", "\r"][..]),
        mark in "\u{feff}?",
        encoding in 0..3,
    ) {
        let text = format!("{mark}# é\n{}", render(&settings)).replace('\n', ending);
        let bytes: Vec<u8> = match encoding {
            0 => text.into(),
            1 => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            _ => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        };
        prop_assert_eq!(document::settings(&source(&bytes)), Ok(settings));
    }

    #[test]
    fn any_text_is_read_or_refused(
        toml in "((net|env|cpus|read|quiet|é) ?= ?|[\\[\\]{}'\",.\n\0=~-]|1|a|true|inf){0,12}",
        json in "\\{\"(network|filesystem)\":\\{\"(deniedDomains|denyRead|x)\":(null|1|\\[\"[*~a.]{0,3}\"\\])\\}{0,3}",
    ) {
        let errors = [flags(toml).err(), sandbox_runtime::settings(&source(json.as_bytes()), &Default::default()).err()];
        for error in errors.into_iter().flatten() {
            prop_assert_eq!(error.code(), "E_INVALID_ARGS");
        }
    }
}
