//! `changes`: shows, applies and discards what commands wrote.

use std::ops::ControlFlow;
use std::path::PathBuf;

use serde_json::{Value, json};
use stockade_policy::SandboxError;

use super::known_drafts::Known;
use crate::agent::arguments::{ChangesAction, ChangesArguments};
use crate::agent::output::Excerpt;
use crate::agent::report::summary;
use crate::agent::{ExecTool, Reply, ToolCall, Writes};
use crate::drafts::{ApplyOptions, Diff, DiffStyle, Drafts, LeftOut, LeftOutReason, Staging};

/// How many entries of each list a result holds. Its counts are still whole.
const LISTED: usize = 100;

impl ExecTool {
    pub(in crate::agent) fn changes(
        &self,
        call: &ToolCall,
        arguments: ChangesArguments,
    ) -> Result<Reply, SandboxError> {
        let (true, Some(workspace)) = (self.writes.makes_drafts(), &self.grant.workspace) else {
            return Err(SandboxError::invalid_args(
                "look for changes",
                "the commands of this server leave no drafts",
                "see the description of exec for what becomes of their writes",
            ));
        };
        let drafts = Drafts::of(workspace)?;
        let act = |in_use: Option<&Staging>| self.act(call, &arguments, &drafts, in_use);
        match (&self.writes, &self.sandbox.native.driver.shared_draft) {
            (Writes::SharedDraft(_), Some(shared)) => shared.between_starts(act),
            _ => act(None),
        }
    }

    /// `in_use` is the shared draft, if jobs have it mounted.
    fn act(
        &self,
        call: &ToolCall,
        arguments: &ChangesArguments,
        drafts: &Drafts,
        in_use: Option<&Staging>,
    ) -> Result<Reply, SandboxError> {
        let (paths, room) = (&arguments.paths, self.settings.max_output);
        let mut known = self.drafts.of(&call.owner);
        known.retain(|draft| drafts.has(&draft.id) == Ok(true));
        let names: Vec<&str> = match &self.writes {
            Writes::SharedDraft(name) => vec![name],
            _ => known.iter().map(|draft| draft.id.as_str()).collect(),
        };
        if arguments.action == ChangesAction::List {
            return list(drafts, &names);
        }
        let name = choose(arguments.draft.as_deref(), &names)?;
        match (arguments.action, in_use) {
            (ChangesAction::Diff, Some(staging)) => show(&staging.diff_so_far(paths)?, room),
            (ChangesAction::Diff, None) => show(&drafts.diff(Some(name), paths)?, room),
            (_, Some(_)) => Err(self.held_by_jobs(call, name)),
            _ if arguments.draft.is_none() && names.len() > 1 && overlap(&known) => {
                Err(SandboxError::conflict(
                    "tell which draft you mean",
                    "the newest ones come from commands that ran at the same time",
                    format!("give `draft`, as one of {}", names.join(", ")),
                ))
            }
            (ChangesAction::Apply, None) => apply(call, drafts, name, paths),
            _ if self.boxed.is_some() || !paths.is_empty() => {
                let all = [".".into()];
                let lost = drafts
                    .discard_paths(Some(name), if paths.is_empty() { &all } else { paths })?;
                let headline = format!("discarded from draft {name}: {}", summary(&lost));
                Ok(Reply::new(
                    json!({"draft": name, "discarded": true}),
                    &headline,
                ))
            }
            _ => {
                let headline = format!("discarded draft {}", drafts.discard(Some(name))?);
                let document = json!({"draft": name, "discarded": true});
                Ok(Reply::new(document, &headline))
            }
        }
    }

    fn held_by_jobs(&self, call: &ToolCall, name: &str) -> SandboxError {
        let mut jobs = self.jobs.list(&call.owner);
        jobs.retain(|job| job.ending().is_none());
        let handles: Vec<&str> = jobs.iter().map(|job| job.handle.as_str()).collect();
        let recovery = match handles.join(", ").as_str() {
            "" => "try again when they have ended".into(),
            handles => format!("wait for or kill {handles} with the job tool, then try again"),
        };
        let subject = "commands are still running in it";
        SandboxError::conflict(format!("change draft {name}"), subject, recovery)
    }
}

fn choose<'a>(asked: Option<&str>, names: &[&'a str]) -> Result<&'a str, SandboxError> {
    let mut fitting = (names.iter()).filter(|name| asked.is_none_or(|asked| asked == **name));
    fitting.next().copied().ok_or_else(|| {
        SandboxError::invalid_args(
            asked.map_or("find a draft".into(), |name| {
                format!("find draft {name:.80}")
            }),
            "your commands have left no such draft, or it is gone",
            match names {
                [] => "run a command that changes something".into(),
                names => format!("name one of {}", names.join(", ")),
            },
        )
    })
}

