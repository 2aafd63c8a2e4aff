//! Results and refusals between a box's keeper and its callers. The result JSON leaves too much
//! out to be read back. Use each with `#[serde(with = "...")]`.

use serde::{Deserialize, Serialize};

use crate::{
    Arm, Assurance, Assurances, Captured, Change, Changes, Denial, Executed, Guarantee, Outcome,
    Refusal, Runner, SandboxError, SecretInfo, Status, Usage,
};

#[derive(Serialize, Deserialize)]
#[serde(remote = "SandboxError")]
enum ErrorFields {
    InvalidArgs(Refusal),
    Unenforceable(Refusal),
    ToolUnavailable(Refusal),
    ProgramNotFound(Refusal),
    ProgramNotExecutable(Refusal),
    Denied(Refusal),
    Conflict(Refusal),
    Setup(Refusal),
}

/// Keepers of other versions send it, so its form must stay.
#[derive(Serialize, Deserialize)]
pub struct SentError(#[serde(with = "ErrorFields")] pub SandboxError);

/// A result as it is sent.
pub fn sent<T>(result: Result<T, SandboxError>) -> Result<T, SentError> {
    result.map_err(SentError)
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Assurances")]
pub struct SentAssurances([Assurance; Guarantee::ALL.len()]);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Changes")]
pub struct SentChanges {
    draft: Option<String>,
    added: u64,
    modified: u64,
    deleted: u64,
    ignored: u64,
    paths: Vec<Change>,
    notes: Vec<String>,
    made_history: bool,
    were_told: bool,
    ignored_by_kind: [u64; 3],
    caches: u64,
}

/// What is skipped, the caller fills in.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Outcome")]
pub struct SentOutcome {
    arm: Arm,
    backend: String,
    status: Status,
    #[serde(skip)]
    stdout: Option<Captured>,
    #[serde(skip)]
    stderr: Option<Captured>,
    usage: Usage,
    #[serde(with = "SentAssurances")]
    guarantees: Assurances,
    env: Vec<String>,
    #[serde(with = "SentChanges")]
    changes: Changes,
    #[serde(skip)]
    applied: Option<Changes>,
    denials: Vec<Denial>,
    destinations: Vec<String>,
    secrets: Vec<SecretInfo>,
    allowed: Vec<String>,
    #[serde(skip)]
    runner: Option<Runner>,
    #[serde(skip)]
    programs: Option<Vec<Executed>>,
    #[serde(skip)]
    files: Option<std::collections::BTreeMap<String, Vec<u8>>>,
    #[serde(skip)]
    interactor: Option<Box<Outcome>>,
    notes: Vec<String>,
}
