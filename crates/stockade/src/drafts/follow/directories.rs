//! Directories that the host has made, replaced or removed beneath a mounted overlay.
//!
//! An overlay ties a directory to the real one when it first looks it up, and never again. So one
//! that was made through the overlay is kept whole: opaque, with a copy of each real entry. Where
//! that would cost too much, the overlay is made to forget its names instead, which gives no event.

use std::io;
use std::path::Path;

use super::mirror::{Above, MOST_LEVELS, Mirror};
use super::watcher::Change;
use crate::base::files::{Kind, Node};
use crate::drafts::layer::Mark;

pub(super) const NEW: Change = Change {
    was_there: false,
    is_new_directory: true,
    is_doubtful: false,
    is_in_place: false,
};

impl Mirror {
    /// Returns whether all that is beneath it has been dealt with.
    pub(super) fn follow_directory(
        &mut self,
        path: &Path,
        real: Node,
        change: Change,
        above: Above,
        is_vast: bool,
    ) -> io::Result<bool> {
        let upper = self.layer.upper.node(path)?;
        let has_directory = upper.is_some_and(|it| it.is_directory());
        if !has_directory && self.is_drafted(path, upper, above) {
            return change
                .is_new_directory
                .then(|| self.diverge(path))
                .transpose()
                .map(|_| false);
        }
        if !change.is_new_directory
            && (has_directory || (upper.is_none() && above == Above::Merged))
        {
            return self.follow_mode(path, real, upper).map(|()| false);
        }
        // A marked one stands for an earlier real one, which the watcher may have missed.
        let is_marked = self.layer.marks.has_directory(path);
        let is_replaced = change.was_there || (upper.is_some() && (is_marked || !has_directory));
        let is_clear = if is_replaced {
            self.remove(path)?
        } else {
            !has_directory
        };
        let is_costly = above == Above::Merged && (is_vast || self.is_unwatched(path));
        if self.mounted.is_none() || is_costly {
            self.merge(path, real)?;
            return Ok(is_clear);
        }
        let (mode, is_whole) = (real.mode, true);
        let made = Mark::Directory { mode, is_whole };
        self.mark(
            path,
            Some(if is_clear {
                Mark::ComingDirectory
            } else {
                made.clone()
            }),
        )?;
        if is_clear && !self.make_directory(path, above)? {
            self.merge(path, real)?;
            return self.follow_mode(path, real, None).map(|()| true);
        }
        self.forget_handles();
        self.layer.set_opaque(path, true)?;
        if let Some(mounted) = &self.mounted {
            is_clear.then(|| mounted.set_mode(path, mode)).transpose()?;
        }
        self.mark(path, Some(made))?;
        for name in self.layer.real.names(path)? {
            let path = path.join(name);
            if self.real(&path)?.is_some() {
                self.attempt(&path, NEW, false);
            }
        }
        Ok(true)
    }

    fn follow_mode(&mut self, path: &Path, real: Node, upper: Option<Node>) -> io::Result<()> {
        let is_marked = self.layer.marks.has_directory(path);
        let is_drafted = is_marked && !self.layer.marks.describe(path, upper) && upper.is_some();
        if upper.is_some_and(|it| it.mode != real.mode) && is_drafted && !self.overwrites {
            return Ok(());
        }
        match &self.mounted {
            _ if upper.is_some_and(|it| it.mode == real.mode) => {}
            Some(_) if upper.is_none() && self.is_unwatched(path) => return Ok(()),
            Some(mounted) => mounted.set_mode(path, real.mode)?,
            None if upper.is_none() => return Ok(()),
            None => self.layer.upper.set_mode(path, real.kind, real.mode)?,
        }
        let (mode, is_whole) = (real.mode, self.layer.marks.is_whole(path));
        self.mark(path, Some(Mark::Directory { mode, is_whole }))
    }

    /// Lets the real directory show through.
    fn merge(&mut self, path: &Path, real: Node) -> io::Result<()> {
        self.forget_handles();
        let upper = self.layer.upper.node(path)?;
        if upper.is_some_and(|it| it.kind == Kind::Special) {
            self.layer.upper.remove(path, Kind::Special)?;
        }
        self.mark(path, None)?;
        match &self.mounted {
            Some(mounted) if upper.is_some() || !mounted.shows(path, real)? => {
                mounted.forget_names()
            }
            _ => Ok(()),
        }
    }