fn overlap(known: &[Known]) -> bool {
    let newest = &known[0];
    let mut rivals = known[1..]
        .iter()
        .filter(|it| it.has_edits == newest.has_edits);
    rivals.any(|other| other.run.end > newest.run.start)
}

fn list(drafts: &Drafts, names: &[&str]) -> Result<Reply, SandboxError> {
    let mut found = drafts.list()?;
    found.retain(|draft| names.contains(&draft.name.as_str()));
    let mut reply = Reply::new((), &format!("drafts: {}", found.len()));
    for draft in &mut found {
        draft.command.truncate(LISTED);
        (draft.command.iter_mut()).for_each(|word| *word = format!("{word:.200}"));
        reply.remark(&format!("{}: {:.200}", draft.name, draft.command.join(" ")));
    }
    reply.set("drafts", found);
    Ok(reply)
}

fn show(diff: &Diff, room: usize) -> Result<Reply, SandboxError> {
    let mut patch = Excerpt::new(room);
    let written = diff.write_patch(&mut patch, DiffStyle::Readable);
    written
        .map_err(|error| SandboxError::setup("show the diff", error.to_string(), "try again"))?;
    let (patch, document) = (patch.take(), shortened(json!(diff)));
    let count = |kind: &str| format!("{} {kind}", document[kind]);
    let counts = ["added", "modified", "deleted"].map(count).join(", ");
    let mut reply = Reply::new(&document, &format!("draft {}: {counts}", diff.draft()));
    reply.set("diff", patch.marked());
    reply.set("diff_truncated", patch.dropped());
    reply.show(&patch.marked());
    if patch.dropped() > 0 {
        reply.note("the middle of the diff was left out; narrow it with `paths`");
    }
    Ok(reply)
}

fn apply(
    call: &ToolCall,
    drafts: &Drafts,
    name: &str,
    paths: &[PathBuf],
) -> Result<Reply, SandboxError> {
    let options = (paths.iter()).fold(ApplyOptions::new().draft(name), ApplyOptions::path);
    let applied = drafts.apply_with_progress(&options, |_| match call.is_cancelled() {
        true => ControlFlow::Break(()),
        false => ControlFlow::Continue(()),
    });
    let applied = applied.map_err(|error| without_flags(error, name))?;
    let headline = match applied.changes.total() {
        0 => applied.to_string(),
        _ => format!("applied draft {name}: {}", summary(&applied.changes)),
    };
    let mut reply = Reply::new(shortened(json!(applied)), &headline);
    (applied.changes.notes.iter()).for_each(|note| reply.remark(note));
    for group in &applied.left_out {
        reply.note(&left_out(group, name));
    }
    Ok(reply)
}

fn ask_for_sensitive(name: &str) -> String {
    format!("only the user can apply those, with `stockade apply {name} --include-sensitive`")
}

/// A model has none of the command line's flags.
fn without_flags(mut error: SandboxError, name: &str) -> SandboxError {
    match &mut error {
        SandboxError::Denied(refusal) => refusal.recovery = ask_for_sensitive(name),
        SandboxError::InvalidArgs(refusal) => {
            let by_user = format!("the user's `stockade apply {name} --include-ignored`");
            refusal.recovery = refusal.recovery.replace("--include-ignored", &by_user);
        }
        SandboxError::Conflict(refusal) => {
            let by_user = format!("the user's `stockade apply {name} --force`");
            refusal.recovery = refusal.recovery.replace("--force", &by_user);
        }
        _ => {}
    }
    error
}

fn left_out(group: &LeftOut, name: &str) -> String {
    let (what, recovery) = match group.reason {
        LeftOutReason::Sensitive => ("the host may run or trust", ask_for_sensitive(name)),
        LeftOutReason::Ignored => ("git ignores", "name one in `paths` to apply it".into()),
        _ => return group.to_string(),
    };
    let paths = group.paths.join(", ");
    format!("left in the draft, because {what} them: {paths:.2000}; {recovery}")
}

/// Cuts every list in a document to its first entries.
fn shortened(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().take(LISTED).map(shortened).collect(),
        Value::Object(fields) => (fields.into_iter())
            .map(|(name, value)| (name, shortened(value)))
            .collect(),
        other => other,
    }
}
