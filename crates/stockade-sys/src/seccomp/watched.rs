//! The calls that name a path or an address, for a run that is watched.

use libc::*;

use super::rules::{SYS_FCHMODAT2, SYS_RENAMEAT};
use crate::wire::{Intent, WatchedCall};

const NO_BASE: u8 = u8::MAX;

/// A call, the argument that holds its base directory, and the one that holds its path.
type Row = (c_long, u8, u8, Intent);

/// Enough to see which programs are looked for.
#[rustfmt::skip]
const PROGRAMS: &[Row] = &[
    (SYS_execve, NO_BASE, 0, Intent::Execute),
    (SYS_execveat, 0, 1, Intent::Execute),
    (SYS_newfstatat, 0, 1, Intent::Read),
    (SYS_statx, 0, 1, Intent::Read),
    (SYS_faccessat, 0, 1, Intent::Read),
    (SYS_faccessat2, 0, 1, Intent::Read),
    #[cfg(target_arch = "x86_64")] (SYS_stat, NO_BASE, 0, Intent::Read),
    #[cfg(target_arch = "x86_64")] (SYS_lstat, NO_BASE, 0, Intent::Read),
    #[cfg(target_arch = "x86_64")] (SYS_access, NO_BASE, 0, Intent::Read),
];

#[rustfmt::skip]
const OTHERS: &[Row] = &[
    (SYS_openat, 0, 1, Intent::Open),
    (SYS_openat2, 0, 1, Intent::OpenHow),
    (SYS_readlinkat, 0, 1, Intent::Read),
    (SYS_chdir, NO_BASE, 0, Intent::Read),
    (SYS_connect, NO_BASE, 1, Intent::Connect),
    (SYS_mkdirat, 0, 1, Intent::Create),
    (SYS_mknodat, 0, 1, Intent::Create),
    (SYS_symlinkat, 1, 2, Intent::Create),
    (SYS_linkat, 0, 1, Intent::Read),
    (SYS_linkat, 2, 3, Intent::Create),
    (SYS_unlinkat, 0, 1, Intent::Write),
    (SYS_truncate, NO_BASE, 0, Intent::Write),
    (SYS_fchmodat, 0, 1, Intent::Write),
    (SYS_FCHMODAT2, 0, 1, Intent::Write),
    (SYS_fchownat, 0, 1, Intent::Write),
    (SYS_utimensat, 0, 1, Intent::Write),
    (SYS_setxattr, NO_BASE, 0, Intent::Write),
    (SYS_lsetxattr, NO_BASE, 0, Intent::Write),
    (SYS_RENAMEAT, 0, 1, Intent::Write),
    (SYS_RENAMEAT, 2, 3, Intent::Write),
    (SYS_renameat2, 0, 1, Intent::Write),
    (SYS_renameat2, 2, 3, Intent::Write),
    #[cfg(target_arch = "x86_64")] (SYS_open, NO_BASE, 0, Intent::Open),
    #[cfg(target_arch = "x86_64")] (SYS_creat, NO_BASE, 0, Intent::Write),
    #[cfg(target_arch = "x86_64")] (SYS_readlink, NO_BASE, 0, Intent::Read),
    #[cfg(target_arch = "x86_64")] (SYS_mkdir, NO_BASE, 0, Intent::Create),
    #[cfg(target_arch = "x86_64")] (SYS_mknod, NO_BASE, 0, Intent::Create),
    #[cfg(target_arch = "x86_64")] (SYS_symlink, NO_BASE, 1, Intent::Create),
    #[cfg(target_arch = "x86_64")] (SYS_link, NO_BASE, 0, Intent::Read),
    #[cfg(target_arch = "x86_64")] (SYS_link, NO_BASE, 1, Intent::Create),
    #[cfg(target_arch = "x86_64")] (SYS_unlink, NO_BASE, 0, Intent::Write),
    #[cfg(target_arch = "x86_64")] (SYS_rmdir, NO_BASE, 0, Intent::Write),
    #[cfg(target_arch = "x86_64")] (SYS_chmod, NO_BASE, 0, Intent::Write),
    #[cfg(target_arch = "x86_64")] (SYS_chown, NO_BASE, 0, Intent::Write),
    #[cfg(target_arch = "x86_64")] (SYS_lchown, NO_BASE, 0, Intent::Write),
    #[cfg(target_arch = "x86_64")] (SYS_rename, NO_BASE, 0, Intent::Write),
    #[cfg(target_arch = "x86_64")] (SYS_rename, NO_BASE, 1, Intent::Write),
];

/// How much of what a command does init reports.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Watch {
    #[default]
    Nothing,
    /// Each program that is executed or looked for.
    Programs,
    /// Those, each path that cannot be used, and each connection.
    Everything,
}

impl Watch {
    /// The calls that the filter holds for init, and where their paths are.
    pub fn calls(self) -> impl Iterator<Item = WatchedCall> {
        let tables: &[&[Row]] = match self {
            Watch::Nothing => &[],
            Watch::Programs => &[PROGRAMS],
            Watch::Everything => &[PROGRAMS, OTHERS],
        };
        let rows = tables.iter().copied().flatten();
        rows.map(|&(number, base, path, intent)| WatchedCall::Path {
            number: number as u32,
            base,
            path,
            intent,
        })
    }
}
