//! The parts of `Directory` that are Linux's own.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd};

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, StatxAttributes, StatxFlags};
use rustix::io::Errno;

use super::{Directory, Kind, Node, permissions};

/// From `linux/magic.h`: proc, sysfs, cgroup, cgroup2, devpts, mqueue, bpf, binfmt_misc, configfs,
/// debugfs, efivarfs, securityfs and tracefs.
#[rustfmt::skip]
const KERNEL_FILE_SYSTEMS: &[u32] = &[
    0x9fa0, 0x6265_6572, 0x27_e0eb, 0x6367_7270, 0x1cd1, 0x1980_0202, 0xcafe_4a11, 0x4249_4e4d,
    0x6265_6570, 0x6462_6720, 0xde5e_81e4, 0x7363_6673, 0x7472_6163,
];

/// tmpfs and ramfs, which take no note of a write to a shared mapping that has been read.
const MEMORY_FILE_SYSTEMS: &[u32] = &[0x0102_1994, 0x8584_58f6];

/// NFS, SMB in three versions, 9p, FUSE, Ceph, AFS and VirtualBox's shared folders.
#[rustfmt::skip]
const REMOTE_FILE_SYSTEMS: &[u32] = &[
    0x6969, 0x517b, 0xff53_4d42, 0xfe53_4d42, 0x0102_1997, 0x6573_5546, 0x00c3_6400, 0x5346_414f,
    0x786f_4256,
];

/// A new file, and whether it already has the contents of `from`.
pub fn create_clone(at: &Directory, name: &OsStr, from: &File) -> io::Result<(File, bool)> {
    let file = at.create(name)?;
    let is_clone = fs::ioctl_ficlone(&file, from).is_ok();
    Ok((file, is_clone))
}

/// Overlayfs's own mark, so that the draft can be mounted later.
pub fn make_whiteout(at: &Directory, name: &OsStr) -> io::Result<()> {
    let device = FileType::CharacterDevice;
    Ok(fs::mknodat(&at.0, name, device, Mode::empty(), 0)?)
}

pub fn set_mode_unopened(at: impl AsFd, name: &OsStr, flags: OFlags, mode: u32) -> io::Result<()> {
    let flags = flags | OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let handle = fs::openat(at, name, flags, Mode::empty())?;
    if Node::from(fs::fstat(&handle)?).kind == Kind::Symlink {
        return Err(Errno::LOOP.into());
    }
    let path = format!("/proc/self/fd/{}", handle.as_raw_fd());
    Ok(fs::chmod(path, permissions(mode))?)
}

pub fn is_owners_attribute(name: &[u8]) -> bool {
    name.starts_with(b"user.") || name.starts_with(b"system.posix_acl_")
}

pub fn is_kernels(directory: &Directory) -> bool {
    is_on(directory, KERNEL_FILE_SYSTEMS)
}

pub fn times_miss_writes(directory: &Directory) -> bool {
    is_on(directory, MEMORY_FILE_SYSTEMS)
}

pub fn is_remote(directory: &Directory) -> bool {
    is_on(directory, REMOTE_FILE_SYSTEMS)
}

fn is_on(directory: &Directory, kinds: &[u32]) -> bool {
    fs::fstatfs(&directory.0).is_ok_and(|found| kinds.contains(&(found.f_type as u32)))
}

pub fn is_mount_point(at: &Directory, name: &OsStr) -> bool {
    let status = fs::statx(&at.0, name, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::empty());
    status.is_ok_and(|status| status.stx_attributes.contains(StatxAttributes::MOUNT_ROOT))
}
