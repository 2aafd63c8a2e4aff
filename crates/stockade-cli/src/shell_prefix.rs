//! A line from Claude Code's shell tool ends by writing its directory to a file on the host, by
//! which a `cd` outlasts it. No sandbox can write that file, so Stockade does.

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};

use stockade::{Command, SandboxError, find_workspace};
use stockade_sys::paths::RealPath;

use crate::options::Options;
use crate::report::say;
use crate::{boxes, run};

const ENDING: &str = " && pwd -P >| ";

pub fn run(options: &Options, line: OsString) -> Result<u8, SandboxError> {
    let Some((work, file, name)) = line.to_str().and_then(split) else {
        return run::run(options, Command::shell(line));
    };
    // The workspace may have another path inside, so both ends of the way are noted.
    let line = format!(
        "stockade_start=$(pwd -P); {work} && printf '%s\\n' \"$stockade_start\" \"$(pwd -P)\" >| \"$TMPDIR/{name}\""
    );
    let status = run::run(options, Command::shell(line))?;
    match (status == 0).then(|| directory(options, name)) {
        Some(Some(directory)) => {
            let _ = std::fs::File::create_new(file)
                .and_then(|mut it| writeln!(it, "{}", directory.display()));
        }
        Some(None) => say(
            "the next command starts where this one did: a cd lasts only within the real git work tree",
        ),
        None => {}
    }
    Ok(status)
}

/// The line without that ending, and the file's path and name.
fn split(line: &str) -> Option<(&str, &Path, &str)> {
    let (work, file) = line.rsplit_once(ENDING)?;
    let file = Path::new(file.trim_matches('\''));
    let name = file.file_name()?.to_str()?;
    let id = name.strip_prefix("claude-")?.strip_suffix("-cwd")?;
    (file.is_absolute() && id.chars().all(|it| it.is_ascii_alphanumeric()))
        .then_some((work, file, name))
}

/// Only a directory of the real workspace is believed.
fn directory(options: &Options, name: &str) -> Option<PathBuf> {
    let grant = options.grant().ok()?;
    let noted = boxes::named_by(options, &grant)
        .ok()??
        .read_file(Path::new("/tmp").join(name));
    let noted = String::from_utf8(noted.ok()?).ok()?;
    let (start, end) = noted.trim_end_matches('\n').split_once('\n')?;
    let top = grant.workspace.as_ref()?.real_path().ok()?;
    let here = run::starting_directory(&grant).unwrap_or(top.clone());
    let inner_top = Path::new(start)
        .ancestors()
        .nth(here.strip_prefix(&top).ok()?.iter().count())?;
    let real = top
        .join(Path::new(end).strip_prefix(inner_top).ok()?)
        .real_path()
        .ok()?;
    // From there the next line must find the same workspace, with its box and its policy.
    let is_same = options.workspace.is_some() || find_workspace(&real).is_ok_and(|it| it == top);
    (real.starts_with(top) && real.is_dir() && is_same).then_some(real)
}
