//! What the operator decides, once.

use std::time::Duration;

use stockade_policy::{GrantSet, Keep, SandboxError};

use super::{Operation, ToolCall};
use crate::drafts::Drafts;

type Policy = Box<dyn Fn(&ToolCall, Operation) -> Result<(), String> + Send + Sync>;

pub(super) struct Settings {
    pub allow_host: bool,
    pub allow_apply: bool,
    pub applies_each: bool,
    pub background_after: Duration,
    pub longest_run: Option<Duration>,
    pub max_output: usize,
    pub max_jobs: usize,
    pub policy: Option<Policy>,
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
    pub fn under(grant: &GrantSet, in_place: bool) -> Result<Writes, SandboxError> {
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
