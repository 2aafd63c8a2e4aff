//! The system's part of the default view, and the home directory.

use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use super::{Entry, View, written};
use crate::base::places::Places;
use crate::base::resolve::resolve;

/// Programs, libraries and public configuration.
#[cfg(not(target_os = "macos"))]
const SYSTEM: &[&str] = &[
    "/usr",
    "/etc",
    "/opt",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/nix/store",
    "/gnu/store",
    "/run/current-system",
    "/snap",
    // openSUSE makes its trust store here.
    "/var/lib/ca-certificates",
    "/home/linuxbrew/.linuxbrew",
    // Runtimes count processors here.
    "/sys/devices/system/cpu",
];

/// Not all of `/System`, which has the users' volume beneath it, nor all of `/Library`.
#[cfg(target_os = "macos")]
const SYSTEM: &[&str] = &[
    "/usr",
    "/etc",
    "/opt",
    "/bin",
    "/sbin",
    "/nix/store",
    "/Applications/Xcode.app",
    "/Library/Apple",
    "/Library/Developer",
    "/Library/Frameworks",
    "/Library/Java",
    "/Library/Perl",
    "/Library/Python",
    "/Library/Ruby",
    "/System/Cryptexes",
    "/System/Library",
    "/System/Volumes/Preboot/Cryptexes",
    "/private/var/db/dyld",
    "/private/var/db/timezone",
    "/private/var/select",
];

/// Parts of the system that some distributions keep elsewhere, behind a link.
const OFTEN_LINKED: &[&str] = &[
    "/usr/local",
    "/etc/alternatives",
    "/etc/localtime",
    "/etc/pki/tls/certs",
    "/etc/ssl/certs",
];

const SCRATCH: &[&str] = &["/tmp", "/var/tmp", "/dev/shm"];

pub(super) fn is_always_own(path: &Path) -> bool {
    ["/proc", "/dev", "/sys"].iter().any(|own| path == *own)
}

/// Whether `path` lies among the system's programs, libraries and configuration.
pub(crate) fn is_system(path: &Path) -> bool {
    SYSTEM.iter().any(|system| path.starts_with(system))
}

pub(super) fn is_default(path: &Path) -> bool {
    SYSTEM.iter().chain(SCRATCH).any(|shown| path == *shown)
}

impl View {
    pub(super) fn add_system(&mut self) {
        if self.is_hermetic {
            self.add_base();
        }
        let system = SYSTEM.iter().chain(OFTEN_LINKED).map(Path::new);
        #[cfg(target_os = "macos")]
        let xcodes = super::xcode::SELECTIONS.map(super::xcode::bundle_of);
        #[cfg(target_os = "macos")]
        let system = system.chain(xcodes.iter().flatten().map(PathBuf::as_path));
        if !self.is_hermetic {
            system.for_each(|path| self.add_to_system(path));
        }
        for path in SCRATCH {
            self.add_default(path, Entry::Private(0o1777));
        }
    }

    /// Shows one more part of the system, if the host has it.
    pub(super) fn add_to_system(&mut self, path: &Path) {
        if let Some(Ok(resolved)) = path.exists().then(|| resolve(path)) {
            self.links.extend(resolved.links);
            if self.entries.covering(&resolved.path).is_none() {
                self.entries.set(resolved.path, Entry::System);
            }
        }
    }

    pub(super) fn add_home(&mut self, places: &Places) {
        written::record(self, places);
        let home = &places.home;
        // A service account's home may be the root, a system directory, or nowhere at all.
        let in_system = matches!(self.entries.covering(home), Some((_, Entry::System)));
        let is_ours = || {
            let owner = home.metadata().map(|directory| directory.uid());
            owner.is_ok_and(|owner| owner == rustix::process::geteuid().as_raw())
        };
        let is_special = home.parent().is_none() || home.ancestors().any(is_always_own);
        if (is_special && !home.starts_with("/dev/shm"))
            || is_default(home)
            || (in_system && !is_ours())
        {
            self.home = self.scratch_directory().into();
            return;
        }
        self.home = home.clone();
        self.add_default(home, Entry::Private(0o700));
        if let Some(Ok(given)) = std::env::var_os("HOME").map(|given| resolve(given.as_ref())) {
            self.links.extend(given.links);
        }
    }

    /// The home directory as the caller's `HOME` spells it.
    pub fn home_as_spelt(&self) -> PathBuf {
        let given = std::env::var_os("HOME").map(PathBuf::from);
        let same = |given: &PathBuf| {
            let plain = !given.components().any(|part| part == Component::ParentDir);
            *given == self.home
                || (plain && given.canonicalize().is_ok_and(|real| real == self.home))
        };
        given.filter(same).unwrap_or_else(|| self.home.clone())
    }

    /// The first place for temporary files that no grant has made read-only.
    pub fn scratch_directory(&self) -> &'static Path {
        let mut paths = SCRATCH.iter().map(Path::new);
        let writable = paths.find(|path| self.grant_over(path) != Some(&Entry::Read));
        writable.unwrap_or(Path::new(SCRATCH[0]))
    }
}
