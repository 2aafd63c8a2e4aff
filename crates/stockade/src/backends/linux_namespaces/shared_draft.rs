//! One named draft for runs that overlap.
//!
//! Two overlays on one upper directory disagree, so the first run mounts the draft and the others
//! attach the same file systems. A mount can be attached only once, and copied only from inside its
//! namespace. So each run is lent a detached copy, and sends back a new one for the next. When the
//! last run ends the overlays go, and the next run sees the real tree afresh.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::failure::Concessions;
use super::identity::Identity;
use super::layout::{Layout, Mount, Upper};
use crate::places::Places;
use crate::view::View;
use crate::workspace::{Staging, StagingRequest};
use crate::{Changes, SandboxError};

/// Every run that shares one must name the same draft of the same workspace.
#[derive(Default)]
pub(crate) struct SharedDraft(Mutex<Option<Mounted>>);

pub(super) struct Mounted {
    /// These drop first, so that the draft is settled with nothing mounted on it.
    pub overlays: Overlays,
    pub staging: Staging,
    concessions: Concessions,
    runs: usize,
}

/// By the directory that each is a copy of.
pub(super) type Overlays = BTreeMap<PathBuf, Overlay>;

pub(super) struct Overlay {
    pub spare: OwnedFd,
    /// What it was built to hide.
    hidden: BTreeSet<PathBuf>,
}

impl SharedDraft {
    /// Keeps runs from starting or ending while `act` has the draft, which is given if it is in use.
    pub fn between_starts<T>(&self, act: impl FnOnce(Option<&Staging>) -> T) -> T {
        act(self.state().as_ref().map(|mounted| &mounted.staging))
    }

    /// Runs start one at a time, each holding this until its sandbox stands.
    pub(super) fn turn(self: &Arc<Self>) -> Turn<'_> {
        let state = self.state();
        Turn { draft: self, state }
    }

    fn state(&self) -> MutexGuard<'_, Option<Mounted>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for SharedDraft {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SharedDraft")
    }
}

pub(super) struct Turn<'a> {
    draft: &'a Arc<SharedDraft>,
    state: MutexGuard<'a, Option<Mounted>>,
}

impl Turn<'_> {
    /// What the run that mounted the draft had to give up, which later runs would not find out.
    pub fn concessions(&self) -> Concessions {
        let mounted = self.state.as_ref();
        mounted.map_or_else(Concessions::default, |mounted| mounted.concessions.clone())
    }

    /// The draft, for one attempt at a set-up.
    pub fn open(
        &mut self,
        places: &Places,
        request: &StagingRequest,
        concessions: &Concessions,
    ) -> Result<&mut Mounted, SandboxError> {
        self.state.take_if(|mounted| mounted.runs == 0);
        let mounted = match self.state.take() {
            Some(mounted) => mounted,
            None => Mounted {
                overlays: Overlays::new(),
                staging: Staging::begin(places, request)?,
                concessions: concessions.clone(),
                runs: 0,
            },
        };
        Ok(self.state.insert(mounted))
    }

    pub fn into_share(mut self) -> Share {
        self.state.iter_mut().for_each(|mounted| mounted.runs += 1);
        Share(Some(self.draft.clone()))
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.state.take_if(|mounted| mounted.runs == 0);
    }
}

impl Mounted {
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
        let subject = match view.hidden.iter().find(would_show) {
            Some(path) => format!("it was mounted before {} had to be hidden", path.display()),
            None if *who == Identity::choose(&self.concessions) => return Ok(()),
            None => "it was mounted for another identity".into(),
        };
        let recovery = "wait for or kill the jobs that are running, then try again";
        Err(SandboxError::conflict("join the draft", subject, recovery))
    }
}

fn copied(mount: &Mount) -> Option<&Path> {
    match mount {
        Mount::Overlay { root, upper, .. } if *upper != Upper::None => Some(root),
        _ => None,
    }
}

/// One run's use of the draft. It must outlast the run's processes.
pub(super) struct Share(Option<Arc<SharedDraft>>);

impl Share {
    /// Counts the whole draft, and stores it if this run was the last.
    pub fn finish(mut self, disk_full: bool) -> Result<Changes, SandboxError> {
        let counted = self.leave(|state| match state.take_if(|mounted| mounted.runs == 0) {
            Some(last) => {
                drop(last.overlays);
                Some(last.staging.finish(disk_full))
            }
            None => (state.as_ref()).map(|mounted| Ok(mounted.staging.changes_so_far())),
        });
        counted.flatten().unwrap_or(Ok(Changes::default()))
    }

    fn leave<T>(&mut self, then: impl FnOnce(&mut Option<Mounted>) -> T) -> Option<T> {
        let draft = self.0.take()?;
        let mut state = draft.state();
        state.iter_mut().for_each(|mounted| mounted.runs -= 1);
        Some(then(&mut state))
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.leave(|state| drop(state.take_if(|mounted| mounted.runs == 0)));
    }
}
