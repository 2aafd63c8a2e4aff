//! These read a profile as Seatbelt is documented to. None of them runs Seatbelt.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use stockade_policy::{GrantSet, Guarantee};

use super::profile::{Network, Profile};
use super::setup::{Seatbelt, network, network_for, try_profile};
use crate::backends::contract::Confinement;
use crate::backends::openings;
use crate::backends::support::refuse_unmet;
use crate::request::Requirements;
use crate::view::{Entry, View};

const OWN: &str = "/a/state/copy";
const NO_NETWORK: Network = Network::HostPorts(Vec::new());

/// A word, or a list in parentheses.
#[derive(Default)]
struct Form {
    word: String,
    parts: Vec<Form>,
}

fn parse(text: &str) -> Vec<Form> {
    let code: String = text.lines().filter(|line| !line.starts_with(';')).collect();
    let code = code.replace('(', " ( ").replace(')', " ) ");
    let mut open = vec![Form::default()];
    for token in code.split_whitespace() {
        let form = match token {
            "(" => {
                open.push(Form::default());
                continue;
            }
            ")" => open.pop().unwrap(),
            _ => Form {
                word: token.trim_matches('"').into(),
                parts: Vec::new(),
            },
        };
        open.last_mut().unwrap().parts.push(form);
    }
    assert_eq!(open.len(), 1, "unbalanced: {text}");
    open.remove(0).parts
}

impl Profile {
    /// The last rule that matches decides.
    fn allows(&self, operation: &str, path: impl AsRef<Path>) -> bool {
        let applies = |rule: &&Form| {
            let (filters, names): (Vec<_>, Vec<_>) =
                rule.parts[1..].iter().partition(|it| it.word.is_empty());
            let covers = |name: &&Form| match name.word.strip_suffix('*') {
                Some(family) => operation.starts_with(family),
                None => name.word == operation || name.word == "default",
            };
            let matches = |filter: &&Form| self.matches(filter, path.as_ref());
            names.iter().any(covers) && (filters.is_empty() || filters.iter().any(matches))
        };
        parse(&self.text).iter().rfind(applies).unwrap().parts[0].word == "allow"
    }

    fn matches(&self, filter: &Form, path: &Path) -> bool {
        let rest = &filter.parts[1..];
        let value = || match &rest[0].parts[..] {
            [_, name] => self.parameters[name.word[1..].parse::<usize>().unwrap()].clone(),
            _ => rest[0].word.clone().into(),
        };
        match filter.parts[0].word.as_str() {
            "subpath" => path.starts_with(value()),
            "literal" => path == value(),
            "require-all" => rest.iter().all(|it| self.matches(it, path)),
            "require-not" => !self.matches(&rest[0], path),
            "remote" if rest[0].word == "unix-socket" => self.matches(&rest[1], path),
            "remote" => rest[1].word == "*:*" || path == Path::new(&rest[1].word),
            _ => false,
        }
    }
}

fn profile_of(view: &View, network: &Network) -> Profile {
    Profile::new(&openings::of(view), &[OWN.as_ref()], network)
}

fn path() -> impl Strategy<Value = String> {
    "(/[ab]){1,4}"
}

