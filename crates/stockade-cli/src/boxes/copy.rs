//! `stockade cp`.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use stockade::{Confined, GrantSet, SandboxError};
use stockade_sys::paths::from_bytes;

use crate::drafts::Workspace;
use crate::report::say;
use crate::run::starting_directory;

#[derive(Debug, clap::Args)]
#[command(after_help = "One of the two is in a box, as in: stockade cp dev:/tmp/report.html .")]
pub struct Arguments {
    /// A file or a directory, as PATH or BOX:PATH
    source: OsString,
    /// Where it goes, or a directory that it goes into
    target: OsString,
    #[command(flatten)]
    workspace: Workspace,
}

pub fn run(
    Arguments {
        source,
        target,
        workspace,
    }: Arguments,
) -> Result<(), SandboxError> {
    let (name, path, is_inward) = match (in_box(&source), in_box(&target)) {
        (Some((name, path)), None) => (name, path, false),
        (None, Some((name, path))) => (name, path, true),
        _ => {
            let recovery = "write it as BOX:PATH, and put ./ before a host path that has a colon";
            return Err(SandboxError::invalid_args(
                "copy",
                "exactly one of the paths must be in a box",
                recovery,
            ));
        }
    };
    let top = workspace.path()?;
    // As for a command, a relative path starts here if this is in the workspace.
    let here =
        starting_directory(&GrantSet::new().workspace(&top)).filter(|_| !path.starts_with("~"));
    let path = here.unwrap_or_default().join(path);
    let handle = Confined::detect().open_box(&top, &name)?;
    if !is_inward {
        return handle.copy_out(path, target);
    }
    for hidden in handle.copy_in(source, path)? {
        say(&format!(
            "left out {}, which is hidden from box {name}",
            hidden.display()
        ));
    }
    Ok(())
}

fn in_box(word: &OsStr) -> Option<(String, PathBuf)> {
    let bytes = word.as_encoded_bytes();
    let colon = bytes.iter().position(|byte| *byte == b':')?;
    let name = str::from_utf8(&bytes[..colon])
        .ok()
        .filter(|it| !it.is_empty() && !it.contains('/'))?;
    let path = from_bytes(&bytes[colon + 1..]);
    Some((
        name.into(),
        Path::new(if path.is_empty() {
            ".".as_ref()
        } else {
            &*path
        })
        .into(),
    ))
}
