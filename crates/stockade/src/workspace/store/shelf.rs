//! The drafts of one workspace.

use std::cmp::Reverse;
use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use stockade_policy::SandboxError;

use super::{Record, RunDirectory, StoredDraft, key_of};
use crate::workspace::files::Lock;

/// How many unnamed drafts a workspace keeps. A run that makes one more removes the oldest.
pub const UNNAMED_DRAFTS_KEPT: usize = 5;

const LONGEST_NAME: usize = 64;

#[derive(Clone, Debug)]
pub struct Shelf {
    pub state: PathBuf,
    pub workspace: PathBuf,
    pub directory: PathBuf,
}

impl Shelf {
    pub fn of(state: &Path, workspace: &Path) -> Shelf {
        Shelf {
            state: state.to_owned(),
            workspace: workspace.to_owned(),
            directory: state.join("drafts").join(key_of(workspace)),
        }
    }

    /// Where a draft of this name is, or would be.
    pub fn place_of(&self, name: &str) -> Result<PathBuf, SandboxError> {
        match is_name(name) {
            true => Ok(self.directory.join(name)),
            false => Err(SandboxError::invalid_args(
                format!("use '{name:.80}' as a draft's name"),
                format!(
                    "a name is at most {LONGEST_NAME} bytes of letters, digits, '.', '-' and '_', and starts with a letter or digit"
                ),
                "choose a name such as fix-1",
            )),
        }
    }

    /// Every draft by name, newest first, with those that cannot be read last.
    pub fn records(&self) -> Vec<(String, Result<Record, SandboxError>)> {
        let entries = fs::read_dir(&self.directory)
            .into_iter()
            .flatten()
            .flatten();
        let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
        let read = |name: String| {
            let record = Record::read(&self.directory.join(&name), &name).transpose()?;
            Some((name, record))
        };
        let mut records: Vec<_> = names
            .filter(|name| is_name(name))
            .filter_map(read)
            .collect();
        records
            .sort_by_key(|(_, record)| Reverse(record.as_ref().ok().map(|record| record.finished)));
        records
    }

    /// Moves a finished draft on to the shelf. It fails if the name is taken.
    pub fn put(&self, draft: &Path, name: &str) -> io::Result<()> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.directory)?;
        fs::rename(draft, self.directory.join(name))?;
        File::open(&self.directory)?.sync_all()
    }

    /// Takes a draft off the shelf in one step, and then removes its files.
    pub fn remove(&self, name: &str, _held: &Lock) -> io::Result<()> {
        let place = self.directory.join(name);
        match RunDirectory::create(&self.state) {
            Ok(bin) => fs::rename(place, bin.path.join(name)),
            // On a full disk, making room matters more than doing it in one step.
            Err(_) => Record::remove_with_draft(&place),
        }
    }

    /// Removes the unnamed drafts past the newest few, and returns their names.
    pub fn trim(&self) -> Vec<String> {
        let is_unnamed =
            |record: &Result<Record, _>| record.as_ref().is_ok_and(|record| !record.named);
        let unnamed = self
            .records()
            .into_iter()
            .filter(|(_, record)| is_unnamed(record));
        let remove = |name: String| {
            let draft = StoredDraft::hold(self, &name).ok()??;
            (!draft.record.named).then(|| draft.remove().ok())??;
            Some(name)
        };
        unnamed
            .skip(UNNAMED_DRAFTS_KEPT)
            .filter_map(|(name, _)| remove(name))
            .collect()
    }
}

fn is_name(name: &str) -> bool {
    name.len() <= LONGEST_NAME
        && name.starts_with(char::is_alphanumeric)
        && name
            .chars()
            .all(|c| c.is_alphanumeric() || "._-".contains(c))
}
