//! An open directory, and what can be done to one name in it. No link is followed, whoever is
//! changing the directory meanwhile.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, ErrorKind::NotFound, Write};
use std::path::{Path, PathBuf};

use super::copy::only_modified;
use super::node::DELETION_TIME;
use super::{Kind, Nanos, Node, copy_bytes};
use crate::base::os::fd::{AsFd, BorrowedFd, OwnedFd};
use crate::base::os::from_bytes;
use crate::base::os::fs::{self, AtFlags, CWD, FileType, Gid, Mode, OFlags, Uid};
use crate::base::os::io::Errno;
use crate::base::os::path::Arg;

#[cfg(target_os = "linux")]
#[path = "directory_linux.rs"]
mod system;
#[cfg(target_os = "macos")]
#[path = "directory_macos.rs"]
mod system;
#[cfg(windows)]
#[path = "directory_windows.rs"]
mod system;

/// Opening a fifo with these does not wait.
pub(super) const LOOK: OFlags = OFlags::NOFOLLOW
    .union(OFlags::NONBLOCK)
    .union(OFlags::NOCTTY)
    .union(OFlags::CLOEXEC);

#[derive(Debug)]
pub struct Directory(OwnedFd);

impl Directory {
    pub fn open(path: &Path) -> io::Result<Directory> {
        open_directory(CWD, path).map(Directory)
    }

    pub fn on(handle: OwnedFd) -> Directory {
        Directory(handle)
    }

    pub fn try_clone(&self) -> io::Result<Directory> {
        self.0.try_clone().map(Directory)
    }

    pub fn child(&self, name: &OsStr) -> io::Result<Directory> {
        match open_directory(&self.0, name) {
            Err(error) if Errno::from_io_error(&error) == Some(Errno::LOOP) => {
                Err(io::ErrorKind::NotADirectory.into())
            }
            opened => opened.map(Directory),
        }
    }

    pub fn names(&self) -> io::Result<Vec<OsString>> {
        let names = entries_in(&self.0)?.into_iter();
        Ok(names.map(|(name, _)| name).collect())
    }

    pub fn is_empty(&self) -> io::Result<bool> {
        Ok(entries_in(self)?.is_empty())
    }

    pub fn own_node(&self) -> io::Result<Node> {
        Ok(fs::fstat(&self.0)?.into())
    }

