//! Getting at an entry whose mode shuts its owner out.

use std::ffi::OsStr;
use std::io;

use super::{Directory, Node};

pub const READ: u32 = 0o400;
pub const LIST: u32 = 0o500;
pub const CHANGE: u32 = 0o700;

/// Does `work` while the owner has the `needed` rights to an entry, and then takes them back.
pub fn widened<T>(
    parent: &Directory,
    name: &OsStr,
    node: Node,
    needed: u32,
    work: impl FnOnce() -> io::Result<T>,
) -> io::Result<T> {
    if node.mode & needed == needed {
        return work();
    }
    parent.set_mode(name, node.mode | needed)?;
    let result = work();
    // The work may have removed it.
    let _ = parent.set_mode(name, node.mode);
    result
}
