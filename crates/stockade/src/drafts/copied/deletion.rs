//! Deleting a directory in the draft, but not what its copy never held.

use std::ffi::OsStr;
use std::io;

use super::detect::is_stand_in;
use super::manifest::Record;
use crate::base::files::{Directory, Kind, unless_shortage};

/// Whether the real entry is or holds something that another grant governs, or that could not be
/// read. A command that moved its copy did not take that along.
pub fn holds_uncopied(parent: &Directory, name: &OsStr, was: Option<&Record>) -> io::Result<bool> {
    let look = || match was {
        Some(was) if is_stand_in(was) => Ok(true),
        Some(was) if was.copy.kind == Kind::Directory => {
            let real = parent.child(name)?;
            let names = real.names()?;
            let mut answers =
                (names.iter()).map(|it| holds_uncopied(&real, it, was.children.get(it)));
            answers
                .find(|it| !matches!(it, Ok(false)))
                .unwrap_or(Ok(false))
        }
        Some(_) => Ok(false),
        None => match parent.node(name)? {
            Some(node) if node.kind == Kind::File => parent.file(name).map(|_| false),
            _ => Ok(false),
        },
    };
    look().or_else(|error| {
        let is_denied = error.kind() == io::ErrorKind::PermissionDenied;
        unless_shortage(error).map(|()| is_denied)
    })
}

/// Deletes all the rest of a directory of which [`holds_uncopied`] is true.
pub fn delete_around(
    (real, upper): (&Directory, &Directory),
    name: &OsStr,
    was: &Record,
) -> io::Result<()> {
    let (node, inside) = match (real.node(name)?, real.child(name)) {
        (Some(node), Ok(inside)) => (node, inside),
        (_, inside) => return inside.map_or_else(unless_shortage, |_| Ok(())),
    };
    upper.make_directory(name)?;
    let marks = upper.child(name)?;
    for (name, was) in was.children.iter().filter(|(_, was)| !is_stand_in(was)) {
        match holds_uncopied(&inside, name, Some(was))? {
            true => delete_around((&inside, &marks), name, was)?,
            false => marks.mark_deleted(name)?,
        }
    }
    upper.set_mode(name, node.mode)
}
