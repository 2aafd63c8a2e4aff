//! A run that works in a copied tree, and not through an overlay.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use stockade_policy::{Assurances, Guarantee, SandboxError};

use super::Staging;
use crate::base::files::{Directory, Nanos, shortage};
use crate::base::sync::lock;
use crate::drafts::copied::{
    Activity, Bounds, CopiedTrees, Copies, Outline, Placement, Survivors, pool_for, survey,
};
use crate::drafts::layer::{Depth, Layer, Ledger};
use crate::drafts::store::StoredDraft;
use crate::view::{Entry, View};

/// The copies, and the view that they were made for.
pub(super) struct Copied {
    trees: CopiedTrees,
    view: View,
}

impl Staging {
    /// Copies each tree that the view has as a copy, for a command that will run at the copy's path.
    ///
    /// Asked again, for another run that shares the draft, it brings the same copies up to date.
    pub fn copy_trees(&mut self, view: &View, is_confined: bool) -> Result<Copies, SandboxError> {
        self.copy_within(view, (Placement::Elsewhere, is_confined), Bounds::default())
    }

    /// The same, for copies that will be mounted over the real trees.
    #[cfg(target_os = "linux")]
    pub fn copy_trees_to_mount(&mut self, view: &View) -> Result<Copies, SandboxError> {
        self.copy_within(view, (Placement::AtRealPath, false), Bounds::default())
    }

    /// Whether the trees are copied and not overlaid, once there are any.
    #[cfg(target_os = "linux")]
    pub fn is_copied(&self) -> Option<bool> {
        (!self.trees.is_empty()).then(|| self.has_copies())
    }

    pub(in crate::drafts) fn copy_within(
        &mut self,
        view: &View,
        (placement, may_lie_apart): (Placement, bool),
        bounds: Bounds,
    ) -> Result<Copies, SandboxError> {
        if let Some(copied) = &*lock(&self.copied) {
            copied.admit(view, placement)?;
        }
        if self.has_copies() {
            return self.refresh_copies();
        }
        if view.paths_with(Entry::Copy).next().is_none() {
            return Ok(Copies::default());
        }
        for root in view.paths_with(Entry::Copy) {
            self.add_tree(root, false, |_, _| Ok(Default::default()))?;
        }
        let draft = self.named_draft();
        let mut layers = Vec::new();
        let outlines = self.outlines(view, placement, draft, &mut layers);
        let made = (outlines.and_then(|it| survey(&it, bounds))).and_then(|trees| {
            let (pool, draft) = (
                &pool_for(&self.places, may_lie_apart),
                draft.map(|it| &*it.directory),
            );
            let has_room = || self.has_room();
            let heir = self.is_kept().then(|| self.base());
            let made = CopiedTrees::make(pool, draft, heir, placement, &trees, &has_room);
            made.map_err(|error| self.cannot_copy(&error))
        });
        // The scans opened up what their owner could not read.
        let closed = layers.iter_mut().try_for_each(Layer::restore_modes);
        let (trees, view) = (made?, view.clone());
        closed.map_err(|error| self.cannot_copy(&error))?;
        let paths = trees.paths.clone();
        *lock(&self.copied) = Some(Copied { trees, view });
        Ok(paths)
    }

    /// Brings in what the host has changed, and leaves what running commands have.
    pub(super) fn refresh_copies(&self) -> Result<Copies, SandboxError> {
        if self.named_draft().is_some() {
            (self.carry_copies(Activity::InUse)).map_err(|error| self.cannot_copy(&error))?;
        }
        self.sync_copies(self.record.began)
    }

    /// The second half of that. What the host changed before `since` is no conflict.
    pub(super) fn sync_copies(&self, since: Nanos) -> Result<Copies, SandboxError> {
        let failed = |error| self.cannot_copy(&error);
        let draft = self.named_draft().map(|it| it.in_use_since(since));
        let draft = draft.transpose().map_err(failed)?;
        let Some(Copied { trees, view }) = &mut *lock(&self.copied) else {
            return Ok(Copies::default());
        };
        let placement = trees.paths.placement;
        let outlines = self.outlines(view, placement, draft.as_ref(), &mut Vec::new())?;
        let surveyed = survey(&outlines, Bounds::default())?;
        let has_room = || self.has_room();
        (trees.sync(&surveyed, Activity::InUse, &has_room)).map_err(failed)?;
        Ok(trees.paths.clone())
    }

