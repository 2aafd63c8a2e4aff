//! `exec`: starts a job, and waits a while for it.

use std::time::Duration;

use stockade_policy::{Arm, DEFAULT_TIMEOUT, SandboxError};

use crate::agent::arguments::ExecArguments;
use crate::agent::jobs::{JobSpec, Until};
use crate::agent::{ExecTool, Reply, ToolCall, host};
use crate::drafts::Drafts;
use crate::request::Sandbox;

impl ExecTool {
    pub(in crate::agent) fn exec(
        &self,
        call: &ToolCall,
        arguments: ExecArguments,
    ) -> Result<Reply, SandboxError> {
        let mut command = arguments.command();
        command.timeout = Some(self.time_limit(arguments.timeout)?);
        command.stdin = arguments.input()?;
        let (sandbox, grant) = (self.sandbox.clone(), arguments.grant(&command, &self.grant));
        if call.is_cancelled() {
            return Err(super::cancelled());
        }
        let boxed = self.boxed.clone();
        if boxed.is_some() && command.is_guest() {
            let lack = SandboxError::tool_unavailable("run Python", "a box has no python arm", "");
            return Err(with_other_arm(lack, command.arm));
        }
        let applied_to = grant
            .workspace
            .as_ref()
            .filter(|_| self.settings.applies_each);
        let drafts = applied_to.map(Drafts::of).transpose()?;
        let launch = JobSpec {
            owner: call.owner.clone(),
            what: arguments.code.what(),
            command,
            runner: Box::new(move |command| {
                let result = match (arguments.on_host, boxed) {
                    (true, _) => host::run(command, &grant),
                    (false, Some(boxed)) => boxed.run(command, &grant),
                    (false, None) => sandbox.run(command, &grant),
                };
                let mut outcome = result.map_err(|error| with_other_arm(error, command.arm))?;
                // The outcome says so if this fails.
                drafts.inspect(|it| drop(it.apply_after(&mut outcome)));
                Ok(outcome)
            }),
            max_output: self.settings.max_output,
            tally: self.tally.clone(),
        };
        let job = self.jobs.start(launch, &self.grant)?;
        if !job.wait(
            call,
            arguments.wait.unwrap_or(self.settings.background_after),
            Until::End,
        ) {
            job.abandon();
            job.await_end();
        }
        Ok(self.report(call, &job, self.settings.max_output))
    }

    fn time_limit(&self, asked: Option<Duration>) -> Result<Duration, SandboxError> {
        match (asked, self.settings.longest_run) {
            (Some(asked), Some(longest)) if asked > longest => Err(SandboxError::denied(
                format!("allow a command {} ms", asked.as_millis()),
                format!("the operator allows {} ms", longest.as_millis()),
                "lower timeout_ms, or ask the user to restart the server with a longer --timeout",
            )),
            (asked, longest) => Ok(asked.or(longest).unwrap_or(DEFAULT_TIMEOUT)),
        }
    }
}

/// Gives a missing program the recovery that a model can act on.
fn with_other_arm(error: SandboxError, arm: Arm) -> SandboxError {
    use SandboxError::{ProgramNotFound, ToolUnavailable};
    let (ProgramNotFound(refusal) | ToolUnavailable(refusal)) = &error else {
        return error;
    };
    let recovery = match arm {
        Arm::Shell => r#"use the program arm, as in {"program": {"path": "ls", "args": ["-l"]}}"#,
        Arm::Python => {
            r#"use the program arm with the machine's own Python, as in {"program": {"path": "python3", "args": ["-c", CODE]}}"#
        }
        _ => &refusal.recovery.replace("`stockade sh`", "the shell arm"),
    };
    SandboxError::tool_unavailable(&refusal.action, &refusal.subject, recovery)
}
