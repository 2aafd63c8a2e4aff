//! `stockade drafts`.

use std::io::{self, Write};
use std::time::Duration;

use stockade::DraftInfo;
use stockade_policy::{SCHEMA, SandboxError, human_size, printable, shell_words};

use super::{Workspace, print, say};
use crate::{report, shell};

const WIDEST_COMMAND: usize = 72;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// Print the list as JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    workspace: Workspace,
}

pub fn run(arguments: Arguments) -> Result<(), SandboxError> {
    let drafts = arguments.workspace.recovered_drafts()?.list()?;
    if arguments.json {
        return report::json(&serde_json::json!({"schema": SCHEMA, "drafts": drafts}));
    }
    if drafts.is_empty() {
        say(if shell::is_inside() {
            shell::OUTSIDE
        } else {
            "this workspace has no drafts"
        });
        return Ok(());
    }
    print(|out| write_table(out, &drafts))
}

fn write_table(out: &mut dyn Write, drafts: &[DraftInfo]) -> io::Result<()> {
    let width = drafts
        .iter()
        .map(|draft| draft.name.chars().count())
        .fold("DRAFT".len(), usize::max);
    let mut row = |name: &str, age: &str, size: &str, command: &str| {
        writeln!(out, "{name:width$}  {age:>4}  {size:>10}  {command}")
    };
    row("DRAFT", "AGE", "SIZE", "COMMAND")?;
    for draft in drafts {
        let age = draft.age.map_or("?".into(), format_age);
        let command = draft
            .unreadable
            .clone()
            .unwrap_or_else(|| shortened(&draft.command));
        let remark = match (draft.cut_off, draft.only_ignored) {
            (true, _) => "  (cut off)",
            (_, true) => "  (only ignored files)",
            _ => "",
        };
        let size = human_size(draft.size_bytes);
        row(&draft.name, &age, &size, &format!("{command}{remark}"))?;
    }
    Ok(())
}

pub fn format_age(age: Duration) -> String {
    match age.as_secs() {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m", seconds / 60),
        seconds @ 3600..86_400 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

pub(super) fn shortened(command: &[String]) -> String {
    let line = printable(&shell_words(command));
    match line.chars().count() > WIDEST_COMMAND {
        true => format!("{line:.0$}…", WIDEST_COMMAND - 1),
        false => line,
    }
}
