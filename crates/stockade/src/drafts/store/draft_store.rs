//! The drafts of one workspace.

use std::cmp::Reverse;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use stockade_policy::SandboxError;

use super::record::Fault;
use super::{Holds, Record, RunDirectory};
use crate::base::files::{Lock, about, failed};
use crate::base::fingerprint::key_of;
use crate::base::os::{flush_directory, make_private_directories};
use crate::base::paths::{children, is_older_than};

/// How many unnamed drafts with edits a workspace keeps. A run that makes one more removes the
/// oldest. Drafts of git-ignored files alone, and of caches alone, are counted apart.
pub const UNNAMED_DRAFTS_KEPT: usize = 5;

/// Marks a draft whose ledgers may lack what a run wrote.
pub(super) const RUNNING: &str = "running";
pub(super) const DRAFTS: &str = "drafts";
/// Where a draft's box listens, while it is up.
pub(super) const SOCKET: &str = "box.sock";
/// What a draft's box was last started with.
pub const TERMS: &str = "box.json";
/// Holds what would undo each of the latest applies, as drafts.
pub(super) const UNDO: &str = ".undo";
const UNSETTLED: &str = ".unsettled";
const LONGEST_NAME: usize = 64;
const LONGEST_WAIT: Duration = Duration::from_secs(5);

/// How long unnamed drafts outlast a workspace that has gone, in case it is only unmounted.
const ORPHANS_KEPT: Duration = Duration::from_secs(7 * 24 * 3600);

/// A draft's name, and its record if that can be read.
pub type Listed = (String, Result<Record, SandboxError>);

#[derive(Clone, Debug)]
pub struct DraftStore {
    pub state: PathBuf,
    pub workspace: PathBuf,
    pub directory: PathBuf,
}

impl DraftStore {
    pub fn of(state: &Path, workspace: &Path) -> DraftStore {
        DraftStore {
            state: state.to_owned(),
            workspace: workspace.to_owned(),
            directory: state.join(DRAFTS).join(key_of(workspace)),
        }
    }

    /// The store of the drafts that would undo applies.
    pub fn inverses(&self) -> DraftStore {
        let directory = self.directory.join(UNDO);
        DraftStore {
            directory,
            ..self.clone()
        }
    }

    /// Whether a box is up on this draft.
    #[cfg(target_os = "linux")]
    pub fn has_box(&self, name: &str) -> bool {
        let connected = crate::base::link::Link::connect(&self.directory.join(name), SOCKET);
        connected.is_ok_and(|link| link.is_some())
    }

    #[cfg(not(target_os = "linux"))]
    pub fn has_box(&self, _: &str) -> bool {
        false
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

    /// Waits for any other apply to this workspace.
    pub fn lock(&self) -> Result<Lock, SandboxError> {
        Lock::wait_for(&self.directory).map_err(|error| self.unreadable(&error))
    }

    /// None if there is no such draft.
    pub(super) fn lock_draft(
        &self,
        name: &str,
        lock: fn(&Path) -> io::Result<Option<Lock>>,
    ) -> Result<Option<Lock>, SandboxError> {
        let (directory, action) = (self.place_of(name)?, format!("use draft {name}"));
        let (mut locked, began) = (lock(&directory), Instant::now());
        // A keeper that was killed stops listening a moment before it lets go.
        let is_dying = || directory.join(SOCKET).exists() && !self.has_box(name);
        // A `diff` in another terminal must not make a run fail.
        let is_only_read = || matches!(Lock::shared(&directory), Ok(Some(_)));
        while matches!(locked, Ok(None))
            && (is_dying() || is_only_read())
            && began.elapsed() < LONGEST_WAIT
        {
            std::thread::sleep(Duration::from_millis(5));
            locked = lock(&directory);
        }
        match locked {
            Ok(None) if self.has_box(name) => Err(SandboxError::conflict(
                action,
                "its box is up",
                format!("run `stockade stop {name}` first; to run in the box, use --box {name}"),
            )),
            Ok(None) => Err(SandboxError::conflict(
                action,
                "another Stockade command is using it",
                "wait for that command to end, or use another draft",
            )),
            Ok(lock) => Ok(lock),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => {
                let recovery = "check that it is a directory of yours";
                Err(failed(action, &about(&directory, error), recovery))
            }
        }
    }

    /// Locks a draft whose record is damaged, which can only be removed. None for any other.
    pub fn hold_damaged(&self, name: &str) -> Result<Option<Lock>, SandboxError> {
        let is_damaged = |_: &Lock| {
            let record = Record::load(&self.directory.join(name));
            matches!(record, Err(Fault::Damaged(_)))
        };
        Ok(self.lock_draft(name, Lock::exclusive)?.filter(is_damaged))
    }

    /// Whether a draft holds changes that have not been counted.
    pub fn is_unsettled(&self, name: &str) -> bool {
        self.directory.join(name).join(RUNNING).exists()
    }

    /// One look at this flag spares a run reading every record.
    pub fn may_hold_unsettled(&self) -> bool {
        self.directory.join(UNSETTLED).exists()
    }

    pub fn flag_unsettled(&self, holds_any: bool) {
        let flag = self.directory.join(UNSETTLED);
        let _ = match holds_any {
            true => fs::write(flag, self.workspace.as_os_str().as_encoded_bytes()),
            false => fs::remove_file(flag),
        };
    }

    fn unreadable(&self, error: &io::Error) -> SandboxError {
        let action = format!("read the drafts in {}", self.directory.display());
        let recovery = "set XDG_STATE_HOME to the directory that your runs used";
        failed(action, error, recovery)
    }

    /// Every draft by name, newest first, with those that cannot be read last.
    pub fn records(&self) -> Result<Vec<Listed>, SandboxError> {
        let entries = match fs::read_dir(&self.directory) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            opened => opened.map_err(|error| self.unreadable(&error))?.flatten(),
        };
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
        Ok(records)
    }

