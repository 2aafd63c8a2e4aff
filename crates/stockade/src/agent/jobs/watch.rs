//! A call that waits on a job.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::job::{Job, State};
use crate::agent::ToolCall;
use crate::request::Steerable;

const PROGRESS_EVERY: Duration = Duration::from_secs(1);

/// A job that has printed nothing for this long is taken to have had its say.
const PAUSE: Duration = Duration::from_millis(400);

/// A result should say what holds, which is known once the sandbox is set up, so even a short wait
/// lasts until then or for this long. Only compiling the Python guest takes longer.
const SLOW_SET_UP: Duration = Duration::from_secs(8);

/// Nothing announces that a sandbox is set up, which only a very short wait has to know.
const SET_UP_CHECK: Duration = Duration::from_millis(2);

/// What ends a wait besides the job's end, the time limit and cancellation.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::agent) enum Until {
    End,
    /// The job has printed something since this time, and paused.
    PauseAfter(Instant),
}

/// While it lives, no other call takes the job's end as background news.
pub(in crate::agent) struct Watch(pub(super) Arc<Job>);

impl Watch {
    pub(super) fn on(job: &Arc<Job>) -> Watch {
        job.state().watchers += 1;
        Watch(job.clone())
    }

    /// Returns false if the call was cancelled.
    pub fn wait(&self, call: &ToolCall, limit: Duration, until: Until) -> bool {
        let alarm = Arc::new(Alarm(self.0.clone(), OnceLock::new()));
        call.cancellation.iter().for_each(|it| it.attach(&alarm));
        let began = Instant::now();
        let mut next_progress = PROGRESS_EVERY;
        loop {
            let state = self.state();
            if alarm.1.get().is_some() {
                return false;
            }
            let waited = began.elapsed();
            let mut left = limit.saturating_sub(waited);
            if let Until::PauseAfter(since) = until {
                let spoke = state.last_output.filter(|at| *at >= since);
                left = left.min(spoke.map_or(PAUSE, |at| PAUSE.saturating_sub(at.elapsed())));
            }
            let may_answer = self.started.get().is_some() || self.began.elapsed() > SLOW_SET_UP;
            if state.ending.is_some() || (left.is_zero() && may_answer) {
                return true;
            }
            if waited >= next_progress {
                next_progress = waited + PROGRESS_EVERY;
                let line = last_line(&state);
                drop(state);
                call.progress.iter().for_each(|tell| tell(waited, &line));
                continue;
            }
            let nap = left.max(SET_UP_CHECK).min(next_progress - waited);
            drop(self.changed.wait_timeout(state, nap));
        }
    }
}

fn last_line(state: &State) -> String {
    let mut lines = state.streams.iter().filter_map(|stream| {
        let mut lines = stream.ending().rsplit(['\n', '\r']);
        lines.find(|line| !line.trim().is_empty())
    });
    format!("{:.200}", lines.next().unwrap_or_default())
}

impl Deref for Watch {
    type Target = Job;

    fn deref(&self) -> &Job {
        &self.0
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let mut state = self.state();
        state.watchers -= 1;
        let is_orphan = !state.is_known && state.ending.is_none();
        drop(state);
        // The call was cancelled or panicked before anyone had the handle.
        if is_orphan {
            self.abandon();
            self.await_end();
        }
    }
}

/// Wakes a wait when its call is cancelled, and remembers that it was.
struct Alarm(Arc<Job>, OnceLock<()>);

impl Steerable for Alarm {
    fn cancel(&self) {
        let _state = self.0.state();
        let _ = self.1.set(());
        self.0.changed.notify_all();
    }

    fn signal(&self, _: i32) {}
}
