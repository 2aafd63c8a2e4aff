//! The tools that an agent runs commands with.
//!
//! ```text
//! caller's thread   call ─ arguments ─ policy ─ tools/{exec,job,changes} ─ reply
//!                                                  │ waits on
//! a thread a job    jobs/job ─ `Confined::run` or `host` ─ output/
//! ```

mod arguments;
mod batch;
mod builder;
mod call;
mod definitions;
mod failure;
mod fields;
mod host;
mod jobs;
mod open_files;
mod output;
mod reply;
mod report;
mod schemas;
mod settings;
mod tools;

use std::collections::HashMap;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};

use stockade_policy::{Assurances, GrantSet, SandboxError};

use crate::base::sync::lock;
use crate::boxes::BoxHandle;
use crate::confined::Confined;
use arguments::Request;
pub use batch::{Batch, BatchAnswer};
pub use builder::ExecToolBuilder;
pub use call::{Operation, ToolCall, ToolResult};
pub use definitions::ToolDefinition;
pub use failure::{FailureClass, ShellTally};
use jobs::Table;
use reply::Reply;
use settings::{Settings, Writes};
use tools::KnownDrafts;

/// Gives an agent the `exec`, `job` and `changes` tools, as JSON in and JSON and text out.
///
/// Any number of threads may call it at once. Dropping it ends its jobs.
///
/// ```no_run
/// use serde_json::json;
/// use stockade::{Confined, ExecTool, GrantSet, Keep, ToolCall};
///
/// let grant = GrantSet::new().workspace("project").keep(Keep::Unnamed);
/// let tool = ExecTool::builder(Confined::detect(), grant).build()?;
/// let call = ToolCall::new("exec", json!({"arm": {"shell": {"text": "make check"}}}));
/// println!("{}", tool.call(&call).text);
/// # Ok::<(), stockade::SandboxError>(())
/// ```
pub struct ExecTool {
    sandbox: Confined,
    boxed: Option<Arc<BoxHandle>>,
    grant: GrantSet,
    settings: Settings,
    writes: Writes,
    definitions: Vec<ToolDefinition>,
    /// What their descriptions say of the guarantees.
    described: Assurances,
    /// The shared draft's counts of edits when each owner was last told.
    told: Mutex<HashMap<String, Option<String>>>,
    jobs: Table,
    drafts: KnownDrafts,
    tally: Arc<Mutex<ShellTally>>,
}

impl ExecTool {
    /// Starts to describe a tool whose commands run in `sandbox` under `grant`. They may start any
    /// program that they can see, and [`GrantSet::keep`] says what becomes of their writes.
    pub fn builder(sandbox: Confined, grant: GrantSet) -> ExecToolBuilder {
        ExecToolBuilder::new(sandbox, grant)
    }

    /// The tools to offer a model, described for this machine and this grant.
    pub fn definitions(&self) -> &[ToolDefinition] {
        &self.definitions
    }

    /// Carries out one call. A refusal, and even a panic, comes back as a result.
    pub fn call(&self, call: &ToolCall) -> ToolResult {
        let answered = catching(|| self.answer(call));
        let mut reply = answered.unwrap_or_else(|refusal| Reply::refusal(&refusal));
        // Nobody reads the answer to a cancelled call, so the news waits for the next.
        if !call.is_cancelled() {
            let finished = self.jobs.collect_finished(&call.owner, reply.handle());
            let room = self.settings.max_output / finished.len().max(1);
            reply.attach(finished.iter().map(|job| self.report(call, job, room)));
        }
        reply.into()
    }

    /// Ends and forgets one owner's jobs, and returns when their processes and copies are gone.
    pub fn end_jobs(&self, owner: &str) {
        self.jobs.end_those_of(owner);
        self.drafts.forget(owner);
        lock(&self.told).remove(owner);
    }

    /// Ends every job, as dropping the tool does, and refuses commands from now on.
    pub fn close(&self) {
        self.jobs.close();
    }

    /// How the shell lines that have ended so far went.
    pub fn shell_tally(&self) -> ShellTally {
        lock(&self.tally).clone()
    }

    fn answer(&self, call: &ToolCall) -> Result<Reply, SandboxError> {
        let request = Request::read(&call.name, &call.arguments)?;
        self.settings.permit(call, request.operation())?;
        match request {
            Request::Exec(arguments) => self.exec(call, arguments),
            Request::Job(arguments) => self.job(call, arguments),
            Request::Changes(arguments) => self.changes(call, arguments),
        }
    }
}

impl Drop for ExecTool {
    fn drop(&mut self) {
        self.close();
    }
}

impl fmt::Debug for ExecTool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ExecTool").finish_non_exhaustive()
    }
}

/// Turns a panic into a refusal.
fn catching<T>(work: impl FnOnce() -> Result<T, SandboxError>) -> Result<T, SandboxError> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        Err(SandboxError::setup(
            "finish the call",
            "it met an internal error",
            "check whether it took effect before you repeat it; other calls still work",
        ))
    })
}
