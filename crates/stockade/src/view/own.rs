//! Stockade's own files, which no command may see or change.

use std::path::{Path, PathBuf};

use stockade_policy::SandboxError;

use super::{Entry, View};
use crate::base::os::{entries_of, shortage};
use crate::base::places::{Places, config_home};
use crate::base::resolve::resolve;

impl View {
    /// The real paths to hide. A dotfile manager may have linked the configuration from elsewhere.
    pub(super) fn own_paths(&self, places: &Places) -> Result<Vec<PathBuf>, SandboxError> {
        let mut paths = Vec::from(places.own().map(PathBuf::from));
        #[cfg(target_os = "linux")]
        paths.extend(Some(crate::base::places::apart()).filter(|it| self.shows(it)));
        let Some(directory) = config_home().map(|base| base.join("stockade")) else {
            return Ok(paths);
        };
        let mut named = vec![directory.clone()];
        if places.config.is_dir() {
            let profiles = directory.join("profiles");
            let files = entries_of(&profiles).map_err(|error| shortage(&error))?;
            named.extend(files.map(|file| file.path()));
            named.extend([directory.join("config.toml"), profiles]);
        }
        for way in named.iter().filter_map(|path| resolve(path).ok()) {
            let is_writable = |link: &&Path| {
                !link.starts_with(&places.config)
                    && matches!(self.entries.above(link), Some((_, Entry::Write)))
            };
            if let Some(link) = way.link_paths().find(is_writable) {
                return Err(SandboxError::unenforceable(
                    "keep the command from changing Stockade's configuration",
                    format!("the way to it is {}, a link under --write", link.display()),
                    "grant the directories beside that link instead",
                ));
            }
            if !places.is_own(&way.path) {
                paths.push(way.path);
            }
        }
        Ok(paths)
    }
}
