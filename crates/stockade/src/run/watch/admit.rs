//! Which limits are watched, which are refused, and what the result says of them.

use std::time::{Duration, Instant};

use rustix::process::{Resource, getrlimit};
use stockade_policy::{Limits, SandboxError, format_size};

use super::Watch;
use crate::backends::contract::Plan;

/// With less, a program's arguments may not fit.
const SMALLEST_STACK: u64 = 128 << 10;
const LONGEST: Duration = Duration::from_secs(366 * 24 * 60 * 60);

impl Watch {
    /// A `--memory` that the backend's plan does not enforce is refused here, or watched.
    pub fn admit(
        limits: &Limits,
        plan: &mut Plan,
        may_watch_memory: bool,
    ) -> Result<Watch, SandboxError> {
        check_ranges(limits)?;
        let memory = limits.memory.filter(|_| plan.ceilings.memory.is_none());
        let answer = &mut plan.answers.resources;
        let lack = answer.why.clone().unwrap_or_default();
        if memory.is_some() && !may_watch_memory {
            let recovery = "drop --memory, or run in a cgroup that you can write to, as `stockade doctor` \
                explains; outside a box, --waive resources has it watched instead";
            return Err(SandboxError::unenforceable("limit memory", lack, recovery));
        }
        let needs_proc = [
            ("--memory", memory.is_some()),
            ("--cpu-time", limits.cpu_time.is_some() && !answer.held),
            ("--disk", limits.disk.is_some()),
        ];
        if let Some((flag, _)) = needs_proc
            .iter()
            .find(|it| it.1 && !proc_shows_every_process())
        {
            let subject = "/proc does not list every process of the sandbox";
            let recovery = format!("drop {flag}, or mount /proc without hidepid");
            return Err(SandboxError::unenforceable(
                format!("watch {flag}"),
                subject,
                recovery,
            ));
        }

        if memory.is_some() {
            answer.reason = Some("watched".into());
            answer.why = Some(format!(
                "{lack}, so memory is watched from outside, and it can pass --memory by what it takes in 10 ms"
            ));
            plan.ceilings.memory = memory;
        }
        if limits.cpu_time.is_some() {
            let mut why =
                "it is watched from outside, and can be passed by about 10 ms for each core"
                    .to_owned();
            if !answer.held {
                why += "; a brief process that nobody waits for may go uncounted";
            }
            *answer = answer.clone().except("--cpu-time", why);
        }
        if limits.disk.is_some() {
            let why = "it is watched from outside, and can be passed by what is written in 10 ms, \
                or in the time that its files take to list";
            *answer = answer.clone().except("--disk", why);
        }
        let mut watch = Watch {
            cpu_time: limits.cpu_time,
            memory,
            disk: limits.disk,
            ..Watch::default()
        };
        watch.due = Some(Instant::now() + watch.pause(Duration::ZERO));
        Ok(watch)
    }
}

fn check_ranges(limits: &Limits) -> Result<(), SandboxError> {
    let out_of_range = |action, recovery| {
        Err(SandboxError::invalid_args(
            action,
            "the limit is out of range",
            recovery,
        ))
    };
    if (limits.cpu_time).is_some_and(|it| it.is_zero() || it > LONGEST) {
        return out_of_range("limit processor time", "give --cpu-time from 1ms to a year");
    }
    match limits
        .stack
        .map(|bytes| (bytes, getrlimit(Resource::Stack).maximum))
    {
        Some((..SMALLEST_STACK, _)) => out_of_range("limit the stack", "give --stack 128K or more"),
        Some((bytes, Some(most))) if bytes > most => Err(SandboxError::unenforceable(
            "limit the stack",
            format!("your own hard limit is {}", format_size(most)),
            "lower --stack, or raise that limit, which `ulimit -Hs` shows",
        )),
        _ => Ok(()),
    }
}

fn proc_shows_every_process() -> bool {
    let mounts = std::fs::read("/proc/self/mounts").unwrap_or_default();
    let mounts = String::from_utf8_lossy(&mounts);
    let own = mounts
        .lines()
        .rfind(|line| line.split(' ').nth(1) == Some("/proc"));
    let hides =
        own.is_some_and(|it| it.contains("hidepid")) && !rustix::process::geteuid().is_root();
    !hides && std::path::Path::new("/proc/thread-self/children").exists()
}
