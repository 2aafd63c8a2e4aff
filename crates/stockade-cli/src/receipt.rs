//! The file that `--receipt` names.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use stockade::{GrantSet, SandboxError};
use stockade_sys::identity::{self, output_streams};
use stockade_sys::paths::RealPath;

use crate::report::json_line;

/// It is opened before the run, so that a bad path runs nothing and a link that the command makes
/// cannot redirect it.
pub struct Receipt {
    path: PathBuf,
    file: File,
    /// Whether it is Stockade's own standard output or error, which holds more than the receipt.
    is_stream: bool,
}

impl Receipt {
    pub fn open(path: &Path, grant: Option<&GrantSet>) -> Result<Receipt, SandboxError> {
        let refuse = |subject: String| {
            let action = format!("write the receipt {}", path.display());
            SandboxError::invalid_args(action, subject, "name a plain file that you can write to")
        };
        if let Some(link) = untrusted_link(path, grant) {
            let link = link.display();
            return Err(refuse(format!(
                "{link} is a link that someone else may have made"
            )));
        }
        let named = identity::at(path);
        let stream = output_streams().find(|own| named.is_some() && identity::of(own) == named);
        let is_stream = stream.is_some();
        let file = stream.map_or_else(|| File::create(path), Ok);
        Ok(Receipt {
            path: path.into(),
            file: file.map_err(|error| refuse(error.to_string()))?,
            is_stream,
        })
    }

    pub fn write(&self, result: &impl Serialize) -> Result<(), SandboxError> {
        let failed = |subject: String, recovery| {
            let action = format!("write the receipt {}", self.path.display());
            SandboxError::setup(action, subject, recovery)
        };
        // Under --write the command may have filled the file, or put another in its place.
        if !self.is_stream {
            let _ = self.file.set_len(0);
        }
        let written: io::Result<()> =
            json_line(result).and_then(|line| (&self.file).write_all(&line));
        written.map_err(|error| failed(error.to_string(), "free some space and run again"))?;
        match identity::at(&self.path) == identity::of(&self.file) {
            true => Ok(()),
            false => Err(failed(
                "it was replaced during the run".into(),
                "do not trust that file; keep receipts outside what --write grants",
            )),
        }
    }
}

/// A link on the way to `path` that lies in the workspace, or where a command can write.
fn untrusted_link<'a>(path: &'a Path, grant: Option<&GrantSet>) -> Option<&'a Path> {
    let trees = grant
        .iter()
        .flat_map(|grant| grant.workspace.iter().chain(&grant.write));
    let trees: Vec<PathBuf> = trees.filter_map(|tree| tree.real_path().ok()).collect();
    path.ancestors().filter(|at| at.is_symlink()).find(|link| {
        let parent = Path::new(".").join(link.parent().unwrap_or(link));
        let is_untrusted = |parent: PathBuf| trees.iter().any(|tree| parent.starts_with(tree));
        grant.is_none() || parent.real_path().is_ok_and(is_untrusted)
    })
}
