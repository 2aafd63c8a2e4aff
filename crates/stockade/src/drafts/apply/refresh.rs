//! Tells git's index that the files just written are the ones that it stages.
//!
//! The index knows a file by its inode and times, which were the draft's. Most of git's commands
//! put that right themselves, but some, such as `git merge --abort`, fail with "not uptodate".

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::Path;

use super::plan::Verdict;
use crate::base::files::{Nanos, Node, Tree, copy_owner, now, permissions, set_modified};
use crate::base::git::Id;
use crate::base::os::fs;
use crate::base::os::slashed;
use crate::drafts::classify::GitDirectory;
use crate::drafts::git_index::Index;
use crate::drafts::layer::beneath;
use crate::drafts::review::{Part, Review};

/// Git hashes a larger file sooner than this would.
const LARGEST: u64 = 16 << 20;

const TEMPORARY: &str = ".stockade-index";

/// It changes only a cache, so a failure is no failure of the apply.
pub fn indexes(review: &Review, verdicts: &[Vec<Verdict>]) {
    for repository in &review.repositories {
        for git in &repository.directories {
            for (part, verdicts) in review.parts.iter().zip(verdicts) {
                let _ = refresh(&review.parts[repository.part], git, part, verdicts);
            }
        }
    }
}

/// `home` holds the git directory, and `part` may hold its work tree.
fn refresh(home: &Part, git: &GitDirectory, part: &Part, verdicts: &[Verdict]) -> Option<()> {
    let top = git.work_tree.as_ref()?;
    let top = top.strip_prefix(&part.layer.root).ok()?;
    let written = beneath(&part.entries, top)
        .filter(|at| verdicts[*at] == Verdict::Apply && part.classes[*at].tracked_by.is_some())
        .map(|at| part.entries[at].path.as_path());
    let written = written.filter_map(|path| Some((slashed(path.strip_prefix(top).ok()?), path)));
    let written = Some(written.collect::<HashMap<_, _>>()).filter(|it| !it.is_empty())?;

    let [own, files] = [home, part].map(|part| Tree::open(&part.layer.root).ok());
    let (own, files, began) = (own?, files?, now());
    let path = home.entries[git.position].path.join("index");
    let before = own.node(&path).ok()??;
    let refreshed = Index::read(&own, &path)?.refreshed(|name, id| {
        let (node, contents) = read(&files, written.get(name)?)?;
        Id::from_bytes(id).is_blob(&contents).then_some(node)
    });
    let replaced = replace(&own, &path, before, &refreshed, began);
    let _ = own.remove_all(&path.with_file_name(TEMPORARY));
    replaced.ok()
}

fn read(tree: &Tree, path: &Path) -> Option<(Node, Vec<u8>)> {
    let node = tree.node(path).ok()?.filter(|node| node.size <= LARGEST)?;
    let contents = match tree.link_target(path) {
        Ok(target) => slashed(target.as_ref()).into_owned(),
        Err(_) => tree.read(path, LARGEST).ok()?,
    };
    Some((node, contents))
}

/// It takes no lock of git's, which a kill would leave behind, and gives way to any git that has.
fn replace(tree: &Tree, path: &Path, before: Node, bytes: &[u8], began: Nanos) -> io::Result<()> {
    let ((parent, name), temporary) = (tree.locate(path)?, OsStr::new(TEMPORARY));
    let mut file = parent.create(temporary)?;
    file.write_all(bytes)?;
    copy_owner(&file, before);
    fs::fchmod(&file, permissions(before.mode))?;
    // Git reads again each file that is no older than its index, and so sees any edit since.
    set_modified(&file, began)?;
    file.sync_all()?;
    let is_locked = tree.node(&path.with_added_extension("lock"))?.is_some();
    if !is_locked && tree.node(path)? == Some(before) {
        parent.move_to(temporary, &parent, name)?;
    }
    Ok(())
}
