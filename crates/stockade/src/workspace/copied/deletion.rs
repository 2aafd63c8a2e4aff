//! Deleting a directory in the draft, but not what its copy never held.

use std::ffi::OsStr;
use std::io;

use super::detect::is_stand_in;
use super::manifest::Record;
use crate::workspace::files::{Directory, Kind};

/// Whether the real entry is or holds something that another grant governs, or that could not be
/// read. A command that moved its copy did not take that along.
pub fn holds_uncopied(parent: &Directory, name: &OsStr, was: Option<&Record>) -> bool {
    let is_denied = |error: io::Error| error.kind() == io::ErrorKind::PermissionDenied;
    match was {
        Some(was) if is_stand_in(was) => true,
        Some(was) if was.copy.kind == Kind::Directory => {
            let look = |real: Directory| {
                let holds = |name: &OsStr| holds_uncopied(&real, name, was.children.get(name));
                Ok(real.names()?.iter().any(|name| holds(name)))
            };
            parent.child(name).and_then(look).unwrap_or_else(is_denied)
        }
        Some(_) => false,
        None => match parent.node(name) {
            Ok(Some(node)) if node.kind == Kind::File => parent.file(name).is_err_and(is_denied),
            node => node.is_err_and(is_denied),
        },
    }
}

/// Deletes all the rest of a directory of which [`holds_uncopied`] is true.
pub fn delete_around(
    (real, upper): (&Directory, &Directory),
    name: &OsStr,
    was: &Record,
) -> io::Result<()> {
    let (Some(node), Ok(inside)) = (real.node(name)?, real.child(name)) else {
        return Ok(());
    };
    upper.make_directory(name)?;
    let marks = upper.child(name)?;
    for (name, was) in was.children.iter().filter(|(_, was)| !is_stand_in(was)) {
        match holds_uncopied(&inside, name, Some(was)) {
            true => delete_around((&inside, &marks), name, was)?,
            false => marks.mark_deleted(name)?,
        }
    }
    upper.set_mode(name, node.mode)
}
