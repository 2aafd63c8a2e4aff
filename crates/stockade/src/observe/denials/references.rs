//! The other paths that a program or a package names, and cannot work without.

use std::fs::File;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use super::package::MANIFESTS;
use crate::base::os::fs::{Access, access};

const LONGEST_TEXT: u64 = 64 << 10;
/// How many paths of one manifest, and how many directories of a workspace, are looked at.
const MOST_LOOKS: usize = 256;

pub(super) fn is_program(path: &Path) -> bool {
    path.is_file() && access(path, Access::EXEC_OK).is_ok()
}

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
    let mut bytes = Vec::new();
    if let Some(Ok(file)) = path.is_file().then(|| File::open(path)) {
        let _ = file.take(LONGEST_TEXT).read_to_end(&mut bytes);
    }
    String::from_utf8_lossy(&bytes).into_owned()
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
    let pointer = text_of(&top.join(".git"));
    let git = pointer.strip_prefix("gitdir: ");
    let git = git.map(|named| without_dots(&top.join(named.trim_end())));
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
