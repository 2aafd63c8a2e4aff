//! Finds what commands have changed in a copy, by its manifest alone.
//!
//! The real tree has no say here, so what the host did meanwhile is never taken for a change.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;

use super::fan_out::fan_out;
use super::manifest::{Check, MOST_LEVELS, Origin, Record, Records};
use super::{is_gone, list};
use crate::base::files::{Directory, Kind, Node};
use crate::base::files::{LIST, widened};

pub type Differences = BTreeMap<OsString, Difference>;

pub enum Difference {
    Deleted,
    /// Anything but a directory.
    Written(Node),
    /// It is new, or has another mode, or holds differences.
    Directory(Node, Differences),
    TooDeep,
    /// The link that stood in for another grant is gone, or is something else.
    Unlinked,
}

pub fn in_root(
    parent: &Directory,
    name: &OsStr,
    was: &Record,
    check: Check,
) -> io::Result<Option<Difference>> {
    match parent.node(name)?.filter(Node::is_directory) {
        Some(found) => entry(parent, name, Some(found), Some(was), check, 0),
        None => Ok(Some(Difference::Deleted)),
    }
}

/// What it would be to delete all that a directory held.
pub fn emptied(was: &Records) -> Differences {
    let content = was.iter().filter(|(_, was)| !is_stand_in(was));
    let deleted = content.map(|(name, _)| (name.clone(), Difference::Deleted));
    deleted.collect()
}

pub fn is_stand_in(was: &Record) -> bool {
    matches!(was.origin, Origin::StandIn | Origin::Root)
}

fn entry(
    parent: &Directory,
    name: &OsStr,
    found: Option<Node>,
    was: Option<&Record>,
    check: Check,
    level: usize,
) -> io::Result<Option<Difference>> {
    let deleted = was.map(|_| Difference::Deleted);
    let found = match found {
        _ if was.is_some_and(is_stand_in) => {
            let was_link = was.is_some_and(|was| was.copy.kind == Kind::Symlink);
            let is_link = found.is_some_and(|found| found.kind == Kind::Symlink);
            return Ok((was_link && !is_link).then_some(Difference::Unlinked));
        }
        Some(_) if level > MOST_LEVELS => return Ok(Some(Difference::TooDeep)),
        Some(found) if found.kind != Kind::Special => found,
        _ => return Ok(deleted),
    };
    if !found.is_directory() {
        let is_intact = was.is_some_and(|was| check.is_intact(parent, name, found, was));
        return Ok((!is_intact).then_some(Difference::Written(found)));
    }
    let was = was.filter(|was| was.copy.kind == Kind::Directory);
    let none = Records::new();
    let known = was.map_or(&none, |was| &was.children);
    let look = || children(&parent.child(name)?, known, check, level + 1);
    let inside = match widened(parent, name, found, LIST, look) {
        Err(error) if is_gone(&error) => return Ok(deleted),
        inside => inside?,
    };
    let is_same = inside.is_empty() && was.is_some_and(|was| was.copy.mode == found.mode);
    Ok((!is_same).then_some(Difference::Directory(found, inside)))
}

fn children(
    directory: &Directory,
    known: &Records,
    check: Check,
    level: usize,
) -> io::Result<Differences> {
    let present = list(directory)?;
    let missing = known.keys().filter(|name| !present.contains_key(*name));
    let cases = present.iter().map(|(name, found)| (name, Some(*found)));
    let cases = cases.chain(missing.map(|name| (name, None))).collect();
    let compare = |(name, found): (&OsString, Option<Node>)| {
        let difference = entry(directory, name, found, known.get(name), check, level)?;
        Ok(difference.map(|difference| (name.clone(), difference)))
    };
    let is_long = |case: &(_, Option<Node>)| case.1.is_some_and(|found| found.is_directory());
    fan_out(cases, is_long, compare).map(Differences::from_iter)
}
