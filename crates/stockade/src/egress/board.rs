//! The connections that wait for the user's answer, and what the user has said.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use stockade_policy::network::{Destination, Rule};
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

use crate::base::sync::lock;

/// Nobody reads more questions than this. Past it, a connection is refused at once.
const MOST_WAITING: usize = 16;

#[derive(Debug, Default)]
pub(super) struct Board {
    /// With none, nothing is asked.
    pub patience: Option<Duration>,
    state: Mutex<State>,
    news: Notify,
}

#[derive(Debug, Default)]
struct State {
    /// When each question lapses.
    waiting: BTreeMap<Destination, Instant>,
    refused: Vec<Rule>,
    allowed: Vec<String>,
    /// Allowed, and forbidden all the same.
    overruled: Vec<String>,
}

impl State {
    fn refuses(&self, destination: &Destination) -> bool {
        self.refused.iter().any(|it| it.concerns(destination))
    }
}

impl Board {
    pub fn new(patience: Option<Duration>) -> Board {
        Board {
            patience,
            ..Board::default()
        }
    }

    /// Returns once the destination `is_granted` or refused, or its question has lapsed.
    pub async fn ask(&self, destination: &Destination, is_granted: impl Fn() -> bool) {
        let Some(until) = self.post(destination) else {
            return;
        };
        let answered = async {
            loop {
                let news = self.news.notified();
                if is_granted() || lock(&self.state).refuses(destination) {
                    return;
                }
                news.await;
            }
        };
        let _ = timeout_at(until, answered).await;
    }

    fn post(&self, destination: &Destination) -> Option<Instant> {
        let (mut state, now) = (lock(&self.state), Instant::now());
        state.waiting.retain(|_, until| *until > now);
        let has_room =
            state.waiting.len() < MOST_WAITING || state.waiting.contains_key(destination);
        let until = now
            .checked_add(self.patience?)
            .filter(|_| has_room && !state.refuses(destination))?;
        Some(*state.waiting.entry(destination.clone()).or_insert(until))
    }

    /// With the time that each has left.
    pub fn waiting(&self) -> Vec<(Destination, Duration)> {
        let (state, now) = (lock(&self.state), Instant::now());
        let open = state.waiting.iter().filter(|(_, until)| **until > now);
        open.map(|(to, until)| (to.clone(), *until - now)).collect()
    }

    /// The rules must have it already.
    pub fn note_allowed(&self, rule: String, is_granted: impl Fn(&Destination) -> bool) {
        let mut state = lock(&self.state);
        state.waiting.retain(|to, _| !is_granted(to));
        if !state.allowed.contains(&rule) {
            state.allowed.push(rule);
        }
        self.news.notify_waiters();
    }

    /// It is not asked about again.
    pub fn refuse(&self, rule: Rule) {
        let mut state = lock(&self.state);
        state.waiting.retain(|to, _| !rule.concerns(to));
        state.refused.push(rule);
        self.news.notify_waiters();
    }

    pub fn note_overruled(&self, rule: String) {
        lock(&self.state).overruled.push(rule);
    }

    /// All that it has as if by `--net`, whether or not `--deny-net` wins.
    pub fn added(&self) -> Vec<String> {
        let state = lock(&self.state);
        [&state.allowed[..], &state.overruled].concat()
    }

    pub fn allowed(&self) -> Vec<String> {
        lock(&self.state).allowed.clone()
    }
}