    fn outlines(
        &self,
        view: &View,
        placement: Placement,
        draft: Option<&StoredDraft>,
        scanned: &mut Vec<Layer>,
    ) -> Result<Vec<Outline>, SandboxError> {
        let outline = |root: &Path| {
            // A new upper directory may hold the files that the grant placed.
            let (directory, hidden) = (self.layer_of(root), &self.record.hidden);
            let mut layer = match draft {
                Some(draft) => draft.layer(root)?,
                None => Layer::open(root, &directory, hidden, Ledger::default())?,
            };
            let scan = layer.scan(Depth::Everything);
            scanned.push(layer);
            let mut drafted = scan?;
            if matches!(&drafted[..], [top] if !top.differs) {
                drafted.clear();
            }
            Outline::new(view, placement, root, &directory, &drafted)
        };
        let outlines: io::Result<_> = view.paths_with(Entry::Copy).map(outline).collect();
        outlines.map_err(|error| self.cannot_copy(&error))
    }

    /// Takes care with the copies if a run with these guarantees can leave a process behind.
    pub fn allow_for_survivors(&self, guarantees: &Assurances) {
        let survivors = match guarantees.get(Guarantee::Paths).held {
            _ if guarantees.get(Guarantee::ProcessTree).held => Survivors::None,
            true => Survivors::Confined,
            false => Survivors::Unconfined,
        };
        (lock(&self.copied).iter_mut()).for_each(|copied| copied.trees.allow_for(survivors));
    }

    /// For a workspace that will not be used again, whose copy would only push others out.
    pub fn keep_no_copies(&self) {
        (lock(&self.copied).iter_mut()).for_each(|copied| copied.trees.retire());
    }

    /// Brings the upper directories up to date with the copies.
    pub(super) fn carry_copies(&self, activity: Activity) -> io::Result<()> {
        let mut copied = lock(&self.copied);
        let real = |root: &Path| match self.tree_at(root).filter(|tree| tree.is_gone()) {
            Some(tree) => tree.real.try_clone(),
            None => Directory::open(root),
        };
        let (base, interruption) = (self.base(), &self.interruption);
        (copied.iter_mut()).try_for_each(|it| it.trees.carry(base, activity, &real, interruption))
    }

    /// Carries the last changes over, and gives the copies up.
    pub(super) fn close_copies(&mut self, disk_full: bool) -> io::Result<()> {
        let carried = self.carry_copies(Activity::Idle);
        let Some(mut copied) = lock(&self.copied).take() else {
            return carried;
        };

        match carried {
            Err(_) if self.is_kept() && !disk_full => copied.trees.leave(),
            Ok(()) if !disk_full => {}
            _ => copied.trees.retire(),
        }
        self.notes.extend(copied.trees.notes());
        carried
    }

    /// Where the copy of a tree is stored, if it is copied.
    pub(super) fn copy_of(&self, root: &Path) -> Option<PathBuf> {
        Some(lock(&self.copied).as_ref()?.trees.paths.translate(root))
    }

    pub(super) fn has_copies(&self) -> bool {
        lock(&self.copied).is_some()
    }

    fn has_room(&self) -> io::Result<()> {
        match self.disk_is_filling() {
            true => Err(io::Error::new(
                ErrorKind::StorageFull,
                "the disk is nearly full",
            )),
            false => Ok(()),
        }
    }

    fn cannot_copy(&self, error: &io::Error) -> SandboxError {
        let recovery = match (error.kind(), shortage(error)) {
            (ErrorKind::StorageFull | ErrorKind::QuotaExceeded, _) => format!(
                "free some space in {}, set XDG_STATE_HOME to another disk, or leave some of the tree out with --hide",
                self.places.state.display()
            ),
            (_, recovery) => {
                (recovery.unwrap_or("put that right, or leave it out with --hide")).into()
            }
        };
        let action = format!("copy {}", self.record.workspace.display());
        SandboxError::setup(action, error.to_string(), recovery)
    }
}

impl Copied {
    /// Refuses a run for which the copies, as they were made, would be wrong.
    fn admit(&self, view: &View, placement: Placement) -> Result<(), SandboxError> {
        let is_copied = |path: &&PathBuf| {
            matches!(view.entries.covering(path), Some((_, Entry::Copy)))
                && !self.view.hidden.contains(*path)
        };
        let same_trees = view
            .paths_with(Entry::Copy)
            .eq(self.view.paths_with(Entry::Copy));
        let subject = match view.hidden.iter().find(is_copied) {
            Some(path) => format!("it was copied before {} had to be hidden", path.display()),
            None if same_trees && placement == self.trees.paths.placement => return Ok(()),
            None => "it was copied for another grant".into(),
        };
        Err(crate::base::refusals::cannot_join(subject))
    }
}
