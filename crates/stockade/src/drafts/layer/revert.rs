//! Taking entries out of an upper directory that is not mounted, so that the real ones show again.

use std::io;
use std::path::Path;

use super::{Layer, Mark, Marks};
use crate::base::files::{Kind, Node, about, unless_shortage};
use crate::base::paths::directories_above;

impl Layer {
    /// Forgets every change at or beneath `path`.
    pub fn revert(&mut self, path: &Path) -> io::Result<()> {
        for directory in directories_above(path) {
            let real = self.real.node(directory)?.filter(Node::is_directory);
            match (self.upper.node(directory)?, real) {
                (Some(it), Some(real)) if it.kind == Kind::Special => {
                    self.undelete(directory, real)?;
                }
                (Some(it), _) if it.is_directory() && self.is_opaque(directory)? => {
                    self.spell_out(directory, |_| true)?;
                }
                (Some(it), Some(_)) if !it.is_directory() => return Err(is_replaced(directory)),
                _ => {}
            }
        }
        if path == "" {
            let names = self.upper.names(path)?;
            (names.iter()).try_for_each(|name| self.upper.remove_all(name.as_ref()))?;
            let mode = self.real.root().own_node()?.mode;
            self.upper.set_mode(path, Kind::Directory, mode)?;
        } else {
            self.upper.remove_all(path)?;
        }
        self.upper.forget();
        self.ledger.bases.retain(|at, _| !at.starts_with(path));
        self.ledger.modes.retain(|at, _| !at.starts_with(path));
        Ok(())
    }

    /// Turns the whiteout of a directory into a directory of whiteouts.
    fn undelete(&self, directory: &Path, real: Node) -> io::Result<()> {
        let (parent, name) = self.upper.locate(directory)?;
        parent.remove(name, Kind::Special)?;
        parent.make_directory(name)?;
        self.spell_out(directory, |_| true)?;
        parent.set_mode(name, real.mode)
    }

    /// Has a directory merge with the real one, with a whiteout for each entry that `is_deleted`.
    fn spell_out(&self, directory: &Path, is_deleted: impl Fn(&Path) -> bool) -> io::Result<()> {
        let is_real = (self.real.node(directory)?).is_some_and(|it| it.is_directory());
        let names = is_real.then(|| self.real.names(directory)).transpose()?;
        for name in names.unwrap_or_default() {
            let path = directory.join(&name);
            match self.upper.node(&path)? {
                Some(it) if it.is_directory() => self.set_opaque(&path, true)?,
                None if is_deleted(&path) && !self.hides(&path) && !self.is_mount_point(&path) => {
                    self.upper.directory(directory)?.mark_deleted(&name)?;
                }
                _ => {}
            }
        }
        self.set_opaque(directory, false)
    }

    /// Removes what following the host put here, and leaves what commands did. It can be repeated.
    pub(super) fn unfold(&mut self, marks: Marks) -> io::Result<()> {
        // What fails here stays, as a change that the real tree conflicts with.
        for (path, _) in marks.iter().filter(|(path, _)| marks.is_whole(path)) {
            if self.is_opaque(path).unwrap_or(false) {
                (self.spell_out(path, |it| marks.was_given(it))).or_else(unless_shortage)?;
            }
        }
        for (path, mark) in marks.iter().rev() {
            self.interruption.check()?;
            (self.remove_mirror(path, mark, &marks)).or_else(unless_shortage)?;
        }
        self.upper.forget();
        marks.remove_file()
    }

    fn remove_mirror(&self, path: &Path, mark: &Mark, marks: &Marks) -> io::Result<()> {
        let upper = self.upper.node(path)?;
        let Some(upper) = upper.filter(|_| marks.describe(path, upper)) else {
            return Ok(());
        };
        if path
            .parent()
            .map_or(Ok(false), |it| self.shadows_contents(it))?
        {
            return Ok(());
        }
        match (mark, self.real.node(path)?) {
            _ if upper.is_directory() && self.is_opaque(path)? => Ok(()),
            (_, real) if upper.is_directory() => {
                if let Some(real) = real.filter(|it| it.is_directory() && it.mode != upper.mode) {
                    self.upper.set_mode(path, upper.kind, real.mode)?;
                }
                self.upper.remove(path, upper.kind)
            }
            // A command gave it another time, which the next build may depend on.
            (Mark::Copy(_), Some(real))
                if real.modified != upper.modified && self.is_identical(path, real, upper) =>
            {
                Ok(())
            }
            _ => self.upper.remove(path, upper.kind),
        }
    }

    /// Whether nothing real shows through an upper directory.
    pub fn shadows_contents(&self, directory: &Path) -> io::Result<bool> {
        for above in directory.ancestors().filter(|above| *above != "") {
            if self.is_opaque(above)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    #[cfg(target_os = "linux")]
    pub fn set_opaque(&self, directory: &Path, is_opaque: bool) -> io::Result<()> {
        use rustix::fs::{XattrFlags, fremovexattr, fsetxattr};

        if self.is_opaque(directory)? == is_opaque {
            return Ok(());
        }
        let (parent, name) = self.upper.locate(directory)?;
        let handle = parent.child(name)?;
        let set = || match is_opaque {
            true => fsetxattr(&handle, super::OPAQUE, b"y", XattrFlags::empty()),
            false => fremovexattr(&handle, super::OPAQUE),
        };
        crate::base::files::widened(&parent, name, handle.own_node()?, 0o700, || Ok(set()?))
    }

    /// Only an overlay makes opaque directories.
    #[cfg(not(target_os = "linux"))]
    pub fn set_opaque(&self, _: &Path, _: bool) -> io::Result<()> {
        Ok(())
    }
}

pub fn is_replaced(directory: &Path) -> io::Error {
    let why = "the draft has a file in this directory's place, so discard that instead";
    about(directory, io::Error::other(why))
}
