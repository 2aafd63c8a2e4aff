use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize, Serializer};

use crate::{Assurances, Captured, Changes, Denial, Executed, Runner, SCHEMA, SecretInfo};

/// The form in which a command was given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Arm {
    /// A program and its arguments.
    #[default]
    Program,
    /// A line for a shell.
    Shell,
    /// Python source for the guest interpreter.
    Python,
    /// A WebAssembly module.
    Wasm,
}

/// How a run ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// The command exited.
    Exited {
        /// Its exit code.
        exit_code: i32,
    },
    /// A signal ended the command.
    Signalled {
        /// The signal's number.
        signal: i32,
    },
    /// The time limit passed.
    TimedOut,
    /// The kernel or the runtime refused it more memory.
    OutOfMemory,
    /// It passed its limit on the disk, or was about to fill it.
    DiskFull,
    /// The caller cancelled it, or Stockade stopped it to keep a guarantee.
    Cancelled,
    /// A guest used all of its fuel.
    FuelExhausted,
    /// A guest trapped.
    Trap {
        /// The runtime's description of the trap.
        message: String,
    },
    /// It has not ended: it goes on as a job of the exec tool.
    Backgrounded {
        /// The job's name.
        handle: String,
    },
    /// It used more processor time than its limit.
    CpuTimeExceeded,
    /// It wrote more output than its limit.
    OutputExceeded,
}

impl Status {
    /// The status that the command line exits with. It is 0 only after an exit with code 0.
    pub fn exit_status(&self) -> u8 {
        match self {
            Status::Exited { exit_code } => u8::try_from(*exit_code).unwrap_or(u8::MAX),
            Status::Signalled { signal } => 128 | *signal as u8,
            Status::TimedOut | Status::FuelExhausted | Status::CpuTimeExceeded => 124,
            Status::OutOfMemory | Status::DiskFull | Status::OutputExceeded => 137,
            Status::Cancelled => 130,
            Status::Trap { .. } => 134,
            Status::Backgrounded { .. } => 125,
        }
    }
}

/// What a run used. `None` was not measured.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Usage {
    /// Elapsed time.
    pub wall_ms: Option<u64>,
    /// Processor time of the whole tree.
    pub cpu_ms: Option<u64>,
    /// The most memory that the whole tree held, file cache included.
    pub peak_memory_bytes: Option<u64>,
    /// The same without file cache.
    pub peak_rss_bytes: Option<u64>,
    /// The fuel that a guest burnt. The JSON has it only where it was measured.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fuel: Option<u64>,
}

/// The result of a command that ran. It serialises as the result JSON.
///
/// Another implementation of `Sandbox` starts from [`Outcome::new`] and sets fields.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outcome {
    /// The form in which the command was given.
    pub arm: Arm,
    /// The name of the backend that ran it.
    pub backend: String,
    /// How it ended.
    pub status: Status,
    /// Its standard output, if that was captured.
    pub stdout: Option<Captured>,
    /// Its standard error, if that was captured.
    pub stderr: Option<Captured>,
    /// What it used.
    pub usage: Usage,
    /// What held for this run.
    pub guarantees: Assurances,
    /// The names of the variables that it was given.
    pub env: Vec<String>,
    /// What it wrote to its copy of the workspace.
    pub changes: Changes,
    /// What was then applied to the real tree, if that was asked for and done.
    pub applied: Option<Changes>,
    /// What it was refused. Each entry is true, but the list may be incomplete.
    pub denials: Vec<Denial>,
    /// The granted destinations that it connected to, as `HOST:PORT`.
    pub destinations: Vec<String>,
    /// The secrets that it could use.
    pub secrets: Vec<SecretInfo>,
    /// The destinations that the user had allowed by its end, beyond the grant.
    pub allowed: Vec<String>,
    /// The program that was given it to run, if one was.
    pub runner: Option<Runner>,
    /// Every program that it executed, if it was traced.
    pub programs: Option<Vec<Executed>>,
    /// The files that were fetched, by their paths in the workspace, if any were asked for.
    pub files: Option<BTreeMap<String, Vec<u8>>>,
    /// In a batch, the outcome of the command that it talked to.
    pub interactor: Option<Box<Outcome>>,
    /// Sentences about the run that the user should see.
    pub notes: Vec<String>,
}

impl Outcome {
    /// An outcome with nothing captured, measured, changed or denied.
    pub fn new(backend: impl Into<String>, status: Status, guarantees: Assurances) -> Self {
        Outcome {
            arm: Arm::default(),
            backend: backend.into(),
            status,
            stdout: None,
            stderr: None,
            usage: Usage::default(),
            guarantees,
            env: Vec::new(),
            changes: Changes::default(),
            applied: None,
            denials: Vec::new(),
            destinations: Vec::new(),
            secrets: Vec::new(),
            allowed: Vec::new(),
            runner: None,
            programs: None,
            files: None,
            interactor: None,
            notes: Vec::new(),
        }
    }

