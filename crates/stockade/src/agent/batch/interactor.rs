//! A line's `interactor`: a second command, whose input and output are the first one's crossed.

use std::time::Duration;

use stockade_policy::{GrantSet, Outcome, SandboxError};

use super::{Batch, RUN_FIELDS, Run, limits};
use crate::agent::fields::Fields;
use crate::request::{Cancellation, Command};

const OWN_FIELDS: &[&str] = &["arm", "cwd", "env", "timeout_ms"];
/// When each waits for the other, it is the submission that runs out of time.
const OUTLASTS: Duration = Duration::from_secs(2);

impl Batch {
    /// Of the line's own fields it takes the workspace and the time limit, unless it has its own.
    pub(super) fn read_interactor(
        &self,
        line: &Fields<'_>,
        (first, its_grant): (&Command, &GrantSet),
        cancellation: &Cancellation,
    ) -> Result<Option<Run>, SandboxError> {
        let known = [OWN_FIELDS, RUN_FIELDS, limits::FIELDS].concat();
        let Some(fields) = line.object("interactor", &known)? else {
            return Ok(None);
        };
        let mut base = self.grant.clone();
        // What the submission built must not get to run beside the answers.
        base.from = None;
        if let (None, Some(_), Some(workspace)) = (
            fields.text("workspace")?,
            line.text("workspace")?,
            &its_grant.workspace,
        ) {
            base = crate::view::with_workspace(&base, workspace)?;
        }
        let (mut command, grant) = self.read_run(&fields, &base, cancellation)?;
        if fields.milliseconds("timeout_ms", 1)?.is_none() {
            command.timeout = first.timeout.map(|it| it.saturating_add(OUTLASTS));
        }
        Ok(Some((command, grant)))
    }

    /// The two hold the pipes themselves, so nothing of Stockade's lies in a round trip.
    #[cfg(unix)]
    pub(super) fn interact(&self, first: Run, second: Run) -> Result<Outcome, SandboxError> {
        use std::sync::{Arc, Mutex};
        use std::{io, thread};

        use crate::base::refusals::no_streams;
        use crate::request::Sandbox;

        // Each command is dropped with its run, so that one that is refused closes its ends too.
        let run = |(mut command, grant): Run, input: io::PipeReader, output: io::PipeWriter| {
            command.wires = Some(Arc::new(Mutex::new(Some([input.into(), output.into()]))));
            command = command.stdin([]);
            crate::agent::catching(|| self.sandbox.run(&command, &grant))
        };
        let (there, back) = (
            io::pipe().map_err(no_streams)?,
            io::pipe().map_err(no_streams)?,
        );
        thread::scope(|scope| {
            let other = thread::Builder::new().spawn_scoped(scope, || run(second, there.0, back.1));
            let other = other.map_err(no_streams)?;
            let outcome = run(first, back.0, there.1);
            let other = other
                .join()
                .map_err(|_| no_streams(io::ErrorKind::Other.into()))?;
            let mut outcome = outcome?;
            outcome.interactor = Some(other?.into());
            Ok(outcome)
        })
    }

    #[cfg(not(unix))]
    pub(super) fn interact(&self, _: Run, _: Run) -> Result<Outcome, SandboxError> {
        let subject = "on Windows two commands cannot share pipes";
        Err(SandboxError::unenforceable(
            "start an interactor",
            subject,
            "run Stockade in WSL 2",
        ))
    }
}
