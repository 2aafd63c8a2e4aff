//! The overlays of a named draft that overlapping runs share.
//!
//! Two overlays on one upper directory disagree, so the first run mounts the draft and the others
//! attach the same file systems. A mount can be attached only once, and copied only from inside its
//! namespace. So each run is lent a detached copy, and sends back a new one for the next. When the
//! last run ends the overlays go, and the next run sees the real tree afresh.

use std::collections::{BTreeMap, BTreeSet};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use stockade_policy::SandboxError;

use super::failure::Concessions;
use super::identity::Identity;
use super::layout::{Layout, Mount, Upper};
use crate::base::places::Places;
pub(super) use crate::drafts::Share;
use crate::drafts::{Staging, StagingRequest, Turn, cannot_join};
use crate::view::View;

/// What is attached to the draft while it is in use.
struct Mounts {
    overlays: Overlays,
    concessions: Concessions,
}

/// The draft, for one attempt at a set-up.
pub(super) struct Mounted<'a> {
    pub overlays: &'a mut Overlays,
    pub staging: &'a mut Staging,
    concessions: &'a Concessions,
}

/// By the directory that each is a copy of.
pub(super) type Overlays = BTreeMap<PathBuf, Overlay>;

pub(super) struct Overlay {
    pub spare: OwnedFd,
    /// What it was built to hide.
    hidden: BTreeSet<PathBuf>,
}

/// What the run that mounted the draft had to give up, which later runs would not find out.
pub(super) fn concessions_of(turn: &Turn<'_>) -> Option<Concessions> {
    Some(turn.attachment::<Mounts>()?.concessions.clone())
}

impl<'a> Mounted<'a> {
    pub fn open(
        turn: &'a mut Turn<'_>,
        places: &Places,
        request: &StagingRequest,
        concessions: &Concessions,
    ) -> Result<Self, SandboxError> {
        let (staging, attachment) = turn.staging_and_attachment(places, request)?;
        let mounts = attachment.get_or_insert_with(|| {
            Box::new(Mounts {
                overlays: Overlays::new(),
                concessions: concessions.clone(),
            })
        });
        let foreign = || cannot_join("another backend has it".into());
        let mounts: &mut Mounts = mounts.downcast_mut().ok_or_else(foreign)?;
        Ok(Mounted {
            overlays: &mut mounts.overlays,
            concessions: &mounts.concessions,
            staging,
        })
    }

    /// Keeps the copy that a run sent back, in place of the one that it used.
    pub fn take_back(&mut self, root: &Path, spare: OwnedFd, view: &View) {
        let used = self.overlays.remove(root);
        let hidden = used.map_or_else(|| view.hidden.clone(), |used| used.hidden);
        self.overlays.insert(root.into(), Overlay { spare, hidden });
    }

    /// Refuses a run for which the overlays, as they were mounted, would be wrong.
    pub fn admit(&self, view: &View, layout: &Layout, who: &Identity) -> Result<(), SandboxError> {
        let would_show = |path: &&PathBuf| {
            let root = layout.mounts.covering(path).and_then(|(_, it)| copied(it));
            let overlay = root.and_then(|root| self.overlays.get(root));
            overlay.is_some_and(|overlay| !overlay.hidden.contains(*path))
        };
        let is_copied = layout.mounts.0.values().any(|it| *it == Mount::Copy);
        let subject = match view.hidden.iter().find(would_show) {
            Some(path) => format!("it was mounted before {} had to be hidden", path.display()),
            None if self.staging.is_copied() == Some(!is_copied) => {
                "what is mounted in the workspace has changed since it was mounted".into()
            }
            None if *who == Identity::choose(self.concessions) => return Ok(()),
            None => "it was mounted for another identity".into(),
        };
        Err(cannot_join(subject))
    }
}

fn copied(mount: &Mount) -> Option<&Path> {
    match mount {
        Mount::Overlay { root, upper, .. } if *upper != Upper::None => Some(root),
        _ => None,
    }
}
