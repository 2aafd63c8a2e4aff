//! What Stockade itself says: results, summaries and refusals.

use std::io::{self, ErrorKind, StdoutLock, Write};

use serde::Serialize;
use stockade::{Outcome, SandboxError, Status};
use stockade_policy::printable;
use stockade_policy::summary::{self, Lapses};

use crate::changes;
use crate::options::Options;
use crate::policy::configuration_file;

/// Writes to standard output. A reader that has gone is no error.
pub fn print(
    write: impl FnOnce(&mut StdoutLock<'_>) -> io::Result<()>,
) -> Result<(), SandboxError> {
    let mut out = io::stdout().lock();
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(cannot_print(&error)),
        _ => Ok(()),
    }
}

pub fn cannot_print(error: &io::Error) -> SandboxError {
    let recovery = "send it somewhere that can take it";
    SandboxError::setup("write to standard output", error.to_string(), recovery)
}

pub fn json_line(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = String::new();
    for character in serde_json::to_string(value)?.chars() {
        match character {
            // JSON allows these unescaped, but a terminal would obey them.
            '\u{7f}'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                line += &format!("\\u{:04x}", u32::from(character));
            }
            _ => line.push(character),
        }
    }
    line.push('\n');
    Ok(line.into_bytes())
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
        Status::DiskFull if outcome.denials.iter().any(|it| it.kind == "disk") => None,
        Status::DiskFull => Some("stopped before it filled the disk".into()),
        Status::Cancelled => Some("the run was ended before it finished".into()),
        Status::FuelExhausted => Some("out of fuel; allow more with --fuel".into()),
        Status::Trap { message } => Some(format!("trap: {message}")),
        _ => None,
    };
    let mut lines: Vec<String> = ending.into_iter().collect();
    let (allow, widen) = match (&options.agent_home, &options.box_name) {
        // An agent's box stops with it.
        (Some(name), _) => (format!("allow it with stockade agent {name}"), None),
        (None, Some(name)) => (
            format!("after `stockade stop {name}`, allow it with"),
            Some(format!("allow it with stockade allow {name}")),
        ),
        (None, None) => ("allow it with".into(), None),
    };
    lines.extend(summary::of_denials(
        outcome,
        &allow,
        widen.as_ref().unwrap_or(&allow),
    ));
    if !outcome.allowed.is_empty() && options.ask {
        lines.push(format!("you allowed {}", outcome.allowed.join(", ")));
    }
    let (waived, mut lapses) = (options.waive.concat(), Lapses::default());
    lapses.add(&outcome.guarantees, |axis| waived.contains(&axis));
    lines.extend(not_held(&lapses).map(|line| {
        let setting = lapses.setting(&waived);
        format!(
            "{line}, or for good with {setting} in {}",
            user_configuration()
        )
    }));
    lines.extend(outcome.notes.iter().cloned());
    lines.extend(changes::summary(outcome, options));
    lines.extend(outcome.changes.notes.iter().cloned());
    lines.iter().for_each(|line| say(line));
}

/// The file's path, as short as a shell would take it.
fn user_configuration() -> String {
    let file = configuration_file().unwrap_or_else(|| "config.toml".into());
    let in_home = std::env::home_dir().and_then(|home| file.strip_prefix(home).ok());
    match in_home.filter(|_| cfg!(unix)) {
        Some(rest) => format!("~/{}", rest.display()),
        None => file.display().to_string(),
    }
}

/// One line for all that did not hold.
pub fn not_held(lapses: &Lapses) -> Option<String> {
    let (sentence, flag) = (lapses.sentence()?, lapses.flag());
    Some(format!("{sentence}; accept that with {flag}"))
}
