//! The data from which the steps are planned.

use std::collections::HashMap;
use std::os::unix::fs::chown;
use std::path::PathBuf;

use stockade_policy::SandboxError;
use stockade_sys::seccomp::Watch;
use stockade_sys::wire::Fd;

use super::host::Host;
use super::identity::Identity;
use super::layout::{Layout, Mount};
use super::purpose::Upper;
use crate::backends::contract::Storage;
use crate::view::View;

pub(super) struct Inputs<'a> {
    pub view: &'a View,
    pub host: &'a Host,
    pub layout: &'a Layout,
    pub identity: &'a Identity,
    pub has_terminal: bool,
    pub watch: Watch,
    /// The overlays that the helper sends out, so that they can be made to follow the host.
    pub followed: fn(Upper) -> bool,
    pub directories: Directories,
    /// For a shared draft, the overlays that another run has mounted, by their roots.
    pub lent: Option<HashMap<PathBuf, Fd>>,
    /// The version 2 cgroup in which init starts.
    pub cgroup_fd: Option<Fd>,
    pub deadline: Fd,
    pub large_inputs: Fd,
    /// The directories that the monitor removes at the end.
    pub leftovers: Vec<PathBuf>,
}

/// What has been made in the state directory for the layout.
#[derive(Default)]
pub(super) struct Directories {
    /// Each holds `upper` and `work`, for the overlay on a root.
    pub layers: HashMap<(PathBuf, Upper), PathBuf>,
    /// The upper directory of the draft that a root starts from, which is only read.
    pub origins: HashMap<(PathBuf, Upper), PathBuf>,
    pub copies: HashMap<PathBuf, PathBuf>,
    pub kept_home: Option<PathBuf>,
}

impl Inputs<'_> {
    /// Fills `directories`. This is the last effect on the host before the steps are planned.
    pub fn make_directories(&mut self, storage: &mut dyn Storage) -> Result<(), SandboxError> {
        let made = &mut self.directories;
        for (path, mount) in self.layout.mounts.iter() {
            match *mount {
                Mount::Copy if made.copies.is_empty() => {
                    made.copies.extend(storage.copies(self.view)?);
                }
                Mount::Scratch(_) if path == self.view.home => {
                    made.kept_home = storage.kept_home(self.view)?;
                }
                Mount::Overlay {
                    ref root,
                    upper,
                    as_caller,
                } => {
                    let key = (root.clone(), upper);
                    let is_lent = self.lent.as_ref().is_some_and(|it| it.contains_key(root));
                    let (layer, origin) = match (upper, &self.view.root) {
                        _ if is_lent || made.layers.contains_key(&key) => continue,
                        (Upper::Tree, _) => (storage.tree_layer(root)?, storage.origin_layer(root)),
                        (Upper::Cache, _) => (storage.cache_layer(root)?, None),
                        (Upper::Root, Some(root)) => storage.root_layer(root)?,
                        _ => continue,
                    };
                    let (uid, gid) = self.host.owner_of(root);
                    if *self.identity == Identity::Remapped && as_caller && (uid, gid) != (0, 0) {
                        // Where this fails, the top of the copy is only not writable.
                        let _ = chown(layer.join("upper"), Some(uid), Some(gid));
                    }
                    made.origins.extend(origin.map(|it| (key.clone(), it)));
                    made.layers.insert(key, layer);
                }
                _ => {}
            }
        }
        self.leftovers.extend(storage.skeleton());
        Ok(())
    }
}
