//! What goes into a call, and what comes out.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use crate::request::Cancellation;

type Progress = Arc<dyn Fn(Duration, &str) + Send + Sync>;

/// One call by a model to one of an [`ExecTool`](crate::ExecTool)'s tools.
#[derive(Clone)]
#[must_use]
pub struct ToolCall {
    pub(super) name: String,
    pub(super) arguments: Value,
    pub(super) owner: String,
    pub(super) is_compact: bool,
    pub(super) cancellation: Option<Cancellation>,
    pub(super) progress: Option<Progress>,
}

impl ToolCall {
    /// A call to the tool `name`, with the arguments as the model wrote them.
    pub fn new(name: impl Into<String>, arguments: Value) -> Self {
        ToolCall {
            name: name.into(),
            arguments,
            owner: String::new(),
            is_compact: false,
            cancellation: None,
            progress: None,
        }
    }

    /// Says which agent is calling, where several share the tool. Each sees only its own jobs and
    /// unnamed drafts. The default is the empty name.
    pub fn owner(mut self, owner: impl Into<String>) -> Self {
        self.owner = owner.into();
        self
    }

    /// Keeps from [`ToolResult::text`] what the model has been told already, by the tool's
    /// description or by the last result.
    pub fn compact(mut self, is_compact: bool) -> Self {
        self.is_compact = is_compact;
        self
    }

    /// Lets another thread give the call up. That ends the command of an `exec` that has not
    /// answered yet; a job that was only being waited for goes on.
    pub fn cancellation(mut self, cancellation: &Cancellation) -> Self {
        self.cancellation = Some(cancellation.clone());
        self
    }

    /// Has the calling thread tell `observer`, once a second, how long it has waited and what the
    /// command last printed.
    pub fn progress(mut self, observer: impl Fn(Duration, &str) + Send + Sync + 'static) -> Self {
        self.progress = Some(Arc::new(observer));
        self
    }

    /// The tool's name.
    pub fn get_name(&self) -> &str {
        &self.name
    }

    /// The arguments.
    pub fn get_arguments(&self) -> &Value {
        &self.arguments
    }

    /// The owner.
    pub fn get_owner(&self) -> &str {
        &self.owner
    }

    pub(super) fn is_cancelled(&self) -> bool {
        (self.cancellation.as_ref()).is_some_and(Cancellation::is_cancelled)
    }
}

impl fmt::Debug for ToolCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("ToolCall"))
            .field("name", &self.name)
            .field("arguments", &self.arguments)
            .field("owner", &self.owner)
            .finish_non_exhaustive()
    }
}

/// What a call would do, for an embedder's policy to judge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Operation {
    /// Run a command in the sandbox.
    RunInSandbox,
    /// Run a command on the host.
    RunOnHost,
    /// Type on a job's terminal.
    WriteToJob,
    /// End a job.
    KillJob,
    /// Wait for a job, list jobs or drafts, or show a diff.
    Look,
    /// Move a draft's changes into the real tree.
    Apply,
    /// Remove a draft.
    Discard,
}

impl Operation {
    /// Whether it can make code run. Typing can: the job may be a shell.
    pub fn executes(self) -> bool {
        use Operation::*;
        matches!(self, RunInSandbox | RunOnHost | WriteToJob)
    }

    pub(super) fn action(self) -> &'static str {
        match self {
            Operation::RunInSandbox => "run a command",
            Operation::RunOnHost => "run a command on the host",
            Operation::WriteToJob => "write to a job",
            Operation::KillJob => "kill a job",
            Operation::Look => "look at jobs or changes",
            Operation::Apply => "apply a draft",
            Operation::Discard => "discard a draft",
        }
    }
}

/// The answer to a call, in two forms. Either alone tells a model all that it needs.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ToolResult {
    /// An object that follows the tool's output schema: the result JSON, or the refusal JSON.
    pub structured: Value,
    /// The same as compact text.
    pub text: String,
    /// Whether the call was refused or failed. A command that ran and failed is no such error.
    pub is_error: bool,
}
