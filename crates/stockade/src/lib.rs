//! Run code that you did not write under an explicit grant, and learn exactly what held.
//!
//! ```no_run
//! use stockade::{Command, Confined, Sandbox, workspace_grant};
//!
//! let grant = workspace_grant("submission", "make");
//! let outcome = Confined::detect().run(&Command::new("make").arg("check"), &grant)?;
//! println!("{}: {}", outcome.success(), outcome.statement());
//! # Ok::<(), stockade::SandboxError>(())
//! ```
//!
//! Any thread of any process may call it. It needs no async runtime, no installed helper and no
//! privilege, and it installs no signal handler.

#![warn(missing_docs)]
#![cfg_attr(
    not(target_os = "linux"),
    allow(dead_code, reason = "shared modules have parts that only Linux calls")
)]

mod agent;
mod backends;
mod base;
mod boxes;
mod confined;
mod doctor;
mod drafts;
#[cfg_attr(not(unix), path = "egress/absent.rs")]
mod egress;
mod images;
mod observe;
mod request;
mod run;
#[cfg_attr(windows, path = "streams/windows.rs")]
mod streams;
mod toolchain;
#[cfg(feature = "unconfined")]
mod unconfined;
mod view;

pub use agent::{
    Batch, BatchAnswer, ExecTool, ExecToolBuilder, FailureClass, Operation, ShellTally, ToolCall,
    ToolDefinition, ToolResult,
};
#[doc(hidden)]
pub use base::places::{config_directory, state_directory};
pub use boxes::{BoxHandle, BoxInfo, Question};
pub use confined::Confined;
pub use doctor::Diagnosis;
pub use drafts::{
    Applied, ApplyOptions, ApplyProgress, Diff, DiffStyle, DraftInfo, Drafts, FileChange, LeftOut,
    LeftOutReason, Recovered, UNNAMED_DRAFTS_KEPT, Undoable, Undone,
};
pub use images::{ImageInfo, Images};
pub use request::{Cancellation, Command, Sandbox};
pub use run::Explanation;
pub use stockade_policy::{
    ASK_TIMEOUT, Arm, Assurance, Assurances, Backend, Captured, Change, ChangeKind, Changes,
    DEFAULT_TIMEOUT, Denial, Exception, GrantSet, Guarantee, Keep, Limits, MAX_OUTPUT, Offer,
    Offerings, Outcome, Refusal, SandboxError, Secret, SecretInfo, Status, Usage, normalise,
    workspace_grant,
};
pub use stockade_policy::{Executed, Origin, PlacedFile, Runner, RunnerSource};
pub use toolchain::{Runners, Slot, Toolchain};
#[cfg(feature = "unconfined")]
pub use unconfined::Unconfined;
pub use view::find_workspace;
#[doc(hidden)]
pub use view::{agent_directory, is_credential};
