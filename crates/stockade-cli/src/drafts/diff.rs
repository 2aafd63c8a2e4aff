//! `stockade diff`.

use std::io::{IsTerminal, stdout};
use std::path::PathBuf;

use stockade::DiffStyle;
use stockade_policy::SandboxError;

use super::{Workspace, from_current_directory, print, say};
use crate::report;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// A draft's name or id [default: your configured box, else the newest unnamed draft]
    draft: Option<String>,
    /// Show only these paths; naming an ignored path, or one in .git, unfolds it
    #[arg(last = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Show one line for each change
    #[arg(long, conflicts_with = "json")]
    stat: bool,
    /// Print the list of changes as JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    workspace: Workspace,
}

pub fn run(arguments: Arguments) -> Result<(), SandboxError> {
    let paths = from_current_directory(&arguments.paths)?;
    let draft = arguments.workspace.or_the_box(arguments.draft)?;
    let diff = (arguments.workspace.recovered_drafts()?).diff(draft.as_deref(), &paths)?;
    if arguments.json {
        return report::json(&diff);
    }
    if arguments.stat {
        return print(|out| diff.write_stat(out, style()));
    }
    if diff.is_empty() {
        let place = if paths.is_empty() { "" } else { " there" };
        say(format_args!(
            "draft {} changes nothing{place}",
            diff.draft()
        ));
    }
    print(|out| diff.write_patch(out, style()))?;
    diff.require_readable()
}

pub(super) fn style() -> DiffStyle {
    let variable = |name| std::env::var_os(name).unwrap_or_default();
    match stdout().is_terminal() {
        false => DiffStyle::Patch,
        true if !variable("NO_COLOR").is_empty() || variable("TERM") == "dumb" => {
            DiffStyle::Readable
        }
        true => DiffStyle::Coloured,
    }
}
