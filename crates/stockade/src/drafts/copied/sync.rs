//! Makes a copy equal to what was surveyed, whatever the last command left in it.
//!
//! An entry that is not known to be right is removed and made anew. An existing name could be a
//! link to anywhere, so only `move_into`, which checks that it is none, writes through one.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::fan_out::fan_out;
use super::links::Links;
use super::manifest::{Check, Origin, Record, Records, UNSETTLED};
use super::pointers::Pointer;
use super::survey::{Surveyed, Wanted};
use super::{Activity, Copies, GoOn, about, is_gone, list};
use crate::base::files::{CHANGE, widened};
use crate::base::files::{CLOCK_LAG, Directory, Kind, Node, SECOND};
use crate::base::sync::{lock, unpoisoned};
use crate::drafts::layer::MIRRORING;

/// One directory in the real tree and in the draft, where they have it.
pub struct Sources {
    pub real: Option<Directory>,
    pub draft: Option<Directory>,
}

/// One directory of the copy, with its real path and what it is filled from.
struct Place<'a> {
    path: &'a Path,
    copy: &'a Directory,
    sources: &'a Sources,
    /// Several threads fill one directory, and it has one name for what is being written.
    temporary: Mutex<&'static OsStr>,
}

/// What one name should be, what it was, and what it is. `was` is kept true at every step, since
/// an entry that differs from its record passes for a command's work.
struct Case<'a> {
    name: &'a OsStr,
    wanted: &'a Wanted,
    was: Option<Record>,
    found: Option<Node>,
}

pub struct Syncer<'a> {
    tree: &'a Surveyed,
    copies: &'a Copies,
    links: &'a Links,
    /// A directory that Stockade made, whose owner and group everything in the copy should have.
    model: Node,
    check: Check,
    in_use: bool,
    go_on: GoOn<'a>,
    has_written: AtomicBool,
    unreadable: Mutex<Vec<PathBuf>>,
    /// After the first, the other entries are left as they are.
    failure: Mutex<Option<io::Error>>,
}

impl<'a> Syncer<'a> {
    pub fn new(
        tree: &'a Surveyed,
        copies: &'a Copies,
        links: &'a Links,
        parent: &Directory,
        check: Check,
        activity: Activity,
        go_on: GoOn<'a>,
    ) -> io::Result<Self> {
        Ok(Syncer {
            tree,
            copies,
            links,
            model: parent.own_node()?,
            check,
            in_use: activity == Activity::InUse,
            go_on,
            has_written: AtomicBool::new(false),
            unreadable: Mutex::default(),
            failure: Mutex::default(),
        })
    }

    pub fn root(
        &self,
        parent: &Directory,
        name: &OsStr,
        sources: Sources,
        record: &mut Option<Record>,
    ) -> io::Result<()> {
        let mut case = Case {
            name,
            wanted: &self.tree.top,
            found: parent.node(name)?,
            was: record.take(),
        };
        let synced = self.directory(parent, &mut case, &self.tree.root, &sources);
        *record = case.was;
        lock(&self.failure).take().map_or(synced, Err)
    }

    /// Whether it changed anything, and the files that could not be read.
    pub fn finish(self) -> (bool, Vec<PathBuf>) {
        let unreadable = unpoisoned(self.unreadable.into_inner());
        (self.has_written.into_inner(), unreadable)
    }

