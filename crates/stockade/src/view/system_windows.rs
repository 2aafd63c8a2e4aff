//! The system's part of the default view on Windows, and the home directory.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::{Entry, View};
use crate::base::os::RealPath;
use crate::base::places::Places;
use crate::base::resolve::real_path_of;

/// Windows itself opens these to every AppContainer.
static SYSTEM: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let named = [
        "SystemRoot",
        "ProgramFiles",
        "ProgramFiles(x86)",
        "ProgramW6432",
    ];
    let paths = named.into_iter().filter_map(env::var_os).map(PathBuf::from);
    paths.filter_map(|path| path.real_path().ok()).collect()
});

static SCRATCH: LazyLock<PathBuf> = LazyLock::new(|| real_path_of(&env::temp_dir()));

pub(super) fn is_always_own(_: &Path) -> bool {
    false
}

/// Whether `path` lies among the system's programs, libraries and configuration.
pub(crate) fn is_system(path: &Path) -> bool {
    SYSTEM.iter().any(|system| path.starts_with(system))
}

pub(super) fn is_default(path: &Path) -> bool {
    SYSTEM.iter().chain([&*SCRATCH]).any(|shown| path == shown)
}

impl View {
    pub(super) fn add_system(&mut self) {
        for path in SYSTEM.iter() {
            if self.entries.covering(path).is_none() {
                self.entries.set(path, Entry::System);
            }
        }
        self.add_default(&*SCRATCH, Entry::Private(0o1777));
    }

    pub(super) fn add_home(&mut self, places: &Places) {
        self.home.clone_from(&places.home);
        self.add_default(&places.home, Entry::Private(0o700));
    }

    pub fn home_as_spelt(&self) -> PathBuf {
        self.home.clone()
    }

    pub fn scratch_directory(&self) -> &'static Path {
        &SCRATCH
    }
}
