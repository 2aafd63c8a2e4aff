//! The files that a draft's commits would put in a work tree.

use std::collections::HashMap;
use std::path::Path;

use super::refs;
use super::target::Refs;
use super::{Commit, Objects, Sides, Target, common_directory};
use crate::base::git::Id;

pub const TREE_MODE: u32 = 0o040000;
const LONGEST_PATH: usize = 4096;

/// Git's own limit.
const MOST_SYMBOLIC: usize = 5;

/// Told of a path as git spells it, with its mode and id.
pub type Visit<'a> = &'a mut dyn FnMut(&[u8], u32, &Id);

/// Visits each file that is new or changed in `HEAD`, or in a new commit at the tip of a branch or
/// in a stash. None if one of those cannot be read, or git was told to read another in its place.
pub fn visit_committed(sides: &Sides, directory: &Path, visit: Visit) -> Option<()> {
    let common = common_directory(&sides.after, directory);
    let [(old, old_stashes), (new, new_stashes)] = [&sides.before, &sides.after].map(|side| {
        let mut refs = refs::read(side, &common);
        if common != directory {
            refs.extend(refs::read(side, directory));
        }
        let stashes = refs::stashes(side, &common, refs.remove("refs/stash"));
        (refs, stashes)
    });
    let [had, has] = [&sides.before, &sides.after].map(|side| Objects::of(side, &common));
    let tree_at = |name| Some(Commit::read(&had, resolve(&old, name)??)?.tree);
    let mut compare =
        |base: Option<Id>, id: &Id| visit_changed(&has, base, Commit::read(&has, id)?.tree, visit);
    for name in new.keys() {
        let is_followed = name == "HEAD" || name.starts_with("refs/heads/");
        let is_replacement = name.starts_with("refs/replace/");
        if !(is_followed || is_replacement) || resolve(&old, name) == resolve(&new, name) {
            continue;
        }
        let tip = resolve(&new, name).filter(|_| !is_replacement)?;
        if let Some(id) = tip.filter(|id| name == "HEAD" || !had.has(id)) {
            compare(tree_at(name).or_else(|| tree_at("HEAD")), id)?;
        }
    }
    for id in new_stashes.difference(&old_stashes) {
        // Its later parents hold what was staged and what was untracked.
        let parents = Commit::read(&has, id)?.parents;
        for id in parents.iter().skip(1).chain([id]) {
            compare(tree_at("HEAD"), id)?;
        }
    }
    (!sides.after.is_spent()).then_some(())
}

/// The inner None is a branch with no commit yet.
fn resolve<'a>(refs: &'a Refs, name: &str) -> Option<Option<&'a Id>> {
    let mut target = refs.get(name);
    for _ in 0..MOST_SYMBOLIC {
        target = match target {
            None => return Some(None),
            Some(Target::Object(id)) => return Some(Some(id)),
            Some(Target::Symbolic(name)) if name.starts_with("refs/heads/") => refs.get(name),
            Some(_) => return None,
        };
    }
    None
}

fn visit_changed(objects: &Objects, old: Option<Id>, new: Id, visit: Visit) -> Option<()> {
    let mut pending = vec![(Vec::new(), old, new)];
    while let Some((directory, old, new)) = pending.pop() {
        let old = old.and_then(|old| objects.tree(&old)).unwrap_or_default();
        let old: HashMap<_, _> = old.iter().map(|it| (&it.name, it)).collect();
        for entry in objects.tree(&new)? {
            let before = old.get(&entry.name).copied();
            if before == Some(&entry) {
                continue;
            }
            let path = [&directory[..], &entry.name].concat();
            objects.spend((path.len() <= LONGEST_PATH).then_some(path.len())?)?;
            match entry.mode & 0o170000 {
                TREE_MODE => {
                    let before = before.map(|it| it.id.clone());
                    pending.push(([&path[..], b"/"].concat(), before, entry.id));
                }
                _ => visit(&path, entry.mode, &entry.id),
            }
        }
    }
    Some(())
}
