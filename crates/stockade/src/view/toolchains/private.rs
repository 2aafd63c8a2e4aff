//! The directories that no variable, link or entry of `PATH` makes a toolchain.

use std::path::Path;

use crate::base::paths::path_variable;
use crate::view::{View, system};

/// In the home directory: nothing in these is shown.
#[rustfmt::skip]
const KEY_STORES: &[&str] = &[
    ".ssh", ".gnupg", ".aws", ".kube", ".password-store", ".pki", ".mozilla", ".thunderbird",
    ".config/gcloud", ".config/gh", ".config/stockade", ".local/share/keyrings",
    "Library/Keychains",
];

/// In the home directory: these hold the files of many programs.
#[rustfmt::skip]
const SHARED: &[&str] = &[
    ".cache", ".config", ".local", ".local/share", ".local/state", "Desktop", "Documents",
    "Downloads", "Library",
];

#[rustfmt::skip]
const SHARED_BY_VARIABLE: &[&str] = &[
    "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR",
];

const SHARED_BY_ALL: &[&str] = &["/var", "/var/lib", "/run", "/home", "/root"];

impl View {
    /// Whether this real path lies among keys, or among the kernel's files.
    pub(in crate::view) fn is_off_limits(&self, path: &Path) -> bool {
        let inside = path.strip_prefix(&self.home).ok();
        // The first few are known by name anywhere: behind a link, or in another's home.
        let is_store = |name: &std::ffi::OsStr| KEY_STORES[..3].iter().any(|store| name == *store);
        inside.is_some_and(|inside| KEY_STORES.iter().any(|store| inside.starts_with(store)))
            || path.iter().any(is_store)
            || (path.ancestors().any(system::is_always_own) && !path.starts_with("/dev/shm"))
    }

    /// Whether this real directory holds much that belongs to no one program.
    pub(in crate::view) fn is_shared(&self, path: &Path) -> bool {
        let inside = path.strip_prefix(&self.home).ok();
        let is_named = |variable: &&str| path_variable(variable).is_some_and(|named| named == path);
        self.home.starts_with(path)
            || system::is_default(path)
            || inside.is_some_and(|inside| SHARED.iter().any(|shared| inside == *shared))
            || SHARED_BY_ALL.iter().any(|shared| path == *shared)
            || SHARED_BY_VARIABLE.iter().any(is_named)
    }
}
