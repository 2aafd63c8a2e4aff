//! What an apply replaces, kept as a draft that would put it back.
//!
//! An inverse is made under a hidden name while the apply is prepared, and gets its number once the
//! apply is done. An undo has an inverse too, which becomes an ordinary draft.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use stockade_policy::ChangeKind;

use super::journal::Journal;
use super::plan::{Verdict, applied};
use super::prepare::Places;
use crate::base::files::{
    Duplicator, Kind, Nanos, Node, Tree, flush_changed, make_directory, names_in, now, read_json,
    remove_all, shortage, write_json,
};
use crate::base::os::make_private_directories;
use crate::base::stored_path;
use crate::drafts::git_index::Index;
use crate::drafts::layer::{Base, Ledger, Stamp, UPPER, layer_directory};
use crate::drafts::review::{Part, Review};
use crate::drafts::store::{DraftStore, FORMAT, Holds, Record, StoredDraft};

/// How many applies of a workspace can be undone, and how much all that they replaced may take.
const MOST_KEPT: usize = 20;
const MOST_BYTES: u64 = 1 << 30;

const SUMMARY: &str = "undo.json";
const VERSIONS: &str = "versions.json";

/// One apply that is remembered.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Undoable {
    /// The draft that was applied.
    pub draft: String,
    /// How many entries it added to the real tree.
    pub added: u64,
    /// How many it changed.
    pub modified: u64,
    /// How many it removed.
    pub deleted: u64,
    /// The bytes in the files that it replaced.
    pub size_bytes: u64,
    /// Why it cannot be undone, if it cannot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_kept: Option<String>,
    /// When it was applied, in nanoseconds since 1970.
    pub applied_at: i64,
}

impl Undoable {
    /// How long ago it was applied.
    pub fn age(&self) -> Duration {
        Duration::from_nanos(now().saturating_sub(self.applied_at).max(0) as u64)
    }
}

/// The real entries of one root, before and after the apply. None is an absence.
#[derive(Default, Serialize, Deserialize)]
pub struct Versions(#[serde(with = "stored_path::keys")] pub BTreeMap<PathBuf, [Option<Stamp>; 2]>);

impl Versions {
    pub fn read(inverse: &Path, root: &Path) -> io::Result<Versions> {
        Ok(read_json(&layer_directory(inverse, root).join(VERSIONS))?.unwrap_or_default())
    }
}

/// The version of the entry that is at `place` in `tree`, and will be at `path`.
pub fn version(tree: &Tree, path: &Path, place: &Path, node: Node) -> Stamp {
    // Even `git status` rewrites the index.
    let index = path
        .ends_with("index")
        .then(|| Index::read(tree, place))
        .flatten();
    index.iter().fold(Stamp::lasting(node), |stamp, it| {
        stamp.staging(it.fingerprint().into())
    })
}

/// Each one by its name in [`DraftStore::inverses`], newest first.
pub fn list(store: &DraftStore) -> io::Result<Vec<(String, Undoable)>> {
    let directory = store.inverses().directory;
    let names = match names_in(&directory) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        names => names?,
    };
    let mut all = Vec::new();
    for name in names
        .iter()
        .filter_map(|it| it.to_str())
        .filter(|it| it.parse::<u64>().is_ok())
    {
        let summary = match read_json(&directory.join(name).join(SUMMARY)) {
            Err(error) if shortage(&error).is_some() => return Err(error),
            summary => summary.ok().flatten(),
        };
        let not_kept = Some("its record is damaged".into());
        all.push((
            name.to_owned(),
            summary.unwrap_or(Undoable {
                not_kept,
                ..Undoable::default()
            }),
        ));
    }
    all.sort_by(|a, b| b.0.cmp(&a.0));
    Ok(all)
}

fn pending(store: &DraftStore, journal: &Journal) -> PathBuf {
    store
        .inverses()
        .directory
        .join(format!(".{}", journal.token))
}

