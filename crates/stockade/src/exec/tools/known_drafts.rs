//! The unnamed drafts that each owner has been told of. The workspace's others are not its business.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Mutex;
use std::time::Instant;

use crate::exec::lock;

/// Far more than a workspace keeps.
const MOST: usize = 64;

#[derive(Clone)]
pub(super) struct Known {
    owner: String,
    pub id: String,
    /// When its command ran.
    pub run: Range<Instant>,
}

/// Newest first.
#[derive(Default)]
pub(in crate::exec) struct KnownDrafts(Mutex<VecDeque<Known>>);

impl KnownDrafts {
    pub fn record(&self, owner: &str, id: &str, run: Range<Instant>) {
        let mut drafts = lock(&self.0);
        if drafts.iter().all(|known| known.id != id) {
            let (owner, id) = (owner.into(), id.into());
            drafts.push_front(Known { owner, id, run });
            drafts.truncate(MOST);
        }
    }

    pub fn forget(&self, owner: &str) {
        lock(&self.0).retain(|known| known.owner != owner);
    }

    pub(super) fn of(&self, owner: &str) -> Vec<Known> {
        let drafts = lock(&self.0);
        let owned = drafts.iter().filter(|known| known.owner == owner);
        owned.cloned().collect()
    }
}
