//! The draft of a box, which many threads follow, count and review while commands write to it.

use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use stockade_policy::{Assurances, Changes, SandboxError};

use super::following::{Follower, Look, pace};
use super::{Destination, Staging, TreeLayer};
use crate::base::bell::Bell;
use crate::base::files::{Directory, Nanos, failed};
use crate::base::overlay::Overlay;
use crate::base::sync::lock;
use crate::base::text::some_paths;
use crate::drafts::apply::recover;
use crate::drafts::store::{DraftStore, Holds, Record, StoredDraft};
use crate::view::View;

/// Forgetting the names in the system's directories slows the next command down.
const SYSTEM_KEPT: Duration = Duration::from_secs(1);

pub struct LiveDraft {
    state: Mutex<State>,
    bells: Vec<OwnedFd>,
    store: DraftStore,
    /// It can be read while a review holds the state.
    has_failed_to_hide: Arc<AtomicBool>,
    /// Something on the disk that holds it.
    pub disk: Directory,
    /// The overlays whose changes do not count: those that were granted by name, and the others.
    granted: Vec<Overlay>,
    system: Vec<Overlay>,
}

struct State {
    /// It holds the mounts, so it drops first.
    follower: Follower,
    staging: Staging,
    /// None once either side has changed.
    counted: Option<Changes>,
    told: Changes,
    system_seen: Instant,
    /// Whether a box with no name of the user's keeps its changes.
    unnamed: Option<bool>,
    has_failed_to_hide: Arc<AtomicBool>,
}

impl State {
    fn look(&mut self, look: Look) {
        self.follower.look(&self.staging, look);
        (self.has_failed_to_hide).fetch_or(self.follower.has_failed_to_hide(), Relaxed);
        self.staging.followed_until = Some(self.follower.until);
        if std::mem::take(&mut self.follower.has_news) {
            self.counted = None;
        }
    }
}

impl LiveDraft {
    pub fn new(
        staging: Staging,
        view: &View,
        mut overlays: Vec<Overlay>,
    ) -> Result<LiveDraft, SandboxError> {
        let cannot = |error| {
            failed(
                "follow the real tree",
                &error,
                "put that right, and try again",
            )
        };
        let follower = Follower::new(&staging, view, &mut overlays, true).map_err(cannot)?;
        let (granted, system) = overlays
            .into_iter()
            .partition(|it| view.is_granted(&it.root) || view.sources().any(|at| at == it.root));
        let has_failed_to_hide = Arc::<AtomicBool>::default();
        let live = LiveDraft {
            has_failed_to_hide: has_failed_to_hide.clone(),
            bells: follower.bells().map_err(cannot)?,
            store: DraftStore::of(&staging.places.state, &staging.record.workspace),
            disk: Directory::open(&staging.run.path).map_err(cannot)?,
            granted,
            system,
            state: Mutex::new(State {
                follower,
                staging,
                counted: None,
                told: Changes::default(),
                system_seen: Instant::now(),
                unnamed: None,
                has_failed_to_hide,
            }),
        };
        lock(&live.state).look(Look::Follow);
        Ok(live)
    }

    /// Has the draft end as an unnamed one, or unless `is_kept` not at all. After a kill it is left
    /// as any run's would be.
    pub fn make_unnamed(&self, is_kept: bool) -> Result<(), SandboxError> {
        let mut state = lock(&self.state);
        state.unnamed = Some(is_kept);
        self.store.flag_unsettled(true);
        state.staging.named_draft().map_or(Ok(()), |draft| {
            let record = Record {
                named: false,
                ..draft.record.clone()
            };
            record
                .write(&draft.directory)
                .map_err(|error| draft.unreadable(&error))
        })
    }

    pub fn follow_until(&self, end: &Bell) {
        pace(end, &self.bells, || {
            let mut state = lock(&self.state);
            state.look(Look::Follow);
            state.follower.must_poll()
        });
    }

    pub fn has_failed_to_hide(&self) -> bool {
        self.has_failed_to_hide.load(Relaxed)
    }

