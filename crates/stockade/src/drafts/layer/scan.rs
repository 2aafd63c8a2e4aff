//! Lists what an upper directory changes, looking at the real tree only where it must.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::{Path, PathBuf};

use super::{Base, Layer, LayerEntry, MIRRORING};
use crate::base::files::{Kind, Node, shortage};

/// No ordinary program can name a longer path, so the scan does not descend past it.
pub const LONGEST_PATH: usize = 4096;

#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    Everything,
    /// Skips the contents of directories that the real tree lacks.
    Shared,
}

/// What is known of files that have several names in the upper directory, by inode.
#[derive(Default)]
struct Links {
    true_modes: HashMap<u64, u32>,
    real_inodes: HashMap<u64, u64>,
}

impl Layer {
    /// Nothing may be writing to the upper directory, unless the layer was opened as in use.
    pub fn scan(&mut self, depth: Depth) -> io::Result<Vec<LayerEntry>> {
        self.written_hidden.clear();
        let mut links = Links::default();
        let root = PathBuf::new();
        let (old, new) = (self.real.node(&root)?, self.copy_at(&root, &mut links)?);
        let mut pending = vec![LayerEntry {
            old,
            new,
            ..LayerEntry::default()
        }];
        let mut entries = Vec::new();
        while let Some(mut entry) = pending.pop() {
            let is_mirrored = self.marks.describe(&entry.path, entry.new);
            if !is_mirrored {
                entry.staged = self.staged_in(&self.real, &entry);
                entry.differs = self.differs(&entry, &mut links)?;
            }
            // A comparison that was interrupted passes for a difference.
            self.interruption.check()?;
            let hides_nothing = is_mirrored && !entry.is_directory();
            if (entry.was_directory() && !hides_nothing)
                || (entry.is_directory() && depth == Depth::Everything)
            {
                let children = match self.children(&mut entry, entries.len(), &mut links) {
                    Err(_) if self.is_in_use => {
                        (entry.unexplored, entry.differs) = (true, true);
                        Vec::new()
                    }
                    children => children?,
                };
                pending.extend(children.into_iter().rev());
            }
            entries.push(entry);
        }
        for index in (1..entries.len()).rev() {
            let entry = &mut entries[index];
            // A directory that must stay for the sake of a hidden file is not deleted.
            entry.differs &= entry.new.is_some() || !entry.holds_hidden;
            // One that the host has only just removed is needed for what commands put in it.
            entry.differs |= entry.holds_changes && !entry.was_directory();
            let (changes, hidden) = (entry.differs || entry.holds_changes, entry.holds_hidden);
            let parent = entry.parent;
            entries[parent].holds_changes |= changes;
            entries[parent].holds_hidden |= hidden;
        }
        Ok(entries)
    }

    fn children(
        &mut self,
        directory: &mut LayerEntry,
        parent: usize,
        links: &mut Links,
    ) -> io::Result<Vec<LayerEntry>> {
        let path = directory.path.clone();
        if path.as_os_str().len() > LONGEST_PATH {
            (directory.unexplored, directory.differs) = (true, true);
            return Ok(Vec::new());
        }
        let covered = directory.covered
            || !directory.is_directory()
            || (parent > 0 && self.is_opaque(&path)?);
        let mut is_copied = BTreeMap::new();
        if directory.was_directory() && covered {
            match self.real.names(&path) {
                Ok(names) => is_copied.extend(names.into_iter().map(|name| (name, false))),
                Err(error) if shortage(&error).is_some() => return Err(error),
                Err(_) => (directory.unexplored, directory.differs) = (true, true),
            }
        }
        if directory.is_directory() {
            if self.marks.is_whole(&path) {
                is_copied.retain(|name, _| self.marks.was_given(&path.join(name)));
            }
            let names = self.upper.names(&path)?;
            is_copied.extend(names.into_iter().map(|name| (name, true)));
            if is_copied.remove(std::ffi::OsStr::new(MIRRORING)).is_some() && !self.is_in_use {
                self.upper.remove_all(&path.join(MIRRORING))?;
            }
        }
        let mut children = Vec::with_capacity(is_copied.len());
        for (name, is_copied) in is_copied {
            self.interruption.check()?;
            let path = path.join(name);
            let old = match directory.was_directory().then(|| self.real.node(&path)) {
                None => None,
                Some(Ok(old)) => old,
                Some(Err(error)) if shortage(&error).is_some() => return Err(error),
                Some(Err(_)) => {
                    (directory.unexplored, directory.differs) = (true, true);
                    return Ok(Vec::new());
                }
            };
            let is_mounted =
                || old.is_some_and(|old| old.is_directory()) && self.is_mount_point(&path);
            let is_hidden = self.hidden.contains(&path)
                || (old.is_some() && self.hidden_globs.is_match(self.root.join(&path)));
            if is_hidden || (!is_copied && is_mounted()) {
                directory.holds_hidden |= old.is_some();
                let is_written = |node: Node| node.kind != Kind::Special;
                if is_copied && self.upper.node(&path)?.is_some_and(is_written) {
                    self.written_hidden.push(path);
                }
                continue;
            }
            let new = if is_copied {
                self.copy_at(&path, links)?
            } else {
                None
            };
            children.push(LayerEntry {
                path,
                parent,
                old,
                new,
                covered,
                ..LayerEntry::default()
            });
        }
        Ok(children)
    }

