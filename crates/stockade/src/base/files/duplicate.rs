//! Copying entries from one tree to another. No link is followed in either.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::{Directory, Kind, LIST, Node, READ, Tree, about, widened};
use crate::base::id::new_id;

/// A tree that is being copied into itself, or that a command keeps deepening, has no end.
const LONGEST_PATH: usize = 4096;

pub struct Duplicator<'a> {
    from: &'a Tree,
    to: &'a Tree,
    /// Whether owners, times and hard links are kept.
    is_exact: bool,
    /// The host id under which entries must be made, if that is not this process's.
    pub maker: Option<u32>,
    /// Where each file with several names was first put, by its inode.
    first_names: HashMap<u64, PathBuf>,
    /// Those that have yet to get their modes.
    directories: Vec<(PathBuf, Node)>,
}

impl<'a> Duplicator<'a> {
    /// One whose copies are new files of the user's, with the modes of the originals.
    pub fn new(from: &'a Tree, to: &'a Tree) -> Self {
        let (first_names, directories) = Default::default();
        Duplicator {
            from,
            to,
            is_exact: false,
            maker: None,
            first_names,
            directories,
        }
    }

    /// One that also gives a directory that is already there the mode of its original.
    pub fn exact(from: &'a Tree, to: &'a Tree) -> Self {
        Duplicator {
            is_exact: true,
            ..Duplicator::new(from, to)
        }
    }

    /// Copies `source` and all beneath it that `is_wanted`, given its path and what it is.
    pub fn all(
        &mut self,
        source: &Path,
        target: &Path,
        mut is_wanted: impl FnMut(&Path, Node) -> bool,
    ) -> io::Result<()> {
        let mut closed = Vec::new();
        let copied = self.walk(source, target, &mut is_wanted, &mut closed);
        for (path, mode) in closed.iter().rev() {
            let _ = self.from.set_mode(path, Kind::Directory, *mode);
        }
        copied
    }

    /// An exact copy opens the directories that shut their owner out, and lists them in `closed`.
    fn walk(
        &mut self,
        source: &Path,
        target: &Path,
        is_wanted: &mut dyn FnMut(&Path, Node) -> bool,
        closed: &mut Vec<(PathBuf, u32)>,
    ) -> io::Result<()> {
        let mut pending = vec![(source.to_owned(), target.to_owned())];
        // A box's commands go on removing files.
        let is_exact = self.is_exact;
        let is_gone = |error: &io::Error| is_exact && error.kind() == ErrorKind::NotFound;
        while let Some((source, target)) = pending.pop() {
            let node = self
                .from
                .node(&source)
                .map_err(|error| about(&source, error))?;
            let Some(node) = node.filter(|it| is_wanted(&source, *it)) else {
                continue;
            };
            if target.as_os_str().len() > LONGEST_PATH {
                return Err(io::Error::other("the directories lie too deep"));
            }
            match self.entry(&source, &target, node) {
                Err(error) if is_gone(&error) => continue,
                copied => copied?,
            }
            if node.is_directory() {
                if is_exact && node.mode & LIST != LIST {
                    self.from
                        .set_mode(&source, Kind::Directory, node.mode | LIST)?;
                    closed.push((source.clone(), node.mode));
                }
                let list = |it: std::sync::Arc<Directory>| {
                    if it.is_kernels() {
                        Ok(Vec::new())
                    } else {
                        it.names()
                    }
                };
                let names = match self.from.directory(&source).and_then(list) {
                    Err(error) if is_gone(&error) => continue,
                    names => names,
                };
                let names = names.map_err(|error| about(&source, error))?;
                pending.extend(
                    names
                        .iter()
                        .map(|name| (source.join(name), target.join(name))),
                );
            }
        }
        Ok(())
    }

    /// Copies one entry, in place of anything there but a directory. A socket or a device is left out.
    pub fn entry(&mut self, source: &Path, target: &Path, node: Node) -> io::Result<()> {
        let (parent, name) = self
            .to
            .locate(target)
            .map_err(|error| about(target, error))?;
        let put = match (node.kind, parent.node(name)?) {
            (Kind::Special, _) => return Ok(()),
            (Kind::Directory, Some(there)) if there.is_directory() => {
                self.directories
                    .extend(self.is_exact.then(|| (target.into(), node)));
                return Ok(());
            }
            (Kind::Directory, Some(_)) => Err(ErrorKind::NotADirectory.into()),
            (_, Some(there)) if there.is_directory() => Err(ErrorKind::IsADirectory.into()),
            (_, None) => self.make(source, (&parent, name), node),
            (_, Some(_)) => {
                let temporary = OsString::from(format!(".stockade-{}", new_id()));
                let made = self.make(source, (&parent, &temporary), node);
                let moved =
                    made.and_then(|()| self.as_maker(|| parent.move_to(&temporary, &parent, name)));
                moved.inspect_err(|_| _ = parent.remove_all(&temporary))
            }
        };
        put.map_err(|error| about(source, error))?;
        if node.is_directory() {
            self.directories.push((target.into(), node));
        } else if node.has_other_names && self.is_exact {
            self.first_names
                .entry(node.inode)
                .or_insert_with(|| target.into());
        }
        Ok(())
    }

    pub fn finish(self) -> io::Result<()> {
        for (path, node) in self.directories.iter().rev() {
            let (parent, name) = self.to.locate(path)?;
            self.keep_attributes(&parent, name, *node)?;
            self.to.set_mode(path, Kind::Directory, node.safe_mode())?;
        }
        Ok(())
    }

    fn make(
        &self,
        source: &Path,
        (parent, name): (&Directory, &OsStr),
        node: Node,
    ) -> io::Result<()> {
        if let Some(first) = self
            .first_names
            .get(&node.inode)
            .filter(|_| node.has_other_names)
        {
            let (first_parent, first_name) = self.to.locate(first)?;
            return first_parent.link_to(first_name, parent, name);
        }
        match node.kind {
            Kind::Directory => return self.as_maker(|| parent.make_directory(name)),
            Kind::File => {
                let (holder, old) = self.from.locate(source)?;
                let file = match holder.file(old) {
                    Err(error) if self.is_exact && error.kind() == ErrorKind::PermissionDenied => {
                        widened(&holder, old, node, READ, || holder.file(old))?
                    }
                    file => file?,
                };
                self.as_maker(|| parent.copy_file(name, &file, node.safe_mode(), &mut || Ok(())))?;
            }
            Kind::Symlink => {
                let target = self.from.link_target(source)?;
                self.as_maker(|| parent.make_link(name, target.as_ref()))?;
            }
            Kind::Fifo | Kind::Special => {
                self.as_maker(|| parent.make_fifo(name))?;
                parent.set_mode(name, node.safe_mode())?;
            }
        }
        self.keep_attributes(parent, name, node)
    }

    fn keep_attributes(&self, parent: &Directory, name: &OsStr, node: Node) -> io::Result<()> {
        if !self.is_exact {
            return Ok(());
        }
        // Only root may.
        let _ = parent.set_owner(name, node.owner, node.group);
        parent.set_modified(name, node.modified)
    }

    fn as_maker<T>(&self, work: impl FnOnce() -> T) -> T {
        #[cfg(target_os = "linux")]
        return stockade_sys::as_owner(self.maker, work);
        #[cfg(not(target_os = "linux"))]
        work()
    }
}
