//! The files of a draft's roots, by absolute path, before it is applied or after.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::File;
use std::path::Path;

use crate::base::files::{Node, Tree, read_at_most};
use crate::drafts::git_index::{self, Index};
use crate::drafts::layer::{Layer, LayerEntry, position_of};

/// What one side may read and inflate in all, in bytes. Opening a file counts as a page.
const BUDGET: u64 = 1 << 30;
const PAGE: u64 = 4096;

pub struct Sides<'a> {
    pub before: Side<'a>,
    pub after: Side<'a>,
}

/// Nothing hidden from the command, and nothing outside the roots, is on either side.
pub struct Side<'a> {
    layers: Vec<(&'a Layer, &'a [LayerEntry])>,
    is_drafted: bool,
    budget: Cell<u64>,
}

impl<'a> Sides<'a> {
    pub fn of(layers: impl Iterator<Item = (&'a Layer, &'a [LayerEntry])>) -> Self {
        let layers: Vec<_> = layers.collect();
        let side = |is_drafted| Side {
            layers: layers.clone(),
            is_drafted,
            budget: Cell::new(BUDGET),
        };
        Sides {
            before: side(false),
            after: side(true),
        }
    }
}

impl<'a> Side<'a> {
    /// The innermost layer that holds a path, with the path from its root.
    fn layer<'p>(&self, path: &'p Path) -> Option<(&'a Layer, &'a [LayerEntry], &'p Path)> {
        let holders = self.layers.iter().filter_map(|&(layer, entries)| {
            Some((layer, entries, path.strip_prefix(&layer.root).ok()?))
        });
        holders.min_by_key(|(.., within)| within.as_os_str().len())
    }

    fn locate<'p>(&self, path: &'p Path) -> Option<(&'a Tree, &'p Path)> {
        let (layer, entries, within) = self.layer(path)?;
        match position_of(entries, within).map(|position| &entries[position]) {
            _ if layer.is_hidden(within) => None,
            Some(entry) if self.is_drafted && entry.differs => {
                entry.new.map(|_| (&layer.upper, within))
            }
            _ => Some((&layer.real, within)),
        }
    }

    pub fn node(&self, path: &Path) -> Option<Node> {
        let (tree, within) = self.locate(path)?;
        tree.node(within).ok()?
    }

    pub fn is_hidden(&self, path: &Path) -> bool {
        (self.layer(path)).is_some_and(|(layer, _, within)| layer.is_hidden(within))
    }

    pub fn file(&self, path: &Path) -> Option<File> {
        self.spend(PAGE)?;
        let (tree, within) = self.locate(path)?;
        tree.file(within).ok()
    }

    /// The whole of a regular file, unless it is longer than `most`.
    pub fn read(&self, path: &Path, most: u64) -> Option<Vec<u8>> {
        let file = self.file(path)?;
        let size = Some(file.metadata().ok()?.len()).filter(|size| *size <= most)?;
        self.spend(size)?;
        read_at_most(file, size).ok()
    }

    /// A git directory's index, if it can be read. Where it has none, nothing is staged.
    pub fn index(&self, git_directory: &Path) -> Option<Index> {
        let path = git_directory.join("index");
        match self.node(&path) {
            Some(_) => Index::parse(self.read(&path, git_index::LARGEST)?),
            None => Some(Index::default()),
        }
    }

    /// The names in a directory. Some may be of entries that this side lacks.
    pub fn names(&self, directory: &Path) -> BTreeSet<OsString> {
        let Some((layer, _, within)) = self.layer(directory) else {
            return BTreeSet::new();
        };
        let upper = self.is_drafted.then_some(&layer.upper);
        let trees = upper.into_iter().chain([&layer.real]);
        let names = trees.flat_map(|tree| tree.names(within));
        names.flatten().collect()
    }

    /// None once the budget has run out.
    pub fn spend(&self, bytes: u64) -> Option<()> {
        self.budget.set(self.budget.get().saturating_sub(bytes));
        (!self.is_spent()).then_some(())
    }

    pub fn is_spent(&self) -> bool {
        self.budget.get() == 0
    }
}
