//! Pins the steps that are planned for a few hosts, none of which is this machine.
//!
//! To accept a change, run these with `STOCKADE_TEST_UPDATE_SNAPSHOTS=1`, and read the diff.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use stockade_sys::seccomp::Watch;
use stockade_sys::wire::{Step, Wire};

use super::fallbacks::Fallbacks;
use super::host::{DEVICES, Host, Stat};
use super::identity::Identity;
use super::inputs::{Directories, Inputs};
use super::layout::Layout;
use super::plan::{self, Network};
use super::purpose::{Steps, Upper};
use crate::backends::linux::mount_table::{HostMount, MountTable};
use crate::base::places::Places;
use crate::egress::Socket;
use crate::view::{Entry, View};

const HOME: &str = "/home/u";
const WORK: &str = "/home/u/work";

fn view(more: &[(&str, Entry)], hidden: &[&str]) -> View {
    let usual = [
        ("/bin", Entry::Link("usr/bin".into())),
        ("/etc", Entry::System),
        ("/etc/hosts", Entry::File(b"127.0.0.1 localhost".into())),
        (HOME, Entry::Private(0o700)),
        ("/home/u/.cargo", Entry::Toolchain),
        (WORK, Entry::Copy),
        ("/tmp", Entry::Private(0o1777)),
        ("/usr", Entry::System),
    ];
    let mut view = View::default();
    (view.home, view.workspace) = (HOME.into(), Some(WORK.into()));
    for (path, entry) in usual.iter().chain(more) {
        view.entries.set(path, entry.clone());
    }
    view.hidden.extend(hidden.iter().map(Into::into));
    view
}

/// Everything exists but what is called `absent`, and a name with an extension is a file's.
fn host(view: &View, landlock_abi: u32, mounts: &[(&str, &str)]) -> Host {
    let stat = |path: &Path| Stat {
        is_directory: path.extension().is_none() && !path.starts_with("/dev"),
        mode: 0o750,
        owner: if path.starts_with(HOME) {
            (1000, 1000)
        } else {
            (0, 0)
        },
        ..Stat::default()
    };
    let others = (mounts.iter().map(|(point, _)| *point))
        .chain(DEVICES)
        .chain(["/proc/keys"]);
    let named = view
        .entries
        .0
        .keys()
        .chain(&view.hidden)
        .map(PathBuf::as_path);
    let paths = named.chain(others.map(Path::new)).flat_map(Path::ancestors);
    let mount = |&(point, kind): &(&str, &str)| HostMount {
        parent: 1,
        root: "/".into(),
        point: point.into(),
        kind: kind.into(),
        options: String::new(),
    };
    Host {
        files: (paths.map(|it| (it.into(), (!it.ends_with("absent")).then(|| stat(it))))).collect(),
        mounts: MountTable(mounts.iter().map(mount).collect()),
        places: Places {
            home: HOME.into(),
            state: "/state".into(),
            cache: "/cache".into(),
            config: "/config".into(),
        },
        landlock_abi,
        why_no_uppers: None,
    }
}

fn describe(steps: &Steps, text: &mut String) {
    let (mut bytes, mut last) = (steps.bytes(), None);
    for index in 0.. {
        let Some(step) = Step::take(&mut bytes) else {
            return assert!(bytes.is_empty());
        };
        let purpose = steps.purpose_of(index);
        if last.replace(purpose.clone()).as_ref() != Some(&purpose) {
            writeln!(text, "# {purpose:?}").unwrap();
        }
        let line = match step {
            // The filters have snapshots of their own.
            Step::Filter { assisted, plain } => {
                format!("Filter {:?}", [assisted, plain].map(|it| !it.is_empty()))
            }
            _ => format!("{step:?}"),
        };
        // Lists of bytes are shown as text.
        for (index, piece) in line.split(['[', ']']).enumerate() {
            let bytes: Result<Vec<u8>, _> = piece.split_terminator(", ").map(str::parse).collect();
            match bytes {
                Ok(bytes) if index % 2 == 1 => write!(text, "\"{}\"", bytes.escape_ascii()),
                _ => write!(text, "{piece}"),
            }
            .unwrap();
        }
        text.push('\n');
    }
}

fn check(name: &str, view: &View, host: &Host, identity: Identity, fallbacks: Fallbacks) {
    let layers = [
        (WORK, Upper::Tree, "/state/tree"),
        (HOME, Upper::Cache, "/state/cache"),
    ];
    let inputs = Inputs {
        view,
        host,
        layout: &Layout::new(view, host, &fallbacks).unwrap(),
        identity: &identity,
        has_terminal: false,
        watch: Watch::Nothing,
        followed: |_| false,
        directories: Directories {
            origins: Default::default(),
            layers: layers
                .map(|(root, upper, at)| ((root.into(), upper), at.into()))
                .into(),
            copies: [(WORK.into(), "/state/copy".into())].into(),
            kept_home: None,
        },
        lent: None,
        cgroup_fd: None,
        deadline: 36,
        large_inputs: 37,
        leftovers: vec!["/state/run".into()],
    };
    let (mut text, maps) = (String::new(), ["1000 1000 1"; 2].map(String::from));
    let network = Network::Own(vec![Socket::Resolver, Socket::Witness]);
    describe(&plan::namespaces(&identity, maps, network), &mut text);
    describe(&plan::sandbox(&inputs).0, &mut text);

    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/steps");
    let path = directory.join(name).with_extension("txt");
    if std::env::var_os("STOCKADE_TEST_UPDATE_SNAPSHOTS").is_some() {
        std::fs::write(&path, &text).unwrap();
    }
    let pinned = std::fs::read_to_string(path).unwrap();
    let differs = pinned
        .lines()
        .zip(text.lines())
        .find(|(old, new)| old != new);
    assert_eq!(
        (differs, pinned.lines().count()),
        (None, text.lines().count())
    );
}

#[test]
fn the_steps_for_a_user_with_no_flags() {
    let view = view(&[], &[]);
    check(
        "user",
        &view,
        &host(&view, 9, &[]),
        Identity::Caller,
        Fallbacks::default(),
    );
}

#[test]
fn the_steps_for_root_are_id_mapped() {
    let view = view(
        &[("/data", Entry::Read), ("/home/u/out", Entry::Write)],
        &[],
    );
    check(
        "root",
        &view,
        &host(&view, 9, &[]),
        Identity::Remapped,
        Fallbacks::default(),
    );
}

#[test]
fn the_steps_for_hidden_paths_are_whiteouts_or_masks_and_pins() {
    let more = [
        ("/home/u/work/keys/public.pem", Entry::Read),
        ("/out", Entry::Write),
        ("/out/repo/hooks", Entry::Read),
        ("/run/agent.sock", Entry::Socket),
    ];
    let hidden = ["/home/u/work/keys", "/out/absent", "/out/deep/token.txt"];
    let view = view(&more, &hidden);
    let host = host(&view, 9, &[("/out/chroot/proc", "proc")]);
    check(
        "hidden",
        &view,
        &host,
        Identity::Caller,
        Fallbacks::default(),
    );
}

#[test]
fn the_steps_with_no_overlay_and_no_landlock() {
    let view = view(&[], &[]);
    let fallbacks = Fallbacks {
        trees_not_overlaid: Some("a test".into()),
        no_overlays: true,
        ..Fallbacks::default()
    };
    check(
        "fallbacks",
        &view,
        &host(&view, 0, &[]),
        Identity::Root("a test".into()),
        fallbacks,
    );
}
