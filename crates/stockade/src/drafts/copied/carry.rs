//! Writes a copy's differences into an upper directory, as an overlay would have.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};

use super::deletion::{delete_around, holds_uncopied};
use super::detect::{Difference, Differences, emptied};
use super::manifest::{Check, Origin, Record, Records, UNSETTLED};
use super::pointers::Pointer;
use super::{Copies, about, is_gone, unless_shortage};
use crate::base::files::{CHANGE, LIST, READ, widened};
use crate::base::files::{Directory, Interruption, Kind, Nanos, Node, shortage};
use crate::drafts::layer::UPPER;

/// Beside the upper directory. An entry is made here, so that a draft never holds half of one.
const BENCH: &str = "carrying";
const NEXT: &str = "next";

/// One directory, by its real path and in each of the three trees.
struct Place<'a> {
    path: &'a Path,
    copy: &'a Directory,
    upper: &'a Directory,
    real: Option<&'a Directory>,
    /// The draft had deleted or replaced the real directory, whose entries must not come back.
    is_covered: bool,
}

pub struct Carrier<'a> {
    root: &'a Path,
    real: &'a Directory,
    copies: &'a Copies,
    layer: &'a Path,
    bench: Directory,
    check: Check,
    /// Whether the runs have ended, so that the copy need not keep what it gives up.
    pub is_last: bool,
    /// Whether nothing can write to the copy any more, so that its files may become the draft's.
    pub may_move: bool,
    /// When an earlier attempt began, which took out of the copy what it carried.
    pub resumed: Option<Nanos>,
    pub interruption: Interruption,
    /// Root's command writes as the owner of the tree.
    owner: Option<(u32, u32)>,
    outdated: Vec<PathBuf>,
    pub too_deep: Vec<PathBuf>,
    pub unlinked: Vec<PathBuf>,
}

impl<'a> Carrier<'a> {
    pub fn new(
        check: Check,
        copies: &'a Copies,
        (root, real): (&'a Path, &'a Directory),
        layer: &'a Path,
    ) -> io::Result<Self> {
        let above = Directory::open(layer)?;
        above.remove_all(BENCH.as_ref())?;
        above.make_directory(BENCH.as_ref())?;
        let top = real.own_node()?;
        let is_root = above.own_node()?.owner == 0;
        Ok(Carrier {
            bench: above.child(BENCH.as_ref())?,
            owner: Some((top.owner, top.group)).filter(|ids| is_root && *ids != (0, 0)),
            outdated: Vec::new(),
            too_deep: Vec::new(),
            unlinked: Vec::new(),
            resumed: None,
            interruption: Interruption::default(),
            root,
            real,
            copies,
            layer,
            check,
            is_last: false,
            may_move: false,
        })
    }

    /// `was` then describes the copy as it was carried.
    pub fn root(
        &mut self,
        parent: &Directory,
        name: &OsStr,
        difference: Difference,
        was: &mut Record,
    ) -> io::Result<()> {
        let (layer, upper_name) = (Directory::open(self.layer)?, OsStr::new(UPPER));
        let top = layer.node(upper_name)?.ok_or(io::ErrorKind::NotFound)?;
        let real = self.real;
        let (found, inside) = match difference {
            Difference::Directory(found, inside) => (Some(found), inside),
            // The command removed the whole copy, so nothing is read from it.
            _ => (None, emptied(&was.children)),
        };
        let (path, needed) = (self.root, self.needed());
        let fill = |copy: &Directory| {
            widened(&layer, upper_name, top, CHANGE, || {
                let place = Place {
                    path,
                    copy,
                    upper: &layer.child(upper_name)?,
                    real: Some(real),
                    is_covered: false,
                };
                self.children(&place, inside, &mut was.children)
            })
        };
        let Some(found) = found else {
            return fill(parent);
        };
        widened(parent, name, found, needed, || fill(&parent.child(name)?))?;
        if was.copy.mode != found.mode {
            layer.set_mode(upper_name, found.mode)?;
        }
        was.copy = found.into();
        Ok(())
    }

    /// The paths whose real files are no longer those that the command saw.
    pub fn finish(self) -> io::Result<Vec<PathBuf>> {
        drop(self.bench);
        Directory::open(self.layer)?.remove_all(BENCH.as_ref())?;
        Ok(self.outdated)
    }

