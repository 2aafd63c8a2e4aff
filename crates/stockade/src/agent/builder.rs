//! Makes an [`ExecTool`] from its settings.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use stockade_policy::{Arm, GrantSet, Keep, SandboxError};

use super::arguments::grant_for;
use super::definitions::{Machine, define};
use super::settings::{Settings, Writes};
use super::{ExecTool, Operation, ToolCall};
use crate::boxes::BoxHandle;
use crate::confined::Confined;
use crate::drafts::SharedDraft;

/// The settings of an [`ExecTool`] that is yet to be made.
#[must_use]
pub struct ExecToolBuilder {
    sandbox: Confined,
    grant: GrantSet,
    settings: Settings,
    boxed: Option<Arc<BoxHandle>>,
}

impl ExecToolBuilder {
    pub(super) fn new(sandbox: Confined, grant: GrantSet) -> Self {
        ExecToolBuilder {
            sandbox,
            grant,
            boxed: None,
            settings: Settings {
                applies_each: false,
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

    /// Runs every command in this box, which must have been started with the tool's grant. The
    /// python arm is then refused.
    pub fn in_box(mut self, handle: BoxHandle) -> Self {
        self.grant.keep = Keep::Named(handle.name().into());
        self.boxed = Some(Arc::new(handle));
        self
    }

    /// Applies each command's changes when it exits, as [`Drafts::apply_after`] does.
    ///
    /// [`Drafts::apply_after`]: crate::Drafts::apply_after
    pub fn apply_each(mut self, applies: bool) -> Self {
        self.settings.applies_each = applies;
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
        let machine = match &self.boxed {
            Some(boxed) => Machine::in_box(boxed, &native)?,
            None => {
                #[cfg(target_os = "linux")]
                sandbox.native.share_network(&native)?;
                sandbox.native.driver.shared_draft = Some(Arc::new(SharedDraft::default()));
                Machine::sample(&sandbox, &native)?
            }
        };
        let writes = Writes::under(&grant, machine.writes_in_place)?;
        Ok(ExecTool {
            definitions: define(&machine, &grant, &writes, &settings),
            described: machine.guarantees,
            told: Default::default(),
            jobs: super::Table::new(settings.max_jobs),
            drafts: Default::default(),
            tally: Arc::default(),
            boxed: self.boxed,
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
