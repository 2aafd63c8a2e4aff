//! A draft's changes for review: as data, as a patch and as a table.

mod contents;
mod encoded;
mod history;
mod hunks;
mod patch;
mod quote;
mod stat;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::{Serialize, Serializer};
use stockade_policy::{ChangeKind, Changes, SCHEMA, SandboxError};

use super::apply::{ApplyOptions, reviewed};
use super::classify::Class;
use super::layer::LayerEntry;
use super::review::{Choice, Part, Review};
use crate::base::files::{Kind, Node, Tree};
use crate::base::text::some_of;
use contents::{Blob, is_unreadable, text};
use history::GitChanges;

/// The changes in a draft. While it lives, the draft cannot be run on, applied or discarded,
/// unless its box is up.
///
/// It serialises as the JSON of `stockade diff --json`.
#[derive(Debug)]
pub struct Diff {
    review: Review,
    /// The part and position of each change that is not folded.
    shown: Vec<(usize, usize)>,
    folds: Vec<Fold>,
    totals: Changes,
    sensitive: Vec<PathBuf>,
    conflicts: Vec<PathBuf>,
    git: Vec<GitChanges>,
    /// Files whose contents cannot be compared, each with the reason.
    unreadable: Vec<(PathBuf, String)>,
}

/// Who a diff is written for. In no style can a draft's names or contents drive a terminal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DiffStyle {
    /// For `git apply`: a change that holds control characters is encoded.
    Patch,
    /// For reading: control characters are escaped, and the text is valid UTF-8.
    Readable,
    /// For reading on a terminal.
    Coloured,
}

/// One change that is not folded away.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct FileChange {
    /// Relative to the workspace when it is inside it. JSON shows invalid UTF-8 as U+FFFD.
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    /// What happened to it.
    pub kind: ChangeKind,
    /// What it now is, or was if deleted: `file`, `directory`, `symlink`, `fifo` or `special`.
    #[serde(rename = "type")]
    pub entry_type: &'static str,
    /// The real entry's permission bits. JSON has them as octal text.
    #[serde(serialize_with = "octal")]
    pub old_mode: Option<u32>,
    /// The permission bits that applying gives it.
    #[serde(serialize_with = "octal")]
    pub new_mode: Option<u32>,
    /// Lines gained, for text.
    pub insertions: Option<u64>,
    /// Lines lost, for text.
    pub deletions: Option<u64>,
    /// Whether it is binary, or too large to compare.
    pub binary: bool,
    /// Whether git ignores it.
    pub ignored: bool,
    /// Whether the host would run or trust it.
    pub sensitive: bool,
    /// Whether the real entry has changed since the run began.
    pub conflict: bool,
}

#[derive(Debug)]
struct Fold {
    reason: FoldReason,
    paths: Vec<String>,
    changes: Changes,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum FoldReason {
    Ignored,
    Git,
}

impl Diff {
    pub(super) fn of(review: Review) -> Diff {
        let (mut shown, mut folds, mut totals) = (Vec::new(), Vec::new(), Changes::default());
        let (mut sensitive, mut conflicts) = (Vec::new(), Vec::new());
        for (number, part) in review.parts.iter().enumerate() {
            let chosen = part
                .entries
                .iter()
                .enumerate()
                .filter(|(position, _)| part.choices[*position] != Choice::Unchosen);
            for (position, entry) in chosen {
                if part.layer.ledger.conflicts(entry) {
                    conflicts.push(part.shown(position));
                }
                let Some(kind) = entry.listed_as() else {
                    continue;
                };
                totals.record(String::new(), kind);
                if part.classes[position].sensitive && !part.is_buried(position) {
                    sensitive.push(part.shown(position));
                }
                match fold_of(part, position) {
                    Some((reason, top)) => add_to_fold(&mut folds, reason, &part.shown(top), kind),
                    None => shown.push((number, position)),
                }
            }
        }
        let mut listed: HashSet<_> = sensitive.iter().cloned().collect();
        for repository in &review.repositories {
            let (part, top) = (&review.parts[repository.part], repository.positions.start);
            if part.choices[top] != Choice::Unchosen && !part.is_buried(top) {
                let recorded = review.recorded(repository).into_iter();
                sensitive.extend(recorded.filter(|path| listed.insert(path.clone())));
            }
        }
        let unreadable = shown.iter().filter_map(|&(number, position)| {
            let part = &review.parts[number];
            Shown { part, position }.why_unreadable()
        });
        Diff {
            unreadable: unreadable.collect(),
            git: GitChanges::of(&review),
            review,
            shown,
            folds,
            totals,
            sensitive,
            conflicts,
        }
    }

    /// The draft's name or id.
    pub fn draft(&self) -> &str {
        &self.review.draft.name
    }

    /// Whether there is no change at all, folded or not.
    pub fn is_empty(&self) -> bool {
        self.totals.total() == 0
    }

    /// The changes, less git-ignored files and git's internals unless their path was named.
    pub fn files(&self) -> Vec<FileChange> {
        self.shown().filter_map(|shown| shown.describe()).collect()
    }

    /// Has an apply refuse whatever a command has changed since this diff was taken.
    pub fn pin(&self, options: &mut ApplyOptions) {
        options.draft = Some(self.draft().into());
        options.reviewed = Some(reviewed(&self.review));
    }

    /// Whether it changes a repository's commits, refs, index or settings. It is no stable interface.
    #[doc(hidden)]
    pub fn changes_git(&self) -> bool {
        self.folds.iter().any(|it| it.reason == FoldReason::Git)
    }

