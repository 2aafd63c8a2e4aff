//! One named draft for runs that overlap. The first run opens it, and the last one stores it.

use std::any::Any;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};

use stockade_policy::{Changes, SandboxError};

use super::{Staging, StagingRequest};
use crate::base::places::Places;
use crate::base::sync::lock;

/// Every run that shares one must name the same draft of the same workspace.
#[derive(Default)]
pub struct SharedDraft(Mutex<Option<InUse>>);

/// What a backend keeps for as long as the draft is in use.
pub type Attachment = Option<Box<dyn Any + Send>>;

struct InUse {
    /// This drops first, so that the draft is settled with nothing mounted on it.
    attachment: Attachment,
    staging: Staging,
    runs: usize,
}

impl SharedDraft {
    /// Keeps runs from starting or ending while `act` has the draft, which is given if it is in use.
    pub fn between_starts<T>(&self, act: impl FnOnce(Option<&Staging>) -> T) -> T {
        act(lock(&self.0).as_ref().map(|in_use| &in_use.staging))
    }

    /// Runs start one at a time, each holding this until its sandbox is set up.
    pub fn guard(self: &Arc<Self>) -> DraftGuard<'_> {
        let state = lock(&self.0);
        DraftGuard { draft: self, state }
    }
}

impl fmt::Debug for SharedDraft {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SharedDraft")
    }
}

pub struct DraftGuard<'a> {
    draft: &'a Arc<SharedDraft>,
    state: MutexGuard<'a, Option<InUse>>,
}

impl DraftGuard<'_> {
    /// The draft, for one attempt at a set-up.
    pub fn staging_and_attachment(
        &mut self,
        places: &Places,
        request: &StagingRequest,
    ) -> Result<(&mut Staging, &mut Attachment), SandboxError> {
        self.state.take_if(|in_use| in_use.runs == 0);
        let in_use = match self.state.take() {
            Some(in_use) => in_use,
            None => InUse {
                attachment: None,
                staging: Staging::begin(places, request)?,
                runs: 0,
            },
        };
        let in_use = self.state.insert(in_use);
        Ok((&mut in_use.staging, &mut in_use.attachment))
    }

    /// The draft, once it has been opened.
    pub fn staging(&mut self) -> Option<&mut Staging> {
        Some(&mut self.state.as_mut()?.staging)
    }

    /// What the run that opened the draft attached to it.
    pub fn attachment(&self) -> Option<&(dyn Any + Send)> {
        self.state.as_ref()?.attachment.as_deref()
    }

    pub fn into_share(mut self) -> Share {
        self.state.iter_mut().for_each(|in_use| in_use.runs += 1);
        Share(Some(self.draft.clone()))
    }
}

impl Drop for DraftGuard<'_> {
    fn drop(&mut self) {
        self.state.take_if(|in_use| in_use.runs == 0);
    }
}

/// One run's use of the draft. It must outlast the run's processes.
pub struct Share(Option<Arc<SharedDraft>>);

impl Share {
    /// Counts the whole draft, and stores it if this run was the last.
    pub fn finish(mut self, disk_full: bool) -> Result<Changes, SandboxError> {
        let counted = self.leave(|state| match state.take_if(|in_use| in_use.runs == 0) {
            Some(last) => {
                drop(last.attachment);
                Some(last.staging.finish(disk_full))
            }
            None => (state.as_ref()).map(|in_use| Ok(in_use.staging.changes_so_far())),
        });
        counted.flatten().unwrap_or(Ok(Changes::default()))
    }

    fn leave<T>(&mut self, then: impl FnOnce(&mut Option<InUse>) -> T) -> Option<T> {
        let draft = self.0.take()?;
        let mut state = lock(&draft.0);
        state.iter_mut().for_each(|in_use| in_use.runs -= 1);
        Some(then(&mut state))
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.leave(|state| drop(state.take_if(|in_use| in_use.runs == 0)));
    }
}
