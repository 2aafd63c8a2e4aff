//! Linking a draft's file into the real tree, which takes no space and a fraction of a copy's time.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io;

use super::plan::{Verdict, applied};
use crate::base::files::{Directory, Kind, Node};
use crate::base::os::fd::AsFd;
use crate::base::os::fs::flistxattr;
use crate::base::os::process::getegid;
use crate::drafts::layer::LayerEntry;
use crate::drafts::review::Part;

/// Less than this is copied, since marking the draft would take longer than it saves.
const FEWEST_FILES: usize = 64;
const FEWEST_BYTES: u64 = 16 << 20;

const SETGID: u32 = 0o2000;

pub fn is_worthwhile(part: &Part, verdicts: &[Verdict]) -> bool {
    let sizes = || applied(part, verdicts).filter_map(|(_, entry)| Some(candidate(entry)?.size));
    // On Windows a second name would bring the draft's access list into the real tree.
    !cfg!(windows)
        && (sizes().count() >= FEWEST_FILES || sizes().fold(0, u64::saturating_add) >= FEWEST_BYTES)
}

/// A new file with one name, whose mode in the draft is the one that it should get.
fn candidate(entry: &LayerEntry) -> Option<Node> {
    let has_final_mode = |new: &Node| new.mode == new.safe_mode() && new.mode & 0o400 != 0;
    let new = entry.new.filter(|_| entry.old.is_none());
    new.filter(|new| new.kind == Kind::File && !new.has_other_names && has_final_mode(new))
}

#[derive(Default)]
pub struct Lender {
    /// The group that a new file gets, by its directory's position. None if it inherits more.
    groups: HashMap<usize, Option<u32>>,
    is_refused: bool,
}

impl Lender {
    /// Links the file if the result cannot be told from a copy, and says whether it did.
    pub fn link(
        &mut self,
        part: &Part,
        entry: &LayerEntry,
        directory: &Directory,
        name: &OsStr,
    ) -> io::Result<bool> {
        let Some(new) = candidate(entry).filter(|_| !self.is_refused) else {
            return Ok(false);
        };
        let group = *self
            .groups
            .entry(entry.parent)
            .or_insert_with(|| group_given_by(directory));
        let keeps_owner = new.owner != 0 && crate::base::os::process::geteuid().is_root();
        if !group.is_some_and(|group| keeps_owner || group == new.group)
            || has_attributes(part.layer.upper.file(&entry.path)?)
        {
            return Ok(false);
        }
        let (upper, drafted_name) = part.layer.upper.locate(&entry.path)?;
        // It fails between file systems, and then it would for every other file.
        self.is_refused = upper.link_to(drafted_name, directory, name).is_err();
        Ok(!self.is_refused)
    }
}

fn group_given_by(directory: &Directory) -> Option<u32> {
    let node = directory.own_node().ok()?;
    let group = if node.mode & SETGID == 0 {
        getegid().as_raw()
    } else {
        node.group
    };
    (!has_attributes(directory)).then_some(group)
}

/// Access lists and security labels are among them.
fn has_attributes(handle: impl AsFd) -> bool {
    flistxattr(handle, &mut [0; 1][..]) != Ok(0)
}
