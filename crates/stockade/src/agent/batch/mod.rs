//! Many commands under one grant, each given as a line of JSON with `exec`'s arguments.

mod files;
mod interactor;
mod limits;
mod room;
mod streams;

use std::sync::Arc;
use std::time::Duration;

use serde::{Serialize, Serializer};
use serde_json::Value;
use stockade_policy::{Arm, GrantSet, Keep, Outcome, SandboxError};

use super::arguments::{EXEC_FIELDS, ExecArguments, grant_for};
use super::fields::{Fields, invalid};
use crate::confined::Confined;
use crate::request::{Cancellation, Command, Sandbox};
use crate::view::with_workspace;

/// Those that a line's command and its interactor each have.
const RUN_FIELDS: &[&str] = &["workspace", "files", "from", "fetch"];
const LINE_FIELDS: &[&str] = &["id", "interactor"];

type Run = (Command, GrantSet);

/// Answers lines of JSON, each with a sandbox of its own and a copy that is thrown away.
///
/// A line may choose its workspace, a draft to start from and the host's files for its streams, add
/// files to its copy and lower the limits. Nothing else in it adds to the grant. Any number of threads may call it at once: it raises the soft limit on
/// open files as they need, which commands do not inherit, and past the hard limit a line waits.
///
/// ```no_run
/// use stockade::{Batch, Cancellation, Confined, GrantSet};
///
/// let batch = Batch::new(Confined::detect(), GrantSet::new().workspace("exercise"))?;
/// let line = br#"{"id": 1, "arm": {"shell": {"text": "cat a"}}, "files": {"a": "hi"}}"#;
/// assert_eq!(batch.answer(line, &Cancellation::new()).result?.stdout_text(), "hi");
/// # Ok::<(), stockade::SandboxError>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Batch {
    sandbox: Confined,
    grant: GrantSet,
    timeout: Option<Duration>,
    max_output: Option<usize>,
    room: Arc<room::Room>,
}

/// What became of one line. It serialises as the result or the refusal, with `id` added.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct BatchAnswer {
    /// The line's own, or null if it had none that could be read.
    pub id: Value,
    /// The outcome, or why the line did not run.
    pub result: Result<Outcome, SandboxError>,
}

impl Batch {
    /// Tries the sandbox out. It is refused if nothing could run under `grant`.
    pub fn new(sandbox: Confined, grant: GrantSet) -> Result<Batch, SandboxError> {
        if let Keep::Named(name) = &grant.keep {
            let (action, subject) = (format!("keep draft {name}"), "a batch keeps no drafts");
            return Err(SandboxError::invalid_args(action, subject, "drop --draft"));
        }
        let mut tried = grant_for(Arm::Program, &grant);
        if let Err(refusal) = sandbox.explain(&tried) {
            // A guest's runtime limits its memory on any machine.
            let has_guests = sandbox.has_wasi_runtime(grant.workspace.as_deref());
            let is_lack = matches!(refusal, SandboxError::Unenforceable(_));
            if !is_lack || !has_guests || tried.limits.memory.take().is_none() {
                return Err(refusal);
            }
            sandbox.explain(&tried)?;
        }
        Ok(Batch {
            sandbox,
            grant: grant.keep(Keep::Nothing),
            timeout: None,
            max_output: None,
            room: Arc::default(),
        })
    }

    /// Sets each line's time limit, which it may lower but not raise. Without one, a line has
    /// [`DEFAULT_TIMEOUT`](crate::DEFAULT_TIMEOUT) or whatever it asks for.
    pub fn timeout(mut self, limit: impl Into<Option<Duration>>) -> Self {
        self.timeout = limit.into();
        self
    }

    /// Sets how many bytes of each stream are kept, which a line may lower but not raise.
    pub fn max_output(mut self, bytes: usize) -> Self {
        self.max_output = Some(bytes);
        self
    }