    pub fn node(&self, name: &OsStr) -> io::Result<Option<Node>> {
        match fs::statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW) {
            Ok(stat) => Ok(Some(stat.into())),
            Err(Errno::NOENT) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// Opens a regular file for reading. Anything else counts as not found.
    pub fn file(&self, name: &OsStr) -> io::Result<File> {
        match fs::openat(&self.0, name, LOOK, Mode::empty()) {
            Ok(file) if Node::from(fs::fstat(&file)?).kind == Kind::File => Ok(file.into()),
            Ok(_) | Err(Errno::LOOP | Errno::NXIO) => {
                Err(io::Error::new(NotFound, "it is not a regular file"))
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Whether a process has this file open or mapped for writing, so that it may change with no
    /// new time. Only Linux says.
    #[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
    pub fn has_writer(&self, name: &OsStr) -> bool {
        #[cfg(target_os = "linux")]
        if let Ok(file) = self.file(name) {
            return stockade_sys::writers::has_writer(file.as_fd());
        }
        false
    }

    /// When an entry was made. Only Linux says, and not on every file system.
    #[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
    pub fn born(&self, name: &OsStr) -> Option<Nanos> {
        #[cfg(target_os = "linux")]
        if let Ok(it) = fs::statx(self, name, AtFlags::SYMLINK_NOFOLLOW, fs::StatxFlags::BTIME) {
            return super::birth_time(&it);
        }
        None
    }

    /// Anything but a link counts as not found.
    pub fn link_target(&self, name: &OsStr) -> io::Result<PathBuf> {
        match fs::readlinkat(&self.0, name, Vec::new()) {
            Err(Errno::INVAL) => Err(NotFound.into()),
            target => Ok(from_bytes(target?.as_bytes()).into_owned().into()),
        }
    }

    pub fn make_directory(&self, name: &OsStr) -> io::Result<()> {
        Ok(fs::mkdirat(&self.0, name, Mode::RWXU)?)
    }

    pub fn make_link(&self, name: &OsStr, target: &Path) -> io::Result<()> {
        Ok(fs::symlinkat(target, &self.0, name)?)
    }

    /// Makes a private named pipe, and opens it without waiting.
    #[cfg(target_os = "linux")]
    pub fn make_fifo(&self, name: &OsStr) -> io::Result<File> {
        fs::mknodat(self, name, FileType::Fifo, Mode::RUSR, 0)?;
        Ok(fs::openat(self, name, LOOK, Mode::empty())?.into())
    }

    #[cfg(not(target_os = "linux"))]
    pub fn make_fifo(&self, _: &OsStr) -> io::Result<File> {
        Err(io::Error::other("a named pipe is copied only on Linux"))
    }

    pub fn write_file(&self, name: &OsStr, contents: &[u8], mode: u32) -> io::Result<()> {
        let mut file = self.create(name)?;
        file.write_all(contents)?;
        Ok(fs::fchmod(file, permissions(mode))?)
    }

    /// Makes a new file that shares the blocks of `from` where it can. `go_on` may stop a long copy.
    pub fn copy_file(
        &self,
        name: &OsStr,
        from: &File,
        mode: u32,
        go_on: &mut dyn FnMut() -> io::Result<()>,
    ) -> io::Result<()> {
        let (file, is_clone) = system::create_clone(self, name, from)?;
        if !is_clone {
            match copy_bytes(from, &file, from.metadata()?.len(), go_on) {
                // Someone is rewriting it, which its times will show.
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {}
                copied => copied?,
            }
        }
        Ok(fs::fchmod(file, permissions(mode))?)
    }

    /// Records in an upper directory that the real entry of this name is deleted.
    pub fn mark_deleted(&self, name: &OsStr) -> io::Result<()> {
        system::make_whiteout(self, name).or_else(|_| {
            self.create(name)?;
            self.set_modified(name, DELETION_TIME)
        })
    }

    /// Makes a new private file, open for writing. It fails if the name is taken.
    pub fn create(&self, name: &OsStr) -> io::Result<File> {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        Ok(fs::openat(&self.0, name, flags, Mode::RUSR | Mode::WUSR)?.into())
    }

    /// It replaces anything there but a directory.
    pub fn move_to(&self, name: &OsStr, to: &Directory, new_name: &OsStr) -> io::Result<()> {
        Ok(fs::renameat(&self.0, name, &to.0, new_name)?)
    }

    pub fn link_to(&self, name: &OsStr, to: &Directory, new_name: &OsStr) -> io::Result<()> {
        let flags = AtFlags::empty();
        Ok(fs::linkat(&self.0, name, &to.0, new_name, flags)?)
    }

    /// Removes anything but a directory that still has entries.
    pub fn remove(&self, name: &OsStr, kind: Kind) -> io::Result<()> {
        let flags = match kind {
            Kind::Directory => AtFlags::REMOVEDIR,
            _ => AtFlags::empty(),
        };
        Ok(fs::unlinkat(&self.0, name, flags)?)
    }

    /// For a file or a directory, even one that cannot be read.
    pub fn set_mode(&self, name: &OsStr, mode: u32) -> io::Result<()> {
        match fs::openat(&self.0, name, LOOK, Mode::empty()) {
            Err(Errno::ACCESS) => system::set_mode_unopened(self, name, OFlags::empty(), mode),
            handle => Ok(fs::fchmod(handle?, permissions(mode))?),
        }
    }

    pub fn set_modified(&self, name: &OsStr, time: Nanos) -> io::Result<()> {
        let flags = AtFlags::SYMLINK_NOFOLLOW;
        Ok(fs::utimensat(&self.0, name, &only_modified(time), flags)?)
    }

    pub fn set_owner(&self, name: &OsStr, owner: u32, group: u32) -> io::Result<()> {
        let (owner, group) = (Some(Uid::from_raw(owner)), Some(Gid::from_raw(group)));
        let flags = AtFlags::SYMLINK_NOFOLLOW;
        Ok(fs::chownat(&self.0, name, owner, group, flags)?)
    }

    /// Removes this directory's extended attributes and access lists. Security labels stay.
    #[cfg(unix)]
    pub fn clear_attributes(&self) -> io::Result<()> {
        let mut names = [0; 4096];
        let length = match fs::flistxattr(&self.0, &mut names[..]) {
            Err(Errno::OPNOTSUPP) => 0,
            length => length?,
        };
        let mut names = names[..length].split(|byte| *byte == 0);
        names.try_for_each(|name| match system::is_owners_attribute(name) {
            true => Ok(fs::fremovexattr(&self.0, name)?),
            false => Ok(()),
        })
    }

    /// Whether its entries are the kernel's own, as in `/proc`, and not stored files.
    pub fn is_kernels(&self) -> bool {
        system::is_kernels(self)
    }

    /// Whether a file here can be written to and keep all its times.
    pub fn times_miss_writes(&self) -> bool {
        system::times_miss_writes(self)
    }

    /// Whether another machine or a server may change it with no event here.
    #[cfg(target_os = "linux")]
    pub fn is_remote(&self) -> bool {
        system::is_remote(self)
    }

    pub fn is_mount_point(&self, name: &OsStr) -> bool {
        system::is_mount_point(self, name)
    }
}

impl AsFd for Directory {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

pub fn names_in(path: &Path) -> io::Result<Vec<OsString>> {
    Directory::open(path)?.names()
}

/// Makes a private directory unless there is one, and says whether it did.
pub fn make_directory(path: &Path) -> io::Result<bool> {
    match fs::mkdirat(CWD, path, Mode::RWXU) {
        Err(Errno::EXIST) => Ok(false),
        made => Ok(made.map(|()| true)?),
    }
}

/// Works on a directory that cannot be read, and refuses a link that was put in its place.
pub fn set_directory_mode(parent: impl AsFd, name: &OsStr, mode: u32) -> io::Result<()> {
    system::set_mode_unopened(parent, name, OFlags::DIRECTORY, mode)
}

/// Gives an open entry the owner and group of `model`. Only root may, so a failure is ignored.
pub fn copy_owner(entry: impl AsFd, model: Node) {
    let (owner, group) = (Uid::from_raw(model.owner), Gid::from_raw(model.group));
    let _ = fs::fchown(entry, Some(owner), Some(group));
}

pub fn permissions(mode: u32) -> Mode {
    Mode::from_raw_mode(mode as _)
}

pub(super) fn open_directory(parent: impl AsFd, name: impl Arg) -> io::Result<OwnedFd> {
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(fs::openat(parent, name, flags, Mode::empty())?)
}

/// The entries of a directory, in no order. A file system may give any type as `Unknown`.
#[cfg(unix)]
pub(super) fn entries_in(directory: impl AsFd) -> io::Result<Vec<(OsString, FileType)>> {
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
pub(super) fn entries_in(directory: impl AsFd) -> io::Result<Vec<(OsString, FileType)>> {
    Ok(fs::list(directory)?)
}
