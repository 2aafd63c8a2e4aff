//! What a keeper's threads share.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::{Duration, Instant};

use crate::base::bell::Bell;
use crate::base::link::Link;
use crate::base::sync::lock;
use crate::boxes::BoxInfo;
use crate::boxes::terms::Terms;
use crate::run::Standing;

/// The part that outlasts the box.
pub struct Control {
    /// Rung for good once the box is to stop.
    pub end: Bell,
    /// Rung for good once nothing else uses its draft.
    pub locked: Bell,
    /// Rung when `idle` changes.
    pub wake: Bell,
    /// Only a box with a process of its own stops when it is idle.
    pub idle: Mutex<Option<Duration>>,
}

impl Control {
    pub fn new() -> io::Result<Control> {
        let (end, locked, wake) = (Bell::new()?, Bell::new()?, Bell::new()?);
        Ok(Control {
            end,
            locked,
            wake,
            idle: Mutex::default(),
        })
    }
}

pub struct Kept {
    pub standing: Standing,
    terms: Terms,
    pub control: Arc<Control>,
    /// Why it stops, if nobody asked it to.
    pub cause: OnceLock<String>,
    pub callers: AtomicUsize,
    /// The commands whose processes are running.
    pub supervised: AtomicUsize,
    /// Those who wait to hear that it has stopped.
    pub stoppers: Mutex<Vec<Arc<Link>>>,
    pub last_used: Mutex<Instant>,
    links: Mutex<Vec<Weak<Link>>>,
    commands: AtomicUsize,
    began: Instant,
}

/// Counts one command for as long as it lives.
pub struct InUse<'a>(&'a Kept);

impl Drop for InUse<'_> {
    fn drop(&mut self) {
        *lock(&self.0.last_used) = Instant::now();
        self.0.commands.fetch_sub(1, Relaxed);
    }
}

impl Kept {
    pub fn new(standing: Standing, terms: Terms, control: Arc<Control>) -> Kept {
        let (cause, callers, stoppers, links, commands) = Default::default();
        let (began, last_used) = (Instant::now(), Mutex::new(Instant::now()));
        Kept {
            standing,
            terms,
            control,
            cause,
            callers,
            supervised: AtomicUsize::new(0),
            stoppers,
            last_used,
            links,
            commands,
            began,
        }
    }

    pub fn admit(&self, link: Link) -> Arc<Link> {
        let (link, mut links) = (Arc::new(link), lock(&self.links));
        links.retain(|it| it.strong_count() > 0);
        links.push(Arc::downgrade(&link));
        link
    }

    /// Spares those who may still be told that it has stopped.
    pub fn hang_up_on_callers(&self) {
        lock(&self.links)
            .iter()
            .filter_map(Weak::upgrade)
            .for_each(|it| it.stop_reading());
    }

    pub fn begin_command(&self) -> InUse<'_> {
        self.commands.fetch_add(1, Relaxed);
        InUse(self)
    }

    pub fn commands(&self) -> usize {
        self.commands.load(Relaxed)
    }

    pub fn is_stopping(&self) -> bool {
        self.control.end.rings_within(Duration::ZERO)
    }

    pub fn stop_because(&self, cause: &str) {
        let _ = self.cause.set(cause.into());
        self.control.end.ring();
    }

    /// The same, with no time to clear up.
    pub fn kill_because(&self, cause: &str) {
        self.stop_because(cause);
        self.standing.tree().remote().kill();
    }

    /// Its grant as it is now.
    pub fn terms(&self) -> Terms {
        let allowed = self.standing.tree().gateway().map(|it| it.added());
        self.terms.widened(&allowed.unwrap_or_default())
    }

    pub fn describe(&self) -> BoxInfo {
        let standing = &self.standing;
        BoxInfo {
            name: standing.name.clone(),
            workspace: standing.view.workspace_text(),
            pid: std::process::id(),
            backend: standing.backend.name().into(),
            age_seconds: self.began.elapsed().as_secs(),
            commands: self.commands() as u64,
            is_busy: standing.processes() > 0,
            options: self
                .terms()
                .words()
                .into_iter()
                .filter(|it| !it.starts_with("--backend"))
                .collect(),
        }
    }
}
