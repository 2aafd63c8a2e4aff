//! Showing a long run the host's edits. A short one pays for none of it.

use std::io;
use std::thread;
use std::time::{Duration, Instant};

use stockade_policy::Status;

use super::supervise::Supervisor;
use crate::backends::contract::ProcessTree;
use crate::base::bell::Bell;
use crate::drafts::Staging;
use crate::view::View;

const FOLLOW_AFTER: Duration = Duration::from_secs(1);

/// The same as [`Supervisor::wait`].
pub(super) fn wait(
    supervisor: &mut Supervisor<'_>,
    tree: &mut dyn ProcessTree,
    staging: &mut Staging,
    view: &View,
) -> io::Result<Status> {
    let (began, end, shared) = (Instant::now(), std::sync::OnceLock::new(), &*staging);
    let (status, notes) = thread::scope(|scope| {
        let mut follower = None;
        let status = supervisor.wait(tree, |tree| {
            if follower.is_none() && began.elapsed() > FOLLOW_AFTER {
                let overlays = tree.take_overlays();
                follower = Some(Bell::new().and_then(|bell| {
                    let end: &std::sync::Arc<Bell> = end.get_or_init(|| bell.into());
                    let follow = move || shared.follow_until(end, view, overlays);
                    thread::Builder::new().spawn_scoped(scope, follow)
                }));
            }
            shared.disk_is_filling()
        });
        end.get().inspect(|it| it.ring());
        let notes = follower.map(|started| {
            let notes = started.and_then(|it| it.join().unwrap_or(Ok(Vec::new())));
            notes.unwrap_or_else(|why| vec![format!("the host's edits were not followed: {why}")])
        });
        (status, notes)
    });
    staging.notes.extend(notes.into_iter().flatten());
    status
}
