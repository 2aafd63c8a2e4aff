//! Host edits, commands, `apply` and `undo` in any order, against what each side has written.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::sample::select;

use super::Boxed;
use crate::support::{SECRET, World, result, runner};

const FILES: &[&str] = &["a", "b", "d/x", "d/y", "d/e/z", "n/w"];
const DIRECTORIES: &[&str] = &["d", "d/e", "n"];

/// Each edit may fail. None goes through a link, and each write has a text of its own.
const TOOLS: &str = r#"way() { for up in "${1%%/*}" "${1%/*}"; do [ "$up" = "$1" ] || [ ! -L "$up" ] || rm "$up"; done; mkdir -p "$(dirname "$1")"; }
own() { way "$1" && { [ ! -L "$1" ] || rm "$1"; }; }
exec 2> /dev/null
"#;
const LIST: &str = r"find . -type f -printf '%P %m ' -exec sh -c 'tr \\n + < $0; echo' {} \; -o -type l -printf '%P -> %l\n'";

#[derive(Clone, Debug)]
enum Step {
    Host(Vec<String>),
    Command(Vec<String>),
    Apply,
    Undo,
    Stop,
    Kill,
}

fn edit() -> impl Strategy<Value = String> {
    let (file, directory) = (|| select(FILES), || select(DIRECTORIES));
    prop_oneof![
        3 => file().prop_map(|f| format!("own {f} && echo TEXT > {f}")),
        3 => file().prop_map(|f| format!("own {f} && echo TEXT > {f}.new && mv -T {f}.new {f}")),
        1 => file().prop_map(|f| format!("own {f} && echo TEXT >> {f}")),
        1 => file().prop_map(|f| format!("own {f} && chmod +x {f}")),
        2 => file().prop_map(|f| format!("way {f} && rm {f}")),
        1 => (file(), file()).prop_map(|(f, g)| format!("way {f} && way {g} && mv -T {f} {g}")),
        1 => file().prop_map(|f| format!("way {f} && ln -sfT OUTSIDE/TEXT {f}")),
        1 => directory().prop_map(|d| format!("way {d} && rm -r {d}")),
        1 => directory().prop_map(|d| format!("way {d} && rm -rf {d} && ln -s OUTSIDE {d}")),
        1 => select(&["mv -T d n", "mv -T n d"][..]).prop_map(String::from),
    ]
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let key = select(FILES).prop_map(|f| format!("own {f}.key && echo {SECRET} > {f}.key"));
    let edits = |edit: BoxedStrategy<String>| prop::collection::vec(edit, 1..4);
    let step = prop_oneof![
        6 => edits(prop_oneof![12 => edit(), 1 => key].boxed()).prop_map(Step::Host),
        5 => edits(edit().boxed()).prop_map(Step::Command),
        3 => Just(Step::Apply),
        2 => Just(Step::Undo),
        1 => select(vec![Step::Stop, Step::Kill]),
    ];
    prop::collection::vec(step, 6..14)
}

/// The mode and contents of each file, and the target of each link.
type Files = BTreeMap<String, String>;

fn files(listing: &str) -> Files {
    let lines = listing.lines().filter_map(|line| line.split_once(' '));
    lines
        .map(|(path, rest)| (path.into(), rest.into()))
        .collect()
}

fn differences(one: &Files, other: &Files) -> BTreeSet<String> {
    one.keys()
        .chain(other.keys())
        .filter(|it| one.get(*it) != other.get(*it))
        .cloned()
        .collect()
}

struct Model<'a> {
    b: &'a Boxed<'a>,
    host: Files,
    inside: Files,
    /// For each change of the box's, the host's version that it was made over.
    bases: BTreeMap<String, Option<String>>,
    /// Whether the host has done anything, since the draft was last empty, that may cross it.
    may_conflict: bool,
    /// The host before and after each apply, and whether it has been edited since.
    applies: Vec<(Files, Files, bool)>,
    texts: u32,
}