    /// The exit code, if the command exited.
    pub fn exit_code(&self) -> Option<i32> {
        match self.status {
            Status::Exited { exit_code } => Some(exit_code),
            _ => None,
        }
    }

    /// Whether the command exited with code 0.
    pub fn success(&self) -> bool {
        self.exit_code() == Some(0)
    }

    /// Captured standard output as text; empty if it was not captured.
    pub fn stdout_text(&self) -> String {
        self.stdout.as_ref().map(Captured::text).unwrap_or_default()
    }

    /// Captured standard error as text; empty if it was not captured.
    pub fn stderr_text(&self) -> String {
        self.stderr.as_ref().map(Captured::text).unwrap_or_default()
    }

    /// The sentence that says what held.
    pub fn statement(&self) -> String {
        self.guarantees.statement(&self.backend)
    }
}

#[derive(Serialize)]
struct Document<'a> {
    schema: u32,
    arm: Arm,
    backend: &'a str,
    #[serde(flatten)]
    status: &'a Status,
    stdout: Option<String>,
    stderr: Option<String>,
    truncated: Truncated,
    usage: Usage,
    guarantees: &'a Assurances,
    statement: String,
    env: &'a [String],
    changes: &'a Changes,
    #[serde(skip_serializing_if = "Option::is_none")]
    applied: &'a Option<Changes>,
    denials: &'a [Denial],
    destinations: &'a [String],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    secrets: &'a [SecretInfo],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    allowed: &'a [String],
    runner: &'a Option<Runner>,
    programs: &'a Option<Vec<Executed>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    files: Option<BTreeMap<&'a str, Contents<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    interactor: Option<&'a Outcome>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    notes: &'a [String],
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Contents<'a> {
    Text(&'a str),
    Base64(String),
}

impl Contents<'_> {
    fn of(bytes: &[u8]) -> Contents<'_> {
        let encoded = |_| Contents::Base64(BASE64_STANDARD.encode(bytes));
        str::from_utf8(bytes).map_or_else(encoded, Contents::Text)
    }
}

#[derive(Serialize)]
struct Truncated {
    stdout: Option<u64>,
    stderr: Option<u64>,
}

impl Serialize for Outcome {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (stdout, stderr) = (self.stdout.as_ref(), self.stderr.as_ref());
        Document {
            schema: SCHEMA,
            arm: self.arm,
            backend: &self.backend,
            status: &self.status,
            stdout: stdout.map(Captured::text),
            stderr: stderr.map(Captured::text),
            truncated: Truncated {
                stdout: stdout.map(|kept| kept.dropped),
                stderr: stderr.map(|kept| kept.dropped),
            },
            usage: self.usage,
            guarantees: &self.guarantees,
            statement: self.statement(),
            env: &self.env,
            changes: &self.changes,
            applied: &self.applied,
            denials: &self.denials,
            destinations: &self.destinations,
            secrets: &self.secrets,
            allowed: &self.allowed,
            runner: &self.runner,
            programs: &self.programs,
            files: (self.files.as_ref())
                .map(|all| all.iter().map(|it| (&**it.0, Contents::of(it.1))).collect()),
            interactor: self.interactor.as_deref(),
            notes: &self.notes,
        }
        .serialize(serializer)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn document(status: Status) -> Value {
        let mut outcome = Outcome::new("test", status, Assurances::none("off", "switched off"));
        outcome.stdout = Some(b"hi".to_vec().into());
        serde_json::to_value(outcome).unwrap()
    }

    #[test]
    fn a_status_brings_only_its_own_field() {
        let exited = document(Status::Exited { exit_code: 3 });
        assert_eq!(exited["status"], "exited");
        assert_eq!(exited["exit_code"], 3);
        assert_eq!(exited.get("signal"), None);

        let signalled = document(Status::Signalled { signal: 9 });
        assert_eq!(signalled["signal"], 9);
        assert_eq!(signalled.get("exit_code"), None);
    }

    #[test]
    fn what_was_not_captured_is_null() {
        let result = document(Status::TimedOut);
        assert_eq!(result["stdout"], "hi");
        assert_eq!(result.get("stderr"), Some(&Value::Null));
        assert_eq!(result["truncated"], json!({"stdout": 0, "stderr": null}));
        assert_eq!(result["guarantees"].as_object().unwrap().len(), 6);
    }

    #[test]
    fn only_a_clean_exit_gives_zero() {
        for (status, expected) in [
            (Status::Exited { exit_code: 0 }, 0),
            (Status::Exited { exit_code: 256 }, 255),
            (Status::Signalled { signal: 15 }, 143),
            (Status::TimedOut, 124),
            (Status::OutOfMemory, 137),
            (Status::DiskFull, 137),
            (Status::Cancelled, 130),
            (Status::CpuTimeExceeded, 124),
            (Status::OutputExceeded, 137),
        ] {
            assert_eq!(status.exit_status(), expected, "{status:?}");
        }
    }
}