    fn entry(&self, at: &Place, case: &mut Case) -> io::Result<()> {
        let Case { name, wanted, .. } = *case;
        let gives_way = |was: &mut Record| {
            let is_replaced = was.copy.kind == Kind::Directory && !wanted.node.is_directory();
            self.in_use && is_replaced && self.remove_untouched(at.copy, name, was)
        };
        if case.was.take_if(gives_way).is_some() {
            case.found = None;
        }
        if self.in_use && self.is_commands_own(at.copy, case) {
            // If the draft has let go of it meanwhile, the command's change is one over an old version.
            let is_let_go =
                |was: &&mut Record| was.origin == Origin::Draft && wanted.origin == Origin::Real;
            if let Some(was) = case.was.as_mut().filter(is_let_go) {
                was.origin = Origin::Real;
            }
            return Ok(());
        }
        if wanted.node.is_directory() {
            let child = |source: &Option<Directory>| match source.as_ref().map(|it| it.child(name))
            {
                Some(Err(error)) if is_gone(&error) || is_denied(&error) => Ok(None),
                opened => opened.transpose(),
            };
            let sources = Sources {
                real: child(&at.sources.real)?,
                draft: child(&at.sources.draft)?,
            };
            return self.directory(at.copy, case, &at.path.join(name), &sources);
        }
        if let (Some(was), Some(found)) = (&case.was, case.found)
            && was.is_lasting
            && (was.origin, was.source) == (wanted.origin, wanted.node.into())
            && self.check.is_intact(at.copy, name, found, was)
        {
            return Ok(());
        }
        let made = match case.found.filter(|it| self.in_use && !it.is_directory()) {
            // Replacing it would lose what its writer has yet to write.
            Some(found) if at.copy.has_writer(name) => {
                case.was
                    .iter_mut()
                    .for_each(|was| leave_open(at, name, wanted, found, was));
                return Ok(());
            }
            Some(found) => self.replace(at, name, wanted, found, is_saved_in_place(at, case)),
            None => {
                self.remove(at.copy, name, case.found)?;
                case.was = None;
                self.make_whole(at, name, wanted).map(Some)
            }
        };
        match made {
            Ok(Some(is_plain)) => {
                case.was = self.record(at.copy, name, wanted, is_plain)?;
            }
            Ok(None) => {}
            Err(error) if is_gone(&error) => {}
            Err(error) if is_denied(&error) => lock(&self.unreadable).push(at.path.join(name)),
            // A running command got there first.
            Err(error) if self.in_use && error.kind() == io::ErrorKind::AlreadyExists => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Whether a running command has made, changed or mounted on an entry, or may have it open.
    fn is_commands_own(&self, copy: &Directory, case: &Case) -> bool {
        match (&case.was, case.found) {
            (None, None) => false,
            (Some(was), _) if matches!(was.origin, Origin::StandIn | Origin::Root) => true,
            (Some(was), Some(found)) if found.is_directory() => {
                was.copy.kind != Kind::Directory || !case.wanted.node.is_directory()
            }
            (Some(was), Some(found)) => {
                (was.origin, case.wanted.origin) == (Origin::Draft, Origin::Draft)
                    || !self.check.is_intact(copy, case.name, found, was)
            }
            _ => true,
        }
    }

    fn directory(
        &self,
        parent: &Directory,
        case: &mut Case,
        path: &Path,
        sources: &Sources,
    ) -> io::Result<()> {
        let Case { name, wanted, .. } = *case;
        let is_usable = |found: &Node| {
            let is_ours = (found.owner, found.group) == (self.model.owner, self.model.group);
            found.is_directory() && (self.in_use || is_ours)
        };
        let found = match case.found.filter(is_usable) {
            Some(found) => found,
            None => {
                self.remove(parent, name, case.found)?;
                case.was = None;
                (self.go_on)()?;
                parent.make_directory(name)?;
                parent.node(name)?.ok_or(io::ErrorKind::NotFound)?
            }
        };
        let was = case.was.take();
        let is_new = was.is_none();
        let was = case.was.insert(was.unwrap_or_else(|| Record {
            origin: wanted.origin,
            ..Record::of_draft(found, 0)
        }));
        widened(parent, name, found, CHANGE, || {
            let copy = &parent.child(name)?;
            if !self.in_use && (is_new || was.copy != found.into()) {
                copy.clear_attributes()?;
            }
            let place = Place {
                path,
                copy,
                sources,
                temporary: Mutex::new(MIRRORING.as_ref()),
            };
            if wanted.origin == Origin::Root {
                was.children.clear();
                return Ok(());
            }
            self.children(&place, wanted, &mut was.children)
        })?;
        let is_right = || {
            let now = parent.node(name).ok().flatten();
            (was.origin, was.source) == (wanted.origin, wanted.node.into())
                && now.is_some_and(|now| was.copy == now.into())
        };
        let keeps_its_mode = was.copy.mode != found.mode || found.mode == wanted.node.mode;
        if !is_new && (is_right() || (self.in_use && keeps_its_mode)) {
            return Ok(());
        }
        parent.set_mode(name, wanted.node.mode)?;
        let record = self.record(parent, name, wanted, true)?;
        let children = std::mem::take(&mut was.children);
        case.was = record.map(|record| Record { children, ..record });
        Ok(())
    }

    fn children(&self, at: &Place, wanted: &Wanted, known: &mut Records) -> io::Result<()> {
        let mut present = list(at.copy)?;
        let cases = wanted.children.iter().map(|(name, wanted)| Case {
            name,
            wanted,
            was: known.remove(name),
            found: present.remove(name),
        });
        let cases: Vec<_> = cases.collect();
        // These go first: where case is ignored, one may be a wanted name spelt another way.
        match self.in_use {
            true => known.retain(|name, was| !self.remove_untouched(at.copy, name, was)),
            false => {
                known.clear();
                let remove =
                    |(name, found): (OsString, _)| self.remove(at.copy, &name, Some(found));
                present.into_iter().try_for_each(remove)?;
            }
        }
        let sync = |mut case: Case| {
            let has_failed = lock(&self.failure).is_some();
            if !has_failed && let Err(error) = self.entry(at, &mut case) {
                lock(&self.failure).get_or_insert(about(at.path, case.name, error));
            }
            io::Result::Ok(case.was.map(|record| (case.name.to_owned(), record)))
        };
        let is_long = |case: &Case| case.wanted.node.is_directory();
        known.extend(fan_out(cases, is_long, sync)?);
        Ok(())
    }

    fn remove(&self, copy: &Directory, name: &OsStr, found: Option<Node>) -> io::Result<()> {
        self.has_written.store(true, Relaxed);
        found.map_or(Ok(()), |_| copy.remove_all(name))
    }

    /// Removes as much as no command has changed since it was synced or carried, and says whether that was all.
    fn remove_untouched(&self, copy: &Directory, name: &OsStr, was: &mut Record) -> bool {
        let found = copy.node(name).ok().flatten();
        let Some(found) = found.filter(|_| matches!(was.origin, Origin::Real | Origin::Draft))
        else {
            return false;
        };
        if !found.is_directory() {
            return self.check.is_intact(copy, name, found, was) && copy.remove_all(name).is_ok();
        }
        if let Ok(inner) = copy.child(name) {
            (was.children).retain(|name, was| !self.remove_untouched(&inner, name, was));
        }
        was.copy.kind == Kind::Directory && copy.remove(name, Kind::Directory).is_ok()
    }

    /// Makes an entry anew so that running commands find the old one or the new. None if one of
    /// them has changed it meanwhile.
    fn replace(
        &self,
        at: &Place,
        name: &OsStr,
        wanted: &Wanted,
        found: Node,
        keeps_inode: bool,
    ) -> io::Result<Option<bool>> {
        let held = lock(&at.temporary);
        let temporary = *held;
        at.copy.remove_all(temporary)?;
        let put = || match keeps_inode {
            #[cfg(target_os = "linux")]
            true => crate::base::files::move_into(at.copy, temporary, name),
            _ => at.copy.move_to(temporary, at.copy, name).map(|()| true),
        };
        let replaced = self
            .make(at, [name, temporary], wanted)
            .and_then(|is_plain| {
                Ok((at.copy.node(name)? == Some(found) && put()?).then_some(is_plain))
            });
        at.copy.remove_all(temporary).and(replaced)
    }

    /// Makes a new entry, and leaves no half of one.
    fn make_whole(&self, at: &Place, name: &OsStr, wanted: &Wanted) -> io::Result<bool> {
        self.make(at, [name; 2], wanted).inspect_err(|error| {
            if !is_gone(error) && !is_denied(error) && error.kind() != io::ErrorKind::AlreadyExists
            {
                let _ = at.copy.remove_all(name);
            }
        })
    }

    /// Makes the file or link `name` at `to`, and says whether it is a plain copy of its source.
    fn make(&self, at: &Place, [name, to]: [&OsStr; 2], wanted: &Wanted) -> io::Result<bool> {
        let source = match (wanted.origin, wanted.node.kind) {
            (Origin::Real, _) => &at.sources.real,
            (Origin::Draft, _) => &at.sources.draft,
            (_, Kind::Symlink) => {
                return at.copy.make_link(to, &at.path.join(name)).map(|()| false);
            }
            _ => return at.copy.write_file(to, &[], 0o444).map(|()| false),
        };
        let (source, node) = (source.as_ref().ok_or(io::ErrorKind::NotFound)?, wanted.node);
        // A set-id bit must not lend another owner's identity, nor root's to what a command writes.
        let is_alike = (node.owner, node.group) == (self.model.owner, self.model.group);
        let mode = match is_alike && node.owner != 0 {
            true => node.mode,
            false => node.safe_mode(),
        };
        let pointer = Pointer::read(source, at.path, name, node)?;
        let redirected = pointer.as_ref().map(|it| it.for_copy(self.copies));
        let go_on = || (self.go_on)();
        let copy = || match &redirected {
            Some(pointer) => pointer.write(at.copy, to, mode),
            None => {
                go_on()?;
                (at.copy).copy_file(to, &source.file(name)?, mode, &mut { go_on })
            }
        };
        match Links::are_kept_for(wanted) {
            true => self.links.name(node.inode, (at.copy, to), copy)?,
            false => copy()?,
        }
        Ok(redirected == pointer)
    }

    /// Gives a finished entry its time, and notes what it then is.
    fn record(
        &self,
        copy: &Directory,
        name: &OsStr,
        wanted: &Wanted,
        is_plain: bool,
    ) -> io::Result<Option<Record>> {
        self.has_written.store(true, Relaxed);
        copy.set_modified(name, wanted.node.modified)?;
        // A source that had only just changed could change again and keep all its times.
        let changed = wanted.node.changed;
        let tick = if changed % SECOND == 0 {
            2 * SECOND
        } else {
            CLOCK_LAG
        };
        Ok(copy.node(name)?.map(|made| Record {
            origin: wanted.origin,
            source: wanted.node.into(),
            is_lasting: is_plain && changed < self.tree.began - tick,
            copy: made.into(),
            digest: self.check.digest(copy, name, made),
            children: Records::new(),
        }))
    }
}

/// Whether the source is the file that it was. Its inode number alone may have been used again.
fn is_saved_in_place(at: &Place, case: &Case) -> bool {
    let born = || at.sources.real.as_ref()?.born(case.name);
    case.was.as_ref().is_some_and(|Record { source, .. }| {
        source.inode == case.wanted.node.inode && born().is_some_and(|it| it <= source.changed)
    })
}

/// If its source now has other contents, it passes for the command's own, and so for a conflict.
fn leave_open(at: &Place, name: &OsStr, wanted: &Wanted, found: Node, was: &mut Record) {
    let digest = |directory, node| Check::StampAndContents.digest(directory, name, node);
    let real = at
        .sources
        .real
        .as_ref()
        .filter(|_| wanted.origin == Origin::Real);
    match real.is_some_and(|real| digest(real, wanted.node) == digest(at.copy, found)) {
        true => (was.origin, was.source) = (wanted.origin, wanted.node.into()),
        false => was.digest = UNSETTLED,
    }
}

fn is_denied(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::PermissionDenied
}