    /// Makes a directory through the overlay, for the sake of the event. Returns false if the
    /// overlay has found the real one first.
    fn make_directory(&mut self, path: &Path, above: Above) -> io::Result<bool> {
        let Some(mounted) = &self.mounted else {
            return Ok(false);
        };
        if above == Above::Merged && self.layer.upper.node(path)?.is_none() {
            self.white_out(path)?;
            if mounted.make_directory(path).is_ok() {
                return Ok(true);
            }
            // The overlay had an answer already, and took no notice.
            self.layer.upper.remove(path, Kind::Special)?;
        }
        match mounted.make_directory(path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
            made => made.map(|()| true),
        }
    }

    /// Removes as much of a directory as commands have not made, and says whether that was all.
    pub(super) fn remove_directory(
        &mut self,
        path: &Path,
        upper: Option<Node>,
    ) -> io::Result<bool> {
        if path.iter().count() > MOST_LEVELS {
            let mounted = self.mounted.as_ref().filter(|_| self.overwrites);
            return Ok(mounted.map(|it| it.remove_all(path)).transpose()?.is_some());
        }
        let mut is_empty = upper.is_none() || !self.is_drafted(path, upper, Above::Merged);
        if upper.is_some_and(|it| it.is_directory()) {
            for name in self.layer.upper.names(path)? {
                is_empty &= self.remove(&path.join(name))?;
            }
        }
        if !is_empty {
            self.mark(path, None)?;
            // It may still be tied to the real directory that has gone.
            self.mounted.iter().try_for_each(|it| it.forget_names())?;
            return Ok(false);
        }
        if (self.mounted.as_ref()).is_some_and(|it| it.remove(path, Kind::Directory).is_ok()) {
            return Ok(true);
        }
        // The overlay cannot remove a directory whose real one was deleted, or moved with its files.
        self.remove_from_upper(path)?;
        let Some(mounted) = &self.mounted else {
            return Ok(true);
        };
        let is_real = self.layer.real.has(path);
        if is_real && self.above(path)? == Above::Merged {
            // After a kill, a whiteout with no mark would be a command's deletion.
            self.layer.marks.set(path, Some(Mark::Absent))?;
            self.white_out(path)?;
        }
        mounted.forget_names()?;
        if mounted.node(path)?.is_some() {
            return Err(io::Error::other(
                "a process inside is still in the old directory",
            ));
        }
        if !is_real && !self.is_unwatched(path) {
            mounted.announce_removal(path, Kind::Directory);
        }
        Ok(true)
    }

    /// Removes an upper directory that holds only whiteouts, if there is one.
    fn remove_from_upper(&self, path: &Path) -> io::Result<()> {
        self.forget_handles();
        let upper = &self.layer.upper;
        if !upper.node(path)?.is_some_and(|it| it.is_directory()) {
            return Ok(());
        }
        for entry in upper.names(path)?.iter().map(|name| path.join(name)) {
            if upper
                .node(&entry)?
                .is_some_and(|it| it.kind == Kind::Special)
            {
                upper.remove(&entry, Kind::Special)?;
            }
        }
        upper.remove(path, Kind::Directory)
    }

    /// Keeps a real directory that a hidden glob matches from showing. Returns whether it is one.
    pub(super) fn hide_directory(&mut self, path: &Path) -> io::Result<bool> {
        let is_directory = self
            .layer
            .real
            .node(path)?
            .is_some_and(|it| it.is_directory());
        let Some(mounted) = self.mounted.as_ref().filter(|_| is_directory) else {
            return Ok(false);
        };
        match self.layer.upper.node(path)? {
            _ if self.above(path)? != Above::Merged => return Ok(true),
            None => self.white_out(path)?,
            Some(it) if it.is_directory() && !self.layer.is_opaque(path)? => {
                self.layer.set_opaque(path, true)?
            }
            Some(_) => return Ok(true),
        }
        mounted.forget_names().map(|()| true)
    }

    /// Puts a whiteout straight into the upper directory.
    fn white_out(&self, path: &Path) -> io::Result<()> {
        let parent = path.parent().unwrap_or(path);
        if let Some(mounted) = self
            .mounted
            .as_ref()
            .filter(|_| !self.layer.upper.has(parent))
        {
            let shown = mounted.node(parent)?.ok_or(io::ErrorKind::NotFound)?;
            mounted.set_mode(parent, shown.mode)?;
        }
        let (parent, name) = self.layer.upper.locate(path)?;
        parent.mark_deleted(name)
    }
}
