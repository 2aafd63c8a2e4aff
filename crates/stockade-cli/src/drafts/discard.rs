//! `stockade discard`.

use stockade_policy::SandboxError;

use super::{Workspace, print, say};

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// A draft's name or id [default: the newest unnamed draft with edits]
    draft: Option<String>,
    /// Discard every draft of the workspace, named ones too
    #[arg(long, conflicts_with = "draft")]
    all: bool,
    #[command(flatten)]
    workspace: Workspace,
}

pub fn run(arguments: Arguments) -> Result<(), SandboxError> {
    let drafts = arguments.workspace.recovered_drafts()?;
    let attempts = match arguments.all {
        true => drafts.discard_all()?,
        false => vec![drafts.discard(arguments.draft.as_deref())],
    };
    if attempts.is_empty() {
        say("there are no drafts to discard");
    }
    print(|out| {
        attempts
            .iter()
            .flatten()
            .try_for_each(|name| writeln!(out, "discarded draft {name}"))
    })?;
    let mut refusals: Vec<_> = attempts.into_iter().filter_map(Result::err).collect();
    let last = refusals.pop();
    refusals.iter().for_each(say);
    last.map_or(Ok(()), Err)
}
