//! An open directory, and what can be done to one name in it. No link is followed, whoever is
//! changing the directory meanwhile.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::copy::only_modified;
use super::node::DELETION_TIME;
use super::{Kind, Nanos, Node, copy_bytes, names_in, open_directory, permissions};
use crate::base::os::fd::OwnedFd;
use crate::base::os::from_bytes;
use crate::base::os::fs::{self, AtFlags, CWD, Gid, Mode, OFlags, Uid};
use crate::base::os::io::Errno;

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
const LOOK: OFlags = OFlags::NOFOLLOW
    .union(OFlags::NONBLOCK)
    .union(OFlags::NOCTTY)
    .union(OFlags::CLOEXEC);

#[derive(Debug)]
pub struct Directory(OwnedFd);

/// The reverse of `OsStr::as_encoded_bytes`.
pub fn os_string(bytes: &[u8]) -> Option<OsString> {
    Some(from_bytes(bytes).into_owned())
}

impl Directory {
    pub fn open(path: &Path) -> io::Result<Directory> {
        open_directory(CWD, path).map(Directory)
    }

    pub fn on(handle: OwnedFd) -> Directory {
        Directory(handle)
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
        let names = names_in(&self.0)?.into_iter();
        Ok(names.map(|(name, _)| name).collect())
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
            Ok(_) | Err(Errno::LOOP | Errno::NXIO) => Err(io::ErrorKind::NotFound.into()),
            Err(error) => Err(error.into()),
        }
    }

    /// Anything but a link counts as not found.
    pub fn link_target(&self, name: &OsStr) -> io::Result<PathBuf> {
        match fs::readlinkat(&self.0, name, Vec::new()) {
            Err(Errno::INVAL) => Err(io::ErrorKind::NotFound.into()),
            target => Ok(from_bytes(target?.as_bytes()).into_owned().into()),
        }
    }

    pub fn make_directory(&self, name: &OsStr) -> io::Result<()> {
        Ok(fs::mkdirat(&self.0, name, Mode::RWXU)?)
    }

    pub fn make_link(&self, name: &OsStr, target: &Path) -> io::Result<()> {
        Ok(fs::symlinkat(target, &self.0, name)?)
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

    fn create(&self, name: &OsStr) -> io::Result<File> {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        Ok(fs::openat(&self.0, name, flags, Mode::RUSR | Mode::WUSR)?.into())
    }

    /// It replaces anything there but a directory.
    pub fn move_to(&self, name: &OsStr, to: &Directory, new_name: &OsStr) -> io::Result<()> {
        Ok(fs::renameat(&self.0, name, &to.0, new_name)?)
    }

    pub fn link_to(&self, name: &OsStr, to: &Directory, new_name: &OsStr) -> io::Result<()> {
        Ok(fs::linkat(
            &self.0,
            name,
            &to.0,
            new_name,
            AtFlags::empty(),
        )?)
    }

    pub fn remove_all(&self, name: &OsStr) -> io::Result<()> {
        super::remove_all(&self.0, name)
    }

    pub fn remove_empty_directory(&self, name: &OsStr) -> io::Result<()> {
        Ok(fs::unlinkat(&self.0, name, AtFlags::REMOVEDIR)?)
    }

    /// For a file or a directory, even one that cannot be read.
    pub fn set_mode(&self, name: &OsStr, mode: u32) -> io::Result<()> {
        match fs::openat(&self.0, name, LOOK, Mode::empty()) {
            Err(Errno::ACCESS) => system::set_mode_unopened(self, name, mode),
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

    pub fn is_mount_point(&self, name: &OsStr) -> bool {
        system::is_mount_point(self, name)
    }
}
