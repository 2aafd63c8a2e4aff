//! The other paths that a program or a package names, and cannot work without.

use std::path::{Component, Path, PathBuf};

use crate::base::files::{open_regular, read_at_most};
use crate::base::git::read_pointer;
use crate::base::paths::is_program;

/// The files that stand at the top of a package of sources.
#[rustfmt::skip]
pub(super) const MANIFESTS: &[&str] = &[
    "Cargo.toml", "go.mod", "go.work", "package.json", "deno.json", "pyproject.toml", "setup.py",
    "Gemfile", "composer.json", "pom.xml", "build.gradle", "build.gradle.kts", "CMakeLists.txt",
    "meson.build", "mix.exs", "Package.swift", "build.zig",
];

const LONGEST_TEXT: u64 = 64 << 10;
/// How many paths of one manifest, and how many directories of a workspace, are looked at.
const MOST_LOOKS: usize = 256;

/// An absolute path with its `..` taken out, as the tools that name it do.
pub(super) fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(plain.pop()),
            other => plain.push(other),
        }
    }
    plain
}

/// The start of a regular file, or nothing.
pub(super) fn text_of(path: &Path) -> String {
    let bytes = open_regular(path).and_then(|file| read_at_most(file, LONGEST_TEXT).ok());
    String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
}

/// The interpreter on a script's `#!` line.
pub(super) fn interpreter_of(program: &Path) -> Option<PathBuf> {
    let text = is_program(program).then(|| text_of(program))?;
    let named = text.strip_prefix("#!")?.split_whitespace().next()?;
    Some(PathBuf::from(named)).filter(|path| path.is_absolute() && is_program(path))
}

/// A virtual environment's interpreter, a work tree's git directory, and dependencies by path.
pub(super) fn of_package(top: &Path) -> Vec<PathBuf> {
    let python = (top.join("pyvenv.cfg").is_file()).then(|| top.join("bin/python"));
    let git = read_pointer(top, ".git").map(|named| without_dots(&named));
    let manifests = MANIFESTS.iter().map(|name| top.join(name));
    let named = python.into_iter().chain(git).filter(|path| path.exists());
    named
        .chain(manifests.flat_map(|it| of_manifest(&it)))
        .collect()
}

/// The manifests of its own kind that a manifest leads to. Every format spells them as plain paths.
pub(super) fn of_manifest(manifest: &Path) -> Vec<PathBuf> {
    let (Some(directory), Some(name)) = (manifest.parent(), manifest.file_name()) else {
        return Vec::new();
    };
    let text = text_of(manifest);
    let words = text.split(['"', '\'']).chain(text.split_whitespace());
    let words = words.map(|word| word.trim_start_matches("file:").trim_start_matches("link:"));
    let paths = words.filter(|word| word.starts_with(['.', '/']) && !word.contains('\n'));
    let paths = paths.map(|path| without_dots(&directory.join(path).join(name)));
    paths.take(MOST_LOOKS).filter(|it| it.is_file()).collect()
}

/// The manifests with this name at the top of `tree`, and up to two levels beneath.
pub(super) fn manifests_in(tree: &Path, name: &Path) -> Vec<PathBuf> {
    let children = |directory: &Path| {
        let entries = directory.read_dir().into_iter().flatten().flatten();
        let directories = entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir()));
        let paths = directories.map(|entry| entry.path());
        paths.filter(|it| !it.ends_with("node_modules") && !it.ends_with(".git"))
    };
    let deeper = children(tree).flat_map(|child| children(&child).collect::<Vec<_>>());
    let all = [tree.into()]
        .into_iter()
        .chain(children(tree))
        .chain(deeper);
    let all = all.take(MOST_LOOKS).map(|directory| directory.join(name));
    all.filter(|manifest| manifest.is_file()).collect()
}
