//! What a result says of a job.

use std::sync::Arc;

use serde_json::json;
use stockade_policy::summary::{Lapses, of_denials};
use stockade_policy::{Assurance, Assurances, Changes, Outcome, SandboxError, Status};

use super::jobs::{Ending, Job};
use super::output::Excerpt;
use super::{ExecTool, FailureClass, Reply, ToolCall, Writes};
use crate::base::sync::lock;
use crate::boxes::BoxHandle;

const PATHS_NAMED: usize = 10;

impl ExecTool {
    /// The job as it is now, with the output that is new, in at most `room` bytes.
    pub(super) fn report(&self, call: &ToolCall, job: &Job, room: usize) -> Reply {
        let (output, ending) = job.take_news(room);
        let class = ending.as_ref().and_then(|ending| ending.class);
        let mut reply = match &outcome_of(job, ending.as_ref()) {
            Ok(outcome) => {
                let mut reply = Reply::new(outcome, &headline(job, outcome, class));
                add_output(&mut reply, &output);
                self.add_advice(&mut reply, job, outcome, call.is_compact);
                if let (Some(draft), Some(ending)) = (&outcome.changes.draft, &ending) {
                    let has_edits = outcome.changes.edits().is_some();
                    self.drafts
                        .record(&job.owner, draft, job.began..ending.at, has_edits);
                }
                reply
            }
            Err(error) => Reply::refusal(error),
        };
        if let Some(interpreter) = job.interpreter() {
            reply.set("interpreter", interpreter);
            reply.set("failure_class", class);
        }
        if job.is_known() {
            reply.set("handle", &job.handle);
            reply.set("what", &job.what);
            reply.introduce(&format!("{} ({}): ", job.handle, job.what));
        }
        reply
    }

    fn add_advice(&self, reply: &mut Reply, job: &Job, outcome: &Outcome, is_compact: bool) {
        let limit = job.timeout.unwrap_or_default();
        match outcome.status {
            Status::Backgrounded { .. } => reply.note(&format!(
                "it goes on for up to {} s in all, and its end will come with a later result; with \
                 the job tool you can wait for it{} or kill it",
                limit.as_secs_f64(),
                if job.on_terminal { ", write to it" } else { "" },
            )),
            Status::TimedOut if self.settings.longest_run == Some(limit) => {
                reply.note("that is the longest that the operator allows");
            }
            Status::TimedOut => reply.note("allow it longer with timeout_ms"),
            _ => {}
        }
        let stop = |it: &Arc<BoxHandle>| format!("running `stockade stop {}` and ", it.name());
        let first = self.boxed.as_ref().map(stop).unwrap_or_default();
        let allow = format!("the user can allow it by {first}restarting the server with");
        let widen = |it: &Arc<BoxHandle>| {
            format!("the user can allow it with stockade allow {}", it.name())
        };
        let widen = self.boxed.as_ref().map_or(allow.clone(), widen);
        (of_denials(outcome, &allow, &widen).iter()).for_each(|line| reply.remark(line));
        let changes = &outcome.changes;
        if let Some(applied) = outcome.applied.as_ref().filter(|it| it.total() > 0) {
            reply.note(&format!("applied to the real tree: {}", summary(applied)));
        } else if is_compact {
            self.briefly(&job.owner, changes)
                .iter()
                .for_each(|it| reply.note(it));
        } else if changes.total() > changes.caches() && !changes.were_told {
            reply.note(&self.describe(changes));
        }
        let notes = outcome.notes.iter().chain(&changes.notes);
        notes.for_each(|note| reply.remark(note));
        let is_known = |(axis, answer): (_, &Assurance)| answer.held || !self.described.holds(axis);
        let is_described = is_compact && outcome.guarantees.iter().all(is_known);
        if let Some(line) = self
            .not_held(outcome)
            .filter(|_| !is_described && (!is_compact || outcome.backend != "pending"))
        {
            reply.remark(&line);
        }
    }

    /// The description says what becomes of a draft, and the changes tool what is in one.
    fn briefly(&self, owner: &str, changes: &Changes) -> Option<String> {
        let ignored = changes.ignored - changes.caches();
        let counts = changes
            .edits()
            .or((ignored > 0).then(|| format!("{ignored} git-ignored")))?;
        match (&changes.draft, &self.writes) {
            (None, _) => Some(format!("thrown away: {counts}")),
            (Some(_), Writes::SharedDraft(_)) => {
                let last = lock(&self.told).insert(owner.into(), changes.edits());
                let is_news = last != Some(changes.edits());
                is_news.then(|| format!("draft: {counts}"))
            }
            (Some(id), _) => Some(format!("in draft {id} only: {counts}")),
        }
    }

