//! Checks on one path that was asked for by name.

use std::path::Path;
use std::{env, fs};

use stockade_policy::SandboxError;

use super::Entry;
use crate::base::places::Places;
use crate::base::resolve::{Resolved, resolve};

const PROC_MAGIC: u64 = 0x9fa0;
/// sysfs, and the two versions of cgroups.
const SETTINGS_MAGICS: [u64; 3] = [0x6265_6572, 0x0027_e0eb, 0x6367_7270];

pub(super) struct Located<'a> {
    given: &'a Path,
    pub resolved: Resolved,
    /// `Copy` stands for the workspace.
    pub entry: Entry,
}

fn action(given: &Path, entry: &Entry) -> String {
    let verb = match entry {
        Entry::Copy => "use the workspace",
        Entry::Write => "grant writing",
        _ => "grant reading",
    };
    format!("{verb} {}", given.display())
}

impl<'a> Located<'a> {
    pub fn new(given: &'a Path, entry: Entry, places: &Places) -> Result<Self, SandboxError> {
        let unreachable = |error: std::io::Error| {
            let recovery = "name a file or directory that exists and that you can reach";
            SandboxError::invalid_args(action(given, &entry), error.to_string(), recovery)
        };
        let kind = fs::metadata(given).map_err(unreachable)?.file_type();
        let resolved = resolve(given).map_err(unreachable)?;
        let path = &resolved.path;
        #[cfg(target_os = "linux")]
        let magic = crate::base::os::fs::statfs(path).map_or(0, |found| found.f_type as u64);
        #[cfg(not(target_os = "linux"))]
        let magic = 0;
        let is_devices = path.starts_with("/dev") && !path.starts_with("/dev/shm");
        let is_settings = path.starts_with("/sys") || SETTINGS_MAGICS.contains(&magic);
        let subject = if magic == PROC_MAGIC || is_devices {
            "the sandbox has its own /proc and /dev"
        } else if !kind.is_dir() && !kind.is_file() {
            "it is a socket, a pipe or a device"
        } else if entry == Entry::Write && is_settings {
            "it holds the kernel's settings"
        } else if places.is_own(path) {
            "Stockade's own directories are never shown to a command"
        } else {
            return Ok(Located {
                given,
                resolved,
                entry,
            });
        };
        let recovery = "name an ordinary file or directory elsewhere";
        Err(SandboxError::unenforceable(
            action(given, &entry),
            subject,
            recovery,
        ))
    }

    /// A link in the workspace, or where a command can write, is someone else's word. It must not
    /// turn a grant into a wider one.
    pub fn check_links(&self, all: &[Located<'_>], places: &Places) -> Result<(), SandboxError> {
        let Resolved { path, links } = &self.resolved;
        let mut untrusted = all.iter().filter(|other| other.entry != Entry::Read);
        let misleading = untrusted.find_map(|other| {
            let tree = &other.resolved.path;
            let mut inside = links.iter().map(|(link, _)| link.as_path());
            match (&self.entry, &other.entry) {
                // Even a link that stays inside could lead to the git hooks.
                (Entry::Write, Entry::Copy) => inside.find(|link| link.starts_with(tree)),
                _ => self.resolved.escape_from(tree),
            }
        });
        let is_home_as_spelt =
            env::var_os("HOME").is_some_and(|home| Path::new(&home).starts_with(self.given));
        let to_home = places.home.starts_with(path)
            && self.given.components().as_path().is_symlink()
            && !is_home_as_spelt;
        let Some(link) = misleading.or(to_home.then_some(self.given)) else {
            return Ok(());
        };
        let (subject, recovery) = self.resolved.distrust(link);
        let action = action(self.given, &self.entry);
        Err(SandboxError::invalid_args(action, subject, recovery))
    }
}