impl Model<'_> {
    fn script(&mut self, edits: &[String]) -> String {
        let lines = edits.iter().map(|edit| {
            self.texts += 1;
            edit.replace("TEXT", &format!("t{}", self.texts))
                .replace("OUTSIDE", &self.b.outside)
        });
        format!("{TOOLS}set +e\n{}\ntrue", Vec::from_iter(lines).join("\n"))
    }

    fn on_host(&self) -> Files {
        let mut found = files(&self.b.host(LIST).stdout);
        found.retain(|path, _| !path.ends_with(".key"));
        found
    }

    fn run(&self, line: &str) -> Files {
        files(
            &self
                .b
                .command(&["--hide", "**/*.key"], &format!("{line}\n{LIST}"))
                .run()
                .succeeds()
                .never_shows(SECRET)
                .stdout,
        )
    }

    fn take(&mut self, step: &Step) {
        let b = self.b;
        match step {
            Step::Host(edits) => {
                b.host(&self.script(edits));
                self.applies.iter_mut().for_each(|it| it.2 = true);
                self.may_conflict = true;
            }
            Step::Command(edits) => {
                let script = self.script(edits);
                let after = self.run(&script);
                for path in differences(&self.inside, &after) {
                    self.bases
                        .entry(path.clone())
                        .or_insert(self.host.get(&path).cloned());
                }
                self.inside = after;
            }
            Step::Apply => self.apply(),
            Step::Undo => self.undo(),
            Step::Stop => b.stop(),
            Step::Kill => b.kill(),
        }
        if !matches!(step, Step::Host(_) | Step::Apply | Step::Undo) {
            assert_eq!(self.on_host(), self.host, "the host changed unasked");
        }
        self.host = self.on_host();
        self.check();
    }

    fn apply(&mut self) {
        let ran = self.b.cli(&["apply", "b", "--json"]);
        if !ran.status.success() {
            ran.refusal("E_CONFLICT");
            assert!(self.may_conflict && self.on_host() == self.host, "{ran}");
            return;
        }
        let (after, applied) = (self.on_host(), ran.json());
        for path in differences(&self.host, &after) {
            assert_eq!(
                self.bases.get(&path),
                Some(&self.host.get(&path).cloned()),
                "the host's {path} was lost"
            );
        }
        // What lies over a hidden file stays in the draft.
        assert!(
            after == self.inside || applied["left_out"][0]["reason"] == "holds_hidden",
            "{after:?} {ran}"
        );
        if !applied["paths"].as_array().unwrap().is_empty() {
            self.applies.push((self.host.clone(), after, false));
        }
    }

    fn undo(&mut self) {
        let ran = self.b.cli(&["undo", "--json"]);
        let Some((before, after, is_edited)) = self.applies.last() else {
            return drop(ran.refusal("E_INVALID_ARGS"));
        };
        let mut expected = self.host.clone();
        if ran.status.success() {
            for path in differences(before, after) {
                let now = expected.remove(&path);
                assert!(
                    [after.get(&path), before.get(&path)].contains(&now.as_ref()),
                    "the host's {path} was lost"
                );
                expected.extend(before.get(&path).map(|it| (path.clone(), it.clone())));
            }
            // A directory that has gained a file since stays, in place of whatever it replaced.
            let holds_later = |path: &String| {
                self.host
                    .keys()
                    .any(|it| it.starts_with(&format!("{path}/")) && !after.contains_key(it))
            };
            let has_stayed = |path: &String| {
                holds_later(path)
                    || std::path::Path::new(&self.b.path(path)).is_dir()
                        && ran.stdout.contains("left what")
            };
            let found = self.on_host();
            expected.retain(|path, _| found.contains_key(path) || !has_stayed(path));
            self.applies.pop();
            self.may_conflict = true;
        } else {
            assert!(*is_edited && ran.refusal("E_CONFLICT").is_object(), "{ran}");
        }
        assert_eq!(self.on_host(), expected, "{ran}");
    }

    /// The box has its own version where it has made one, and the host's everywhere else.
    fn check(&mut self) {
        let found = self.run("");
        let diff = self.b.cli(&["diff", "b", "--json"]).succeeds().json();
        let conflicts = result::strings(&diff["conflicts"]);
        for path in self.bases.keys() {
            assert_eq!(
                found.get(path),
                self.inside.get(path),
                "the box's {path} was lost"
            );
        }
        self.bases
            .retain(|path, _| found.get(path) != self.host.get(path));
        for path in differences(&found, &self.host) {
            // Only where a command has removed or replaced its directory may an edit not show.
            let is_told = conflicts
                .iter()
                .any(|it| format!("{path}/").starts_with(&format!("{it}/")));
            let is_kept_out = !found.contains_key(&path) && is_told;
            assert!(
                self.bases.contains_key(&path) || is_kept_out,
                "the host's {path} does not show: {diff:#}"
            );
            self.bases.entry(path).or_insert(Some("never seen".into()));
        }
        let changes = diff["paths"].as_array().unwrap();
        let of_files = changes
            .iter()
            .filter(|it| it["type"] != "directory" || it["kind"] == "modified");
        let listed =
            BTreeSet::from_iter(of_files.map(|it| it["path"].as_str().unwrap().to_owned()));
        assert_eq!(listed, differences(&found, &self.host), "{diff:#}");
        self.may_conflict &= !changes.is_empty();
        self.inside = found;
    }
}

in_each_box!(no_edit_of_either_side_is_lost);
fn no_edit_of_either_side_is_lost(first: &Boxed) {
    let searched =
        runner(0x1eaf + u64::from(first.has_namespaces()) * 2, 10).run(&steps(), |steps| {
            let world = World::new();
            let b = &Boxed::on(&world, first.backend);
            b.host("mkdir -p d/e; for name in a b d/x d/e/z; do echo $name > $name; done");
            b.decoy(&b.in_outside("x"));
            let outside = b.fingerprint(&b.outside);
            let host = files(&b.host(LIST).stdout);
            let (bases, applies) = Default::default();
            let mut model = Model {
                b,
                inside: host.clone(),
                host,
                bases,
                may_conflict: false,
                applies,
                texts: 0,
            };
            model.check();
            steps.iter().for_each(|step| model.take(step));
            prop_assert_eq!(b.fingerprint(&b.outside), outside);
            Ok(())
        });
    searched.unwrap();
}
