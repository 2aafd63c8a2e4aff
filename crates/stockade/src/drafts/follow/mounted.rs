//! Writing through a mounted overlay, in which a hostile command may be at work.
//!
//! Each path is walked afresh from the top, by handle and through no link.

use std::ffi::OsStr;
use std::io;
use std::path::Path;

use rustix::fs::{Mode, OFlags, RenameFlags, openat, renameat_with};
use stockade_sys::as_owner;

use super::await_tick;
use crate::base::files::{Directory, Kind, Node, Tree, move_into, widened};
use crate::base::overlay::Overlay;
use crate::drafts::layer::MIRRORING;

pub struct Mounted {
    tree: Tree,
    overlay: Overlay,
}

impl Mounted {
    pub fn open(overlay: Overlay) -> io::Result<Mounted> {
        let mount = overlay.mount.as_ref().ok_or(io::ErrorKind::NotFound)?;
        let top = openat(
            mount,
            ".",
            OFlags::DIRECTORY | OFlags::CLOEXEC,
            Mode::empty(),
        )?;
        let tree = Tree::on(Directory::on(top));
        Ok(Mounted { tree, overlay })
    }

    pub fn forget_names(&self) -> io::Result<()> {
        self.overlay.forget_names()
    }

    /// What a command would find at `path`.
    pub fn node(&self, path: &Path) -> io::Result<Option<Node>> {
        self.with_tree(|tree| tree.node(path))
    }

    /// Whether that is the real entry itself, and no earlier one that the overlay remembers.
    pub fn shows(&self, path: &Path, real: Node) -> io::Result<bool> {
        let look = |it: Node| (it.kind, it.mode, it.modified, it.changed);
        let is_same =
            |it: Node| it.is_directory() || (it.inode, it.size) == (real.inode, real.size);
        Ok((self.node(path)?).is_some_and(|it| look(it) == look(real) && is_same(it)))
    }

    /// Puts a copy of the real file or link at `path`, if `is_still_wanted` says so of it.
    pub fn put(
        &self,
        path: &Path,
        (tree, real): (&Tree, Node),
        keeps_inode: bool,
        is_still_wanted: impl FnOnce(Node) -> io::Result<bool>,
    ) -> io::Result<bool> {
        let temporary = OsStr::new(MIRRORING);
        let file = (real.kind == Kind::File)
            .then(|| tree.file(path))
            .transpose()?;
        let target = file.is_none().then(|| tree.link_target(path)).transpose()?;
        self.in_parent(path, |parent, name| {
            parent.remove_all(temporary)?;
            let place = || {
                as_owner(self.overlay.owner, || match &file {
                    Some(it) => parent.copy_file(temporary, it, real.safe_mode(), &mut || Ok(())),
                    None => parent.make_link(temporary, target.unwrap_or_default().as_ref()),
                })?;
                parent.set_modified(temporary, real.modified)?;
                await_tick(real.modified);
                let flags = parent
                    .node(name)?
                    .map_or(RenameFlags::NOREPLACE, |_| RenameFlags::empty());
                let is_wanted =
                    is_still_wanted(parent.node(temporary)?.ok_or(io::ErrorKind::NotFound)?)?;
                let rename = || match keeps_inode && flags.is_empty() {
                    true => move_into(parent, temporary, name),
                    false => {
                        Ok(renameat_with(parent, temporary, parent, name, flags).map(|()| true)?)
                    }
                };
                match is_wanted.then(|| as_owner(self.overlay.owner, rename)) {
                    Some(Err(error)) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
                    Some(renamed) => renamed,
                    None => Ok(false),
                }
            };
            let placed = place();
            if keeps_inode || !matches!(placed, Ok(true)) {
                let _ = parent.remove_all(temporary);
            }
            placed
        })
    }

    pub fn make_directory(&self, path: &Path) -> io::Result<()> {
        let owner = self.overlay.owner;
        self.in_parent(path, |at, name| as_owner(owner, || at.make_directory(name)))
    }

    pub fn remove(&self, path: &Path, kind: Kind) -> io::Result<()> {
        self.in_parent(path, |parent, name| parent.remove(name, kind))
    }

    pub fn remove_all(&self, path: &Path) -> io::Result<()> {
        let owner = self.overlay.owner;
        self.in_parent(path, |at, name| as_owner(owner, || at.remove_all(name)))
    }

    /// This also copies a directory up, and gives an event.
    pub fn set_mode(&self, directory: &Path, mode: u32) -> io::Result<()> {
        self.with_tree(|tree| tree.set_mode(directory, Kind::Directory, mode))
    }

    /// Gives the event for a deletion that the overlay shows already.
    pub fn announce_removal(&self, path: &Path, kind: Kind) {
        let _ = self.in_parent(path, |parent, name| {
            as_owner(self.overlay.owner, || match kind {
                Kind::Directory => parent.make_directory(name),
                _ => parent.create(name).map(drop),
            })?;
            parent.remove(name, kind)
        });
    }

    fn in_parent<T>(
        &self,
        path: &Path,
        work: impl FnOnce(&Directory, &OsStr) -> io::Result<T>,
    ) -> io::Result<T> {
        let (parent, name) = self.with_tree(|tree| tree.locate(path))?;
        widened(&parent, ".".as_ref(), parent.own_node()?, 0o700, || {
            work(&parent, name)
        })
    }

    /// A directory that stayed open would be in use, and so could not be forgotten.
    fn with_tree<T>(&self, work: impl FnOnce(&Tree) -> T) -> T {
        let result = work(&self.tree);
        self.tree.forget();
        result
    }
}
