//! The limits that the kernel does not keep, and the usage that it does not count. Both are read
//! from outside, now and then while the command runs, and once more when it has ended.

mod admit;
mod census;
mod footprint;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use stockade_policy::{Denial, Outcome, Status};

use crate::backends::contract::ProcessTree;
use census::Census;
use footprint::Footprint;

/// The time between looks at memory or the disk where that has a limit, and otherwise.
const OFTEN: Duration = Duration::from_millis(10);
const SELDOM: Duration = Duration::from_millis(50);
/// The least time between two looks at processor time.
const SOONEST: Duration = Duration::from_millis(2);
/// The monitor keeps the time limit too, and what it kills takes its counts with it.
const BEFORE_THE_DEADLINE: Duration = Duration::from_millis(5);

/// The default watches nothing.
#[derive(Default)]
pub(crate) struct Watch {
    cpu_time: Option<Duration>,
    /// Only where no cgroup keeps it.
    memory: Option<u64>,
    disk: Option<u64>,
    census: Census,
    /// What the processes and the files in memory took together at the last census.
    held: u64,
    footprint: Footprint,
    /// When anything is next looked at, and when the processes next are.
    due: Option<Instant>,
    census_due: Option<Instant>,
}

impl Watch {
    /// Call it before the command starts, with the places to which it can write.
    pub fn note_files_in(&mut self, places: Vec<PathBuf>) {
        self.footprint = Footprint::before(places);
    }

    pub fn due(&self) -> Option<Instant> {
        self.due
    }

    /// Does what is due, and returns the status for a limit that has been passed.
    pub fn look(&mut self, tree: &dyn ProcessTree, deadline: Option<Instant>) -> Option<Status> {
        let now = Instant::now();
        if self.due.take_if(|due| now >= *due).is_some() {
            // A backend that has no counters is not looked at again.
            let (monitor, counted) = tree.counters()?;
            let counted = counted.cpu_ms.map(Duration::from_millis);
            let needs_time = counted.is_none() && self.cpu_time.is_some();
            if needs_time || self.census_due.is_none_or(|due| now >= due) {
                self.take_census(tree, monitor, counted.is_none());
                // A large tree is looked at less often, so that looking takes a small share.
                self.census_due = Some(match self.memory {
                    Some(_) => now + OFTEN.max(now.elapsed() * 4),
                    None => now + SELDOM.max(now.elapsed() * 50),
                });
            }
            let used = counted.unwrap_or(self.census.cpu_time);
            let is_full = |limit| {
                self.footprint
                    .may_have_passed(limit, tree, &self.census.pids)
            };
            let is_full = self.disk.is_some_and(is_full);
            self.due = Some(Instant::now() + self.pause(used));
            if let Some(status) = self.verdict(used, self.held, is_full) {
                return Some(status);
            }
        }
        let last = deadline.and_then(|it| it.checked_sub(BEFORE_THE_DEADLINE));
        if let Some(last) = last.filter(|&last| last > now && Some(last) < self.due) {
            (self.due, self.census_due) = (Some(last), None);
        }
        None
    }

    fn take_census(&mut self, tree: &dyn ProcessTree, monitor: u32, with_times: bool) {
        let files = || self.memory.map_or(0, |_| footprint::in_memory(tree));
        let before = files();
        self.census.take(monitor, with_times, self.memory.is_some());
        // Files count only if they were there throughout, or what is held in turn would add up.
        let files = before.min(files());
        // A file in memory that is mapped is shared memory too.
        let [own, shared] = self.census.held;
        self.held = own + shared.max(files);
    }

    /// A command may pass a limit and end between two looks.
    pub fn last_look(&mut self, tree: &dyn ProcessTree) -> Option<Status> {
        (self.cpu_time.is_some() || self.memory.or(self.disk).is_some()).then_some(())?;
        let counted = tree.counters()?.1;
        let used = Duration::from_millis(counted.cpu_ms.unwrap_or(0));
        let is_full = (self.disk).is_some_and(|limit| self.footprint.measure(tree, &[]) > limit);
        let held = self.census.peak(counted.peak_rss_bytes).unwrap_or(0);
        self.verdict(used, held.max(footprint::in_memory(tree)), is_full)
    }

    /// Adds to what the backend has accounted for.
    pub fn account(&self, outcome: &mut Outcome) {
        let usage = &mut outcome.usage;
        usage.peak_rss_bytes = self.census.peak(usage.peak_rss_bytes);
        let seen = Some(self.census.cpu_time.as_millis() as u64).filter(|_| self.census.has_times);
        usage.cpu_ms = usage.cpu_ms.max(seen);
        let of_time = |limit: Duration| {
            let [limit, more] = [limit, limit * 2].map(|it| format!("{}s", it.as_secs_f64()));
            Denial::new("cpu_time", limit, &["--cpu-time", &more])
        };
        outcome.denials.extend(match outcome.status {
            Status::CpuTimeExceeded => self.cpu_time.map(of_time),
            Status::OutOfMemory => {
                (self.memory).map(|it| Denial::of_size("memory", "--memory", it))
            }
            Status::DiskFull => (self.disk.filter(|&limit| self.footprint.bytes > limit))
                .map(|limit| Denial::of_size("disk", "--disk", limit)),
            _ => None,
        });
    }

    fn verdict(&self, used: Duration, held: u64, is_full: bool) -> Option<Status> {
        match () {
            () if self.memory.is_some_and(|limit| held > limit) => Some(Status::OutOfMemory),
            () if is_full => Some(Status::DiskFull),
            () if self.cpu_time.is_some_and(|limit| used > limit) => Some(Status::CpuTimeExceeded),
            () => None,
        }
    }

    /// No longer than every core together would take to use up the time that is left.
    fn pause(&self, used: Duration) -> Duration {
        let usual = self.memory.or(self.disk).map_or(SELDOM, |_| OFTEN);
        let cores = || rustix::thread::sched_getaffinity(None).map_or(1024, |set| set.count());
        let least = |limit: Duration| SOONEST.max(limit.saturating_sub(used) / cores());
        self.cpu_time.map_or(usual, |limit| usual.min(least(limit)))
    }
}
