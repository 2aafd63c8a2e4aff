//! A new named draft that starts as another's files are.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use super::layer::{Depth, Layer, LayerEntry, Ledger, UPPER, WORK, copy_opacity, layer_directory};
use super::review::{Part, Review};
use super::store::{CACHE_PREFIX, DraftStore, Holds, Record, RunDirectory, StoredDraft, TERMS};
use crate::base::files::{Duplicator, Kind, Tree, about, flush_file_system, make_directory, now};
use crate::base::os::make_private_directories;

const FLUSH_EVERY: Duration = Duration::from_millis(15);

/// It fails if the name is taken.
pub fn fork(store: &DraftStore, review: &Review, name: &str) -> io::Result<()> {
    let run = RunDirectory::create(&store.state)?;
    let fresh = run.path.join("new");
    make_directory(&fresh)?;
    while_flushing(&run, || {
        for Part { layer, entries, .. } in &review.parts {
            copy_changes(layer, entries, &fresh)?.write(&fresh, &layer.root)?;
        }
        copy_home_and_caches(&review.draft.directory, &fresh, |_| true)
    })?;
    let record = Record {
        named: true,
        cut_off: false,
        holds: Holds::Edits,
        finished: now(),
        ..review.draft.record.clone()
    };
    flush_file_system(&run)?;
    record.write(&fresh)?;
    store.put(&fresh, name)?;
    // This opens up, and remembers, what its owner could not read.
    for draft in StoredDraft::hold(store, name).ok().flatten().iter() {
        for root in &record.roots {
            draft.settle(&mut draft.layer(root)?, None, Depth::Everything)?;
        }
    }
    Ok(())
}

/// Has the disk work meanwhile, so that little is left for the flush that counts.
fn while_flushing(run: &RunDirectory, copy: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    let (is_copying, ended) = mpsc::channel::<()>();
    let flush = move || {
        while ended.recv_timeout(FLUSH_EVERY) == Err(mpsc::RecvTimeoutError::Timeout) {
            // A failed write is reported once.
            flush_file_system(run)?;
        }
        Ok(())
    };
    thread::scope(|scope| {
        let flusher = thread::Builder::new().spawn_scoped(scope, flush);
        let copied = copy();
        drop(is_copying);
        copied.and(flusher.map_or(Ok(()), |it| it.join().unwrap_or(Ok(()))))
    })
}

/// Only changes are copied, so the fork follows the real tree wherever the original would.
pub(super) fn copy_changes(
    layer: &Layer,
    entries: &[LayerEntry],
    fork: &Path,
) -> io::Result<Ledger> {
    let directory = layer_directory(fork, &layer.root).join(UPPER);
    make_private_directories(&directory)?;
    let (upper, mut ledger) = (Tree::open(&directory)?, Ledger::default());
    let mut duplicator = Duplicator::exact(&layer.upper, &upper);
    let mut is_made = vec![false; entries.len()];
    for (position, entry) in entries.iter().enumerate() {
        let path = &entry.path;
        let base = layer.ledger.bases.get(path).filter(|_| entry.differs);
        ledger
            .bases
            .extend(base.map(|base| (path.clone(), base.clone())));
        // A deleted directory stays for the sake of a hidden file.
        let node = entry.new.or(entry.old.filter(|_| !entry.differs));
        match node {
            _ if position > 0
                && !(is_made[entry.parent] && (entry.differs || entry.holds_changes)) => {}
            _ if entry.unexplored => return Err(about(path, ErrorKind::PermissionDenied.into())),
            Some(node) => {
                duplicator.entry(path, path, node).or_else(unless_gone)?;
                is_made[position] = node.is_directory();
            }
            None => upper
                .locate(path)
                .and_then(|(parent, name)| parent.mark_deleted(name))?,
        }
    }
    duplicator.finish()?;
    Ok(ledger)
}

/// Those of them that are `wanted`, by name.
pub(super) fn copy_home_and_caches(
    draft: &Path,
    fork: &Path,
    wanted: impl Fn(&OsString) -> bool,
) -> io::Result<()> {
    let (from, to) = (Tree::open(draft)?, Tree::open(fork)?);
    let (mut duplicator, mut marks) = (Duplicator::exact(&from, &to), Vec::new());
    for top in from
        .names("".as_ref())?
        .into_iter()
        .filter(wanted)
        .map(PathBuf::from)
    {
        let is_cache = top.to_string_lossy().starts_with(CACHE_PREFIX);
        if is_cache
            || ["home", "generated.json", TERMS]
                .iter()
                .any(|it| top == **it)
        {
            let work = top.join(WORK);
            duplicator.all(&top, &top, |path, node| {
                let is_wanted = !is_cache || path != work;
                // A socket has a mode, and is left out.
                let may_be_mark =
                    node.is_directory() || (node.kind, node.mode) == (Kind::Special, 0);
                marks.extend(
                    (is_cache && is_wanted && may_be_mark).then(|| (path.to_owned(), node.kind)),
                );
                is_wanted
            })?;
        }
    }
    for (path, kind) in marks {
        let (parent, name) = to.locate(&path)?;
        match kind {
            Kind::Special => parent.mark_deleted(name)?,
            _ => match copy_opacity(&from, &to, &path) {
                // Its owner cannot look into it, and neither can a command.
                Err(error) if error.kind() == ErrorKind::PermissionDenied => {}
                copied => copied.or_else(unless_gone)?,
            },
        }
    }
    duplicator.finish()
}

/// A command may have removed it since.
fn unless_gone(error: io::Error) -> io::Result<()> {
    (error.kind() == ErrorKind::NotFound)
        .then_some(())
        .ok_or(error)
}
