//! Files to which a command gave several names stay one file when its draft is copied.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::Path;
use std::sync::Mutex;

use super::manifest::{Origin, Record};
use super::survey::Wanted;
use crate::base::files::Directory;
use crate::base::files::{LIST, widened};
use crate::base::sync::{lock, unpoisoned};

/// In the slot. It holds one more name for each such file until the sync is over.
const FIRST_NAMES: &str = "links";

pub struct Links {
    slot: Directory,
    /// The inodes, in the draft, of the files that have been copied.
    made: Mutex<HashSet<u64>>,
}

impl Links {
    pub fn new(slot: &Path) -> io::Result<Links> {
        let (slot, made) = (Directory::open(slot)?, Mutex::default());
        slot.remove_all(FIRST_NAMES.as_ref())?;
        Ok(Links { slot, made })
    }

    pub fn are_kept_for(wanted: &Wanted) -> bool {
        wanted.origin == Origin::Draft && wanted.node.has_other_names
    }

    /// Gives a file its next name. `make` copies it, the first time or where there are no links.
    pub fn name(
        &self,
        inode: u64,
        (copy, name): (&Directory, &OsStr),
        make: impl Fn() -> io::Result<()>,
    ) -> io::Result<()> {
        let mut made = lock(&self.made);
        if made.is_empty() {
            self.slot.make_directory(FIRST_NAMES.as_ref())?;
        }
        let first_names = self.slot.child(FIRST_NAMES.as_ref())?;
        let first = OsString::from(inode.to_string());
        if made.insert(inode) || first_names.link_to(&first, copy, name).is_err() {
            make()?;
            let _ = copy.link_to(name, &first_names, &first);
        }
        Ok(())
    }

    /// Each new name changed the stamps of those before it, so they are all taken again.
    pub fn finish(
        self,
        parent: &Directory,
        name: &OsStr,
        wanted: &Wanted,
        record: &mut Record,
    ) -> io::Result<()> {
        let made = unpoisoned(self.made.into_inner());
        if made.is_empty() {
            return Ok(());
        }
        self.slot.remove_all(FIRST_NAMES.as_ref())?;
        stamp_again(parent, name, wanted, record, &made)
    }
}

fn stamp_again(
    parent: &Directory,
    name: &OsStr,
    wanted: &Wanted,
    record: &mut Record,
    made: &HashSet<u64>,
) -> io::Result<()> {
    let is_linked = Links::are_kept_for(wanted) && made.contains(&wanted.node.inode);
    let may_hold_some = wanted.origin == Origin::Draft && wanted.node.is_directory();
    let found = (is_linked || may_hold_some).then(|| parent.node(name));
    let Some(found) = found.transpose()?.flatten() else {
        return Ok(());
    };
    if is_linked {
        record.copy = found.into();
        return Ok(());
    }
    widened(parent, name, found, LIST, || {
        let directory = parent.child(name)?;
        let children = record.children.iter_mut();
        let mut pairs =
            children.filter_map(|(name, it)| Some((name, wanted.children.get(name)?, it)));
        pairs.try_for_each(|(name, wanted, it)| stamp_again(&directory, name, wanted, it, made))
    })
}