    /// Fails if a changed file cannot be read, so that the patch names it and lacks its hunks.
    pub fn require_readable(&self) -> Result<(), SandboxError> {
        if self.unreadable.is_empty() {
            return Ok(());
        }
        let each = (self.unreadable.iter()).map(|(path, why)| format!("{}: {why}", path.display()));
        Err(SandboxError::setup(
            format!("show all of draft {}", self.draft()),
            some_of(each),
            "make that readable, as with `chmod u+r`, or name other paths",
        ))
    }

    fn shown(&self) -> impl Iterator<Item = Shown<'_>> {
        self.shown.iter().map(|&(number, position)| Shown {
            part: &self.review.parts[number],
            position,
        })
    }
}

/// Why an entry is folded, and the position of the entry that stands for it.
fn fold_of(part: &Part, position: usize) -> Option<(FoldReason, usize)> {
    let class = part.classes[position];
    match (class.ignored_from, class.git_directory) {
        _ if part.choices[position] >= Choice::Named => None,
        (Some(top), _) if !class.sensitive || part.is_buried(position) => {
            Some((FoldReason::Ignored, top))
        }
        (_, top) => Some((FoldReason::Git, top?)),
    }
}

fn add_to_fold(folds: &mut Vec<Fold>, reason: FoldReason, top: &Path, kind: ChangeKind) {
    if !folds.iter().any(|fold| fold.reason == reason) {
        folds.push(Fold {
            reason,
            paths: Vec::new(),
            changes: Changes::default(),
        });
    }
    for fold in folds.iter_mut().filter(|fold| fold.reason == reason) {
        fold.changes.record(String::new(), kind);
        let top = top.to_string_lossy();
        if fold.paths.last().is_none_or(|last| *last != top) {
            fold.paths.push(top.into_owned());
        }
    }
}

struct Shown<'a> {
    part: &'a Part,
    position: usize,
}

impl Shown<'_> {
    fn entry(&self) -> &LayerEntry {
        &self.part.entries[self.position]
    }

    fn class(&self) -> Class {
        self.part.classes[self.position]
    }

    fn path(&self) -> PathBuf {
        self.part.shown(self.position)
    }

    fn blobs(&self) -> (Option<Blob>, Option<Blob>) {
        let (layer, entry) = (&self.part.layer, self.entry());
        (
            Blob::read(&layer.real, &entry.path, entry.old),
            Blob::read(&layer.upper, &entry.path, entry.new),
        )
    }

    fn why_unreadable(&self) -> Option<(PathBuf, String)> {
        let (layer, entry) = (&self.part.layer, self.entry());
        let failure = |tree: &Tree, node: Option<Node>| {
            node.filter(|node| node.kind == Kind::File)?;
            tree.file(&entry.path).err()
        };
        let error = failure(&layer.real, entry.old).or_else(|| failure(&layer.upper, entry.new))?;
        Some((self.path(), error.to_string()))
    }

    fn describe(&self) -> Option<FileChange> {
        let (entry, (old, new)) = (self.entry(), self.blobs());
        let texts = text(old.as_ref()).zip(text(new.as_ref()));
        let hunks = texts
            .filter(|_| old.is_some() || new.is_some())
            .map(|(old, new)| hunks::hunks(old, new));
        let count = |wanted| {
            let lines = hunks.as_ref()?.iter().flat_map(|hunk| &hunk.lines);
            Some(lines.filter(|(sign, _)| *sign == wanted).count() as u64)
        };
        Some(FileChange {
            path: self.path(),
            kind: entry.listed_as()?,
            entry_type: match entry.new.or(entry.old)?.kind {
                Kind::File => "file",
                Kind::Directory => "directory",
                Kind::Symlink => "symlink",
                Kind::Fifo => "fifo",
                Kind::Special => "special",
            },
            old_mode: entry.old.map(|old| old.mode),
            new_mode: entry.new.map(|new| new.safe_mode()),
            insertions: count('+'),
            deletions: count('-'),
            binary: texts.is_none() && !is_unreadable([&old, &new]),
            ignored: self.class().ignored_from.is_some(),
            sensitive: self.class().sensitive,
            conflict: self.part.layer.ledger.conflicts(entry),
        })
    }
}

impl Serialize for Diff {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let fold = |Fold {
                        reason,
                        paths,
                        changes,
                    }: &Fold| {
            serde_json::json!({"reason": reason, "paths": paths,
                "added": changes.added, "modified": changes.modified, "deleted": changes.deleted})
        };
        let names = |paths: &[PathBuf]| -> Vec<_> {
            paths
                .iter()
                .map(|path| path.display().to_string())
                .collect()
        };
        serde_json::json!({
            "schema": SCHEMA,
            "draft": self.draft(),
            "added": self.totals.added,
            "modified": self.totals.modified,
            "deleted": self.totals.deleted,
            "paths": self.files(),
            "folded": self.folds.iter().map(fold).collect::<Vec<_>>(),
            "sensitive": names(&self.sensitive),
            "conflicts": names(&self.conflicts),
            "unreadable": Vec::from_iter(self.unreadable.iter().map(|(path, _)| path.to_string_lossy())),
            "git": Vec::from_iter(self.git.iter().map(GitChanges::to_json)),
        })
        .serialize(serializer)
    }
}

fn lossy<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}

fn octal<S: Serializer>(mode: &Option<u32>, serializer: S) -> Result<S::Ok, S::Error> {
    mode.map(|mode| format!("{mode:04o}")).serialize(serializer)
}
