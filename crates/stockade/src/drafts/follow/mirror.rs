//! Decides, for each path that the host has changed, whose version commands see.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use super::Excluded;
use super::mounted::Mounted;
use super::watcher::{Change, Changes};
use crate::base::files::{Kind, Node, Tree};
use crate::base::overlay::Overlay;
use crate::base::paths::directories_above;
use crate::drafts::layer::{Base, Layer, Ledger, Mark, Stamp};

/// A larger file is copied only if the overlay would otherwise show an old one.
const LARGE: u64 = 4 << 20;
/// Past this, such files and those that nobody watches are no longer copied.
const MOST_BYTES: u64 = 2 << 30;

/// A new directory with more entries than this is not copied.
const VAST: usize = 2000;
/// Following goes no deeper, since each level takes some of the stack.
pub(super) const MOST_LEVELS: usize = 200;

/// Nobody watches what is in these, and there can be a great deal of it.
const UNWATCHED: &[&str] = &[
    "node_modules",
    "__pycache__",
    ".venv",
    "venv",
    ".tox",
    ".gradle",
];

pub struct Mirror {
    pub(super) layer: Layer,
    /// The draft or run that holds the layer.
    pub(super) base: PathBuf,
    /// With none, commands work in a copied tree, which is synced afterwards.
    pub(super) mounted: Option<Mounted>,
    /// Where the files that commands open are: the upper directory, or the copy.
    pub(super) written: Tree,
    pub(super) excluded: Excluded,
    pub(super) is_ledger_changed: bool,
    /// Whether the versions of commands give way too.
    pub(super) overwrites: bool,
    /// Files that equal the real ones, but that commands have open for writing.
    pub(super) open: BTreeSet<PathBuf>,
    /// The paths that could not be followed, and why.
    pub missed: BTreeMap<PathBuf, (Change, String)>,
}

/// How the upper directory treats the directory that holds a path.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Above {
    /// Real entries show through it.
    Merged,
    /// It holds copies of them.
    Whole,
    /// A command made it in place of the real one.
    Replaced,
    /// A command removed it.
    Removed,
    /// It has yet to be followed itself.
    Pending,
}

impl Mirror {
    pub fn new(
        layer: Layer,
        base: &Path,
        overlay: Option<Overlay>,
        written: &Path,
        excluded: Excluded,
    ) -> io::Result<Mirror> {
        Ok(Mirror {
            layer,
            base: base.into(),
            mounted: overlay.map(Mounted::open).transpose()?,
            written: Tree::open(written)?,
            excluded,
            is_ledger_changed: false,
            overwrites: false,
            open: BTreeSet::new(),
            missed: BTreeMap::new(),
        })
    }

    /// For after a copied tree was carried, which may have added conflicts.
    pub fn read_ledger(&mut self) -> io::Result<()> {
        self.write_ledger()?;
        self.layer.ledger = Ledger::read(&self.base, &self.layer.root)?;
        Ok(())
    }

    pub fn write_ledger(&mut self) -> io::Result<()> {
        if self.is_ledger_changed {
            self.layer.ledger.write(&self.base, &self.layer.root)?;
            self.is_ledger_changed = false;
        }
        Ok(())
    }

    /// Whether commands may be able to read a file that a hidden glob matches.
    pub fn has_failed_to_hide(&self) -> bool {
        self.mounted.is_some() && self.missed.keys().any(|path| self.layer.hides(path))
    }

    pub fn has_open_files(&self) -> bool {
        !self.open.is_empty()
    }

    pub fn follow_all(&mut self, changes: &Changes) {
        // What has gone goes first, from the inside out.
        let mut present = Vec::new();
        for (path, change) in changes.iter().rev() {
            self.forget_handles();
            match self.real(path) {
                Ok(None) => drop(self.attempt(path, *change, false)),
                _ => present.push((path, change)),
            }
        }
        let mut done: Option<&Path> = None;
        for (path, change) in present.into_iter().rev() {
            if done.is_none_or(|top| !path.starts_with(top)) {
                let beneath = changes
                    .range(path.clone()..)
                    .take_while(|(it, _)| it.starts_with(path));
                let is_vast = change.is_new_directory && beneath.count() > VAST;
                done = self.attempt(path, *change, is_vast).then_some(path);
            }
        }
        // A directory that has only just come to show may hold something to hide.
        for (path, change) in changes {
            if self.layer.hides(path) {
                self.attempt(path, *change, false);
            }
        }
    }

    /// Returns whether all that is beneath `path` has been dealt with.
    pub(super) fn attempt(&mut self, path: &Path, change: Change, is_vast: bool) -> bool {
        self.missed.remove(path);
        self.follow(path, change, is_vast).unwrap_or_else(|error| {
            // A path that has gone again will be reported again.
            if self.real(path).is_ok_and(|it| it.is_none())
                && error.kind() == io::ErrorKind::NotFound
            {
                return true;
            }
            // Commands see an old version, so whatever they make of it is a conflict.
            self.set_base(path, Some(Base::Unknown));
            self.missed.insert(path.into(), (change, error.to_string()));
            true
        })
    }