    fn needed(&self) -> u32 {
        if self.is_last { CHANGE } else { LIST }
    }

    fn children(&mut self, at: &Place, inside: Differences, known: &mut Records) -> io::Result<()> {
        // Deletions go first: where case is ignored, a new name may be an old one spelt otherwise.
        let is_deletion = |(_, it): &(OsString, Difference)| matches!(it, Difference::Deleted);
        let (deleted, others): (Vec<_>, Vec<_>) = inside.into_iter().partition(is_deletion);
        for (name, difference) in deleted.into_iter().chain(others) {
            self.interruption.check()?;
            match self.entry(at, &name, difference, known) {
                // A running command has removed it again, which the next look will find.
                Err(error) if is_gone(&error) && !self.may_move => {}
                carried => carried.map_err(|error| about(at.path, &name, error))?,
            }
        }
        let real = at.real.filter(|_| at.is_covered);
        let names = real.map_or(Ok(Vec::new()), Directory::names);
        for name in names.or_else(|error| unless_shortage(error).map(|()| Vec::new()))? {
            if at.upper.node(&name)?.is_none() {
                at.upper.mark_deleted(&name)?;
            }
        }
        Ok(())
    }

    fn entry(
        &mut self,
        at: &Place,
        name: &OsStr,
        difference: Difference,
        known: &mut Records,
    ) -> io::Result<()> {
        if let (Difference::Deleted, Some(since)) = (&difference, self.resumed)
            && (at.upper.node(name)?).is_some_and(|it| !it.is_directory() && it.changed >= since)
        {
            return Ok(());
        }
        let real = at.real.and_then(|real| real.node(name).ok().flatten());
        let is_outdated = |was: &Record| match was.source.kind {
            Kind::Directory => !real.is_some_and(|real| real.is_directory()),
            _ => real.map(Into::into) != Some(was.source),
        };
        let goes = matches!(difference, Difference::Deleted | Difference::Written(_));
        let spared = match at.real.zip(known.get(name)).filter(|_| goes) {
            Some((real, was)) if holds_uncopied(real, name, Some(was))? => Some((real, was)),
            _ => None,
        };
        // No file can take the place of a directory that must stay.
        let is_blocked = spared.is_some() && matches!(difference, Difference::Written(_));
        let was = known.get(name).filter(|was| was.origin == Origin::Real);
        if is_blocked || was.is_some_and(is_outdated) {
            let path = at.path.join(name);
            (self.outdated).extend(path.strip_prefix(self.root).map(Path::to_owned));
        }
        match difference {
            Difference::TooDeep => self.too_deep.push(at.path.join(name)),
            Difference::Unlinked => self.unlinked.push(at.path.join(name)),
            Difference::Deleted => {
                at.upper.remove_all(name)?;
                match spared {
                    Some((real, was)) => delete_around((real, at.upper), name, was)?,
                    None => real.map_or(Ok(()), |real| self.delete(at, name, real))?,
                }
                known.remove(name);
            }
            Difference::Written(found) => {
                let digest = match self.is_last {
                    true => 0,
                    false if at.copy.has_writer(name) => UNSETTLED,
                    false => self.check.digest(at.copy, name, found),
                };
                self.put(at, name, found)?;
                known.insert(name.into(), Record::of_draft(found, digest));
            }
            Difference::Directory(found, inside) => {
                let was = known
                    .entry(name.into())
                    .or_insert(Record::of_draft(found, 0));
                if was.copy.kind != Kind::Directory {
                    *was = Record::of_draft(found, 0);
                }
                self.directory(at, name, found, inside, was)?;
            }
        }
        Ok(())
    }

    /// As on the host, a mount point can be emptied and not removed.
    fn delete(&self, at: &Place, name: &OsStr, real: Node) -> io::Result<()> {
        let parent = at.real.filter(|parent| parent.is_mount_point(name));
        let mounted = match parent.map(|parent| parent.child(name)) {
            Some(Ok(mounted)) => mounted,
            Some(Err(error)) if shortage(&error).is_some() => return Err(error),
            _ => return at.upper.mark_deleted(name),
        };
        at.upper.make_directory(name)?;
        let (upper, names) = (at.upper.child(name)?, mounted.names()?);
        let mut names = names.iter().filter(|_| !mounted.is_kernels());
        names.try_for_each(|name| upper.mark_deleted(name))?;
        at.upper.set_mode(name, real.mode)
    }

