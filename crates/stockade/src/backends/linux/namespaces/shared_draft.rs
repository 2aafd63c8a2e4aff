//! The overlays of a named draft that overlapping runs share.
//!
//! Two overlays on one upper directory disagree, so the first run mounts the draft and the others
//! attach the same file systems. A mount can be attached only once, and copied only from inside its
//! namespace. So each run is lent a detached copy, and sends back a new one for the next. When the
//! last run ends the overlays go, and the next run sees the real tree afresh.

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use stockade_policy::SandboxError;

use super::fallbacks::Fallbacks;
use super::inputs::Inputs;
use super::layout::Mount;
use super::purpose::Upper;
use crate::backends::contract::Storage;
use crate::base::refusals::cannot_join;
use crate::view::View;

/// What is attached to the draft while it is in use.
pub(super) struct Mounted {
    /// By the directory that each is a copy of.
    overlays: BTreeMap<PathBuf, Overlay>,
    /// What the run that mounted it had to give up, which later runs would not find out.
    pub fallbacks: Fallbacks,
}

struct Overlay {
    spare: OwnedFd,
    /// What it was built to hide.
    hidden: BTreeSet<PathBuf>,
}

impl Mounted {
    /// `None` unless the draft is shared.
    pub fn of<'a>(
        storage: &'a mut dyn Storage,
        fallbacks: &Fallbacks,
    ) -> Result<Option<&'a mut Mounted>, SandboxError> {
        let new = || -> Box<dyn Any + Send> {
            let (overlays, fallbacks) = (BTreeMap::new(), fallbacks.clone());
            Box::new(Mounted {
                overlays,
                fallbacks,
            })
        };
        let foreign = || cannot_join("another backend has it".into());
        let attached = storage.attachment().map(|it| it.get_or_insert_with(new));
        (attached.map(|it| it.downcast_mut().ok_or_else(foreign))).transpose()
    }

    /// A descriptor for each overlay, by its root.
    pub fn lend(&self) -> io::Result<Vec<(PathBuf, OwnedFd)>> {
        let each = self.overlays.iter();
        (each.map(|(root, it)| Ok((root.clone(), it.spare.try_clone()?)))).collect()
    }

    /// Keeps the copy that a run sent back, in place of the one that it used.
    pub fn take_back(&mut self, root: &Path, spare: OwnedFd, view: &View) {
        let used = self.overlays.remove(root);
        let hidden = used.map_or_else(|| view.hidden.clone(), |used| used.hidden);
        self.overlays.insert(root.into(), Overlay { spare, hidden });
    }

    /// Refuses a run for which the overlays, as they were mounted, would be wrong.
    pub fn admit(&self, inputs: &Inputs<'_>, was_copied: Option<bool>) -> Result<(), SandboxError> {
        let mounts = &inputs.layout.mounts;
        let would_show = |path: &&PathBuf| match mounts.covering(&inputs.view.inside(path)) {
            Some((_, Mount::Overlay { root, upper, .. })) if *upper != Upper::None => {
                (self.overlays.get(root)).is_some_and(|overlay| !overlay.hidden.contains(*path))
            }
            _ => false,
        };
        let is_copied = mounts.0.values().any(|it| *it == Mount::Copy);
        let subject = match inputs.view.hidden.iter().find(would_show) {
            Some(path) => format!("it was mounted before {} had to be hidden", path.display()),
            None if was_copied == Some(!is_copied) => {
                "what is mounted in the workspace has changed since it was mounted".into()
            }
            None if *inputs.identity == self.fallbacks.identity() => return Ok(()),
            None => "it was mounted for another identity".into(),
        };
        Err(cannot_join(subject))
    }
}