/// Returns a sentence if the apply cannot be undone. An undo must lose nothing, so it fails instead.
pub fn make(
    store: &DraftStore,
    review: &Review,
    verdicts: &[Vec<Verdict>],
    places: &[Places],
    journal: &Journal,
) -> io::Result<Option<String>> {
    let (mut summary, directory) = (summarise(review, verdicts), pending(store, journal));
    if summary.added + summary.modified + summary.deleted == 0 {
        return Ok(None);
    }
    make_private_directories(&directory)?;
    let mut roots = Vec::new();
    let mut parts = review.parts.iter().zip(verdicts).zip(places);
    let filled = match summary.size_bytes > MOST_BYTES && journal.undoes.is_none() {
        true => Err(io::Error::other("what it replaces is over 1 GiB")),
        false => parts.try_for_each(|((part, verdicts), places)| {
            roots.push(part.layer.root.clone());
            fill(
                &layer_directory(&directory, &part.layer.root),
                part,
                verdicts,
                places,
            )
        }),
    };
    if let Err(error) = filled {
        if journal.undoes.is_some() {
            return Err(error);
        }
        remove_all(&directory)?;
        make_directory(&directory)?;
        (summary.not_kept, summary.size_bytes, roots) = (Some(error.to_string()), 0, Vec::new());
    }
    flush_changed(&directory, summary.applied_at)?;
    write_json(&directory.join(SUMMARY), &summary)?;
    record(&store.workspace, roots, summary.applied_at).write(&directory)?;
    Ok((summary.not_kept).map(|why| format!("this apply cannot be undone: {why}")))
}

fn summarise(review: &Review, verdicts: &[Vec<Verdict>]) -> Undoable {
    let (draft, applied_at) = (review.draft.name.clone(), now());
    let mut summary = Undoable {
        draft,
        applied_at,
        ..Undoable::default()
    };
    let parts = review.parts.iter().zip(verdicts);
    for (_, entry) in parts.flat_map(|(part, verdicts)| applied(part, verdicts)) {
        let size = entry
            .old
            .filter(|it| it.kind == Kind::File)
            .map_or(0, |it| it.size);
        summary.size_bytes = summary.size_bytes.saturating_add(size);
        match entry.listed_as() {
            Some(ChangeKind::Added) => summary.added += 1,
            Some(ChangeKind::Deleted) => summary.deleted += 1,
            Some(_) => summary.modified += 1,
            None => {}
        }
    }
    summary
}

fn record(workspace: &Path, roots: Vec<PathBuf>, time: Nanos) -> Record {
    Record {
        version: FORMAT,
        named: false,
        workspace: workspace.into(),
        roots,
        hidden: Vec::new(),
        hidden_globs: Vec::new(),
        command: vec!["stockade".into(), "undo".into()],
        began: time,
        finished: time,
        holds: Holds::Edits,
        cut_off: false,
    }
}

fn fill(layer: &Path, part: &Part, verdicts: &[Verdict], places: &Places) -> io::Result<()> {
    make_private_directories(&layer.join(UPPER))?;
    let (real, upper) = (&part.layer.real, Tree::open(&layer.join(UPPER))?);
    // Later commits may need the same objects, and they are in nobody's way.
    let mut stays = vec![false; verdicts.len()];
    let mut is_needed = vec![false; verdicts.len()];
    for (position, entry) in part.entries.iter().enumerate().skip(1) {
        let is_objects = entry.path.ends_with("objects") && entry.was_directory();
        stays[position] =
            stays[entry.parent] || (is_objects && part.classes[position].git_directory.is_some());
    }
    let is_undone = |at: usize| {
        verdicts[at] == Verdict::Apply && !(stays[at] && part.entries[at].old.is_none())
    };
    for (position, entry) in part.entries.iter().enumerate().rev() {
        is_needed[position] |= position == 0 || is_undone(position);
        is_needed[entry.parent] |= is_needed[position];
    }
    let (mut duplicator, mut versions) = (Duplicator::exact(real, &upper), Versions::default());
    for (position, entry) in part
        .entries
        .iter()
        .enumerate()
        .filter(|(at, _)| is_needed[*at])
    {
        let path = &entry.path;
        match entry.old {
            Some(old) => duplicator.entry(path, path, old)?,
            None if part.entries[entry.parent].was_directory() => {
                upper
                    .locate(path)
                    .and_then(|(parent, name)| parent.mark_deleted(name))?;
            }
            None => {}
        }
        let after = match (entry.new, places.get(&position)) {
            _ if !is_undone(position) => continue,
            (Some(new), _) if new.is_directory() => Some(Stamp::lasting(Node {
                mode: new.safe_mode(),
                ..new
            })),
            (_, Some(place)) => real.node(place)?.map(|it| version(real, path, place, it)),
            _ => None,
        };
        let before = entry.old.map(|it| version(real, path, path, it));
        versions.0.insert(path.clone(), [before, after]);
    }
    duplicator.finish()?;
    std::fs::write(layer.join(VERSIONS), serde_json::to_vec(&versions)?)
}