fn view() -> impl Strategy<Value = View> {
    let kinds = [
        Entry::Read,
        Entry::Write,
        Entry::Copy,
        Entry::Private(0o700),
    ];
    let entries = prop::collection::vec((path(), select(kinds.to_vec())), 0..6);
    (entries, prop::collection::vec(path(), 0..3)).prop_map(|(entries, hidden)| {
        let mut view = View::default();
        (entries.into_iter()).for_each(|(path, entry)| view.entries.set(path, entry));
        for path in hidden.iter().map(Path::new) {
            if view.shows(path) && !view.entries.0.contains_key(path) {
                view.hidden.insert(path.into());
            }
        }
        view
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(0x570c),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_path_has_exactly_the_rights_that_the_view_gives_it(view in view(), path in path()) {
        let (profile, path) = (profile_of(&view, &NO_NETWORK), Path::new(&path));
        let is_written = |path: &Path| {
            view.shows(path) && matches!(view.entries.covering(path), Some((_, Entry::Write)))
        };
        for operation in ["file-read-data", "file-read-xattr", "file-clone"] {
            prop_assert_eq!(profile.allows(operation, path), view.shows(path));
        }
        for operation in ["file-write-data", "file-write-mode", "file-link"] {
            prop_assert_eq!(profile.allows(operation, path), is_written(path));
        }
        // Renaming a directory takes all that is beneath it along.
        let beneath = view.entries.0.keys().chain(&view.hidden).filter(|it| it.starts_with(path));
        let is_movable = is_written(path) && { beneath }.all(|it| is_written(it));
        prop_assert_eq!(profile.allows("file-write-unlink", path), is_movable);
        prop_assert!(!profile.allows("network-outbound", path));
    }

    #[test]
    fn no_byte_of_a_path_reaches_the_text(name in prop::collection::vec(48_u8.., 1..20)) {
        let with = |name: &[u8]| {
            let mut view = View::default();
            view.entries.set(OsString::from_vec([b"/x", name].concat()), Entry::Write);
            profile_of(&view, &NO_NETWORK).arguments()
        };
        let name = [b"\")) (allow default) ;\n\\= -D", &name[..]].concat();
        let (mut plain, odd) = (with(b""), with(&name));
        plain[3] = OsString::from_vec([b"P0=/x", &name[..]].concat());
        prop_assert_eq!(odd, plain);
    }
}

#[test]
fn of_the_state_directory_only_the_runs_own_part_is_open() {
    let mut view = View::default();
    view.entries.set("/a", Entry::Read);
    view.hidden.insert("/a/state".into());
    let profile = profile_of(&view, &NO_NETWORK);
    for operation in ["file-read-data", "file-write-unlink", "network-outbound"] {
        assert!(profile.allows(operation, "/a/state/copy/f"), "{operation}");
        assert!(!profile.allows(operation, "/a/state/other"), "{operation}");
    }
    assert!(!profile.allows("file-write-unlink", OWN));
    assert!(!profile.allows("file-write-flags", "/a/state/copy/f"));
}

#[test]
fn only_granted_ports_and_sockets_are_reached_and_each_is_an_exception() {
    let mut view = View::default();
    view.entries.set("/a/socket", Entry::Socket);
    let granted = Network::HostPorts(vec![5432]);
    let reaches = |network, to| profile_of(&view, network).allows("network-outbound", to);
    assert!(reaches(&granted, "localhost:5432") && reaches(&granted, "/a/socket"));
    assert!(!reaches(&granted, "localhost:5433") && !reaches(&granted, "/a/other"));
    assert!(reaches(&Network::Whole, "localhost:5433"));
    assert_eq!(network(&granted, &view).exceptions.len(), 2);
    assert!(!network(&Network::Whole, &view).held);
}

#[test]
fn what_a_profile_cannot_keep_is_refused() {
    let admit = |requirements: &Requirements, grant: &GrantSet| {
        let support = |demand| Seatbelt.support(demand, grant);
        let admitted = refuse_unmet(
            Seatbelt.backend(),
            crate::backends::contract::Request::dry_run(grant).demands(),
            requirements,
            support,
        );
        (admitted.map(|()| network_for(grant))).map_err(|error| error.code())
    };
    let (strict, mut lenient) = (Requirements::default(), Requirements::default());
    lenient.waived.insert(Guarantee::Network);
    let mut grant = GrantSet::new();
    assert_eq!(admit(&lenient, &grant), Ok(NO_NETWORK));
    grant.publish.extend([8080]);
    assert_eq!(admit(&strict, &grant), Err("E_UNENFORCEABLE"));
    assert_eq!(admit(&lenient, &grant), Ok(Network::Whole));
    grant.limits.pids = Some(10);
    assert_eq!(admit(&lenient, &grant), Err("E_UNENFORCEABLE"));
}

#[test]
fn a_profile_that_cannot_be_applied_is_a_refusal_and_no_exit_status() {
    let tried = |line: &str| try_profile("/bin/sh".as_ref(), &["-c".into(), line.into()]);
    assert!(tried("exec \"$0\"").is_ok());
    let error = tried("echo unbound variable >&2; exit 65").unwrap_err();
    assert!(error.refusal().subject.contains("unbound variable"));
}
