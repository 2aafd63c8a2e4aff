//! Writes new entries into the real tree under temporary names, and flushes them.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::flush;
use super::lend::{self, Lender};
use super::plan::{Verdict, applied};
use crate::base::files::{Kind, Node, about, copy_bytes, permissions, set_modified};
use crate::base::os::fd::AsFd;
use crate::base::os::fs::{self, AtFlags, Gid, Uid};
use crate::base::os::io::Errno;
use crate::drafts::classify::Role;
use crate::drafts::git_index::Index;
use crate::drafts::layer::LayerEntry;
use crate::drafts::review::Part;
use crate::drafts::store::StoredDraft;

/// Told of each finished entry, and now and then during a long one. An error stops the work.
pub type Pulse<'a> = &'a mut dyn FnMut(u64) -> io::Result<()>;

/// Where each new entry waits, by its position.
pub type Places = HashMap<usize, PathBuf>;

/// `temporaries` says where each topmost new entry goes, by its position.
pub fn prepare(
    draft: &StoredDraft,
    part: &Part,
    verdicts: &[Verdict],
    temporaries: &Places,
    pulse: Pulse,
) -> io::Result<Places> {
    // A command in a box could write through a lent file.
    let lends = draft.visit.is_none() && lend::is_worthwhile(part, verdicts);
    if lends {
        draft.mark_lent()?;
    }
    let mut writer = Writer {
        part,
        first_names: unchanged_names(part),
        lender: lends.then(Lender::default),
        is_root: crate::base::os::process::geteuid().is_root(),
    };
    let mut written = Places::new();
    for (position, entry) in applied(part, verdicts) {
        let name = entry.path.file_name().unwrap_or_default();
        let within = || Some(written.get(&entry.parent)?.join(name));
        let place = temporaries.get(&position).cloned().or_else(within);
        if let (Some(place), Some(new)) = (place, entry.new) {
            writer
                .write(position, new, &place, pulse)
                .map_err(|error| about(&part.shown(position), error))?;
            written.insert(position, place);
        }
        pulse(1)?;
    }
    flush(&part.layer.real, written.values().map(PathBuf::as_path)).map(|()| written)
}

/// Real files to which the command gave another name, by their inode in the draft. One that is
/// sensitive or git's gets no second name, through which it could be changed unnoticed.
fn unchanged_names(part: &Part) -> HashMap<u64, PathBuf> {
    let anchor = |entry: &LayerEntry| {
        let (old, new) = (entry.old?, entry.new?);
        let holds =
            new.has_other_names && !entry.differs && part.layer.is_identical(&entry.path, old, new);
        holds.then(|| (new.inode, entry.path.clone()))
    };
    let ordinary = (part.entries.iter().zip(&part.classes))
        .filter(|(_, class)| !class.sensitive && class.git_directory.is_none());
    ordinary.filter_map(|(entry, _)| anchor(entry)).collect()
}

struct Writer<'a> {
    part: &'a Part,
    /// Where a file with several names already is in the real tree, by its inode in the draft.
    first_names: HashMap<u64, PathBuf>,
    lender: Option<Lender>,
    is_root: bool,
}

