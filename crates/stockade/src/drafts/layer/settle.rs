//! Records which real version each change was made over, and drops copies that say nothing.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use super::{Base, Depth, Layer, LayerEntry};
use crate::base::files::{Kind, Nanos, Node, now};
use crate::base::os::fd::AsFd;
use crate::base::os::fs::fgetxattr;

/// How far ahead of this machine's clock a file server's may be.
const CLOCK_SKEW: Nanos = 2_000_000_000;

#[derive(Clone, Copy)]
pub struct Settling {
    /// When the run began that has written to the layer since it was last settled, if one has.
    pub run_began: Option<Nanos>,
    /// Keeps an identical copy whose time differs, for the sake of the next incremental build.
    pub keep_times: bool,
    pub depth: Depth,
}

impl Layer {
    /// Brings the ledger up to date, and returns the entries.
    pub fn settle(&mut self, settling: Settling) -> io::Result<Vec<LayerEntry>> {
        if settling.run_began.is_some() {
            // The run may have changed any of them.
            self.ledger
                .bases
                .retain(|_, base| !matches!(base, Base::Copied(_)));
        }
        let entries = self.scan(settling.depth)?;
        #[cfg(target_os = "linux")]
        let entries = match settling.run_began {
            Some(_) if !self.is_in_use && self.undo_renames(&entries)? => {
                self.scan(settling.depth)?
            }
            _ => entries,
        };
        let disturbed = match settling.run_began {
            Some(began) => self.disturbed(&entries, began..=now().saturating_add(CLOCK_SKEW)),
            None => entries.iter().map(|entry| entry.old.is_some()).collect(),
        };
        let mut bases = BTreeMap::new();
        for (entry, disturbed) in entries.iter().zip(disturbed).rev() {
            self.interruption.check()?;
            let earlier = self.ledger.bases.get(&entry.path).cloned();
            let stamp = entry.stamp();
            let base = match earlier {
                _ if !entry.differs && self.drop_copy(entry, settling) => None,
                _ if !entry.differs && entry.covered => stamp.map(Base::Changed),
                _ if !entry.differs => stamp.map(Base::Copied),
                Some(earlier) => Some(earlier),
                None if disturbed => Some(Base::Unknown),
                None => stamp.map(Base::Changed),
            };
            bases.extend(base.map(|base| (entry.path.clone(), base)));
        }
        if settling.depth == Depth::Shared {
            self.keep_unvisited(&entries, &mut bases);
        }
        self.ledger.bases = bases;
        Ok(entries)
    }

    /// Gives entries back their true modes, ready for another run.
    pub fn restore_modes(&mut self) -> io::Result<()> {
        for (path, mode) in std::mem::take(&mut self.ledger.modes).into_iter().rev() {
            if let Some(node) = self
                .upper
                .node(&path)?
                .filter(|node| node.kind != Kind::Symlink)
            {
                self.upper.set_mode(&path, node.kind, mode)?;
            }
        }
        Ok(())
    }

    fn keep_unvisited(&self, entries: &[LayerEntry], bases: &mut BTreeMap<PathBuf, Base>) {
        for skipped in entries
            .iter()
            .filter(|entry| entry.is_directory() && !entry.was_directory())
        {
            let onward = self.ledger.bases.range(skipped.path.clone()..);
            let beneath = onward.take_while(|(path, _)| path.starts_with(&skipped.path));
            bases.extend(beneath.map(|(path, base)| (path.clone(), base.clone())));
        }
    }

    /// Removes an upper entry that changes nothing, if it can go, and says whether it went.
    fn drop_copy(&mut self, entry: &LayerEntry, settling: Settling) -> bool {
        if self.is_in_use {
            return false;
        }
        let is_stale = match self.ledger.bases.get(&entry.path) {
            Some(Base::Copied(base)) => entry.stamp().as_ref() != Some(base),
            _ => self.is_mere_copy(entry),
        };
        let kind = match (entry.old, entry.new) {
            (None, None) => Kind::Special,
            _ if entry.covered => return false,
            (Some(_), None) => return false,
            (Some(old), Some(new)) if new.is_directory() => {
                if old.mode != new.mode && is_stale {
                    self.ledger.modes.remove(&entry.path);
                    let _ = self.upper.set_mode(&entry.path, new.kind, old.mode);
                }
                if self.is_opaque(&entry.path).unwrap_or(true) && entry.holds_changes {
                    return false;
                }
                Kind::Directory
            }
            (Some(old), Some(new)) if !is_stale && still_matters(old, new, settling) => {
                return false;
            }
            (_, Some(new)) => new.kind,
        };
        let dropped = self.upper.remove(&entry.path, kind).is_ok();
        if dropped {
            self.ledger.modes.remove(&entry.path);
        }
        dropped
    }

    /// For each entry, whether the real one may have changed while the command ran.
    fn disturbed(&self, entries: &[LayerEntry], run: RangeInclusive<Nanos>) -> Vec<bool> {
        let during = |time: Option<Nanos>| time.is_some_and(|time| run.contains(&time));
        // A file that the command only renamed was copied up too, and keeps its time.
        let replaced = entries
            .iter()
            .filter(|entry| entry.differs)
            .filter_map(|entry| entry.old);
        let renamed: HashSet<_> = replaced.map(|old| (old.size, old.modified)).collect();
        let was_renamed =
            |new: Node| !new.is_directory() && renamed.contains(&(new.size, new.modified));
        let mut moved_in = vec![false; entries.len()];
        let mut disturbed = Vec::with_capacity(entries.len());
        for (index, entry) in entries.iter().enumerate() {
            let changed = during(entry.old.map(|old| old.changed));
            let names_changed =
                index > 0 && during(entries[entry.parent].old.map(|old| old.modified));
            // Renaming a directory into place leaves no mark on its contents, only on it and on its
            // parent.
            moved_in[index] = moved_in[entry.parent] || (changed && names_changed);
            disturbed.push(match entry.old {
                Some(old) if old.is_directory() && !entry.is_directory() => moved_in[index],
                Some(_) => changed || moved_in[index],
                None => {
                    let parent_went =
                        index > 0 && entries[entry.parent].old.is_none() && disturbed[entry.parent];
                    (names_changed || parent_went)
                        && !entry.new.is_some_and(was_renamed)
                        && self.was_copied_up(entry)
                }
            });
        }
        disturbed
    }

    /// Whether overlayfs made this entry from a real one.
    fn was_copied_up(&self, entry: &LayerEntry) -> bool {
        self.seeded.contains_key(&entry.path)
            || entry
                .new
                .is_some_and(|new| self.has_origin(&entry.path, new.kind))
    }

    pub fn has_origin(&self, path: &Path, kind: Kind) -> bool {
        let has = |it: &dyn AsFd| fgetxattr(it, "user.overlay.origin", &mut [0; 0][..]).is_ok();
        match kind {
            Kind::File => self.upper.file(path).is_ok_and(|file| has(&file)),
            Kind::Directory => self.upper.directory(path).is_ok_and(|it| has(&it)),
            _ => false,
        }
    }
}

/// An identical copy still matters when a new name is linked to it, or for its time.
fn still_matters(old: Node, new: Node, settling: Settling) -> bool {
    new.has_other_names || (settling.keep_times && old.modified != new.modified)
}
