//! A run that works through overlays.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::chmod;
use stockade_policy::SandboxError;

use super::{Staging, named, prepare, seed, unmapped};
use crate::base::files::{Node, names_in, permissions};
use crate::base::fingerprint::key_of;
use crate::drafts::fork::copy_home_and_caches;
use crate::drafts::layer::{Layer, Ledger, UPPER};
use crate::drafts::store::{CACHE_PREFIX, StoredDraft};
use crate::view::Root;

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
        let prefix = format!("{CACHE_PREFIX}root-");
        let name = format!("{prefix}{}", key_of(&root.key));
        let origin = self.origin.as_ref().map(|it| &it.draft);
        let is_other = |it: &OsString| it.to_string_lossy().starts_with(&prefix) && *it != *name;
        let has_other = |draft: &&StoredDraft| {
            names_in(&draft.directory).is_ok_and(|names| names.iter().any(is_other))
        };
        let note = origin.or(self.named_draft()).filter(has_other).map(|it| {
            format!(
                "draft {} has changes to another root, which do not show in this one",
                it.name
            )
        });
        let directory = self.base().join(&name);
        let stacked = match origin.filter(|it| it.directory.join(&name).exists()) {
            // A box goes on writing.
            Some(draft) if draft.visit.is_some() => {
                copy_home_and_caches(&draft.directory, self.base(), |it| *it == *name)
                    .map(|()| None)
            }
            draft => Ok(draft.map(|it| it.directory.join(&name).join(UPPER))),
        };
        let stacked = stacked.and_then(|it| prepare(&directory, &root.path).map(|_| it));
        let stacked = stacked.map_err(|error| self.places.unusable_state(&error))?;
        self.notes.extend(note);
        self.caches.push(directory.clone());
        Ok((directory, stacked))
    }
}