    /// Follows the host, unless that has taken a tree from under the box, which the sentence says.
    pub fn try_catch_up(&self) -> Option<String> {
        let mut state = lock(&self.state);
        let upheaval = state.staging.trees.iter().find_map(TreeLayer::upheaval);
        upheaval.is_none().then(|| state.look(Look::Follow));
        upheaval
    }

    /// Refreshes the overlays that are not followed, and returns what the user has yet to be told.
    pub fn before_a_command(&self, words: Vec<String>) -> Result<Vec<String>, SandboxError> {
        // This waits for an apply, which needs the state in turn.
        let recovered = recover(&self.store)?;
        let mut state = lock(&self.state);
        recovered.is_some().then(|| state.look(Look::Follow));
        state.staging.record.command = words;
        let is_old = state.system_seen.elapsed() > SYSTEM_KEPT;
        if is_old {
            state.system_seen = Instant::now();
        }
        let stale = self
            .granted
            .iter()
            .chain(self.system.iter().filter(|_| is_old));
        let stale = Vec::from_iter(
            stale
                .filter(|it| it.forget_names().is_err())
                .map(|it| &it.root),
        );
        let mut notes = std::mem::take(&mut state.staging.notes);
        notes.extend((!stale.is_empty()).then(|| {
            format!(
                "the host's changes may not show in {} until the box starts again",
                some_paths(stale)
            )
        }));
        notes.extend(recovered.map(|it| it.to_string()));
        Ok(notes)
    }

    /// All that the draft holds, for the result of a command that `began` then.
    pub fn count(&self, began: Nanos) -> Changes {
        let state = &mut *lock(&self.state);
        state.look(Look::Gather);
        let count = || {
            state
                .staging
                .count_in_use(state.staging.draft_as_carried(), began)
        };
        let counted = state.counted.get_or_insert_with(count);
        let mut changes = counted.clone();
        counted.made_history = false;
        changes.were_told = std::mem::replace(&mut state.told, counted.clone()) == *counted;
        changes
            .notes
            .extend(state.follower.notes(&state.staging.record.workspace));
        changes
    }

    /// Follows nothing while `review` reads the draft. It is told until when the host was followed.
    pub fn hold_for<T>(&self, review: impl FnOnce(Nanos) -> T) -> T {
        let mut state = lock(&self.state);
        state.look(Look::Review);
        review(state.follower.until)
    }

    /// Takes in what an apply has left word of, and gives these paths the real tree's version.
    pub fn discard(&self, paths: &[PathBuf]) -> io::Result<()> {
        let state = &mut *lock(&self.state);
        let discarded = state.follower.discard(&state.staging, paths);
        state.look(Look::Follow);
        discarded
    }

    /// Call it once every process has ended.
    pub fn finish(self, guarantees: &Assurances) -> Result<Changes, SandboxError> {
        let mut state = self.state.into_inner().unwrap_or_else(|it| it.into_inner());
        if state.unnamed != Some(false) {
            state.look(Look::Review);
        }
        let State {
            follower,
            mut staging,
            unnamed,
            ..
        } = state;
        drop((follower, self.granted, self.system));
        staging.allow_for_survivors(guarantees);
        if unnamed == Some(false) {
            staging.keep_no_copies();
            *lock(&staging.copied) = None;
            if let Destination::Named { draft, .. } =
                std::mem::replace(&mut staging.destination, Destination::Nowhere)
            {
                draft.remove().map_err(|error| draft.unreadable(&error))?;
            }
            return Ok(Changes::default());
        }
        let mut changes = staging.finish(false)?;
        let name = changes.draft.clone().filter(|_| unnamed.is_some());
        if let Some(mut draft) = name
            .map(|it| StoredDraft::hold(&self.store, &it))
            .transpose()?
            .flatten()
        {
            (draft.record.named, draft.record.holds) = (false, Holds::of(&changes));
            let is_empty = changes.total() == 0 && !self.store.is_unsettled(&draft.name);
            changes.draft.take_if(|_| is_empty);
            let stored = if is_empty {
                draft.remove()
            } else {
                draft.write_record()
            };
            stored.map_err(|error| draft.unreadable(&error))?;
        }
        Ok(changes)
    }
}