    /// The upper entry with its true mode, opened up if that mode shuts its owner out.
    fn copy_at(&mut self, path: &Path, links: &mut Links) -> io::Result<Option<Node>> {
        let Some(mut node) = self.upper.node(path)? else {
            return Ok(None);
        };
        let needed = match node.kind {
            Kind::Special => return Ok(None),
            Kind::Directory => 0o700,
            Kind::File => 0o400,
            Kind::Symlink | Kind::Fifo => 0,
        };
        let recorded = self
            .ledger
            .modes
            .get(path)
            .or(links.true_modes.get(&node.inode));
        let true_mode = recorded.copied().unwrap_or(node.mode);
        if node.mode & needed != needed && !self.is_in_use {
            self.upper.set_mode(path, node.kind, node.mode | needed)?;
        }
        if true_mode & needed != needed {
            self.ledger.modes.insert(path.to_owned(), true_mode);
            links.true_modes.insert(node.inode, true_mode);
        }
        node.mode = true_mode;
        Ok(Some(node))
    }

    fn differs(&self, entry: &LayerEntry, links: &mut Links) -> io::Result<bool> {
        let is_mere_copy = self.is_mere_copy(entry);
        let (Some(old), Some(new)) = (entry.old, entry.new) else {
            return Ok(!is_mere_copy && (entry.old.is_some() || entry.new.is_some()));
        };
        // Even `git status` rewrites the index, to refresh the times that it caches.
        let stages_the_same =
            || entry.staged.is_some() && entry.staged == self.staged_in(&self.upper, entry);
        if !is_mere_copy && !stages_the_same() && !self.are_identical(&entry.path, old, new)? {
            return Ok(true);
        }
        // Two files that the command made into one are a change, whatever they hold.
        Ok(new.has_other_names
            && *links.real_inodes.entry(new.inode).or_insert(old.inode) != old.inode
            && !is_mere_copy)
    }

    /// Whether the command is known to have left this entry as it found it. If the real one is now
    /// different, that is not the draft's doing.
    pub(super) fn is_mere_copy(&self, entry: &LayerEntry) -> bool {
        let Some(new) = entry.new.filter(|_| !entry.covered) else {
            return false;
        };
        let seeded = self.seeded.get(&entry.path);
        let copied = matches!(self.ledger.bases.get(&entry.path), Some(Base::Copied(_)));
        match new.kind {
            Kind::Directory => {
                entry.was_directory()
                    && (copied
                        || seeded
                            .is_some_and(|seed| (seed.kind, seed.mode) == (new.kind, new.mode)))
            }
            _ => copied || seeded == Some(&new),
        }
    }

    /// An overlay does not show what is mounted within its lower layer.
    pub(super) fn is_mount_point(&self, path: &Path) -> bool {
        cfg!(target_os = "linux")
            && (self.real.locate(path)).is_ok_and(|(parent, name)| parent.is_mount_point(name))
    }
}
