//! Holds the library to its layers, by reading the text of `src/`.

mod imports;
mod modules;
mod planted;
mod rules;
mod tokens;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use imports::Import;
use modules::{Modules, Sources};

/// From the top. Modules of one layer may import each other, with no cycle.
const LAYERS: &[&[&str]] = &[
    &["agent", "toolchain", "unconfined"],
    &["confined"],
    &["doctor", "boxes"],
    &["run"],
    &["backends"],
    &["drafts", "egress", "streams", "observe"],
    &["view"],
    &["request", "images"],
    &["base"],
];

/// What an auditor must read to know how the namespace backend confines a command.
const NAMESPACE_MECHANISM: &[&str] = &[
    "backends::linux::cgroup",
    "backends::linux::helper",
    "backends::linux::mount_table",
    "backends::linux::namespaces",
    "backends::linux::steps",
];
/// A run takes none of its steps without a flag that asks for them.
const ADDITION: &str = "other_root";
const MOST_MECHANISM_LINES: usize = 3500;

static SOURCES: LazyLock<Sources> = LazyLock::new(|| {
    let mut sources = Sources::new();
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    add_sources(&root, "", &mut sources);
    sources
});
static MODULES: LazyLock<Modules> = LazyLock::new(|| modules::read(&SOURCES));
static IMPORTS: LazyLock<BTreeSet<Import>> = LazyLock::new(|| imports::imports(&MODULES));

fn add_sources(directory: &Path, prefix: &str, sources: &mut Sources) {
    for entry in directory.read_dir().unwrap().map(Result::unwrap) {
        let name = format!("{prefix}{}", entry.file_name().display());
        if entry.path().is_dir() {
            add_sources(&entry.path(), &format!("{name}/"), sources);
        } else if name.ends_with(".rs") {
            sources.insert(name, std::fs::read_to_string(entry.path()).unwrap());
        }
    }
}

#[track_caller]
fn assert_none(violations: Vec<String>) {
    assert!(violations.is_empty(), "\n{}\n", violations.join("\n"));
}

#[test]
fn imports_point_down() {
    assert_none(rules::against_layers(LAYERS, &MODULES, &IMPORTS));
}

#[test]
fn modules_form_no_cycle() {
    assert_none(rules::cycles("backends", &IMPORTS));
}

#[test]
fn backends_know_nothing_of_drafts_or_observation() {
    assert_none(rules::between("backends", &["drafts", "observe"], &IMPORTS));
}

#[test]
fn the_namespace_mechanism_stays_short() {
    let mut sizes = Vec::new();
    for part in NAMESPACE_MECHANISM {
        let path: Vec<_> = part.split("::").map(str::to_owned).collect();
        assert!(MODULES.contains_key(&path), "there is no module {part}");
        let beneath = MODULES.iter().filter(|(it, _)| it.starts_with(&path));
        let beneath = beneath.filter(|(it, _)| !it.iter().any(|name| name == ADDITION));
        let files = beneath.flat_map(|(_, module)| &module.files);
        sizes.extend(files.map(|file| (file, SOURCES[file].lines().count())));
    }
    let lines: usize = sizes.iter().map(|(_, lines)| lines).sum();
    assert!(lines <= MOST_MECHANISM_LINES, "{lines} lines: {sizes:#?}");
}
