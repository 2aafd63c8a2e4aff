//! What the operator decides, once.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use stockade_policy::{Arm, GrantSet, Guarantee, Keep, SandboxError};

use super::arguments::grant_for;
use super::definitions::{Machine, define};
use super::{ExecTool, Operation, ToolCall};
use crate::confined::Confined;
use crate::drafts::Drafts;
use crate::drafts::SharedDraft;
use crate::run::Explanation;

type Policy = Box<dyn Fn(&ToolCall, Operation) -> Result<(), String> + Send + Sync>;

pub(super) struct Settings {
    pub allow_host: bool,
    pub allow_apply: bool,
    pub background_after: Duration,
    pub longest_run: Option<Duration>,
    pub max_output: usize,
    pub max_jobs: usize,
    policy: Option<Policy>,
}

/// What becomes of a command's writes to the workspace.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Writes {
    Impossible,
    ThrownAway,
    DraftEach,
    SharedDraft(String),
    InPlace,
}

/// The settings of an [`ExecTool`] that is yet to be made.
#[must_use]
pub struct ExecToolBuilder {
    sandbox: Confined,
    grant: GrantSet,
    settings: Settings,
}

impl ExecToolBuilder {
    pub(super) fn new(sandbox: Confined, grant: GrantSet) -> Self {
        ExecToolBuilder {
            sandbox,
            grant,
            settings: Settings {
                allow_host: false,
                allow_apply: false,
                background_after: Duration::from_secs(10),
                longest_run: None,
                max_output: 16 << 10,
                max_jobs: 128,
                policy: None,
            },
        }
    }

    /// Allows `where: host`, which no part of the grant confines.
    pub fn allow_host(mut self, allowed: bool) -> Self {
        self.settings.allow_host = allowed;
        self
    }

    /// Allows `changes` to apply drafts. It never applies sensitive files.
    pub fn allow_apply(mut self, allowed: bool) -> Self {
        self.settings.allow_apply = allowed;
        self
    }

    /// Sets how long `exec` waits before it answers with a handle. The default is ten seconds.
    pub fn background_after(mut self, patience: Duration) -> Self {
        self.settings.background_after = patience;
        self
    }

    /// Sets the time limit of each command, which a call may lower but not raise. Without one, a
    /// command has [`DEFAULT_TIMEOUT`](crate::DEFAULT_TIMEOUT) or whatever its call asks for.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.settings.longest_run = Some(limit);
        self
    }

    /// Sets how many bytes of output a result shows, both streams together. The default is 16 KiB.
    pub fn max_output(mut self, bytes: usize) -> Self {
        self.settings.max_output = bytes;
        self
    }

    /// Sets how many commands may run at once. The default is 128.
    pub fn max_jobs(mut self, count: usize) -> Self {
        self.settings.max_jobs = count;
        self
    }

    /// Has `policy` judge every call that the other settings allow. Its error tells the model how
    /// to go on, as the recovery of an `E_SANDBOX_DENIED`.
    pub fn policy(
        mut self,
        policy: impl Fn(&ToolCall, Operation) -> Result<(), String> + Send + Sync + 'static,
    ) -> Self {
        self.settings.policy = Some(Box::new(policy));
        self
    }

    /// Tries the sandbox out, and makes the tool. It is refused if every command would be.
    pub fn build(self) -> Result<ExecTool, SandboxError> {
        let (mut sandbox, grant, settings) = (self.sandbox, self.grant, self.settings);
        let native = grant_for(Arm::Program, &grant);
        #[cfg(target_os = "linux")]
        sandbox.native.share_network(&native)?;
        sandbox.native.driver.shared_draft = Some(Arc::new(SharedDraft::default()));
        let explanation = sandbox.explain(&native)?;
        let writes = Writes::under(&grant, &explanation)?;
        let machine = Machine::sample(&sandbox, &native, explanation)?;
        Ok(ExecTool {
            definitions: define(&machine, &grant, &writes, &settings),
            jobs: super::Table::new(settings.max_jobs),
            drafts: Default::default(),
            tally: Arc::default(),
            sandbox,
            grant,
            settings,
            writes,
        })
    }
}

impl fmt::Debug for ExecToolBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ExecToolBuilder").finish_non_exhaustive()
    }
}

impl Settings {
    pub fn permit(&self, call: &ToolCall, operation: Operation) -> Result<(), SandboxError> {
        let recovery = match operation {
            Operation::RunOnHost if !self.allow_host => {
                "leave `where` out, or ask the user to restart the server with --allow-host"
            }
            Operation::Apply if !self.allow_apply => {
                "ask the user to run `stockade apply` with the draft's name, or to restart the \
                 server with --allow-apply"
            }
            _ => return self.ask_policy(call, operation),
        };
        let subject = "the operator has not allowed it";
        Err(SandboxError::denied(operation.action(), subject, recovery))
    }

    fn ask_policy(&self, call: &ToolCall, operation: Operation) -> Result<(), SandboxError> {
        let verdict = (self.policy.as_ref()).map_or(Ok(()), |policy| policy(call, operation));
        let subject = "the application's policy does not allow it now";
        verdict.map_err(|recovery| SandboxError::denied(operation.action(), subject, recovery))
    }
}

impl Writes {
    fn under(grant: &GrantSet, explanation: &Explanation) -> Result<Writes, SandboxError> {
        let reason = &explanation.guarantees.get(Guarantee::Filesystem).reason;
        let in_place = reason.as_deref() == Some("written_in_place");
        Ok(match (&grant.keep, &grant.workspace) {
            (Keep::Named(name), Some(workspace)) if !in_place => {
                // This refuses a bad name now, instead of in every call.
                Drafts::of(workspace)?.has(name)?;
                match grant.read_only {
                    true => Writes::Impossible,
                    false => Writes::SharedDraft(name.clone()),
                }
            }
            (Keep::Named(name), _) => {
                return Err(SandboxError::invalid_args(
                    format!("keep draft {name}"),
                    "commands would have no copy of a workspace to write to",
                    "drop --draft, or the --write that covers the workspace",
                ));
            }
            _ if in_place => Writes::InPlace,
            _ if grant.read_only || grant.workspace.is_none() => Writes::Impossible,
            (Keep::Unnamed, _) => Writes::DraftEach,
            _ => Writes::ThrownAway,
        })
    }

    pub fn makes_drafts(&self) -> bool {
        matches!(self, Writes::DraftEach | Writes::SharedDraft(_))
    }
}