    /// One line for the axes that did not hold. No waiver covers a command on the host.
    fn not_held(&self, outcome: &Outcome) -> Option<String> {
        let is_confined = outcome.backend != "host" && outcome.backend != "pending";
        let waived = Vec::from_iter(
            self.sandbox
                .native
                .driver
                .requirements
                .waived
                .iter()
                .copied(),
        );
        let mut lapses = Lapses::default();
        lapses.add(&outcome.guarantees, |axis| {
            is_confined && waived.contains(&axis)
        });
        let line = format!("not guaranteed: {}", lapses.reasons()?);
        let (flag, setting) = (lapses.flag(), lapses.setting(&waived));
        Some(match is_confined {
            true => format!(
                "{line}; the user can accept that with {flag}, or with {setting} in Stockade's config.toml"
            ),
            false => line,
        })
    }

    fn describe(&self, changes: &Changes) -> String {
        let summary = summary(changes);
        match (&changes.draft, &self.writes) {
            (None, _) => format!("{summary}, on a copy that was thrown away"),
            (Some(name), Writes::SharedDraft(_)) => {
                format!("draft {name} so far, not yet in the real tree: {summary}")
            }
            (Some(id), _) if changes.edits().is_none() => {
                let count = changes.ignored - changes.caches();
                format!(
                    "{count} git-ignored, in draft {id} only: your next command will not have them"
                )
            }
            (Some(id), _) => format!(
                "{summary}, in draft {id} only: the real tree and your next command will not have \
                 these changes until {}",
                match self.settings.allow_apply {
                    true => "you apply it with the changes tool".into(),
                    false => format!("the user runs `stockade apply {id}`"),
                }
            ),
        }
    }
}

/// A job that still runs has the outcome that it started with.
pub(super) fn outcome_of(job: &Job, ending: Option<&Ending>) -> Result<Outcome, SandboxError> {
    if let Some(ending) = ending {
        return ending.result.clone();
    }
    let handle = job.handle.clone();
    let unknown = Assurances::none("not_started", "it has yet to start");
    let mut outcome = Outcome::new("pending", Status::Backgrounded { handle }, unknown);
    if let Some(started) = job.started.get() {
        outcome.backend = started.backend.into();
        outcome.guarantees = started.guarantees.clone();
        outcome.env = started.env.clone();
    }
    outcome.arm = job.arm;
    outcome.usage.wall_ms = Some(job.began.elapsed().as_millis() as u64);
    Ok(outcome)
}

/// Such as "exit 2 (bash, syntax, 5 ms)".
pub(super) fn headline(job: &Job, outcome: &Outcome, class: Option<FailureClass>) -> String {
    let word = |value: serde_json::Value| value.as_str().map(String::from);
    let status = match &outcome.status {
        Status::Exited { exit_code } => format!("exit {exit_code}"),
        Status::Signalled { signal } => format!("killed by signal {signal}"),
        Status::Trap { message } => format!("trap: {message}"),
        other => word(json!(other)["status"].take()).unwrap_or_default(),
    };
    let details = [
        job.interpreter().map(String::from),
        word(json!(class)),
        outcome.usage.wall_ms.map(|ms| format!("{ms} ms")),
    ];
    let details: Vec<String> = details.into_iter().flatten().collect();
    format!("{status} ({})", details.join(", "))
}

fn add_output(reply: &mut Reply, [stdout, stderr]: &[Excerpt; 2]) {
    reply.set("stdout", stdout.text());
    reply.set("stderr", stderr.text());
    let dropped = json!({"stdout": stdout.dropped(), "stderr": stderr.dropped()});
    reply.set("truncated", dropped);
    reply.show(&stdout.marked());
    if stderr.len() > 0 || stderr.dropped() > 0 {
        reply.remark("stderr");
        reply.show(&stderr.marked());
    }
    if stdout.dropped() + stderr.dropped() > 0 {
        reply.note("the middle of the output was left out; narrow it with grep, head or tail");
    }
}

/// Such as "1 added, 1 modified (a.rs, b.rs)".
pub(super) fn summary(changes: &Changes) -> String {
    let named = changes.paths.iter().take(PATHS_NAMED);
    let mut paths: Vec<_> = named.map(|it| format!("{:.200}", it.path)).collect();
    if changes.total() > paths.len() as u64 {
        paths.push("…".into());
    }
    format!("{} ({})", changes.counts(), paths.join(", "))
}
