//! `job`: waits for, types to, kills and lists the commands that outlasted their call.

use std::time::{Duration, Instant};

use serde_json::json;
use stockade_policy::SandboxError;

use crate::agent::arguments::{JobArguments, USUAL_WAIT};
use crate::agent::jobs::{Job, Until, Watch};
use crate::agent::report::{headline, outcome_of};
use crate::agent::{ExecTool, Reply, ToolCall};

/// How long a `write` waits if the job prints nothing, or never pauses.
const USUAL_WAIT_FOR_ANSWER: Duration = Duration::from_secs(5);

impl ExecTool {
    pub(in crate::agent) fn job(
        &self,
        call: &ToolCall,
        arguments: JobArguments,
    ) -> Result<Reply, SandboxError> {
        let find = |handle: &str| self.jobs.watch(&call.owner, handle);
        match arguments {
            JobArguments::Wait { handle, timeout } => {
                let limit = timeout.unwrap_or(USUAL_WAIT);
                self.follow(call, &find(&handle)?, limit, Until::End)
            }
            JobArguments::Write {
                handle,
                text,
                timeout,
            } => {
                let (job, typed) = (find(&handle)?, Instant::now());
                type_on(&job, &text)?;
                match timeout {
                    Some(limit) => self.follow(call, &job, limit, Until::End),
                    None => {
                        self.follow(call, &job, USUAL_WAIT_FOR_ANSWER, Until::PauseAfter(typed))
                    }
                }
            }
            JobArguments::Kill { handle } => {
                let job = find(&handle)?;
                job.kill();
                self.follow(call, &job, Duration::MAX, Until::End)
            }
            JobArguments::List => Ok(self.list_jobs(&call.owner)),
        }
    }

    fn follow(
        &self,
        call: &ToolCall,
        job: &Watch,
        limit: Duration,
        until: Until,
    ) -> Result<Reply, SandboxError> {
        match job.wait(call, limit, until) {
            true => Ok(self.report(call, job, self.settings.max_output)),
            false => Err(super::cancelled()),
        }
    }

    fn list_jobs(&self, owner: &str) -> Reply {
        let jobs = self.jobs.list(owner);
        let mut reply = Reply::new((), &format!("jobs: {}", jobs.len()));
        let mut entries = Vec::new();
        for job in &jobs {
            // One that failed to start is about to be attached, with the reason.
            let Ok(outcome) = outcome_of(job, job.ending().as_ref()) else {
                continue;
            };
            let state = headline(job, &outcome, None);
            reply.remark(&format!("{} ({}): {state}", job.handle, job.what));
            let mut entry = json!(outcome.status);
            entry["handle"] = json!(job.handle);
            entry["what"] = json!(job.what);
            entry["tty"] = json!(job.on_terminal);
            entry["wall_ms"] = json!(outcome.usage.wall_ms);
            entries.push(entry);
        }
        reply.set("jobs", entries);
        reply
    }
}

fn type_on(job: &Job, text: &str) -> Result<(), SandboxError> {
    let action = format!("write to {}", job.handle);
    match job.keyboard() {
        Some(keyboard) => keyboard.press(text.as_bytes()),
        None if job.on_terminal => Err(SandboxError::conflict(
            action,
            "it has ended",
            "start the command again",
        )),
        None => Err(SandboxError::invalid_args(
            action,
            "it has no terminal, and its input is closed",
            "start it again with `tty: true`, or give all of its input as `stdin`",
        )),
    }
}
