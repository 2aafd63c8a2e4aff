//! One side of a changed entry, as a patch sees it.

use std::io;
use std::path::Path;

use crate::base::files::{Kind, Node, Tree};
use crate::base::os::slashed;

/// A larger file is listed by name, like a binary one.
const LARGEST_TEXT: u64 = 16 << 20;

/// Git calls a file binary if it has a zero byte this near its start.
const SNIFFED: u64 = 8000;

/// What git can hold: a file or a link.
pub struct Blob {
    pub git_mode: u32,
    /// None if it is binary, too large or unreadable.
    pub text: Option<Vec<u8>>,
    pub is_unreadable: bool,
}

impl Blob {
    pub fn read(tree: &Tree, path: &Path, node: Option<Node>) -> Option<Blob> {
        let node = node?;
        let (git_mode, text) = match node.kind {
            Kind::Symlink => (
                0o120000,
                tree.link_target(path)
                    .map(|target| Some(slashed(target.as_ref()).into_owned())),
            ),
            Kind::File => (node.git_mode(), text_of(tree, path, node.size)),
            _ => return None,
        };
        Some(Blob {
            git_mode,
            is_unreadable: text.is_err(),
            text: text.ok().flatten(),
        })
    }

    pub fn is_link(&self) -> bool {
        self.git_mode == 0o120000
    }
}

fn text_of(tree: &Tree, path: &Path, size: u64) -> io::Result<Option<Vec<u8>>> {
    let start = tree.read(path, SNIFFED)?;
    match size {
        _ if size > LARGEST_TEXT || start.contains(&0) => Ok(None),
        0..SNIFFED => Ok(Some(start)),
        _ => tree.read(path, LARGEST_TEXT).map(Some),
    }
}

/// The text of one side, which is empty if there is no file on that side.
pub fn text(blob: Option<&Blob>) -> Option<&[u8]> {
    blob.map_or(Some(&[]), |blob| blob.text.as_deref())
}

pub fn is_unreadable(sides: [&Option<Blob>; 2]) -> bool {
    sides.into_iter().flatten().any(|blob| blob.is_unreadable)
}
