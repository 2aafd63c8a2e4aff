//! A [`Directory`] beneath which whole paths are resolved, without ever following a link.

use std::cell::RefCell;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use super::cursor::Cursor;
use super::{Directory, Kind, Node, permissions, read_at_most, set_directory_mode};
use crate::base::os::fs::{self, AtFlags};
use crate::base::os::io::Errno;

/// Paths are relative to the root, and the empty path is the root itself.
#[derive(Debug)]
pub struct Tree {
    root: Arc<Directory>,
    cursor: RefCell<Cursor>,
}

impl Tree {
    pub fn open(root: &Path) -> io::Result<Tree> {
        Directory::open(root).map(Tree::on)
    }

    pub fn on(root: Directory) -> Tree {
        let root = Arc::new(root);
        let cursor = RefCell::new(Cursor::at(&root));
        Tree { root, cursor }
    }

    pub fn root(&self) -> &Directory {
        &self.root
    }

    /// Closes the directory that was last visited, which may have been moved since.
    pub fn forget(&self) {
        self.cursor.replace(Cursor::at(&self.root));
    }

    pub fn directory(&self, path: &Path) -> io::Result<Arc<Directory>> {
        // On Windows an open directory keeps those above it from being renamed.
        match cfg!(unix) {
            true => self.cursor.borrow_mut().seek(&self.root, path),
            false => Cursor::at(&self.root).seek(&self.root, path),
        }
    }

    /// The directory that holds `path`, and the name within it.
    pub fn locate<'a>(&self, path: &'a Path) -> io::Result<(Arc<Directory>, &'a OsStr)> {
        match (path.parent(), path.file_name()) {
            (Some(parent), Some(name)) => Ok((self.directory(parent)?, name)),
            _ if path.as_os_str().is_empty() => Ok((self.root.clone(), OsStr::new("."))),
            _ => Err(Errno::INVAL.into()),
        }
    }

    /// The entry at `path`, or none if it is missing or lies beyond something not a directory.
    pub fn node(&self, path: &Path) -> io::Result<Option<Node>> {
        let found = self.locate(path).and_then(|(at, name)| at.node(name));
        found.or_else(|error| match Errno::from_io_error(&error) {
            Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => Ok(None),
            _ => Err(error),
        })
    }

    /// Whether there is an entry at `path`, as far as can be seen.
    pub fn has(&self, path: &Path) -> bool {
        matches!(self.node(path), Ok(Some(_)))
    }

    /// Opens a regular file for reading. It never waits, as opening a fifo would.
    pub fn file(&self, path: &Path) -> io::Result<File> {
        let (parent, name) = self.locate(path)?;
        parent.file(name)
    }

    /// At most `limit` bytes from the start of a regular file.
    pub fn read(&self, path: &Path, limit: u64) -> io::Result<Vec<u8>> {
        read_at_most(self.file(path)?, limit)
    }

    pub fn names(&self, directory: &Path) -> io::Result<Vec<OsString>> {
        self.directory(directory)?.names()
    }

    /// The exact bytes, which a `Path` would compare name by name.
    pub fn link_target(&self, path: &Path) -> io::Result<OsString> {
        let (parent, name) = self.locate(path)?;
        Ok(parent.link_target(name)?.into())
    }

    /// Removes anything but a directory that still has entries.
    pub fn remove(&self, path: &Path, kind: Kind) -> io::Result<()> {
        let (parent, name) = self.locate(path)?;
        parent.remove(name, kind)
    }

    /// Removes an entry and all beneath it, if it is there.
    pub fn remove_all(&self, path: &Path) -> io::Result<()> {
        if self.node(path)?.is_none() {
            return Ok(());
        }
        let (parent, name) = self.locate(path)?;
        parent.remove_all(name)
    }

    /// Waits until a file or a directory is on the disk. Any other kind has nothing of its own there.
    pub fn flush(&self, path: &Path, kind: Kind) -> io::Result<()> {
        match kind {
            Kind::File => crate::base::os::flush(&self.file(path)?),
            Kind::Directory => Ok(fs::fsync(&*self.directory(path)?)?),
            _ => Ok(()),
        }
    }

    /// Changes the mode of a directory or, in a tree that nobody else is changing, of a file.
    pub fn set_mode(&self, path: &Path, kind: Kind, mode: u32) -> io::Result<()> {
        let (parent, name) = self.locate(path)?;
        let bits = permissions(mode);
        match kind {
            Kind::Directory if name == "." => Ok(fs::fchmod(&*parent, bits)?),
            Kind::Directory => set_directory_mode(&*parent, name, mode),
            _ => Ok(fs::chmodat(&*parent, name, bits, AtFlags::empty())?),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn never_follows_a_link_or_climbs() {
        let scratch = tempfile::tempdir().unwrap();
        std::fs::create_dir(scratch.path().join("d")).unwrap();
        std::fs::write(scratch.path().join("d/f"), "text").unwrap();
        std::os::unix::fs::symlink("d", scratch.path().join("to-d")).unwrap();
        std::os::unix::fs::symlink("d/f", scratch.path().join("to-f")).unwrap();
        let tree = Tree::open(scratch.path()).unwrap();
        assert_eq!(tree.read(Path::new("d/f"), 9).unwrap(), b"text");
        for path in ["to-d/f", "to-f", "d/../d/f", "/d/f"] {
            assert!(tree.file(Path::new(path)).is_err(), "{path}");
        }
        assert!(
            tree.set_mode(Path::new("to-d"), Kind::Directory, 0o700)
                .is_err()
        );
    }
}
