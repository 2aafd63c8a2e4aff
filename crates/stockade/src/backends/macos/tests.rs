//! These read a profile as Seatbelt is documented to. None of them runs Seatbelt.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use stockade_policy::{Backend, GrantSet, Guarantee};

use super::profile::{Network, Profile};
use super::setup::{Route, host_ports, network, support, try_profile};
use crate::backends::contract::Request;
use crate::backends::openings;
use crate::backends::support::refuse_unmet;
use crate::request::Requirements;
use crate::view::{Entry, View};

const OWN: &str = "/a/state/copy";
const NO_NETWORK: Network = Network::Ports {
    host: Vec::new(),
    proxy: None,
};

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
            "sysctl-name-prefix" | "ipc-posix-name-prefix" | "global-name" => {
                let (name, wanted) = (path.to_str().unwrap(), &rest[0].word);
                name == wanted
                    || (filter.parts[0].word.ends_with("-prefix") && name.starts_with(wanted))
            }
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
        for operation in ["file-write-data", "file-write-mode", "file-write-flags", "file-link"] {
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
    assert!(profile.allows("file-write-flags", "/a/state/copy/f"));
    assert!(!profile.allows("file-write-acl", "/a/state/copy/f"));
}

#[test]
fn only_granted_ports_and_sockets_are_reached_and_each_is_an_exception() {
    let mut view = View::default();
    view.entries.set("/a/socket", Entry::Socket);
    let granted = Network::Ports {
        host: vec![5432],
        proxy: Some(50000),
    };
    let reaches = |network, to| profile_of(&view, network).allows("network-outbound", to);
    assert!(reaches(&granted, "localhost:5432") && reaches(&granted, "/a/socket"));
    assert!(!reaches(&granted, "localhost:5433") && !reaches(&granted, "/a/other"));
    assert!(reaches(&Network::Whole, "localhost:5433"));
    assert!(reaches(&granted, "localhost:50000"));
    assert!(!profile_of(&view, &granted).allows("network-inbound", "localhost:50000"));
    let exceptions = network(&granted, &view).exceptions;
    for subject in ["the proxy's port", "localhost:5432", "/a/socket"] {
        assert!(
            exceptions.iter().any(|it| it.subject == subject),
            "{subject}"
        );
    }
    assert!(!network(&Network::Whole, &view).held);
}

#[test]
fn runtimes_get_their_own_names_and_not_those_beside_them() {
    let proxied = Network::Ports {
        host: Vec::new(),
        proxy: Some(50000),
    };
    let profile = profile_of(&View::default(), &proxied);
    for (operation, open, closed) in [
        ("sysctl-read", "kern.sysv.semmns", "kern.procargs2"),
        (
            "sysctl-read",
            "net.routetable.0.0.3.0",
            "net.inet.tcp.pcblist",
        ),
        ("ipc-posix-shm-write-create", "/psm_1f", "/PostgreSQL.1"),
        (
            "mach-lookup",
            "com.apple.bsd.dirhelper",
            "com.apple.trustd.agent",
        ),
    ] {
        assert!(profile.allows(operation, open), "{open}");
        assert!(!profile.allows(operation, closed), "{closed}");
    }
}

#[test]
fn a_denial_closes_a_host_port() {
    let grant = GrantSet::new().host_port(5432).host_port(6379);
    assert_eq!(host_ports(&grant), Ok(vec![5432, 6379]));
    assert_eq!(
        host_ports(&grant.deny_network("127.0.0.1:5432")),
        Ok(vec![6379])
    );
}

#[test]
fn a_grant_is_narrowed_waived_or_refused() {
    let admit = |requirements: &Requirements, grant: &GrantSet| {
        let route = Route::of(grant, requirements.is_optional(Guarantee::Network));
        let (backend, demands) = (Backend::MacosSeatbelt, Request::dry_run(grant).demands());
        let admitted = refuse_unmet(backend, demands, requirements, |it| support(it, route));
        admitted.map(|()| route).map_err(|error| error.code())
    };
    let (strict, mut lenient) = (Requirements::default(), Requirements::default());
    lenient.waived.insert(Guarantee::Network);
    let refused = Err("E_UNENFORCEABLE");
    let granted = || GrantSet::new().network("*.example.com");
    let narrowed = || granted().deny_network("a.example.com");
    for (grant, unwaived, waived) in [
        (GrantSet::new(), Ok(Route::Closed), Ok(Route::Closed)),
        (granted(), Ok(Route::Proxy), Ok(Route::Whole)),
        (narrowed(), Ok(Route::Proxy), Ok(Route::Proxy)),
        (granted().publish(8080), refused, Ok(Route::Whole)),
        (narrowed().publish(8080), refused, refused),
        (GrantSet::new().pids(10), refused, refused),
    ] {
        assert_eq!(admit(&strict, &grant), unwaived, "{grant:?}");
        assert_eq!(admit(&lenient, &grant), waived, "{grant:?}");
    }
}

#[test]
fn a_profile_that_cannot_be_applied_is_a_refusal_and_no_exit_status() {
    let tried = |line: &str| try_profile("/bin/sh".as_ref(), &["-c".into(), line.into()]);
    assert!(tried("exec \"$0\"").is_ok());
    let error = tried("echo unbound variable >&2; exit 65").unwrap_err();
    assert!(error.refusal().subject.contains("unbound variable"));
}
