use std::fmt;

use serde::{Deserialize, Serialize, Serializer};

use crate::{SCHEMA, printable};

/// What could not be done, to what, and how to go on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Refusal {
    /// What was attempted, as a verb phrase.
    pub action: String,
    /// What stood in the way.
    pub subject: String,
    /// What the caller can do about it.
    pub recovery: String,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = format!(
            "cannot {}: {}; {}",
            self.action, self.subject, self.recovery
        );
        f.write_str(&printable(&line))
    }
}

/// Why Stockade refused or failed. A command that ran and failed is an `Outcome` instead.
///
/// It displays as one line, and serialises as the refusal JSON.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SandboxError {
    /// The request is malformed.
    #[error("{0}")]
    InvalidArgs(Refusal),
    /// The grant or a required guarantee cannot be enforced here.
    #[error("{0}")]
    Unenforceable(Refusal),
    /// Something that Stockade needs for this request is not installed.
    #[error("{0}")]
    ToolUnavailable(Refusal),
    /// The program was not found inside the sandbox.
    #[error("{0}")]
    ProgramNotFound(Refusal),
    /// The program was found but cannot be executed.
    #[error("{0}")]
    ProgramNotExecutable(Refusal),
    /// The grant does not allow the request.
    #[error("{0}")]
    Denied(Refusal),
    /// Something else changed or holds what the request needs.
    #[error("{0}")]
    Conflict(Refusal),
    /// The sandbox or its state could not be set up.
    #[error("{0}")]
    Setup(Refusal),
}

macro_rules! constructors {
    ($($name:ident => $variant:ident,)*) => {$(
        #[doc = concat!("Makes a [`SandboxError::", stringify!($variant), "`].")]
        pub fn $name(
            action: impl Into<String>,
            subject: impl Into<String>,
            recovery: impl Into<String>,
        ) -> Self {
            SandboxError::$variant(Refusal {
                action: action.into(),
                subject: subject.into(),
                recovery: recovery.into(),
            })
        }
    )*};
}

impl SandboxError {
    constructors! {
        invalid_args => InvalidArgs,
        unenforceable => Unenforceable,
        tool_unavailable => ToolUnavailable,
        program_not_found => ProgramNotFound,
        program_not_executable => ProgramNotExecutable,
        denied => Denied,
        conflict => Conflict,
        setup => Setup,
    }

    /// The stable code, such as `E_UNENFORCEABLE`.
    pub fn code(&self) -> &'static str {
        self.parts().0
    }

    /// The action, subject and recovery.
    pub fn refusal(&self) -> &Refusal {
        self.parts().1
    }

    /// The status that the command line exits with.
    pub fn exit_status(&self) -> u8 {
        match self {
            SandboxError::ProgramNotFound(_) => 127,
            SandboxError::ProgramNotExecutable(_) => 126,
            _ => 125,
        }
    }

    fn parts(&self) -> (&'static str, &Refusal) {
        match self {
            SandboxError::InvalidArgs(refusal) => ("E_INVALID_ARGS", refusal),
            SandboxError::Unenforceable(refusal) => ("E_UNENFORCEABLE", refusal),
            SandboxError::ToolUnavailable(refusal)
            | SandboxError::ProgramNotFound(refusal)
            | SandboxError::ProgramNotExecutable(refusal) => ("E_TOOL_UNAVAILABLE", refusal),
            SandboxError::Denied(refusal) => ("E_SANDBOX_DENIED", refusal),
            SandboxError::Conflict(refusal) => ("E_CONFLICT", refusal),
            SandboxError::Setup(refusal) => ("E_SETUP", refusal),
        }
    }
}

impl Serialize for SandboxError {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Document<'a> {
            schema: u32,
            error: Body<'a>,
        }
        #[derive(Serialize)]
        struct Body<'a> {
            code: &'a str,
            #[serde(flatten)]
            refusal: &'a Refusal,
        }
        let (code, refusal) = self.parts();
        Document {
            schema: SCHEMA,
            error: Body { code, refusal },
        }
        .serialize(serializer)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn serialises_as_the_refusal_document() {
        let error = SandboxError::unenforceable("limit memory", "no cgroup", "drop --memory");
        assert_eq!(
            serde_json::to_value(&error).unwrap(),
            json!({"schema": 1, "error": {"code": "E_UNENFORCEABLE", "action": "limit memory",
                "subject": "no cgroup", "recovery": "drop --memory"}})
        );
    }

    #[test]
    fn displays_as_one_harmless_line() {
        let error = SandboxError::invalid_args("read a\nb", "\x1b[2J", "retry");
        assert_eq!(error.to_string(), r"cannot read a\nb: \u{1b}[2J; retry");
    }
}