    /// Runs one line to its end. A bad line, and even a panic, comes back as its refusal.
    pub fn answer(&self, line: &[u8], cancellation: &Cancellation) -> BatchAnswer {
        let line = match serde_json::from_slice::<Value>(line) {
            Ok(line) => line,
            Err(error) => return BatchAnswer::refusal(&Value::Null, not_json(&error)),
        };

        BatchAnswer {
            id: as_id(&line["id"]).cloned().unwrap_or_default(),
            result: super::catching(|| self.run(&line, cancellation)),
        }
    }

    fn run(&self, line: &Value, cancellation: &Cancellation) -> Result<Outcome, SandboxError> {
        let known = [
            LINE_FIELDS,
            EXEC_FIELDS,
            RUN_FIELDS,
            streams::FIELDS,
            limits::FIELDS,
        ];
        let fields = Fields::of(line, &known.concat())?;
        let wanted = "a string, or a whole number that fits in 64 bits";
        if fields.read("id", wanted, as_id)?.is_none() {
            return Err(invalid("`id` is missing", format!("add it, as {wanted}")));
        }
        let (command, grant) = self.read_run(&fields, &self.grant, cancellation)?;
        let other = self.read_interactor(&fields, (&command, &grant), cancellation)?;
        let command = streams::connect(&fields, command, &grant)?;
        let _seat = (self.room).enter(&grant, 1 + u64::from(other.is_some()), cancellation);
        match other {
            Some(other) => self.interact((command, grant), other),
            None => self.sandbox.run(&command, &grant),
        }
    }

    /// The command that `fields` describe, and its part of `grant`.
    fn read_run(
        &self,
        fields: &Fields<'_>,
        grant: &GrantSet,
        cancellation: &Cancellation,
    ) -> Result<Run, SandboxError> {
        let arguments = ExecArguments::read(fields)?;
        if arguments.on_host {
            let subject = "every line of a batch is confined";
            return Err(SandboxError::denied(
                "run on the host",
                subject,
                "leave `where` out",
            ));
        }
        let mut command = arguments.command().cancellation(cancellation);
        command.stdin = arguments.input()?;
        let mut grant = arguments.grant(&command, grant);
        self.limit(fields, arguments.timeout, &mut command, &mut grant.limits)?;
        let named = |value| Value::as_str(value).filter(|path| !path.is_empty());
        if let Some(workspace) = fields.read("workspace", "the path of a directory", named)? {
            grant = with_workspace(&grant, workspace.as_ref())?;
        }
        grant.files.extend(files::read(fields)?);
        grant.from = fields.text("from")?.map(Into::into).or(grant.from);
        let command = (fields.texts("fetch")?.into_iter()).fold(command, Command::fetch);
        crate::request::admit(&command, &grant).map(|()| (command, grant))
    }
}

impl BatchAnswer {
    /// The answer to a line that its reader turned away.
    pub fn refusal(id: &Value, error: SandboxError) -> BatchAnswer {
        BatchAnswer {
            id: as_id(id).cloned().unwrap_or_default(),
            result: Err(error),
        }
    }
}

/// Any other number might come back as a different one.
fn as_id(value: &Value) -> Option<&Value> {
    (value.is_string() || value.is_i64() || value.is_u64()).then_some(value)
}

fn not_json(error: &serde_json::Error) -> SandboxError {
    let cause = error.to_string();
    let cause = cause.split(" at line ").next().unwrap_or_default();
    SandboxError::invalid_args(
        "read the line",
        format!("it is not JSON: {cause} at column {}", error.column()),
        "write one whole object on each line, in UTF-8, as `jq -c` does",
    )
}

impl Serialize for BatchAnswer {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Document<'a> {
            id: &'a Value,
            #[serde(flatten)]
            outcome: Option<&'a Outcome>,
            #[serde(flatten)]
            refusal: Option<&'a SandboxError>,
        }
        let document = Document {
            id: &self.id,
            outcome: self.result.as_ref().ok(),
            refusal: self.result.as_ref().err(),
        };
        document.serialize(serializer)
    }
}