impl Writer<'_> {
    fn write(&mut self, position: usize, new: Node, place: &Path, pulse: Pulse) -> io::Result<()> {
        let (layer, entry) = (&self.part.layer, &self.part.entries[position]);
        let (parent, name) = layer.real.locate(place)?;

        if self.part.classes[position].role == Some(Role::Index) {
            let index = Index::read(&layer.upper, &entry.path);
            let index = index.ok_or_else(|| io::Error::other("it can no longer be read"))?;
            let mut file = parent.create(name)?;
            file.write_all(&index.stripped())?;
            return self.finish(entry, new, file, new.safe_mode());
        }
        if let Some(first) = self.first_names.get(&new.inode) {
            let (first_parent, first_name) = layer.real.locate(first)?;
            match fs::linkat(&*first_parent, first_name, &*parent, name, AtFlags::empty()) {
                // Where there can be no link, there is a copy.
                Err(Errno::PERM | Errno::XDEV | Errno::MLINK | Errno::OPNOTSUPP) => {}
                linked => return Ok(linked?),
            }
        } else if new.has_other_names {
            self.first_names.insert(new.inode, place.to_owned());
        }
        if let Some(lender) = &mut self.lender
            && lender.link(self.part, entry, &parent, name)?
        {
            return Ok(());
        }
        match new.kind {
            Kind::File => {
                let file = parent.create(name)?;
                self.fill(position, new, &file, pulse)?;
                self.finish(entry, new, file, new.safe_mode())
            }
            Kind::Directory => {
                parent.make_directory(name)?;
                self.finish(entry, new, parent.child(name)?, new.safe_mode() | 0o700)
            }
            Kind::Fifo => {
                let fifo = parent.make_fifo(name)?;
                self.finish(entry, new, fifo, new.safe_mode())
            }
            Kind::Symlink => {
                parent.make_link(name, layer.upper.link_target(&entry.path)?.as_ref())?;
                if let Some((owner, group)) = self.ownership(entry, new) {
                    let _ = fs::chownat(&*parent, name, owner, group, AtFlags::SYMLINK_NOFOLLOW);
                }
                Ok(())
            }
            Kind::Special => Err(io::Error::other("a device or socket is never applied")),
        }
    }

    fn fill(&self, position: usize, new: Node, file: &File, pulse: Pulse) -> io::Result<()> {
        let (layer, entry) = (&self.part.layer, &self.part.entries[position]);
        // In a box, it may be longer by now.
        let source = layer.upper.file(&entry.path)?;
        copy_bytes(&source, file, source.metadata()?.len(), &mut || pulse(0))?;
        let replaces_file = entry.old.is_some_and(|old| old.kind == Kind::File);
        if replaces_file && let Ok(replaced) = layer.real.file(&entry.path) {
            copy_attributes(&replaced, file);
        }
        // An edited source must look newer than whatever the host has built since. Other files keep
        // their times, so that a build made in the draft stays as fresh or as stale as it was.
        match entry.old.is_some() && self.part.classes[position].ignored_from.is_none() {
            true => Ok(()),
            false => set_modified(file, new.modified),
        }
    }

    fn finish(
        &self,
        entry: &LayerEntry,
        new: Node,
        handle: impl AsFd,
        mode: u32,
    ) -> io::Result<()> {
        if let Some((owner, group)) = self.ownership(entry, new) {
            // Only root, or a member of the group, is allowed to.
            let _ = fs::fchown(&handle, owner, group);
        }
        Ok(fs::fchmod(handle, permissions(mode))?)
    }

    /// A replaced entry keeps its owner and group. A new one is the user's, or under root belongs
    /// to whoever the command wrote as.
    fn ownership(&self, entry: &LayerEntry, new: Node) -> Option<(Option<Uid>, Option<Gid>)> {
        let model = entry
            .old
            .or((self.is_root && new.owner != 0).then_some(new))?;
        let owner = self.is_root.then(|| Uid::from_raw(model.owner));
        Some((owner, Some(Gid::from_raw(model.group))))
    }
}

/// Keeps a replaced file's access list and labels, as writing to it would have. The draft's own
/// attributes are never copied.
#[cfg(unix)]
fn copy_attributes(from: &File, to: &File) {
    let mut names = [0; 4096];
    let length = fs::flistxattr(from, &mut names[..]).unwrap_or(0);
    for name in names[..length].split(|byte| *byte == 0) {
        if name.starts_with(b"user.")
            || name == b"system.posix_acl_access"
            || name == b"security.selinux"
        {
            let mut value = vec![0; 64 << 10];
            if let Ok(length) = fs::fgetxattr(from, name, &mut value[..]) {
                let _ = fs::fsetxattr(to, name, &value[..length], fs::XattrFlags::empty());
            }
        }
    }
}

/// The new file inherits the access list of its directory.
#[cfg(windows)]
fn copy_attributes(_: &File, _: &File) {}
