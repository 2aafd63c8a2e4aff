//! The unnamed drafts that each owner has been told of. The workspace's others are not its business.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Mutex;
use std::time::Instant;

use crate::base::sync::lock;

/// Far more than a workspace keeps.
const MOST: usize = 64;

#[derive(Clone)]
pub(super) struct Known {
    owner: String,
    pub id: String,
    /// When its command ran.
    pub run: Range<Instant>,
    pub has_edits: bool,
}

/// Newest first.
#[derive(Default)]
pub(in crate::agent) struct KnownDrafts(Mutex<VecDeque<Known>>);

impl KnownDrafts {
    pub fn record(&self, owner: &str, id: &str, run: Range<Instant>, has_edits: bool) {
        let mut drafts = lock(&self.0);
        if drafts.iter().all(|known| known.id != id) {
            let (owner, id) = (owner.into(), id.into());
            drafts.push_front(Known {
                owner,
                id,
                run,
                has_edits,
            });
            // Builds must not push an edit out.
            let alike = |known: &Known| known.has_edits == has_edits;
            if drafts.iter().filter(|known| alike(known)).count() > MOST
                && let Some(oldest) = drafts.iter().rposition(alike)
            {
                drafts.remove(oldest);
            }
        }
    }

    pub fn forget(&self, owner: &str) {
        lock(&self.0).retain(|known| known.owner != owner);
    }

    /// Those with edits come first.
    pub(super) fn of(&self, owner: &str) -> Vec<Known> {
        let drafts = lock(&self.0);
        let owned = drafts.iter().filter(|known| known.owner == owner);
        let mut owned: Vec<Known> = owned.cloned().collect();
        owned.sort_by_key(|known| !known.has_edits);
        owned
    }
}