    /// Moves a finished draft into the store. It fails if the name is taken.
    pub fn put(&self, draft: &Path, name: &str) -> io::Result<()> {
        if !self.directory.exists() {
            self.remove_orphans();
        }
        make_private_directories(&self.directory)?;
        fs::rename(draft, self.directory.join(name))?;
        flush_directory(&self.directory)
    }

    /// Takes a draft out of the store in one step, and then removes its files.
    pub fn remove(&self, name: &str, _held: &Lock) -> io::Result<()> {
        let place = self.directory.join(name);
        match RunDirectory::create(&self.state) {
            Ok(bin) => match fs::rename(&place, bin.path.join(name)) {
                // Windows moves no directory in which something is open.
                Err(_) if cfg!(windows) => Record::remove_with_draft(&place),
                moved => moved,
            },
            // On a full disk, making room matters more than doing it in one step.
            Err(_) => Record::remove_with_draft(&place),
        }
    }

    /// Removes the unnamed drafts of one kind past the newest few, and returns their names.
    pub fn trim(&self, holds: Holds) -> Vec<String> {
        let records = self.records().unwrap_or_default().into_iter();
        let alike = records.filter(|(name, record)| {
            let is_alike = |record: &Record| !record.named && record.holds == holds;
            record.as_ref().is_ok_and(is_alike) && !self.is_unsettled(name)
        });
        let names = alike.skip(UNNAMED_DRAFTS_KEPT).map(|(name, _)| name);
        names.filter(|name| self.remove_unnamed(name)).collect()
    }

    /// Spares a draft that is in use.
    fn remove_unnamed(&self, name: &str) -> bool {
        let is_unnamed =
            |_: &Lock| Record::load(&self.directory.join(name)).is_ok_and(|it| !it.named);
        let lock = Lock::exclusive(&self.directory.join(name)).ok().flatten();
        (lock.filter(is_unnamed)).is_some_and(|lock| self.remove(name, &lock).is_ok())
    }

    /// Short-lived workspaces would otherwise leave drafts for ever.
    pub fn remove_orphans(&self) {
        let is_orphan = |it: &Record| matches!(it.workspace.try_exists(), Ok(false));
        let is_old = |path: &PathBuf| is_older_than(path, ORPHANS_KEPT);
        // An unnamed box leaves only the flag, and an evaluation has a workspace for each sample.
        let is_spent = |path: &PathBuf| {
            let workspace = fs::read_to_string(path.join(UNSETTLED)).unwrap_or_default();
            let has_gone = !workspace.is_empty() && matches!(fs::exists(workspace), Ok(false));
            has_gone && children(path).count() == 1
        };
        let stores = children(&self.state.join(DRAFTS));
        for directory in stores.filter(|it| is_old(it) || is_spent(it)) {
            let other = DraftStore {
                directory,
                ..self.clone()
            };
            for (name, record) in other.records().unwrap_or_default() {
                if record.as_ref().is_ok_and(is_orphan) {
                    other.remove_unnamed(&name);
                }
            }
            let inverses = other.inverses();
            let has_no_workspace = |(_, it): &Listed| it.as_ref().is_ok_and(is_orphan);
            if inverses
                .records()
                .is_ok_and(|all| all.iter().all(has_no_workspace))
            {
                let _ = crate::base::files::remove_all(&inverses.directory);
            }
            if other.records().is_ok_and(|left| left.is_empty()) {
                other.flag_unsettled(false);
            }
            // It goes only if it is empty.
            let _ = fs::remove_dir(&other.directory);
        }
    }
}

fn is_name(name: &str) -> bool {
    name.len() <= LONGEST_NAME
        && name.starts_with(char::is_alphanumeric)
        && name
            .chars()
            .all(|c| c.is_alphanumeric() || "._-".contains(c))
}
