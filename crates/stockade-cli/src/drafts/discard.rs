//! `stockade discard`.

use std::path::PathBuf;

use stockade::Drafts;
use stockade_policy::SandboxError;

use super::list::shortened;
use super::{Workspace, from_current_directory, print, say};

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// A draft's name or id [default: the newest unnamed draft]
    draft: Option<String>,
    /// Give only these paths the real tree's version, and keep the rest
    #[arg(last = true, value_name = "PATH", conflicts_with = "all")]
    paths: Vec<PathBuf>,
    /// Discard every draft of the workspace, named ones too
    #[arg(long, conflicts_with = "draft")]
    all: bool,
    #[command(flatten)]
    workspace: Workspace,
}

pub fn run(arguments: Arguments) -> Result<(), SandboxError> {
    let drafts = arguments.workspace.recovered_drafts()?;
    if !arguments.paths.is_empty() {
        let draft = arguments.workspace.or_the_box(arguments.draft)?;
        let lost =
            drafts.discard_paths(draft.as_deref(), &from_current_directory(&arguments.paths)?)?;
        let name = lost.draft.as_deref().unwrap_or_default();
        return print(|out| writeln!(out, "discarded from draft {name}: {}", lost.counts()));
    }
    let is_bare = !arguments.all && arguments.draft.is_none();
    if is_bare && let Some(name) = arguments.workspace.or_the_box(None)? {
        return Err(SandboxError::invalid_args(
            "tell which draft you mean",
            format!("a bare `diff` shows box {name}, whose draft holds its home and caches too"),
            format!(
                "drop its changes with `stockade discard {name} -- .`, or name a draft that `stockade drafts` lists"
            ),
        ));
    }
    let reminder = is_bare.then(|| edits_behind_output(&drafts)).flatten();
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
    last.map_or(Ok(()), Err)?;
    reminder.iter().for_each(say);
    Ok(())
}

/// A sentence, if the newest unnamed draft is not the one that `diff` shows.
fn edits_behind_output(drafts: &Drafts) -> Option<String> {
    let listed = drafts.list().ok()?.into_iter();
    let mut unnamed = listed.filter(|draft| !draft.named && draft.unreadable.is_none());
    unnamed.next().filter(|newest| newest.only_ignored)?;
    let edits = unnamed.find(|draft| !draft.only_ignored)?;
    let (name, command) = (&edits.name, shortened(&edits.command));
    Some(format!(
        "that held only ignored files; the edits of `{command}` remain, and `stockade discard {name}` removes them"
    ))
}
