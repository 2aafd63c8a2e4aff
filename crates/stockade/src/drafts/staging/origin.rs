//! Starting a run from a draft that it leaves unchanged.
//!
//! Where it can, the draft's upper directory is mounted as a lower layer. Otherwise its changes are
//! copied into the run's own, as a fork's are.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use stockade_policy::{Keep, SandboxError};

use super::{Staging, StagingRequest};
use crate::base::files::{Kind, Node, Tree};
use crate::drafts::fork::copy_changes;
use crate::drafts::layer::{Depth, Layer, LayerEntry, UPPER, glob_set, layer_directory};
use crate::drafts::store::{DraftStore, StoredDraft};

/// It holds the draft's lock, which other readers share.
pub(super) struct Origin {
    pub draft: StoredDraft,
    /// The roots for which it is a layer.
    stacked: Vec<PathBuf>,
    /// What was copied, by its real path and as it then was. `None` is a deletion.
    copied: HashMap<PathBuf, Option<Node>>,
}

impl Origin {
    pub fn open(
        store: Option<&DraftStore>,
        request: &StagingRequest,
    ) -> Result<Option<Origin>, SandboxError> {
        let Some(name) = &request.from else {
            return Ok(None);
        };
        let refuse = |subject: &str, recovery: &str| {
            SandboxError::invalid_args(format!("start from draft {name:.80}"), subject, recovery)
        };
        if let Keep::Named(own) = &request.keep {
            let recovery = format!("run `stockade fork {name} {own}` once, and drop --from");
            return Err(refuse(
                &format!("the run starts from draft {own}"),
                &recovery,
            ));
        }
        let store = store.filter(|_| request.has_copy).ok_or_else(|| {
            let recovery = "drop --from, or the --read-only or --write that covers the workspace";
            refuse("this run has no copy of a workspace", recovery)
        })?;
        let draft = StoredDraft::or_visit(StoredDraft::view, store, name)?;
        let recovery = "name one that `stockade drafts` lists, or make it with --draft";
        let draft =
            draft.ok_or_else(|| refuse("this workspace has none of that name", recovery))?;
        draft.catch_up().map_err(|error| draft.unreadable(&error))?;
        let (stacked, copied) = Default::default();
        Ok(Some(Origin {
            draft,
            stacked,
            copied,
        }))
    }

    /// Takes what the run only inherited out of its changes. Says whether the run took back a
    /// change of the draft's, which is no difference from the real tree.
    pub fn disown(&self, root: &Path, entries: &mut [LayerEntry]) -> bool {
        let is_inherited =
            |it: &&LayerEntry| it.differs && self.copied.contains_key(&root.join(&it.path));
        let left = entries.iter().filter(is_inherited).count();
        for entry in entries.iter_mut().filter(|_| !self.copied.is_empty()) {
            entry.differs &= match (self.copied.get(&root.join(&entry.path)), entry.new) {
                (Some(Some(given)), Some(new)) if new.is_directory() => {
                    (given.kind, given.mode) != (new.kind, new.mode)
                }
                (given, new) => given != Some(&new),
            };
        }
        left < self.copied.keys().filter(|it| it.starts_with(root)).count()
    }

    pub fn note(&self, kept: &str, took_back: bool) -> String {
        let but = [" too", ", but for those that the run took back"][usize::from(took_back)];
        let name = &self.draft.name;
        format!("draft {kept} holds the changes of draft {name}{but}")
    }
}

impl Staging {
    #[cfg(target_os = "linux")]
    pub fn has_origin(&self) -> bool {
        self.origin.is_some()
    }

    /// The directory that goes between the run's layer on `root` and the real tree, if one does.
    pub fn origin_layer(&self, root: &Path) -> Option<PathBuf> {
        let origin = self
            .origin
            .as_ref()
            .filter(|it| it.stacked.iter().any(|it| it == root))?;
        Some(layer_directory(&origin.draft.directory, root).join(UPPER))
    }

    pub(super) fn take_from_origin(&mut self, root: &Path, may_stack: bool) -> io::Result<()> {
        let (is_kept, upper) = (self.is_kept(), self.layer_of(root).join(UPPER));
        let has_root = |it: &&mut Origin| it.draft.record.roots.iter().any(|it| it == root);
        let Some(origin) = self.origin.as_mut().filter(has_root) else {
            return Ok(());
        };
        let mut layer = origin.draft.layer(root)?;
        let mut entries = layer.scan(Depth::Everything)?;
        let globs = glob_set(&self.record.hidden_globs)?;
        for entry in &mut entries[1..] {
            let path = root.join(&entry.path);
            if self.record.hidden.contains(&path) || globs.is_match(&path) {
                (entry.differs, entry.holds_changes) = (false, false);
            }
        }
        // A whiteout is put where the way to a hidden path leaves the real tree.
        let leads_to_hidden = |entry: &LayerEntry| {
            let path = root.join(&entry.path);
            entry.differs && self.record.hidden.iter().any(|it| it.starts_with(&path))
        };
        let may_stack = may_stack && !entries[1..].iter().any(leads_to_hidden);
        // A draft that is kept must hold all that its run saw, and a box goes on writing.
        if may_stack && !is_kept && origin.draft.visit.is_none() && is_plain(&layer, &entries) {
            origin.stacked.push(root.into());
            return Ok(());
        }
        let ledger = copy_changes(&layer, &entries, &self.run.path)?;
        if is_kept {
            ledger.write(&self.run.path, root)?;
        }
        let upper = Tree::open(&upper)?;
        for entry in entries.iter().filter(|it| it.differs) {
            // A directory that shuts its owner out only makes its files count as changes.
            let node = upper.node(&entry.path).ok().flatten();
            let node = node.filter(|it| it.kind != Kind::Special);
            origin.copied.insert(root.join(&entry.path), node);
        }
        Ok(())
    }

    /// Call it once the layers are made, since a box waits for its visitors.
    pub fn release_origin(&mut self) {
        let visits = self.origin.iter().flat_map(|it| &it.draft.visit);
        visits.for_each(|visit| visit.release());
    }
}

/// Whether the upper directory has its changes and nothing else, so that it shows what a copy of
/// them would.
fn is_plain(layer: &Layer, entries: &[LayerEntry]) -> bool {
    let is_change = |it: &LayerEntry| (it.differs || it.holds_changes) && !it.holds_hidden;
    layer.ledger.modes.is_empty()
        && layer.written_hidden.is_empty()
        && entries[1..].iter().all(is_change)
}
