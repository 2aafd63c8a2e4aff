//! The file that `--receipt` names.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use rustix::fs::{Stat, fstat, stat};
use rustix::stdio::{stderr, stdout};
use serde::Serialize;
use stockade::{GrantSet, SandboxError};

use crate::report::json_line;

/// It is opened before the run, so that a bad path runs nothing and a link that the command makes
/// cannot redirect it.
pub struct Receipt {
    path: PathBuf,
    file: File,
    /// Whether it is Stockade's own standard output or error, which holds more than the receipt.
    is_stream: bool,
}

fn identity(found: Stat) -> (u64, u64) {
    (found.st_dev, found.st_ino)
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
        let named = stat(path).map(identity).ok();
        let mut streams = [stdout(), stderr()].into_iter();
        let stream = streams.find(|fd| fstat(fd).is_ok_and(|own| Some(identity(own)) == named));
        let file = match stream {
            Some(fd) => fd.try_clone_to_owned().map(File::from),
            None => File::create(path),
        };
        Ok(Receipt {
            path: path.into(),
            file: file.map_err(|error| refuse(error.to_string()))?,
            is_stream: stream.is_some(),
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
        match stat(&self.path).map(identity) == fstat(self.file.as_fd()).map(identity) {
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
    let trees: Vec<PathBuf> = trees.filter_map(|tree| tree.canonicalize().ok()).collect();
    path.ancestors().filter(|at| at.is_symlink()).find(|link| {
        let parent = Path::new(".").join(link.parent().unwrap_or(link));
        let is_untrusted = |parent: PathBuf| trees.iter().any(|tree| parent.starts_with(tree));
        grant.is_none() || parent.canonicalize().is_ok_and(is_untrusted)
    })
}
