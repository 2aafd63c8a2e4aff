//! A copied tree, for where there is no overlay.
//!
//! ```text
//! real tree ─┐ survey, sync            detect, carry
//!            ├──────────────► the copy ─────────────► upper directory
//! draft ─────┘                 (a command runs here)
//! ```
//!
//! The copy is only a place to work. What a command changed in it is carried into an upper
//! directory like an overlay's, so nothing after that knows the difference. Copies wait in a `pool`
//! between runs, each with a `manifest` by which the next sync trusts only what is untouched.

mod apart;
mod carry;
mod deletion;
mod detect;
mod fan_out;
mod links;
mod manifest;
mod mark;
mod paths;
mod pointers;
mod pool;
mod survey;
mod sync;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};

pub use apart::pool_for;
pub use paths::{Copies, Placement};
pub use pool::tidy_copies;
pub use survey::{Bounds, Outline, Surveyed, survey};

use super::layer::{Base, Ledger, UPPER, layer_directory};
use crate::base::files::{Directory, Interruption, Nanos, unless_shortage};
use crate::base::text::some_paths;
use carry::Carrier;
use links::Links;
use manifest::{Check, Record};
use pool::Slot;
use sync::{Sources, Syncer};

/// Stops long work with an error.
pub type GoOn<'a> = &'a (dyn Fn() -> io::Result<()> + Sync);

/// Opens the real tree of a root.
pub type Real<'a> = &'a dyn Fn(&Path) -> io::Result<Directory>;

/// The copies of one run's trees, or of those of all the runs that share a draft.
pub struct CopiedTrees {
    slot: Slot,
    pub paths: Copies,
    check: Check,
    /// What each tree held when it was last synced or carried, in the order of `paths`.
    records: Vec<Option<Record>>,
    survivors: Survivors,
    notes: BTreeSet<String>,
}

/// Whether commands are running in a copy.
#[derive(Clone, Copy, PartialEq)]
pub enum Activity {
    Idle,
    InUse,
}

/// The processes that may outlive a run. Any could write to its files later, so with them the draft
/// gets files of its own.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Survivors {
    None,
    /// They could reach another copy just as well, so only one that is seen in this copy retires it.
    Unconfined,
    /// They keep their rights to this copy, which therefore serves no other run.
    Confined,
}

impl Drop for CopiedTrees {
    fn drop(&mut self) {
        if self.survivors == Survivors::Unconfined && self.slot.has_a_process_inside() {
            self.retire();
        }
    }
}

impl CopiedTrees {
    /// Takes a copy from the pool and makes it equal to `trees`. A named `draft` gets the same path
    /// every time. `heir` is the draft or run that keeps what is written, if any does.
    pub fn make(
        pool: &Path,
        draft: Option<&Path>,
        heir: Option<&Path>,
        placement: Placement,
        trees: &[Surveyed],
        go_on: GoOn,
    ) -> io::Result<CopiedTrees> {
        let roots: Vec<_> = trees.iter().map(|tree| tree.root.clone()).collect();
        let in_slot = |mut slot: Slot| -> io::Result<CopiedTrees> {
            slot.heir = heir.map(Into::into);
            let mut copied = CopiedTrees::open(slot, &roots, placement);
            copied.sync(trees, Activity::Idle, go_on)?;
            Ok(copied)
        };
        let kind = pool::kind_of(&roots, placement);
        // Whatever a command did to a used copy, a new one is free of it.
        match Slot::take_idle(pool, &kind, draft).map(in_slot) {
            Some(Ok(copied)) => Ok(copied),
            _ => in_slot(Slot::create(pool, &kind, draft)?),
        }
    }

    /// Carries into `heir` what its run that `began` then left in a copy. After an error, the copy
    /// is still there for another attempt.
    pub fn rescue(state: &Path, heir: &Path, began: Nanos) -> io::Result<()> {
        let Some((mut slot, mark)) = Slot::left_by(state, heir, began)? else {
            return Ok(());
        };
        let look = |root: &PathBuf| {
            Directory::open(root).map_err(|error| crate::base::files::about(root, error))?;
            std::fs::File::open(slot.manifest(root))
                .map(drop)
                .or_else(unless_shortage)
        };
        if let Err(error) = mark.roots.iter().try_for_each(look) {
            slot.leave();
            return Err(error);
        }
        let mut copied = CopiedTrees::open(slot, &mark.roots, mark.placement);
        copied.allow_for(Survivors::Confined);
        let carried = copied.carry(heir, Activity::Idle, &Directory::open, &Default::default());
        carried
            .or_else(unless_shortage)
            .inspect_err(|_| copied.leave())
    }

    fn open(slot: Slot, roots: &[PathBuf], placement: Placement) -> CopiedTrees {
        let manifests = roots.iter().map(|root| slot.manifest(root));
        let check = Directory::open(&slot.path).map(|slot| Check::for_files_in(&slot));
        CopiedTrees {
            paths: Copies::new(&slot.top(), roots, placement),
            check: check.unwrap_or(Check::Stamp),
            records: manifests.map(|path| manifest::read(&path)).collect(),
            survivors: Survivors::None,
            notes: BTreeSet::new(),
            slot,
        }
    }

    /// While a copy is in use, whatever its commands have changed stays as it is.
    pub fn sync(&mut self, trees: &[Surveyed], activity: Activity, go_on: GoOn) -> io::Result<()> {
        self.slot.set_serving(false)?;
        self.sync_each(trees, activity, go_on)?;
        self.slot.keep(trees, self.paths.placement);
        self.slot.set_serving(true)
    }

