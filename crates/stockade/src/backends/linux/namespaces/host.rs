//! All that planning knows of the host, read once beforehand.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, FileType, FsWord, StatxFlags, getxattr, statfs, statx};
use rustix::io::Errno;
use stockade_sys::landlock;

use crate::backends::linux::mount_table::MountTable;
use crate::base::places::Places;
use crate::view::View;

const OVERLAYFS: FsWord = 0x794c_7630;

#[rustfmt::skip]
pub(super) const DEVICES: [&str; 6] = [
    "/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty",
];

#[derive(Clone, Copy, Default)]
pub(super) struct Stat {
    pub is_directory: bool,
    pub mode: u32,
    pub owner: (u32, u32),
    /// Its device and inode.
    pub identity: (u32, u32, u64),
    pub mount_id: Option<u64>,
    /// For a device, its major and minor numbers.
    pub device: (u32, u32),
}

impl Stat {
    pub fn of(path: &Path) -> Option<Stat> {
        let flags = AtFlags::SYMLINK_NOFOLLOW | AtFlags::NO_AUTOMOUNT;
        let wanted = StatxFlags::BASIC_STATS | StatxFlags::MNT_ID;
        let it = statx(CWD, path, flags, wanted).ok()?;
        Some(Stat {
            is_directory: FileType::from_raw_mode(it.stx_mode.into()) == FileType::Directory,
            mode: u32::from(it.stx_mode) & 0o7777,
            owner: (it.stx_uid, it.stx_gid),
            identity: (it.stx_dev_major, it.stx_dev_minor, it.stx_ino),
            device: (it.stx_rdev_major, it.stx_rdev_minor),
            mount_id: (it.stx_mask & StatxFlags::MNT_ID.bits() != 0).then_some(it.stx_mnt_id),
        })
    }
}

pub(super) struct Host {
    pub mounts: MountTable,
    /// Each path that planning may ask about, and what is there.
    pub files: HashMap<OsString, Option<Stat>>,
    pub places: Places,
    pub landlock_abi: u32,
    /// Why an upper layer cannot be in the state directory.
    pub why_no_uppers: Option<&'static str>,
}

impl Host {
    pub fn read(view: &View, places: &Places, mounts: MountTable) -> Host {
        let mut files = HashMap::new();
        let points = (mounts.0.iter()).filter(|it| is_kernel(&it.kind) && view.shows(&it.point));
        let named = (view.entries.0.keys().chain(&view.hidden)).chain(points.map(|it| &it.point));
        for path in named.chain([&view.home]) {
            for at in path.ancestors() {
                if files.contains_key(at.as_os_str()) {
                    break;
                }
                files.insert(at.into(), Stat::of(at));
            }
        }
        for path in DEVICES.into_iter().chain(["/proc/keys"]) {
            files.insert(path.into(), Stat::of(path.as_ref()));
        }
        Host {
            mounts,
            files,
            places: places.clone(),
            landlock_abi: landlock::abi(),
            why_no_uppers: why_no_uppers(&places.state),
        }
    }

    pub fn stat(&self, path: &Path) -> Option<Stat> {
        let found = self.files.get(path.as_os_str());
        debug_assert!(found.is_some(), "{path:?} was not read");
        *found?
    }

    pub fn is_directory(&self, path: &Path) -> bool {
        self.stat(path).is_some_and(|it| it.is_directory)
    }

    pub fn owner_of(&self, path: &Path) -> (u32, u32) {
        self.stat(path).map_or((0, 0), |it| it.owner)
    }

    pub fn mode_of(&self, directory: &Path) -> u32 {
        self.stat(directory).map_or(0o755, |it| it.mode)
    }

    pub fn mount_inside(&self, directory: &Path) -> Option<PathBuf> {
        let id = self.stat(directory).and_then(|it| it.mount_id);
        self.mounts.inside(directory, id).map(Into::into)
    }

    /// Whether Landlock stops connections to Unix sockets.
    pub fn landlock_judges_sockets(&self) -> bool {
        landlock::rights(self.landlock_abi) & landlock::CONNECT != 0
    }
}

/// Whether a file system of this type gives power over the host when it is written.
pub(super) fn is_kernel(kind: &str) -> bool {
    #[rustfmt::skip]
    const KINDS: &[&str] = &[
        "proc", "mqueue", "sysfs", "cgroup", "cgroup2", "devtmpfs", "devpts", "bpf", "binfmt_misc",
        "configfs", "debugfs", "efivarfs", "securityfs", "tracefs",
    ];
    KINDS.contains(&kind)
}

pub(super) const STATE_IS_OVERLAID: &str = "the state directory is on an overlay";

fn why_no_uppers(state: &Path) -> Option<&'static str> {
    if statfs(state).is_ok_and(|it| it.f_type == OVERLAYFS) {
        return Some(STATE_IS_OVERLAID);
    }
    // The overlay would mount, and then fail to remove a directory.
    let attribute = getxattr(state, "user.overlay.opaque", &mut [0u8; 0][..]);
    (attribute == Err(Errno::OPNOTSUPP))
        .then_some("the state directory has no user extended attributes")
}
