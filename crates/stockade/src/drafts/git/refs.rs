//! A git directory's refs, wherever it stores them.

use std::collections::BTreeSet;
use std::path::Path;

use super::target::{LONGEST_LIST, Refs, Target, text_of};
use super::{Side, reftable};
use crate::base::git::Id;

const LONGEST_LOOSE: u64 = 64 << 10;

/// Those outside `refs` that say where a work tree is, and what it is in the middle of.
const HEADS: [&str; 5] = [
    "HEAD",
    "MERGE_HEAD",
    "REBASE_HEAD",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
];

pub fn read(side: &Side, directory: &Path) -> Refs {
    let mut refs = packed(side, directory);
    let mut pending = Vec::from(HEADS.map(|name| (name.to_owned(), directory.join(name))));
    let tables = reftable::read(side, &directory.join("reftable"));
    // Beside tables, `refs` is only a stub.
    pending.extend((tables.is_none()).then(|| ("refs".into(), directory.join("refs"))));
    while let Some((name, path)) = pending.pop() {
        match side.node(&path) {
            Some(node) if node.is_directory() => {
                let children = side.names(&path).into_iter();
                pending
                    .extend(children.map(|it| (format!("{name}/{}", it.display()), path.join(it))));
            }
            Some(_) if !name.ends_with(".lock") => {
                refs.insert(name, loose(side, &path).unwrap_or(Target::Unreadable));
            }
            _ => {}
        }
    }
    refs.extend(tables.into_iter().flatten());
    refs.retain(|name, _| name.starts_with("refs/") || HEADS.contains(&name.as_str()));
    refs
}

fn loose(side: &Side, path: &Path) -> Option<Target> {
    let text = side.read(path, LONGEST_LOOSE)?;
    match text.strip_prefix(b"ref:") {
        Some(name) => Some(Target::Symbolic(text_of(name.trim_ascii()))),
        None => Id::parse(text.split(u8::is_ascii_whitespace).next()?).map(Target::Object),
    }
}

fn packed(side: &Side, directory: &Path) -> Refs {
    let text = side.read(&directory.join("packed-refs"), LONGEST_LIST);
    let entry = |line: &[u8]| {
        let mut words = line.splitn(2, |byte| *byte == b' ');
        let target = Target::Object(Id::parse(words.next()?)?);
        Some((text_of(words.next()?), target))
    };
    let text = text.unwrap_or_default();
    text.split(|byte| *byte == b'\n')
        .filter_map(entry)
        .collect()
}

/// Every stash. The ref names only the newest, and its log is the list.
pub fn stashes(side: &Side, directory: &Path, newest: Option<Target>) -> BTreeSet<Id> {
    let log = side.read(&directory.join("logs/refs/stash"), LONGEST_LIST);
    let log = log.unwrap_or_default();
    let lines = log.split(|byte| *byte == b'\n');
    let logged = lines.filter_map(|line| Id::parse(line.split(|byte| *byte == b' ').nth(1)?));
    match newest {
        Some(Target::Object(newest)) => logged.chain([newest]).collect(),
        _ => BTreeSet::new(),
    }
}
