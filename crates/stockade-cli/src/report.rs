//! What Stockade itself says: results, summaries and refusals.

use std::fs::File;
use std::io::{self, ErrorKind, StdoutLock, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use stockade::{Changes, Outcome, SandboxError, Status, UNNAMED_DRAFTS_KEPT};
use stockade_policy::{printable, shell_words};

use crate::options::Options;

/// Writes to standard output. A reader that has gone is no error.
pub fn print(
    write: impl FnOnce(&mut StdoutLock<'_>) -> io::Result<()>,
) -> Result<(), SandboxError> {
    let mut out = io::stdout().lock();
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            let recovery = "send it somewhere that can take it";
            Err(SandboxError::setup(
                "write to standard output",
                error.to_string(),
                recovery,
            ))
        }
        _ => Ok(()),
    }
}

fn json_line(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    Ok(line)
}

pub fn json(value: &impl Serialize) -> Result<(), SandboxError> {
    print(|out| out.write_all(&json_line(value)?))
}

/// One line on standard error, in which no one else's text can drive the terminal.
pub fn say(line: &str) {
    let _ = io::stderr().write_all(format!("stockade: {}\n", printable(line)).as_bytes());
}

/// Reports a refusal, and returns the exit status.
pub fn refusal(error: &SandboxError, as_json: bool) -> u8 {
    if !as_json || json(error).is_err() {
        say(&error.to_string());
    }
    error.exit_status()
}

/// Speaks only if something changed, was denied, or did not hold.
pub fn summary(outcome: &Outcome, options: &Options) {
    let ending = match &outcome.status {
        Status::TimedOut => Some("timed out; allow longer with --timeout".into()),
        Status::DiskFull => Some("stopped before it filled the disk".into()),
        Status::Cancelled => Some("the run was ended before it finished".into()),
        Status::FuelExhausted => Some("out of fuel; allow more with --fuel".into()),
        Status::Trap { message } => Some(format!("trap: {message}")),
        _ => None,
    };
    let mut lines: Vec<String> = ending.into_iter().collect();
    for denial in &outcome.denials {
        let (kind, subject, recovery) = (&denial.kind, &denial.subject, &denial.recovery);
        let lead = if denial.recovery_args.is_empty() {
            ""
        } else {
            "allow it with "
        };
        lines.push(format!("denied: {kind} ({subject}); {lead}{recovery}"));
    }
    let waived = options.waive.concat();
    for (axis, answer) in outcome
        .guarantees
        .iter()
        .filter(|(axis, _)| !waived.contains(axis))
    {
        if let Some(why) = &answer.why {
            lines.push(format!(
                "{axis} did not hold: {why}; --waive {axis} accepts that"
            ));
        }
    }
    lines.extend(changes(&outcome.changes, options.draft.is_some()));
    lines.extend(outcome.changes.notes.iter().cloned());
    lines.iter().for_each(|line| say(line));
}

fn changes(changes: &Changes, is_named: bool) -> Option<String> {
    let counts = [
        (changes.added, "added"),
        (changes.modified, "modified"),
        (changes.deleted, "deleted"),
    ];
    let counts = counts.iter().filter(|(count, _)| *count > 0);
    let counts: Vec<String> = counts
        .map(|(count, kind)| format!("{count} {kind}"))
        .collect();
    let counts = (!counts.is_empty()).then(|| counts.join(", "))?;
    Some(match &changes.draft {
        None => format!("{counts}, on a copy that was discarded"),
        Some(name) if is_named => {
            let name = shell_words([name]);
            format!(
                "{counts} in draft {name}; see `stockade diff {name}`, keep with `stockade apply {name}`"
            )
        }
        Some(id) => format!(
            "{counts} in draft {id}; see `stockade diff`, keep with `stockade apply` \
             (only the newest {UNNAMED_DRAFTS_KEPT} unnamed drafts stay)"
        ),
    })
}

/// The file for `--receipt`. It is opened before the run, so that a bad path runs nothing and a
/// link that the command makes cannot redirect it.
pub struct Receipt(Option<(PathBuf, File)>);

impl Receipt {
    pub fn prepare(path: Option<&Path>) -> Result<Receipt, SandboxError> {
        let open = |path: &Path| match File::create(path) {
            Ok(file) => Ok((path.to_owned(), file)),
            Err(error) => Err(SandboxError::invalid_args(
                format!("write the receipt {}", path.display()),
                error.to_string(),
                "name a file in a directory that you can write to",
            )),
        };
        path.map(open).transpose().map(Receipt)
    }

    pub fn write(&self, result: &impl Serialize) -> Result<(), SandboxError> {
        let Some((path, file)) = &self.0 else {
            return Ok(());
        };
        let failed = |subject: String, recovery| {
            SandboxError::setup(
                format!("write the receipt {}", path.display()),
                subject,
                recovery,
            )
        };
        // Under --write the command may have filled the file, or put another in its place.
        let _ = file.set_len(0);
        let written = json_line(result).and_then(|line| { file }.write_all(&line));
        written.map_err(|error| failed(error.to_string(), "free some space and run again"))?;
        let identity = |found: rustix::fs::Stat| (found.st_dev, found.st_ino);
        match rustix::fs::stat(path).map(identity) == rustix::fs::fstat(file).map(identity) {
            true => Ok(()),
            false => Err(failed(
                "it was replaced during the run".into(),
                "do not trust that file; keep receipts outside what --write grants",
            )),
        }
    }
}