    fn sync_each(&mut self, trees: &[Surveyed], activity: Activity, go_on: GoOn) -> io::Result<()> {
        if activity == Activity::Idle {
            self.paths.clear_the_way()?;
        }
        let mut has_written = false;
        for (tree, record) in trees.iter().zip(&mut self.records) {
            let (parent, name) = self.paths.locate(&tree.root)?;
            let (links, paths) = (Links::new(&self.slot.path)?, &self.paths);
            let syncer = Syncer::new(tree, paths, &links, &parent, self.check, activity, go_on)?;
            let upper = tree.layer.join(UPPER);
            let sources = Sources {
                real: Some(Directory::open(&tree.root)?),
                draft: Some(Directory::open(&upper)?),
            };
            syncer.root(&parent, &name, sources, record)?;
            let (wrote, unreadable) = syncer.finish();
            has_written |= wrote;
            if let Some(record) = record {
                links.finish(&parent, &name, &tree.top, record)?;
            }
            if let (true, Some(record)) = (wrote || activity == Activity::InUse, &record) {
                manifest::write(&self.slot.manifest(&tree.root), record)?;
            }
            let unreadable = tree.unreadable.iter().chain(&unreadable);
            self.notes.extend(note(
                "the copy of the tree lacks what you cannot read",
                unreadable,
            ));
        }
        match has_written {
            true => self.slot.await_tick(),
            false => Ok(()),
        }
    }

    /// Moves what has changed in the copies into the upper directories of the draft or run `base`.
    /// If it is cut short, `rescue` does the rest.
    pub fn carry(
        &mut self,
        base: &Path,
        activity: Activity,
        real: Real,
        interruption: &Interruption,
    ) -> io::Result<()> {
        let mut resumed = None;
        for ((root, _), record) in self.paths.roots().zip(&mut self.records) {
            let (Some(record), (parent, name)) = (record, self.paths.locate(root)?) else {
                continue;
            };
            let Some(difference) = detect::in_root(&parent, &name, record, self.check)? else {
                continue;
            };
            match activity {
                Activity::InUse => self.slot.await_tick()?,
                Activity::Idle if resumed.is_none() => resumed = Some(self.slot.begin_carrying()?),
                Activity::Idle => {}
            }
            let (layer, real) = (layer_directory(base, root), real(root)?);
            let mut carrier = Carrier::new(self.check, &self.paths, (root, &real), &layer)?;
            carrier.interruption = interruption.clone();
            carrier.resumed = resumed.flatten();
            carrier.is_last = activity == Activity::Idle;
            carrier.may_move = carrier.is_last && self.survivors == Survivors::None;
            let carried = carrier.root(&parent, &name, difference, record);
            self.notes.extend(note(
                "what the command made too deep in the tree was not kept",
                carrier.too_deep.iter(),
            ));
            self.notes.extend(note(
                "a granted path is a link in the copy, so removing or replacing it had no effect",
                carrier.unlinked.iter(),
            ));
            mark_as_conflicts(base, root, carrier.finish()?)?;
            carried?;
            if activity == Activity::InUse {
                manifest::write(&self.slot.manifest(root), record)?;
            }
        }
        match activity {
            Activity::Idle => self.slot.set_serving(false),
            Activity::InUse => Ok(()),
        }
    }

    /// Leaves the copy for `rescue`.
    pub fn leave(&mut self) {
        self.slot.leave();
    }

    pub fn allow_for(&mut self, survivors: Survivors) {
        self.survivors = self.survivors.max(survivors);
        if survivors == Survivors::Confined {
            self.retire();
        }
    }

    /// Has the copy removed, and not returned to the pool.
    pub fn retire(&mut self) {
        self.slot.retire();
    }

    pub fn notes(&self) -> impl Iterator<Item = String> {
        self.notes.iter().cloned()
    }
}

fn mark_as_conflicts(base: &Path, root: &Path, paths: Vec<PathBuf>) -> io::Result<()> {
    if paths.is_empty() {
        return Ok(());
    }
    let mut ledger = Ledger::read(base, root)?;
    for path in paths {
        ledger.bases.entry(path).or_insert(Base::Unknown);
    }
    ledger.write(base, root)
}

fn note<'a>(subject: &str, paths: impl Iterator<Item = &'a PathBuf>) -> Option<String> {
    let paths: BTreeSet<_> = paths.collect();
    let list = some_paths(&paths);
    (!paths.is_empty()).then(|| format!("{subject}: {list}"))
}

/// What a directory holds now.
type Listing = std::collections::BTreeMap<OsString, crate::base::files::Node>;

fn list(directory: &Directory) -> io::Result<Listing> {
    let found = |name: OsString| {
        let node = directory.node(&name).transpose()?;
        Some(node.map(|node| (name, node)))
    };
    directory.names()?.into_iter().filter_map(found).collect()
}

/// Says which entry an error is about, unless it already does.
fn about(directory: &Path, name: &OsStr, error: io::Error) -> io::Error {
    match error.raw_os_error() {
        Some(_) => crate::base::files::about(&directory.join(name), error),
        None => error,
    }
}

/// Whether an entry was removed, or replaced by another kind, since it was listed.
fn is_gone(error: &io::Error) -> bool {
    use io::ErrorKind::{NotADirectory, NotFound};
    matches!(error.kind(), NotFound | NotADirectory)
}
