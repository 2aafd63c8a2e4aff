//! Takes a journal's steps, or undoes its preparation. Both can be repeated any number of times.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::flush;
use super::journal::{DirectoryMode, Journal, Replacement, TreeSteps};
use crate::base::files::{Kind, Node, Tree};
use crate::base::os::io::Errno;

/// A step that was given up, with the absolute path and the reason. Its change stays in the draft.
pub type Skipped = (PathBuf, io::Error);

pub fn undo(journal: &Journal) -> io::Result<()> {
    for steps in &journal.trees {
        let Some(tree) = open(steps)? else { continue };
        for (number, put) in steps.put.iter().enumerate() {
            tree.remove_all(&journal.temporary(number, &put.path))?;
        }
        steps
            .opened
            .iter()
            .rev()
            .try_for_each(|opened| set_mode(&tree, opened))?;
        flush(&tree, steps.put.iter().map(|put| put.path.as_path()))?;
    }
    Ok(())
}

/// An error means that the steps should be tried again later.
pub fn finish(journal: &Journal) -> io::Result<Vec<Skipped>> {
    let mut skipped = Vec::new();
    for steps in &journal.trees {
        let Some(tree) = open(steps)? else {
            skipped.push((steps.root.clone(), Errno::NOENT.into()));
            continue;
        };
        let mut attempt = |path: &Path, outcome: io::Result<()>| match outcome {
            Ok(()) => Ok(true),
            Err(error) if may_pass(&error) => Err(error),
            Err(error) => {
                skipped.push((steps.root.join(path), error));
                Ok(false)
            }
        };
        // Git's new objects go first, so that it never sees a ref without them, nor neither pack.
        let (objects, others): (Vec<_>, Vec<_>) =
            (steps.put.iter().enumerate()).partition(|(_, step)| is_new_git_object(step));
        let mut not_put = Vec::new();
        for (removals, puts) in [(&[][..], objects), (&steps.remove[..], others)] {
            for removal in removals {
                attempt(&removal.path, remove(&tree, removal))?;
            }
            for (number, replacement) in puts {
                let temporary = journal.temporary(number, &replacement.path);
                if !attempt(
                    &replacement.path,
                    put(journal, &tree, &temporary, replacement),
                )? {
                    attempt(&temporary, tree.remove_all(&temporary))?;
                    not_put.push(&replacement.path);
                }
            }
        }
        for mode in steps
            .modes
            .iter()
            .filter(|mode| !not_put.iter().any(|path| mode.path.starts_with(path)))
        {
            attempt(&mode.path, set_mode(&tree, mode))?;
        }
        let replaced = steps
            .remove
            .iter()
            .chain(&steps.put)
            .map(|step| step.path.as_path());
        flush(
            &tree,
            replaced.chain(steps.modes.iter().map(|step| step.path.as_path())),
        )?;
    }
    Ok(skipped)
}

fn open(steps: &TreeSteps) -> io::Result<Option<Tree>> {
    match Tree::open(&steps.root) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        opened => opened.map(Some),
    }
}

/// Whether the trouble is the machine's and not this path's.
fn may_pass(error: &io::Error) -> bool {
    let passing = [
        Errno::NOSPC,
        Errno::DQUOT,
        Errno::IO,
        Errno::ROFS,
        Errno::NOMEM,
        Errno::MFILE,
        Errno::NFILE,
    ];
    Errno::from_io_error(error).is_some_and(|errno| passing.contains(&errno))
}

/// What is at the path, provided that it is nothing or what the journal expects.
fn expected(tree: &Tree, step: &Replacement) -> io::Result<Option<Node>> {
    match (tree.node(&step.path)?, &step.old) {
        (None, _) => Ok(None),
        (Some(node), Some(old)) if old.still_describes(node) => Ok(Some(node)),
        _ => Err(io::Error::other("it changed during the apply")),
    }
}

fn remove(tree: &Tree, step: &Replacement) -> io::Result<()> {
    expected(tree, step)?.map_or(Ok(()), |old| tree.remove(&step.path, old.kind))
}

fn is_new_git_object(step: &Replacement) -> bool {
    let is_object =
        |name: &str| name.starts_with("pack-") || name.bytes().all(|byte| byte.is_ascii_hexdigit());
    step.old.is_none()
        && step.path.iter().any(|name| name == "objects")
        && (step.path.file_name().and_then(|name| name.to_str())).is_some_and(is_object)
}

fn put(journal: &Journal, tree: &Tree, temporary: &Path, step: &Replacement) -> io::Result<()> {
    // A rename cannot swap a directory for a file, so the old one waits here meanwhile. That tells
    // a replay that it was the apply, and not someone since, that emptied the place.
    let aside = temporary.with_added_extension("old");
    let outcome = match tree.node(temporary)? {
        Some(new) => replace(journal, tree, temporary, new, &aside, step),
        None => was_put(tree, step),
    };
    if !outcome.as_ref().is_err_and(may_pass)
        && let Some(old) = tree.node(&aside)?
    {
        tree.remove(&aside, old.kind)?;
    }
    outcome
}

fn replace(
    journal: &Journal,
    tree: &Tree,
    temporary: &Path,
    new: Node,
    aside: &Path,
    step: &Replacement,
) -> io::Result<()> {
    match expected(tree, step)? {
        Some(old) if old.is_directory() && !tree.directory(&step.path)?.is_empty()? => {
            return Err(ErrorKind::DirectoryNotEmpty.into());
        }
        Some(old) if old.is_directory() || new.is_directory() => rename(tree, &step.path, aside)?,
        None if journal.sets_aside && step.old.is_some() && tree.node(aside)?.is_none() => {
            return Err(io::Error::other("it was deleted during the apply"));
        }
        _ => {}
    }
    rename(tree, temporary, &step.path)
}

/// The prepared copy has been renamed already, unless someone cleared it away.
fn was_put(tree: &Tree, step: &Replacement) -> io::Result<()> {
    let is_old = |node| (step.old.as_ref()).is_some_and(|old| old.still_describes(node));
    match tree.node(&step.path)? {
        Some(node) if !is_old(node) => Ok(()),
        _ => Err(io::Error::other("its prepared copy was removed")),
    }
}

/// Both are in one directory.
fn rename(tree: &Tree, from: &Path, to: &Path) -> io::Result<()> {
    let ((parent, from), (_, to)) = (tree.locate(from)?, tree.locate(to)?);
    parent.move_to(from, &parent, to)
}

fn set_mode(tree: &Tree, step: &DirectoryMode) -> io::Result<()> {
    match tree.node(&step.path)? {
        Some(node) if node.is_directory() && node.mode != step.mode => {
            tree.set_mode(&step.path, Kind::Directory, step.mode)
        }
        _ => Ok(()),
    }
}
