//! A directory handle beneath which paths are resolved without ever following a link.

use std::cell::RefCell;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use super::cursor::Cursor;
use super::{Kind, Node};
use crate::base::os::fd::{AsFd, BorrowedFd, OwnedFd};
use crate::base::os::from_bytes;
use crate::base::os::fs::{self, AtFlags, CWD, FileType, Mode, OFlags};
use crate::base::os::io::Errno;
use crate::base::os::path::Arg;

/// Paths are relative to the root, and the empty path is the root itself.
#[derive(Debug)]
pub struct Tree {
    root: Arc<OwnedFd>,
    cursor: RefCell<Cursor>,
}

impl Tree {
    pub fn open(root: &Path) -> io::Result<Tree> {
        open_directory(CWD, root).map(Tree::on)
    }

    pub fn on(root: OwnedFd) -> Tree {
        let root = Arc::new(root);
        let cursor = RefCell::new(Cursor::at(&root));
        Tree { root, cursor }
    }

    pub fn root(&self) -> BorrowedFd<'_> {
        self.root.as_fd()
    }

    pub fn directory(&self, path: &Path) -> io::Result<Arc<OwnedFd>> {
        // On Windows an open directory keeps those above it from being renamed.
        match cfg!(unix) {
            true => self.cursor.borrow_mut().seek(&self.root, path),
            false => Cursor::at(&self.root).seek(&self.root, path),
        }
    }

    /// The directory that holds `path`, and the name within it.
    pub fn locate<'a>(&self, path: &'a Path) -> io::Result<(Arc<OwnedFd>, &'a OsStr)> {
        match (path.parent(), path.file_name()) {
            (Some(parent), Some(name)) => Ok((self.directory(parent)?, name)),
            _ if path.as_os_str().is_empty() => Ok((self.root.clone(), OsStr::new("."))),
            _ => Err(Errno::INVAL.into()),
        }
    }

    /// The entry at `path`, or none if it is missing or lies beyond something not a directory.
    pub fn node(&self, path: &Path) -> io::Result<Option<Node>> {
        let found = self
            .locate(path)
            .and_then(|(parent, name)| Ok(fs::statat(&parent, name, AtFlags::SYMLINK_NOFOLLOW)?));
        match found {
            Ok(stat) => Ok(Some(stat.into())),
            Err(error) => match Errno::from_io_error(&error) {
                Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => Ok(None),
                _ => Err(error),
            },
        }
    }

    /// Opens a regular file for reading. It never waits, as opening a fifo would.
    pub fn file(&self, path: &Path) -> io::Result<File> {
        let (parent, name) = self.locate(path)?;
        let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let file = fs::openat(&parent, name, flags, Mode::empty())?;
        match Node::from(fs::fstat(&file)?).kind {
            Kind::File => Ok(file.into()),
            _ => Err(io::Error::other("it is not a regular file")),
        }
    }

    /// At most `limit` bytes from the start of a regular file.
    pub fn read(&self, path: &Path, limit: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.file(path)?.take(limit).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    pub fn link_target(&self, path: &Path) -> io::Result<OsString> {
        let (parent, name) = self.locate(path)?;
        let target = fs::readlinkat(&parent, name, Vec::new())?;
        Ok(from_bytes(target.as_bytes()).into_owned())
    }

    /// Removes anything but a directory that still has entries.
    pub fn remove(&self, path: &Path, kind: Kind) -> io::Result<()> {
        let (parent, name) = self.locate(path)?;
        let flags = match kind {
            Kind::Directory => AtFlags::REMOVEDIR,
            _ => AtFlags::empty(),
        };
        Ok(fs::unlinkat(&parent, name, flags)?)
    }

    /// Removes an entry and all beneath it, if it is there.
    pub fn remove_all(&self, path: &Path) -> io::Result<()> {
        if self.node(path)?.is_none() {
            return Ok(());
        }
        let (parent, name) = self.locate(path)?;
        super::remove_all(parent, name)
    }

    /// Changes the mode of a directory or, in a tree that nobody else is changing, of a file.
    pub fn set_mode(&self, path: &Path, kind: Kind, mode: u32) -> io::Result<()> {
        let (parent, name) = self.locate(path)?;
        match kind {
            Kind::Directory if name == "." => Ok(fs::fchmod(&parent, permissions(mode))?),
            Kind::Directory => set_directory_mode(&parent, name, mode),
            _ => Ok(fs::chmodat(
                &parent,
                name,
                permissions(mode),
                AtFlags::empty(),
            )?),
        }
    }
}

pub fn permissions(mode: u32) -> Mode {
    Mode::from_raw_mode(mode as _)
}

pub fn open_directory(parent: impl AsFd, name: impl Arg) -> io::Result<OwnedFd> {
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(fs::openat(parent, name, flags, Mode::empty())?)
}

/// Makes a private directory unless there is one, and says whether it did.
pub fn make_directory(parent: impl AsFd, name: impl Arg) -> io::Result<bool> {
    match fs::mkdirat(parent, name, Mode::RWXU) {
        Ok(()) => Ok(true),
        Err(Errno::EXIST) => Ok(false),
        Err(error) => Err(error.into()),
    }
}

/// Works on a directory that cannot be read, and refuses a link that was put in its place.
#[cfg(target_os = "linux")]
pub fn set_directory_mode(parent: impl AsFd, name: &OsStr, mode: u32) -> io::Result<()> {
    use crate::base::os::fd::AsRawFd;

    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let handle = fs::openat(parent, name, flags, Mode::empty())?;
    let path = format!("/proc/self/fd/{}", handle.as_raw_fd());
    Ok(fs::chmod(path, permissions(mode))?)
}

#[cfg(not(target_os = "linux"))]
pub fn set_directory_mode(parent: impl AsFd, name: &OsStr, mode: u32) -> io::Result<()> {
    Ok(fs::chmodat(
        parent,
        name,
        permissions(mode),
        AtFlags::SYMLINK_NOFOLLOW,
    )?)
}

/// The entries of a directory, in no order. A file system may give any type as `Unknown`.
#[cfg(unix)]
pub fn names_in(directory: impl AsFd) -> io::Result<Vec<(OsString, FileType)>> {
    let mut names = Vec::new();
    for entry in fs::Dir::read_from(directory)? {
        let entry = entry?;
        let name = from_bytes(entry.file_name().to_bytes());
        if *name != *"." && *name != *".." {
            names.push((name.into_owned(), entry.file_type()));
        }
    }
    Ok(names)
}

#[cfg(windows)]
pub fn names_in(directory: impl AsFd) -> io::Result<Vec<(OsString, FileType)>> {
    Ok(fs::list(directory)?)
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