    fn follow(&mut self, path: &Path, change: Change, is_vast: bool) -> io::Result<bool> {
        if self.excluded.has(path) {
            return Ok(true);
        }
        if path.iter().count() > MOST_LEVELS {
            return Err(io::Error::other("it lies too deep"));
        }
        self.forget_handles();
        let (real, above) = (self.real(path)?, self.above(path)?);
        match (real, above) {
            (Some(_), Above::Removed) => self.diverge(path).map(|()| true),
            (_, Above::Pending | Above::Removed) => Ok(true),
            (None, _) => self.follow_removal(path, change).map(|()| true),
            (Some(real), _) if real.is_directory() => {
                self.follow_directory(path, real, change, above, is_vast)
            }
            (Some(real), _) => self.follow_file(path, real, change, above).map(|()| true),
        }
    }

    fn follow_file(
        &mut self,
        path: &Path,
        real: Node,
        change: Change,
        above: Above,
    ) -> io::Result<()> {
        let is_directory = |it: Option<Node>| it.is_some_and(|it| it.is_directory());
        if is_directory(self.shown(path)?) && !self.remove(path)? {
            return self.diverge(path);
        }
        let upper = self.layer.upper.node(path)?;
        // Replacing a file would lose what its writer has yet to write.
        let is_drafted =
            self.is_drafted(path, upper, above) || (upper.is_some() && self.has_writer(path));
        if let Some(upper) = upper.filter(|it| it.kind == real.kind)
            && (is_drafted || upper.modified == real.modified)
            && self.adopt_file(path, real, upper)?
        {
            return Ok(());
        }
        if is_drafted {
            let is_older = upper.is_some_and(|upper| real.changed < upper.changed);
            return if change.is_doubtful && is_older {
                Ok(())
            } else {
                self.diverge(path)
            };
        }
        let Some(mounted) = &self.mounted else {
            upper
                .map(|it| self.layer.upper.remove(path, it.kind))
                .transpose()?;
            return self.mark(path, None);
        };
        let is_costly = real.size > LARGE || self.is_unwatched(path);
        let is_beneath = upper.is_none() && above == Above::Merged;
        if is_beneath && (is_costly || change.is_doubtful) && mounted.shows(path, real)? {
            return self.mark(path, None);
        }
        if is_beneath && real.size > LARGE {
            mounted.forget_names()?;
            if mounted.shows(path, real)? {
                return self.mark(path, None);
            }
        }
        if is_costly && self.layer.marks.bytes.saturating_add(real.size) > MOST_BYTES {
            return Err(io::Error::other(
                "2 GiB of the host's files have been copied already",
            ));
        }
        // Root's command could not read it either.
        if real.mode & 0o004 == 0 && real.owner != self.layer.real.root().own_node()?.owner {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        let was = upper.filter(|it| it.kind != Kind::Special).map(Stamp::of);
        let is_unchanged = |copy: Node| {
            // Where commands see nothing yet, a mark would say that they had deleted it.
            if was.is_some() || is_beneath {
                let look = (copy.mode, copy.size, copy.modified);
                self.layer
                    .marks
                    .set(path, Some(Mark::Coming { was, look }))?;
            }
            Ok(self.layer.upper.node(path)? == upper)
        };
        let is_put = mounted.put(
            path,
            (&self.layer.real, real),
            change.is_in_place,
            is_unchanged,
        )?;
        self.forget_handles();
        // A command may have written to it already.
        match self
            .layer
            .upper
            .node(path)?
            .filter(|it| it.modified == real.modified)
        {
            _ if !is_put => self.diverge(path),
            copy => self.mark(
                path,
                Some(copy.map_or(Mark::Seen, |it| Mark::Copy(Stamp::of(it)))),
            ),
        }
    }

    fn follow_removal(&mut self, path: &Path, change: Change) -> io::Result<()> {
        if self.layer.hides(path) && self.hide_directory(path)? {
            return Ok(());
        }
        let parent = path.parent().unwrap_or(path);
        let (is_unwatched, has_parent) = (self.is_unwatched(path), self.layer.real.has(parent));
        let upper = self.layer.upper.node(path)?;
        if is_unwatched && !has_parent && upper.is_none() {
            return Ok(());
        }
        let (shown, was_whited_out) = (self.shown(path)?, upper.is_some());
        if !self.remove(path)? {
            return match change.was_there && !shown.is_some_and(|it| it.is_directory()) {
                true => self.diverge(path),
                false => Ok(()),
            };
        }
        let is_news = change.was_there && shown.is_none() && !was_whited_out && !is_unwatched;
        if let Some(mounted) = self
            .mounted
            .as_ref()
            .filter(|_| is_news && !self.layer.hides(path))
        {
            mounted.announce_removal(path, Kind::File);
            // That leaves a whiteout if the host has made the entry again.
            self.note_absence(path)?;
        }
        Ok(())
    }

    /// Removes as much of an entry as commands have not made, and says whether that was all.
    pub(super) fn remove(&mut self, path: &Path) -> io::Result<bool> {
        self.forget_handles();
        let upper = self.layer.upper.node(path)?;
        match self.shown(path)? {
            Some(shown) if shown.is_directory() && !self.remove_directory(path, upper)? => {
                return Ok(false);
            }
            Some(shown) if shown.is_directory() => {}
            Some(_) if upper.is_some() && self.is_drafted(path, upper, Above::Merged) => {
                return Ok(false);
            }
            Some(shown) => match &self.mounted {
                Some(mounted) => mounted.remove(path, shown.kind)?,
                None => self.layer.upper.remove(path, shown.kind)?,
            },
            None => {}
        }
        self.note_absence(path).map(|()| true)
    }

    /// Notes that neither side has an entry at `path`.
    pub(super) fn note_absence(&mut self, path: &Path) -> io::Result<()> {
        self.forget_handles();
        self.layer.marks.clear_beneath(path)?;
        let onward = self
            .layer
            .ledger
            .bases
            .range(path.to_owned()..)
            .map(|(it, _)| it);
        for beneath in Vec::from_iter(onward.take_while(|it| it.starts_with(path)).cloned()) {
            self.set_base(&beneath, None);
        }
        let whiteout = self
            .layer
            .upper
            .node(path)?
            .filter(|it| it.kind == Kind::Special);
        self.mark(path, whiteout.map(|_| Mark::Absent))
    }

    /// Notes that both sides agree on a path, which so has no conflict.
    pub(super) fn mark(&mut self, path: &Path, mark: Option<Mark>) -> io::Result<()> {
        self.set_base(path, None);
        self.layer.marks.set(path, mark)
    }

    /// Leaves the version of commands where the host has another.
    pub(super) fn diverge(&mut self, path: &Path) -> io::Result<()> {
        // A version that is recorded shows the conflict by itself, or that there is none.
        if !matches!(self.layer.ledger.bases.get(path), Some(Base::Changed(_))) {
            self.set_base(path, Some(Base::Unknown));
        }
        self.layer.marks.set(path, Some(Mark::Seen))
    }

    pub(super) fn set_base(&mut self, path: &Path, base: Option<Base>) {
        let bases = &mut self.layer.ledger.bases;
        self.is_ledger_changed |= bases.get(path) != base.as_ref();
        match base {
            Some(base) => bases.insert(path.into(), base),
            None => bases.remove(path),
        };
    }

    /// The real entry, if commands may see it.
    pub(super) fn real(&self, path: &Path) -> io::Result<Option<Node>> {
        let is_followed = |it: &Node| !matches!(it.kind, Kind::Fifo | Kind::Special);
        Ok((self.layer.real.node(path)?).filter(|it| is_followed(it) && !self.layer.hides(path)))
    }

    /// What the mount shows or, with none, what the upper directory holds.
    pub(super) fn shown(&self, path: &Path) -> io::Result<Option<Node>> {
        match &self.mounted {
            Some(mounted) => mounted.node(path),
            None => Ok((self.layer.upper.node(path)?).filter(|it| it.kind != Kind::Special)),
        }
    }

    pub(super) fn above(&self, path: &Path) -> io::Result<Above> {
        let mut above = Above::Merged;
        for directory in directories_above(path) {
            above = match self.layer.upper.node(directory)? {
                Some(it) if it.is_directory() => match above {
                    Above::Merged if !self.layer.is_opaque(directory)? => Above::Merged,
                    _ if self.layer.marks.is_whole(directory) => Above::Whole,
                    _ => Above::Replaced,
                },
                None if above == Above::Merged => break,
                upper if self.is_drafted(directory, upper, above) => return Ok(Above::Removed),
                _ => return Ok(Above::Pending),
            };
        }
        Ok(above)
    }

    /// Whether commands have made, changed or deleted the entry.
    pub(super) fn is_drafted(&self, path: &Path, upper: Option<Node>, above: Above) -> bool {
        let marks = &self.layer.marks;
        match (upper, above) {
            _ if self.overwrites => false,
            (None, Above::Merged) => false,
            (None, Above::Whole) => marks.was_given(path),
            (None, _) => true,
            (Some(it), _) if it.is_directory() => {
                !marks.has_directory(path) && !self.layer.has_origin(path, it.kind)
            }
            (Some(_), _) => !marks.describe(path, upper),
        }
    }

    pub(super) fn is_unwatched(&self, path: &Path) -> bool {
        let is_gits = path.iter().any(|name| name == ".git");
        let is_lock = path.extension().is_some_and(|it| it == "lock");
        (is_gits && (is_lock || path.iter().any(|name| name == "objects")))
            || path
                .iter()
                .any(|name| UNWATCHED.iter().any(|it| name == *it))
            || (path.ancestors())
                .any(|at| at != "" && self.layer.real.has(&at.join("CACHEDIR.TAG")))
    }

    /// Either side may have moved the directories that were last open.
    pub(super) fn forget_handles(&self) {
        self.layer.real.forget();
        self.layer.upper.forget();
    }
}