    fn directory(
        &mut self,
        at: &Place,
        name: &OsStr,
        found: Node,
        inside: Differences,
        was: &mut Record,
    ) -> io::Result<()> {
        let before = at.upper.node(name)?;
        let is_new = !before.is_some_and(|before| before.is_directory());
        if is_new {
            at.upper.remove_all(name)?;
            at.upper.make_directory(name)?;
            self.give(at.upper, name);
        } else {
            at.upper.set_mode(name, CHANGE)?;
        }
        let real = match at.real.map(|real| real.child(name)) {
            Some(Err(error)) => unless_shortage(error).map(|()| None)?,
            real => real.transpose()?,
        };
        let filled = widened(at.copy, name, found, self.needed(), || {
            let place = Place {
                path: &at.path.join(name),
                copy: &at.copy.child(name)?,
                upper: &at.upper.child(name)?,
                real: real.as_ref(),
                is_covered: is_new && (at.is_covered || before.is_some()),
            };
            self.children(&place, inside, &mut was.children)
        });
        at.upper.set_modified(name, found.modified)?;
        at.upper.set_mode(name, found.mode)?;
        (was.origin, was.copy) = (Origin::Draft, found.into());
        filled
    }

    /// Gives the upper directory a file, a link or a fifo.
    fn put(&self, at: &Place, name: &OsStr, found: Node) -> io::Result<()> {
        let next = OsStr::new(NEXT);
        self.bench.remove_all(next)?;
        let needed = if found.kind == Kind::File { READ } else { 0 };
        let read = || Pointer::read(at.copy, at.path, name, found);
        let pointer = read().or_else(|_| widened(at.copy, name, found, needed, read))?;
        let restored = pointer.and_then(|pointer| self.restore(at, name, &pointer));
        let make = |to: &OsStr| {
            match &restored {
                Some(pointer) => pointer.write(&self.bench, to, found.mode)?,
                None => {
                    let file = widened(at.copy, name, found, READ, || at.copy.file(name))?;
                    self.bench
                        .copy_file(to, &file, found.mode, &mut || self.interruption.check())?;
                }
            }
            self.bench.set_modified(to, found.modified)
        };
        let may_move = self.may_move && restored.is_none();
        if found.kind == Kind::Fifo {
            at.copy.link_to(name, &self.bench, next)?;
        } else if found.has_other_names {
            // One of those may be outside the copy, and must not reach into the draft.
            let first = OsString::from(found.inode.to_string());
            if self.bench.node(&first)?.is_none() {
                make(&first)?;
            }
            let linked = self.bench.link_to(&first, &self.bench, next);
            linked.or_else(|_| make(next))?;
        } else if !may_move || at.copy.link_to(name, &self.bench, next).is_err() {
            make(next)?;
        }
        self.give(&self.bench, next);
        if (at.upper.node(name)?).is_some_and(|before| before.is_directory()) {
            at.upper.remove_all(name)?;
        }
        self.bench.move_to(next, at.upper, name)?;
        // Only now, so that a kill finds it in one place or the other.
        match self.is_last {
            true => at.copy.remove_all(name),
            false => Ok(()),
        }
    }

    /// What a pointer must be in the real tree. None for a file that needs no rewriting.
    fn restore(&self, at: &Place, name: &OsStr, pointer: &Pointer) -> Option<Pointer> {
        let original = at.real.and_then(|real| {
            let node = real.node(name).ok()??;
            Pointer::read(real, at.path, name, node).ok()?
        });
        let restored = original
            .filter(|original| original.for_copy(self.copies) == *pointer)
            .unwrap_or_else(|| pointer.for_real_tree(self.copies));
        (matches!(pointer, Pointer::Link(_)) || restored != *pointer).then_some(restored)
    }

    fn give(&self, directory: &Directory, name: &OsStr) {
        if let Some((owner, group)) = self.owner {
            // Where root may not do this, what it applies is its own.
            let _ = directory.set_owner(name, owner, group);
        }
    }
}
