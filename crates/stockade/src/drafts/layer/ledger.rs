//! What an upper directory does not record itself.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{LayerEntry, layer_directory};
use crate::base::files::{Kind, Nanos, Node, about, read_json, write_json};
use crate::base::stored_path;

pub const LEDGER: &str = "ledger.json";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    /// The real entry that each change was made over. A path that is not here was absent.
    #[serde(with = "stored_path::keys")]
    pub bases: BTreeMap<PathBuf, Base>,
    /// The true modes of entries that were opened up so that their owner can read them.
    #[serde(with = "stored_path::keys")]
    pub modes: BTreeMap<PathBuf, u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Base {
    /// The draft changes this version.
    Changed(Stamp),
    /// The draft holds a mere copy of this version.
    Copied(Stamp),
    /// The real entry changed while the command ran, so which version it saw is unknown.
    Unknown,
}

/// Enough to tell that an entry has changed. A directory's contents speak for themselves.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    kind: Kind,
    mode: u32,
    inode: u64,
    size: u64,
    modified: Nanos,
    changed: Nanos,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    staged: Option<Box<str>>,
}

impl Stamp {
    pub fn of(node: Node) -> Stamp {
        let counts = !node.is_directory();
        Stamp {
            kind: node.kind,
            mode: node.mode,
            inode: if counts { node.inode } else { 0 },
            size: if counts { node.size } else { 0 },
            modified: if counts { node.modified } else { 0 },
            changed: if counts { node.changed } else { 0 },
            staged: None,
        }
    }

    /// One that a rename, or a new name elsewhere, leaves as it is.
    pub fn lasting(node: Node) -> Stamp {
        Stamp::of(Node { changed: 0, ..node })
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// A git index is known by what it stages alone.
    pub fn staging(self, staged: Box<str>) -> Stamp {
        Stamp {
            inode: 0,
            size: 0,
            modified: 0,
            changed: 0,
            staged: Some(staged),
            ..self
        }
    }

    pub fn is_of_an_index(&self) -> bool {
        self.staged.is_some()
    }

    /// Overlooks what applying a draft itself disturbs: a directory's mode, and the change time of
    /// a file that gains or loses another name.
    pub fn still_describes(&self, node: Node) -> bool {
        let mode = if node.is_directory() {
            self.mode
        } else {
            node.mode
        };
        *self
            == Stamp {
                mode,
                changed: self.changed,
                ..Stamp::of(node)
            }
    }
}

impl Ledger {
    /// That of `root` in the draft or run `base`.
    pub fn read(base: &Path, root: &Path) -> io::Result<Ledger> {
        let path = layer_directory(base, root).join(LEDGER);
        let ledger = read_json(&path).map_err(|error| about(&path, error))?;
        Ok(ledger.unwrap_or_default())
    }

    pub fn write(&self, base: &Path, root: &Path) -> io::Result<()> {
        let path = layer_directory(base, root).join(LEDGER);
        match read_json::<Ledger>(&path) {
            Ok(Some(stored)) if stored == *self => Ok(()),
            _ => write_json(&path, self).map_err(|error| about(&path, error)),
        }
    }

    /// Whether the real tree no longer has what this change was made over.
    pub fn conflicts(&self, entry: &LayerEntry) -> bool {
        entry.differs
            && match self.bases.get(&entry.path) {
                None => entry.old.is_some(),
                Some(Base::Unknown) => true,
                Some(Base::Changed(base) | Base::Copied(base)) => {
                    entry.stamp().as_ref() != Some(base)
                }
            }
    }
}
