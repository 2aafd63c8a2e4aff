//! A run that works through overlays.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::chmod;
use stockade_policy::SandboxError;

use super::named::root_layer_name;
use super::{Staging, named, prepare, seed, unmapped};
use crate::base::files::{Node, make_directory, permissions};
use crate::base::fingerprint::key_of;
use crate::drafts::fork::copy_home_and_caches;
use crate::drafts::layer::{Layer, Ledger, UPPER};
use crate::drafts::store::CACHE_PREFIX;
use crate::view::Root;

/// It goes with the caches.
const ORIGINS_COPY: &str = "cache-origin";

impl Staging {
    /// The ids of the dead runs whose leftovers `begin` removed.
    pub fn swept(&self) -> &[String] {
        &self.swept
    }

    /// A directory with `upper` and `work`, for a root whose changes count.
    pub fn tree_layer(&mut self, root: &Path) -> Result<PathBuf, SandboxError> {
        let mut paths = Vec::new();
        if !rustix::process::geteuid().is_root() {
            let renewal;
            (paths, renewal) = unmapped::find(root, &self.places.cache);
            self.renewals.extend(renewal);
        }
        // A seed would cover what a layer beneath it has.
        self.add_tree(root, paths.is_empty(), |staging, directory| {
            staging.seed(root, directory, &paths)
        })
    }

    fn seed(
        &mut self,
        root: &Path,
        directory: &Path,
        paths: &[PathBuf],
    ) -> io::Result<HashMap<PathBuf, Node>> {
        if paths.is_empty() {
            return Ok(HashMap::new());
        }
        let layer = Layer::open(root, directory, &self.record.hidden, Ledger::default())?;
        let (seeded, is_whole) = seed::seed(&layer, paths);
        if let Some(mode) = layer.ledger.modes.get(Path::new("")) {
            chmod(directory.join(UPPER), permissions(*mode))?;
        }
        if !is_whole {
            self.notes.push(format!(
                "too much in {} has another owner or group than yours, so writing to some of it fails with \"Value too large\"; chgrp it to your primary group, or use --write",
                root.display()
            ));
        }
        Ok(seeded)
    }

    /// The same for a toolchain's cache, which is never applied and lasts only in a named draft.
    pub fn cache_layer(&mut self, root: &Path) -> Result<PathBuf, SandboxError> {
        let directory = self.base().join(format!("{CACHE_PREFIX}{}", key_of(root)));
        let prepared = prepare(&directory, root).and_then(|top| match top {
            Some(_) => Ok(()),
            None => named::drop_hidden_from_cache(&directory, root, &self.record.hidden),
        });
        prepared.map_err(|error| self.places.unusable_state(&error))?;
        self.caches.push(directory.clone());
        Ok(directory)
    }

    /// The same for another root. It also gives the changes of the draft that the run starts from,
    /// where those can be mounted beneath it.
    pub fn root_layer(&mut self, root: &Root) -> Result<(PathBuf, Option<PathBuf>), SandboxError> {
        let (name, origin) = (root_layer_name(&root.key), self.origin.as_ref());
        let (directory, copy) = (self.base().join(&name), self.base().join(ORIGINS_COPY));
        let draft = origin
            .map(|it| &it.draft)
            .filter(|it| it.directory.join(&name).exists());
        let holder = match draft {
            // A box goes on writing.
            Some(draft) if draft.visit.is_some() => make_directory(&copy)
                .and_then(|_| copy_home_and_caches(&draft.directory, &copy, |it| *it == *name))
                .map(|()| Some(copy.clone())),
            draft => Ok(draft.map(|it| it.directory.clone())),
        };
        let holder = holder.and_then(|it| prepare(&directory, &root.path).map(|_| it));
        let holder = holder.map_err(|error| self.places.unusable_state(&error))?;
        let stacked = holder.as_ref().map(|it| it.join(&name).join(UPPER));
        self.caches.extend(holder.filter(|it| *it == copy));
        self.caches.push(directory.clone());
        Ok((directory, stacked))
    }
}
