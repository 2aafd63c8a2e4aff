//! A policy that came with a workspace could grant itself anything, so it counts only once the
//! user has been shown it.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use stockade::{SandboxError, state_directory};
use stockade_policy::{printable, shell_words};
use stockade_sys::paths::RealPath;

use super::setting::render;
use super::{FILE_NAME, Keys, Setting, Source, document, find};
use crate::report;

/// What was trusted: a hash of the text, and one of where its paths led.
struct Record(PathBuf);

impl Record {
    fn of(source: &Source, create: bool) -> Result<Record, SandboxError> {
        let path = source
            .directory
            .join(source.path.file_name().unwrap_or_default());
        let name = hash(path.as_os_str().as_encoded_bytes());
        Ok(Record(state_directory(create)?.join("trust").join(name)))
    }

    fn write(&self, hashes: [String; 2]) -> io::Result<()> {
        std::fs::create_dir_all(self.0.parent().unwrap_or(&self.0))?;
        stockade_sys::files::replace(&self.0, (hashes.join("\n") + "\n").as_bytes())
    }
}

pub(super) fn hash(bytes: impl AsRef<[u8]>) -> String {
    let digest = Sha256::digest(bytes);
    digest.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The settings whose paths lead through a link beside the policy, with where they end. Whoever
/// can change that link can change what the same text grants.
fn redirected(settings: &[Setting], source: &Source) -> Vec<Setting> {
    let keys = Keys::new();
    let real = |setting: &Setting| {
        keys.find(&setting.name)
            .ok()
            .filter(|key| key.is_path && key.name != "hide")?;
        let path = Path::new(setting.text()?);
        let mut inside = path.ancestors().take_while(|at| *at != source.directory);
        let is_linked = path.starts_with(&source.directory) && inside.any(Path::is_symlink);
        is_linked.then(|| Setting::new(&setting.name, path.real_path().unwrap_or_default()))
    };
    settings.iter().filter_map(real).collect()
}

/// Whether the user has trusted any version of the policy at `path`.
pub(super) fn was_trusted(path: &Path) -> bool {
    let source = path.is_file().then(|| Source::read(path).ok()).flatten();
    source.is_some_and(|source| Record::of(&source, false).is_ok_and(|record| record.0.exists()))
}

/// The settings of a policy that was found, if it is as it was when it was trusted.
pub(super) fn trusted(path: &Path) -> Result<Vec<Setting>, SandboxError> {
    let refuse = |subject: &str| {
        let command = shell_words(["stockade", "trust", &path.to_string_lossy()]);
        let recovery = format!("review and accept it with `{command}`, or add --no-policy");
        SandboxError::denied(
            format!("use the policy {}", path.display()),
            subject,
            recovery,
        )
    };
    // Opening a pipe would wait for ever.
    if !path.is_file() {
        return Err(not_a_file(path));
    }
    let source = Source::read(path)?;
    let record = std::fs::read_to_string(Record::of(&source, false)?.0);
    let record = record.map_err(|_| refuse("it came with the workspace and is not yet trusted"))?;
    let mut hashes = record.lines();
    if hashes.next() != Some(&hash(&source.text)) {
        return Err(refuse("it has changed since it was trusted"));
    }
    let settings = document::settings(&source)?;
    match hashes.next() == Some(&hash(render(&redirected(&settings, &source)))) {
        true => Ok(settings),
        false => Err(refuse(
            "a link that it names has changed since it was trusted",
        )),
    }
}

/// `stockade trust`.
pub fn run(named: Option<PathBuf>) -> Result<(), SandboxError> {
    let path = named.map_or_else(|| find::nearest(None), |path| Ok(Some(path)))?;
    let path = path.ok_or_else(|| {
        let subject = format!("the workspace has no {FILE_NAME}");
        SandboxError::invalid_args("trust a policy", subject, "write one, or name the file")
    })?;
    let path = if path.is_dir() {
        path.join(FILE_NAME)
    } else {
        path
    };
    if path.exists() && !path.is_file() {
        return Err(not_a_file(&path));
    }
    let source = Source::read(&path)?;
    let settings = document::settings(&source)?;
    let links = render(&redirected(&settings, &source));
    // What it means is shown, and not its text, in which a grant could hide among comments.
    let mut shown = format!(
        "# {} sets:\n{}",
        printable(&path.to_string_lossy()),
        render(&settings)
    );
    if !links.is_empty() {
        shown += &format!("# Through links, some of its paths lead to:\n{links}");
    }
    report::print(|out| {
        shown
            .lines()
            .try_for_each(|line| writeln!(out, "{}", printable(line)))
    })?;
    let recorded = Record::of(&source, true)?.write([hash(&source.text), hash(links)]);
    recorded.map_err(|error| {
        let recovery = "set XDG_STATE_HOME to a writable directory that has free space";
        SandboxError::setup("record the policy's hash", error.to_string(), recovery)
    })?;
    report::say("trusted until the file changes");
    Ok(())
}

fn not_a_file(path: &Path) -> SandboxError {
    let action = format!("use the policy {}", path.display());
    SandboxError::invalid_args(
        action,
        "it is not a regular file",
        "remove it, or add --no-policy",
    )
}
