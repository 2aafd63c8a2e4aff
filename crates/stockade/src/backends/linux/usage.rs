//! What the helper and the cgroup counted, as a result gives it.

use stockade_policy::{Denial, Outcome, Status, Usage, human_size};
use stockade_sys::wire::Report;

use super::helper::Processes;

/// What the process that sent an `ending` knows of those that it reaped.
pub(super) fn reaped(ending: Option<Report>) -> Usage {
    let mut usage = Usage::default();
    if let Some(Report::Ended {
        cpu_micros,
        largest_rss,
        ..
    }) = ending
    {
        (usage.cpu_ms, usage.peak_rss_bytes) = (Some(cpu_micros / 1000), Some(largest_rss));
    }
    usage
}

impl<P> Processes<P> {
    pub fn counters(&self) -> (u32, Usage) {
        let mut usage = reaped(self.client.ending.flatten());
        usage.cpu_ms = (self.cgroup.cpu_time().map(|micros| micros / 1000)).or(usage.cpu_ms);
        usage.peak_memory_bytes = self.cgroup.peak_memory();
        (self.client.helper().id(), usage)
    }

    pub fn account(&self, outcome: &mut Outcome) {
        let was_killed = outcome.status == Status::OutOfMemory && self.cgroup.memory_kills() > 0;
        let usage = &mut outcome.usage;
        *usage = self.counters().1;
        // The kernel drops the file cache before it kills.
        usage.peak_rss_bytes =
            (usage.peak_memory_bytes.filter(|_| was_killed)).or(usage.peak_rss_bytes);
        outcome.denials = self.denials(was_killed, 0);
    }

    pub fn denials(&self, out_of_memory: bool, forks_refused_before: u64) -> Vec<Denial> {
        let (ceilings, mut denials) = (self.cgroup.ceilings, Vec::new());
        if out_of_memory {
            let mut denial = Denial::of_size("memory", "--memory", ceilings.memory);
            if !ceilings.memory_was_named {
                denial.subject = human_size(ceilings.memory);
            }
            denials.push(denial);
        }
        if self.cgroup.forks_refused() > forks_refused_before {
            let pids = ceilings.pids;
            let (subject, more) = (format!("{pids} processes"), (pids * 2).to_string());
            denials.push(Denial::new("pids", subject, &["--pids", &more]));
        }
        denials
    }
}
