//! What an apply is asked for, and what it did.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use stockade_policy::{Changes, SCHEMA, printable};

use crate::base::text::some_of;
use crate::drafts::layer::Stamp;

/// The draft's version of each change that a diff had, by its absolute path. None is a deletion.
pub type Reviewed = BTreeMap<PathBuf, Option<Stamp>>;

/// Which changes to apply. The default is the newest unnamed draft, less what needs asking for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ApplyOptions {
    /// The draft's name or id.
    pub draft: Option<String>,
    /// Only what is at or beneath these, which are absolute or relative to the workspace.
    pub paths: Vec<PathBuf>,
    /// Overwrites real files that have changed since the run began.
    pub force: bool,
    /// Includes files that git ignores.
    pub include_ignored: bool,
    /// Includes files that the host would run or trust.
    pub include_sensitive: bool,
    pub(in crate::drafts) reviewed: Option<Reviewed>,
}

impl ApplyOptions {
    /// The defaults.
    pub fn new() -> Self {
        ApplyOptions::default()
    }

    /// Names the draft.
    #[must_use]
    pub fn draft(mut self, name: impl Into<String>) -> Self {
        self.draft = Some(name.into());
        self
    }

    /// Adds a path to apply, instead of everything.
    #[must_use]
    pub fn path(mut self, path: impl AsRef<Path>) -> Self {
        self.paths.push(path.as_ref().into());
        self
    }
}

/// How far an apply has got with writing, before it changes anything that was there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ApplyProgress {
    /// Entries prepared so far.
    pub done: u64,
    /// Entries in all.
    pub total: u64,
}

/// What an apply did. It displays as one line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Applied {
    schema: u32,
    /// The draft, and the changes that are now in the real tree.
    #[serde(flatten)]
    pub changes: Changes,
    /// What stays in the draft.
    pub left_out: Vec<LeftOut>,
    /// Whether all that this call did was to finish an apply that had been interrupted.
    pub resumed: bool,
    /// How many of the run's changes were git's own notes and lock files, which are not applied.
    #[serde(skip)]
    pub(super) dropped: u64,
}

impl Applied {
    pub(super) fn of(draft: &str) -> Applied {
        let mut changes = Changes::default();
        changes.draft = Some(draft.into());
        Applied {
            schema: SCHEMA,
            changes,
            left_out: Vec::new(),
            resumed: false,
            dropped: 0,
        }
    }

    /// Counts one change, under a path that may stand for several.
    pub(super) fn leave(&mut self, reason: Reason, path: &Path) {
        let position = self
            .left_out
            .iter()
            .position(|group| group.reason == reason)
            .unwrap_or_else(|| {
                self.left_out.push(LeftOut {
                    reason,
                    count: 0,
                    paths: Vec::new(),
                });
                self.left_out.len() - 1
            });
        let (group, path) = (&mut self.left_out[position], path.to_string_lossy());
        group.count += 1;
        if group.paths.last().is_none_or(|last| *last != path) {
            group.paths.push(path.into_owned());
        }
    }
}

impl fmt::Display for Applied {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let draft = self.changes.draft.as_deref().unwrap_or_default();
        match self.changes.total() {
            _ if self.resumed => write!(f, "finished the interrupted apply of draft {draft}"),
            0 => write!(f, "applied nothing from draft {draft}"),
            _ => write!(f, "applied draft {draft}: {}", self.changes.counts()),
        }?;
        match self.dropped {
            0 => Ok(()),
            count => write!(f, " (and {count} of git's own notes or locks dropped)"),
        }
    }
}

/// Changes that were left out for one reason. It displays as one line, with the recovery.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LeftOut {
    /// Why.
    pub reason: Reason,
    /// How many changes.
    pub count: u64,
    /// Their paths. An ignored directory stands for everything in it.
    pub paths: Vec<String>,
}

/// Why a change was left in the draft.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reason {
    /// Other paths were named.
    NotNamed,
    /// Git ignores it.
    Ignored,
    /// The host would run or trust it.
    Sensitive,
    /// It would replace a directory that holds something hidden from the command.
    HoldsHidden,
    /// It is a directory that cannot be listed, or lies too deep.
    Unreadable,
    /// It would remove or overwrite what was moved to a path that is left out.
    Moved,
}

impl Reason {
    /// What kind of change is left for it, and the recovery.
    pub(super) fn explanation(self) -> (&'static str, &'static str) {
        match self {
            Reason::NotNamed => ("at other paths", "apply again with no path"),
            Reason::Ignored => (
                "that git ignores",
                "add --include-ignored, or name the path",
            ),
            Reason::Sensitive => (
                "that the host may run or trust",
                "review with `stockade diff -- PATH`, then add --include-sensitive",
            ),
            Reason::HoldsHidden => (
                "over a directory that holds hidden files",
                "move those files, then apply again",
            ),
            Reason::Unreadable => (
                "in a directory that is unreadable or too deep",
                "make it readable, or discard the draft",
            ),
            Reason::Moved => (
                "that would lose what was moved to a path that is left out",
                "apply both paths together, with the flag that the new one needs",
            ),
        }
    }
}

impl fmt::Display for LeftOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (what, recovery) = self.reason.explanation();
        // Nobody should agree to a sensitive file without seeing its name.
        let paths = match self.reason {
            Reason::Sensitive => self.paths.join(", "),
            _ => some_of(self.paths.iter().map(|path| format!("{path:.200}"))),
        };
        let noun = if self.count == 1 { "change" } else { "changes" };
        write!(
            f,
            "left in the draft, {} {noun} {what}: {}; {recovery}",
            self.count,
            printable(&paths)
        )
    }
}