pub fn abandon(store: &DraftStore, journal: &Journal) -> io::Result<()> {
    remove_all(&pending(store, journal))
}

/// Call it once the journal's steps have been taken. It can be repeated.
pub fn keep(store: &DraftStore, journal: &Journal, took_every_step: bool) -> io::Result<()> {
    let (made, inverses, older) = (pending(store, journal), store.inverses(), list(store)?);
    let Some(undone) = journal
        .undoes
        .as_ref()
        .map(|it| inverses.directory.join(it))
    else {
        if made.exists() {
            let number = older.first().and_then(|(name, _)| name.parse::<u64>().ok());
            inverses.put(&made, &format!("{:012}", number.unwrap_or(0) + 1))?;
        }
        return trim(store);
    };
    for steps in &journal.trees {
        let older = older.iter().map(|(name, _)| inverses.directory.join(name));
        older
            .filter(|it| *it != undone)
            .try_for_each(|it| rebase(&it, &undone, &made, &steps.root))?;
    }
    if took_every_step {
        Record::remove_with_draft(&undone)?;
    }
    if made.exists() {
        (journal.trees.iter()).try_for_each(|it| record_indexes(&made, &it.root))?;
        StoredDraft::mark_unsettled(&made, now())?;
        store.flag_unsettled(true);
        store.put(&made, &journal.token)?;
    }
    Ok(())
}

/// Lets a `redo` be applied over an index that git has since rewritten, if that stages the same.
fn record_indexes(redo: &Path, root: &Path) -> io::Result<()> {
    let mut ledger = Ledger::read(redo, root)?;
    for (path, [_, after]) in Versions::read(redo, root)?.0 {
        let index = after.filter(Stamp::is_of_an_index);
        ledger
            .bases
            .extend(index.map(|it| (path, Base::Changed(it))));
    }
    match ledger.bases.is_empty() {
        true => Ok(()),
        false => ledger.write(redo, root),
    }
}

/// What an undo has put back is a new file, which an `older` inverse must know for the one it left.
fn rebase(older: &Path, undone: &Path, redo: &Path, root: &Path) -> io::Result<()> {
    let Ok(Versions(mut known)) = Versions::read(older, root) else {
        return Ok(());
    };
    let (undone, redo, mut is_changed) = (
        Versions::read(undone, root)?,
        Versions::read(redo, root)?,
        false,
    );
    for (path, [_, after]) in &mut known {
        if let (Some([before, _]), Some([_, now])) = (undone.0.get(path), redo.0.get(path))
            && before == after
        {
            (*after, is_changed) = (now.clone(), true);
        }
    }
    match is_changed {
        true => write_json(
            &layer_directory(older, root).join(VERSIONS),
            &Versions(known),
        ),
        false => Ok(()),
    }
}

fn trim(store: &DraftStore) -> io::Result<()> {
    let mut bytes = 0_u64;
    for (position, (name, summary)) in list(store)?.into_iter().enumerate() {
        bytes = bytes.saturating_add(summary.size_bytes);
        if position >= MOST_KEPT || bytes > MOST_BYTES {
            Record::remove_with_draft(&store.inverses().directory.join(name))?;
        }
    }
    Ok(())
}
