//! `stockade undo`.

use std::io::{self, Write};

use stockade::{SandboxError, Undoable};
use stockade_policy::SCHEMA;

use super::list::format_age;
use super::{Workspace, print, say};
use crate::report;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// List the applies that can be undone, newest first, and undo none
    #[arg(long, conflicts_with = "force")]
    list: bool,
    /// Also replace files that have changed since; a draft keeps those versions
    #[arg(long)]
    force: bool,
    /// Print what was undone, or the list, as JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    workspace: Workspace,
}

pub fn run(arguments: Arguments) -> Result<(), SandboxError> {
    if arguments.list {
        let applies = arguments.workspace.recovered_drafts()?.undoable()?;
        return match arguments.json {
            true => report::json(&serde_json::json!({"schema": SCHEMA, "applies": applies})),
            false if applies.is_empty() => {
                say("there is no apply to undo");
                Ok(())
            }
            false => print(|out| write_table(out, &applies)),
        };
    }
    let undone = arguments.workspace.drafts()?.undo(arguments.force)?;
    if arguments.json {
        return report::json(&undone);
    }
    undone.changes.notes.iter().for_each(say);
    print(|out| writeln!(out, "{undone}"))
}

fn write_table(out: &mut dyn Write, applies: &[Undoable]) -> io::Result<()> {
    let width = applies
        .iter()
        .map(|it| it.draft.chars().count())
        .fold("DRAFT".len(), usize::max);
    writeln!(out, "{:width$}  {:>4}  CHANGES", "DRAFT", "AGE")?;
    for it in applies {
        let (
            age,
            Undoable {
                draft,
                added,
                modified,
                deleted,
                ..
            },
        ) = (format_age(it.age()), it);
        let remark = if it.not_kept.is_some() {
            "  (cannot be undone)"
        } else {
            ""
        };
        writeln!(
            out,
            "{draft:width$}  {age:>4}  {added} added, {modified} modified, {deleted} deleted{remark}"
        )?;
    }
    Ok(())
}
