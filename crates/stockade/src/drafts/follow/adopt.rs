//! Entries that commands wrote and that are no changes, or no longer: they follow the host again.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use super::await_tick;
use super::directories::NEW;
use super::mirror::{Above, Mirror};
use super::watcher::Change;
use crate::base::files::{Kind, Nanos, Node, unless_shortage};
use crate::base::paths::directories_above;
use crate::drafts::layer::{Base, Handover, LayerEntry, Mark, Stamp, is_replaced, layer_directory};

impl Mirror {
    /// Looks at paths that commands have written. The real tree has been followed `until` then.
    pub fn adopt_all<'a>(
        &mut self,
        paths: impl Iterator<Item = &'a PathBuf>,
        until: Nanos,
    ) -> io::Result<()> {
        for path in paths {
            self.forget_handles();
            if !self.excluded.has(path) && !self.missed.contains_key(path) {
                self.adopt(path, until).or_else(unless_shortage)?;
            }
        }
        Ok(())
    }

    /// The same for the files that had a writer, of whose going there may be no event.
    pub fn adopt_closed(&mut self, until: Nanos) -> io::Result<()> {
        let all = std::mem::take(&mut self.open).into_iter();
        let (open, closed): (BTreeSet<_>, _) = all.partition(|path| self.has_writer(path));
        self.open = open;
        self.adopt_all(closed.iter(), until)
    }

    /// The same for all that the upper directory holds where the real tree has a directory too.
    pub fn adopt_everything(&mut self, until: Nanos) -> io::Result<()> {
        let mut pending = vec![PathBuf::new()];
        while let Some(directory) = pending.pop() {
            let names = self.layer.upper.names(&directory).unwrap_or_default();
            let paths = Vec::from_iter(names.iter().map(|name| directory.join(name)));
            self.adopt_all(paths.iter(), until)?;
            let is_shared = |path: &PathBuf| {
                let sides = [&self.layer.real, &self.layer.upper];
                sides
                    .iter()
                    .all(|it| matches!(it.node(path), Ok(Some(it)) if it.is_directory()))
            };
            pending.extend(paths.into_iter().filter(is_shared));
        }
        Ok(())
    }

    fn adopt(&mut self, path: &Path, until: Nanos) -> io::Result<()> {
        let upper = self.layer.upper.node(path)?;
        match (
            self.real(path)?,
            upper.filter(|it| it.kind != Kind::Special),
        ) {
            (None, None) => self.note_absence(path),
            (Some(real), Some(upper)) if real.is_directory() && upper.is_directory() => {
                self.adopt_directory(path, real)
            }
            (Some(real), Some(upper)) if real.kind == upper.kind => {
                if !self.layer.marks.describe(path, Some(upper))
                    && !self.adopt_file(path, real, upper)?
                {
                    self.record_index(path, real, upper, until);
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// Says whether a file or a link equals the real one, and marks it if it cannot change unseen.
    pub(super) fn adopt_file(&mut self, path: &Path, real: Node, upper: Node) -> io::Result<bool> {
        let is_open = self.has_writer(path);
        if !self.layer.agrees(&entry_of(path, real, upper))? {
            return Ok(false);
        }
        if is_open {
            self.open.insert(path.into());
            return self.mark(path, Some(Mark::Seen)).map(|()| true);
        }
        // A write within the same tick would leave the stamp as it is.
        if super::file_clock() <= upper.changed {
            await_tick(upper.changed);
            if !self.layer.agrees(&entry_of(path, real, upper))? {
                return Ok(false);
            }
        }
        self.mark(path, Some(Mark::Copy(Stamp::of(upper))))
            .map(|()| true)
    }

    pub(super) fn has_writer(&self, path: &Path) -> bool {
        self.written.forget();
        let is_open = || (self.written.locate(path)).is_ok_and(|(at, name)| at.has_writer(name));
        !self.overwrites && is_open()
    }

    /// Even `git status` on the host rewrites the index, which is a conflict only if it then stages
    /// something else.
    fn record_index(&mut self, path: &Path, real: Node, upper: Node, until: Nanos) {
        if real.changed < until && !self.layer.ledger.bases.contains_key(path) {
            let mut entry = entry_of(path, real, upper);
            entry.staged = self.layer.staged_in(&self.layer.real, &entry);
            let base = entry.staged.as_ref().and(entry.stamp());
            self.set_base(path, base.map(Base::Changed));
        }
    }

    fn adopt_directory(&mut self, path: &Path, real: Node) -> io::Result<()> {
        let is_covering = self.mounted.is_some() && self.layer.shadows_contents(path)?;
        let mode = real.mode;
        if is_covering && !self.layer.marks.is_whole(path) {
            // What the command left out of it is deleted, and what the host adds later is not.
            for entry in self.layer.real.names(path)?.iter().map(|it| path.join(it)) {
                if self.layer.marks.get(&entry).is_none() {
                    self.layer.marks.set(&entry, Some(Mark::Seen))?;
                }
            }
        } else if self.layer.marks.has_directory(path) {
            return Ok(());
        }
        let is_whole = is_covering;
        self.layer
            .marks
            .set(path, Some(Mark::Directory { mode, is_whole }))
    }

    /// What applies have left word of since the last call.
    pub fn take_handovers(&self) -> io::Result<Vec<Handover>> {
        Handover::take_all(&layer_directory(&self.base, &self.layer.root))
    }

    /// The real tree's new version is the draft's own, and no conflict.
    pub fn accept(&mut self, applied: Vec<Handover>) -> io::Result<()> {
        for Handover { path, upper, real } in applied {
            self.forget_handles();
            let is_current = self.real(&path)?.map(Stamp::of) == real;
            let now = self
                .layer
                .upper
                .node(&path)?
                .filter(|it| it.kind != Kind::Special);
            match now {
                Some(it)
                    if !it.is_directory()
                        && Some(Stamp::of(it)) == upper
                        && !self.has_writer(&path) =>
                {
                    self.mark(&path, upper.map(Mark::Copy))?;
                    self.attempt(&path, Change::default(), false);
                }
                Some(it) if it.is_directory() && is_current => {
                    self.set_base(&path, None);
                    self.attempt(&path, Change::default(), false);
                }
                _ if is_current => self.set_base(&path, None),
                _ => {}
            }
        }
        Ok(())
    }

    /// Gives commands the real tree's version of `path` and of all beneath it.
    pub fn discard(&mut self, path: &Path) -> io::Result<()> {
        self.forget_handles();
        if self.mounted.is_none() {
            self.layer.revert(path)?;
            self.is_ledger_changed = true;
            self.layer.marks.clear_beneath(path)?;
            return self.layer.marks.set(path, None);
        }
        directories_above(path).try_for_each(|it| self.restore_way(it))?;
        self.overwrites = true;
        let discarded = self.overwrite(path);
        self.overwrites = false;
        discarded
    }

    /// Makes a directory that commands have deleted again, with nothing in it.
    fn restore_way(&mut self, directory: &Path) -> io::Result<()> {
        self.forget_handles();
        let real = self.real(directory)?.filter(Node::is_directory);
        let Some((mounted, real)) = self.mounted.as_ref().zip(real) else {
            return Ok(());
        };
        match mounted.node(directory)? {
            Some(it) if it.is_directory() => {}
            Some(_) => return Err(is_replaced(directory)),
            None => {
                mounted.make_directory(directory)?;
                mounted.set_mode(directory, real.mode)?;
            }
        }
        match self.layer.upper.has(directory) {
            true => self.adopt_directory(directory, real),
            false => Ok(()),
        }
    }

    fn overwrite(&mut self, top: &Path) -> io::Result<()> {
        let mut pending = vec![top.to_owned()];
        while let Some(path) = pending.pop() {
            self.forget_handles();
            let (real, upper) = (self.real(&path)?, self.layer.upper.node(&path)?);
            if self.excluded.has(&path) || (upper.is_none() && self.above(&path)? == Above::Merged)
            {
                continue;
            }
            let directories = real
                .zip(upper)
                .filter(|it| it.0.is_directory() && it.1.is_directory());
            if let Some((real, _)) = directories {
                self.adopt_directory(&path, real)?;
                let mut names = self.layer.upper.names(&path)?;
                names.extend(self.layer.real.names(&path)?);
                names.sort();
                names.dedup();
                pending.extend(names.iter().map(|name| path.join(name)));
            }
            self.attempt(&path, directories.map_or(NEW, |_| Change::default()), false);
            if let Some((_, why)) = self.missed.get(&path) {
                return Err(crate::base::files::about(
                    &path,
                    io::Error::other(why.clone()),
                ));
            }
        }
        Ok(())
    }
}

fn entry_of(path: &Path, real: Node, upper: Node) -> LayerEntry {
    LayerEntry {
        path: path.into(),
        old: Some(real),
        new: Some(upper),
        ..LayerEntry::default()
    }
}
