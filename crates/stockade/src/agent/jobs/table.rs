//! The jobs of one tool.

use std::sync::{Arc, Mutex};

use stockade_policy::{GrantSet, SandboxError};

use super::{Job, JobSpec, Watch};
use crate::agent::open_files;
use crate::base::sync::lock;

/// How many jobs are remembered after their end was reported, for a `wait` that crossed the news.
const REMEMBERED: usize = 64;

pub(in crate::agent) struct Table {
    most: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Oldest first.
    jobs: Vec<Arc<Job>>,
    started: u64,
    is_closed: bool,
}

impl Table {
    pub fn new(most: usize) -> Table {
        let state = Mutex::default();
        Table { most, state }
    }

    /// `grant` says how many descriptors a job may need.
    pub fn start(&self, launch: JobSpec, grant: &GrantSet) -> Result<Watch, SandboxError> {
        let action = "start a command";
        let mut table = lock(&self.state);
        if table.is_closed {
            let recovery = "connect again";
            return Err(SandboxError::setup(action, "the tool has closed", recovery));
        }
        table.prune();
        // This call's result will take its owner's finished jobs away.
        let takes_room = |job: &&Arc<Job>| {
            let state = job.state();
            state.ending.is_none() || (!state.is_reported && job.owner != launch.owner)
        };
        let count = table.jobs.iter().filter(takes_room).count();
        if count >= self.most {
            return Err(SandboxError::conflict(
                action,
                format!("there are {} jobs already, which is the limit", self.most),
                "list them with the job tool, then wait for one or kill one",
            ));
        }
        open_files::make_room(0, count as u64 + 1, grant);
        table.started += 1;
        let job = Job::start(format!("job-{}", table.started), launch).map_err(|error| {
            SandboxError::setup(action, error.to_string(), "kill a job, and try again")
        })?;
        table.jobs.push(job.clone());
        Ok(Watch(job))
    }

    /// Another owner's job is refused in the same words as one that never was.
    pub fn watch(&self, owner: &str, handle: &str) -> Result<Watch, SandboxError> {
        let table = lock(&self.state);
        let found = table.known_to(owner).find(|job| job.handle == handle);
        found.map(Watch::on).ok_or_else(|| {
            SandboxError::invalid_args(
                format!("find the job '{handle:.80}'"),
                "you have none with that handle",
                "use the action list to see your jobs",
            )
        })
    }

    /// The owner's jobs whose end has not been reported.
    pub fn list(&self, owner: &str) -> Vec<Arc<Job>> {
        let table = lock(&self.state);
        let open = table.known_to(owner).filter(|job| !job.state().is_reported);
        open.cloned().collect()
    }

    /// The owner's jobs that ended while no call was waiting. Each is returned once. The one
    /// `told_of` waits: a caller who has just read that it goes on will ask for its output.
    pub fn collect_finished(&self, owner: &str, told_of: Option<&str>) -> Vec<Arc<Job>> {
        let claim = |job: &&Arc<Job>| {
            let mut state = job.state();
            let is_news = state.ending.is_some() && !state.is_reported && state.watchers == 0;
            state.is_reported |= is_news;
            is_news
        };
        let table = lock(&self.state);
        let others = (table.known_to(owner)).filter(|job| told_of != Some(&job.handle));
        others.filter(claim).cloned().collect()
    }

    pub fn end_those_of(&self, owner: &str) {
        self.end(|job| job.owner == owner);
    }

    pub fn close(&self) {
        lock(&self.state).is_closed = true;
        self.end(|_| true);
    }

    fn end(&self, is_chosen: impl Fn(&Job) -> bool) {
        let mut chosen = lock(&self.state).jobs.clone();
        chosen.retain(|job| is_chosen(job));
        chosen.iter().for_each(|job| job.abandon());
        chosen.iter().for_each(|job| job.await_end());
        let has_gone = |job: &Arc<Job>| chosen.iter().any(|gone| Arc::ptr_eq(gone, job));
        lock(&self.state).jobs.retain(|job| !has_gone(job));
    }
}

impl State {
    fn known_to<'a>(&'a self, owner: &'a str) -> impl Iterator<Item = &'a Arc<Job>> {
        (self.jobs.iter()).filter(move |job| job.owner == owner && job.is_known())
    }

    /// Forgets the jobs that nobody can ask about, and the oldest of those that nobody should.
    fn prune(&mut self) {
        self.jobs.retain(|job| {
            let state = job.state();
            state.is_known || state.ending.is_none() || state.watchers > 0
        });
        let is_reported = |job: &Arc<Job>| job.state().is_reported;
        let reported = self.jobs.iter().filter(|job| is_reported(job)).count();
        let excess = self.jobs.extract_if(.., |job| is_reported(job));
        excess
            .take(reported.saturating_sub(REMEMBERED))
            .for_each(drop);
    }
}
