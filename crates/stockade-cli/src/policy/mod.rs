//! Policy files. A file stands for flags, which are put on the command line before the user's own.
//! So every option is a key, and both are checked by the same code.

mod document;
mod find;
mod keys;
mod sandbox_runtime;
#[cfg(test)]
mod schema;
mod setting;
mod source;
#[cfg(test)]
mod tests;
pub mod trust;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::parser::ValueSource;
use clap::{ArgAction, ArgMatches, Command};
use stockade::SandboxError;

use crate::options::Options;
use crate::report;
use keys::Keys;
pub use setting::{Setting, render};
use source::Source;

const FILE_NAME: &str = "stockade.toml";

/// One file serves programs and guests. Each is spared the keys that it would have to refuse, none
/// of which restricts it.
fn is_for(setting: &Setting, subcommand: &Command) -> bool {
    let spared: &[&str] = match subcommand.get_name() {
        "python" | "wasm" => &["net", "host-port", "publish", "socket"],
        "run" | "trace" | "sh" | "explain" => &["fuel"],
        _ => &[],
    };
    let has_artefact = matches!(subcommand.get_name(), "run" | "trace" | "explain");
    let is_runner = matches!(setting.name.as_str(), "runner" | "dependency-runner");
    !spared.contains(&setting.name.as_str()) && (has_artefact || !is_runner)
}

/// The flags that the policy adds to a subcommand, whose own flags are in `given`.
pub fn flags(
    options: &Options,
    subcommand: &Command,
    given: &ArgMatches,
) -> Result<Vec<OsString>, SandboxError> {
    let settings = match &options.policy {
        _ if options.no_policy => return Ok(Vec::new()),
        Some(path) => named(path, options.quiet)?,
        None => match find::nearest(options.workspace.as_deref())? {
            Some(path) => trust::trusted(&path)?,
            None => return Ok(Vec::new()),
        },
    };
    let applies = |setting: &&Setting| {
        is_for(setting, subcommand) && !is_overridden(setting, subcommand, given)
    };
    Ok(settings.iter().filter(applies).map(Setting::flag).collect())
}

fn named(path: &Path, quiet: bool) -> Result<Vec<Setting>, SandboxError> {
    let source = Source::read(path)?;
    let is_json = path
        .extension()
        .is_some_and(|end| end.eq_ignore_ascii_case("json"));
    if !is_json && !source.text.trim_start().starts_with('{') {
        return document::settings(&source);
    }
    let (settings, notes) = sandbox_runtime::settings(&source)?;
    notes
        .iter()
        .filter(|_| !quiet)
        .for_each(|note| report::say(note));
    Ok(settings)
}

/// A flag replaces a value, and whatever it conflicts with. It only adds to a list.
fn is_overridden(setting: &Setting, subcommand: &Command, given: &ArgMatches) -> bool {
    let all = || subcommand.get_arguments();
    // A subcommand hides the options that mean nothing to it.
    let Some(own) = all().find(|arg| arg.get_long() == Some(&setting.name) && !arg.is_hide_set())
    else {
        return true;
    };
    let excludes = |one, other| subcommand.get_arg_conflicts_with(one).contains(&other);
    let mut typed = all()
        .filter(|arg| given.value_source(arg.get_id().as_str()) == Some(ValueSource::CommandLine));
    let is_list = matches!(own.get_action(), ArgAction::Append);
    typed.any(|arg| (arg == own && !is_list) || excludes(arg, own) || excludes(own, arg))
}

/// A path as a policy writes it, made absolute.
fn expand(text: &str, base: &Path) -> Result<PathBuf, Problem> {
    let whole = match text.strip_prefix('~') {
        _ if text.is_empty() => {
            return Err(Problem::new(
                "the path is empty",
                "write . for the file's own directory",
            ));
        }
        Some(rest) if rest.is_empty() || rest.starts_with('/') => {
            let home = std::env::home_dir().filter(|home| home.is_absolute());
            let home = home.ok_or_else(|| Problem::new("~ names no directory", "set HOME"))?;
            home.join(rest.trim_start_matches('/'))
        }
        _ if text.starts_with(['~', '$']) => {
            let subject = format!("only ~ and ~/ are expanded, and '{text}' starts otherwise");
            return Err(Problem::new(
                subject,
                "write the path in full, or put ./ before it",
            ));
        }
        _ => base.join(text),
    };
    Ok(whole.components().collect())
}

/// What is wrong with a part of a file, before it is known where that part is.
#[derive(Debug)]
struct Problem {
    subject: String,
    recovery: String,
}

impl Problem {
    fn new(subject: impl Into<String>, recovery: impl Into<String>) -> Problem {
        let (subject, recovery) = (subject.into(), recovery.into());
        Problem { subject, recovery }
    }
}
