//! Keeps a run's trees up with the host, for as long as its commands use them.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Staging;
use crate::base::bell::{Bell, readable};
use crate::base::files::{Directory, Nanos};
use crate::base::overlay::Overlay;
use crate::base::text::some_of;
use crate::drafts::copied::Activity;
use crate::drafts::follow::{Changes, Excluded, Mirror, Watcher, file_clock};
use crate::drafts::layer::{Layer, Ledger, UPPER};
use crate::drafts::review::within;
use crate::drafts::summary::shown_path;
use crate::view::View;

/// How often what could not be followed is tried again.
const RETRY_AFTER: Duration = Duration::from_secs(2);

/// An editor's save is several calls, which are best followed together.
const SETTLE: Duration = Duration::from_millis(10);
/// Between looks that a bell asks for, and the least between those that none does.
const LONGEST_REST: Duration = Duration::from_millis(100);

/// Calls `look` whenever a bell rings, until `end` does. It returns whether it must also be called
/// unasked. The longer it takes, the longer this rests.
pub fn pace(end: &Bell, bells: &[OwnedFd], mut look: impl FnMut() -> bool) {
    let all = Vec::from_iter(bells.iter().map(AsFd::as_fd).chain([end.as_fd()]));
    loop {
        let began = Instant::now();
        let (must_poll, spent) = (look(), began.elapsed());
        end.rings_within((spent * 3).min(LONGEST_REST).max(spent));
        readable(&all, must_poll.then(|| (spent * 10).max(LONGEST_REST)));
        if end.rings_within(SETTLE) {
            return;
        }
    }
}

impl Staging {
    /// Follows the host for one run, and returns sentences on where that fell short.
    pub fn follow_until(
        &self,
        end: &Arc<Bell>,
        view: &View,
        mut overlays: Vec<Overlay>,
    ) -> io::Result<Vec<String>> {
        let mut follower = Follower::new(self, view, &mut overlays, false)?;
        for tree in &mut follower.trees {
            tree.real.end = Some(end.clone());
            tree.own
                .iter_mut()
                .for_each(|(it, _)| it.end = Some(end.clone()));
        }
        pace(end, &follower.bells()?, || {
            follower.look(self, Look::Follow);
            follower.must_poll()
        });
        Ok(follower.notes(&self.record.workspace))
    }
}

pub struct Follower {
    trees: Vec<Followed>,
    /// Whether a command's change counts as made over the host's version that it was last shown.
    /// If not, any change of the host's since the run began is a conflict.
    advances: bool,
    /// Every change of the host's before this has been followed.
    pub until: Nanos,
    /// Whether a copied tree may hold something that the upper directories lack.
    is_uncarried: bool,
    /// Whether a copied tree may lack something that the host or the draft has.
    is_behind: bool,
    retried: Instant,
    failure: Option<String>,
    /// Set whenever either side has changed, for whoever keeps a count.
    pub has_news: bool,
}

struct Followed {
    root: PathBuf,
    real: Watcher,
    /// On the upper directory or the copy. An unnamed run in a copied tree needs neither of these.
    own: Option<(Watcher, Mirror)>,
}

/// How much a look does.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Look {
    /// It shows commands the host's changes.
    Follow,
    /// It also leaves all of the commands' changes in the upper directories.
    Gather,
    /// It also takes in what applies have left word of.
    Review,
}

impl Follower {
    /// It takes those of the run's `overlays` whose changes count.
    pub fn new(
        staging: &Staging,
        view: &View,
        overlays: &mut Vec<Overlay>,
        advances: bool,
    ) -> io::Result<Follower> {
        let (began, mut trees) = (staging.record.began, Vec::new());
        for tree in &staging.trees {
            let (root, directory) = (&tree.root, staging.layer_of(&tree.root));
            let apart = view.entries.beneath(root).map(|(path, _)| path);
            let apart = apart.chain(view.hidden.iter().map(PathBuf::as_path));
            let apart = apart.filter_map(|path| Some(path.strip_prefix(root).ok()?.to_owned()));
            let excluded = Excluded(apart.collect());
            let is_its = |it: &mut Overlay| it.root == *root && it.mount.is_some();
            let overlay = overlays.extract_if(.., is_its).next();
            let written = match &overlay {
                Some(_) => Some(directory.join(UPPER)),
                None => staging.named_draft().and(staging.copy_of(root)),
            };
            let own = written.map(|written| {
                let ledger = Ledger::read(staging.base(), root)?;
                let layer = Layer::mounted(root, &directory, &staging.record.hidden, ledger)?;
                let mut layer = layer.hiding(&staging.record.hidden_globs)?;
                layer.mark_seeds(&tree.seeded)?;
                let since = overlay.as_ref().map_or(began, |_| Nanos::MIN);
                let watcher = Watcher::new(Directory::open(&written)?, excluded.clone(), since, 4);
                let watcher = watcher.bounded();
                io::Result::Ok((
                    watcher,
                    Mirror::new(layer, staging.base(), overlay, &written, excluded.clone())?,
                ))
            });
            trees.push(Followed {
                root: root.clone(),
                own: own.transpose()?,
                real: Watcher::new(tree.real.try_clone()?, excluded, began, 2),
            });
        }
        Ok(Follower {
            trees,
            advances,
            until: began,
            is_uncarried: true,
            is_behind: false,
            retried: Instant::now(),
            failure: None,
            has_news: true,
        })
    }

    /// One of these can be read when there is something to follow.
    pub fn bells(&self) -> io::Result<Vec<OwnedFd>> {
        let bells = self.watchers().filter_map(Watcher::bell);
        bells.map(|it| it.try_clone_to_owned()).collect()
    }

    /// Whether some change would ring no bell.
    pub fn must_poll(&self) -> bool {
        let has_missed = self.mirrors().any(|it| !it.missed.is_empty());
        has_missed || self.failure.is_some() || self.watchers().any(|it| it.unwatched() > 0)
    }

    pub fn has_failed_to_hide(&self) -> bool {
        self.mirrors().any(Mirror::has_failed_to_hide)
    }

    /// Trouble is told by [`Follower::notes`], until a later look succeeds.
    pub fn look(&mut self, staging: &Staging, look: Look) {
        let failure = self.try_look(staging, look).err();
        let failure = failure.filter(|it| it.kind() != io::ErrorKind::Interrupted);
        self.failure = failure.map(|it| it.to_string());
    }

    /// Gives commands the real tree's version of each absolute path.
    pub fn discard(&mut self, staging: &Staging, paths: &[PathBuf]) -> io::Result<()> {
        self.try_look(staging, Look::Review)?;
        if paths.is_empty() {
            return Ok(());
        }
        (self.has_news, self.is_behind) = (true, true);
        for Followed { root, own, .. } in &mut self.trees {
            let Some((_, mirror)) = own else { continue };
            let mut beneath = paths.iter().filter_map(|it| within(root, it));
            beneath.try_for_each(|path| mirror.discard(path))?;
        }
        self.try_look(staging, Look::Gather)
    }

    /// Sentences on where following falls short.
    pub fn notes(&self, workspace: &Path) -> Vec<String> {
        let mut notes = Vec::from_iter((self.failure.iter()).map(|why| {
            format!("the host's latest edits could not be followed, so some may not show: {why}")
        }));
        let mut missed = Vec::new();
        for tree in &self.trees {
            let all = tree.own.iter().flat_map(|(_, mirror)| &mirror.missed);
            missed.extend(all.map(|(path, (_, why))| {
                format!(
                    "{} ({why})",
                    shown_path(workspace, &tree.root.join(path)).display()
                )
            }));
        }
        notes.extend((!missed.is_empty()).then(|| {
            format!(
                "the host's changes do not show at {}",
                some_of(missed.iter())
            )
        }));
        let unwatched: usize = self.trees.iter().map(|it| it.real.unwatched()).sum();
        notes.extend((unwatched > 0).then(|| format!(
            "inotify cannot watch {unwatched} of the workspace's directories, so a running command sees edits there late; on a local disk, raise fs.inotify.max_user_watches and max_user_instances"
        )));
        notes
    }

    fn try_look(&mut self, staging: &Staging, look: Look) -> io::Result<()> {
        let (began, has_copies) = (file_clock(), staging.has_copies());
        let is_retry = self.retried.elapsed() > RETRY_AFTER;
        let mut found = Vec::new();
        for tree in &mut self.trees {
            // Each apply that has left word has left all of its events too.
            let mirror = tree.own.as_ref().filter(|_| look == Look::Review);
            let applied = mirror.map(|(_, it)| it.take_handovers()).transpose()?;
            let written = tree.own.as_mut().map(|(it, _)| it.changes()).transpose();
            // The host's changes are never dropped for an error elsewhere.
            let written = written
                .inspect_err(|_| self.is_uncarried = true)
                .ok()
                .flatten();
            found.push((
                tree.real.changes(),
                written.unwrap_or_default(),
                applied.unwrap_or_default(),
            ));
        }
        let is_changed = |it: &io::Result<Changes>| !it.as_ref().is_ok_and(Changes::is_empty);
        let is_edited = found.iter().any(|it| is_changed(&it.0) || !it.2.is_empty());
        let mut own = self.trees.iter().filter_map(|it| it.own.as_ref());
        // A write through a mapping, or beneath what is watched, gives no event.
        let is_written = found.iter().any(|it| !it.1.is_empty())
            || (look > Look::Follow && own.any(|it| it.0.is_full() || it.1.has_open_files()));
        let has_index = (found.iter().flat_map(|it| it.1.keys())).any(|it| it.ends_with("index"));
        self.has_news |= is_edited || is_written;
        self.is_uncarried |= is_written;
        self.is_behind |= is_edited;

        let must_carry = look > Look::Follow || self.is_behind || has_index;
        let carries =
            has_copies && staging.named_draft().is_some() && self.is_uncarried && must_carry;
        let mut result = if carries {
            staging.carry_copies(Activity::InUse)
        } else {
            Ok(())
        };
        self.is_uncarried &= !carries || result.is_err();
        self.has_news |= carries;
        for (tree, (edited, written, applied)) in self.trees.iter_mut().zip(found) {
            let Some((_, mirror)) = &mut tree.own else {
                result = result.and(edited.map(drop));
                continue;
            };
            result = result.and(if carries {
                mirror.read_ledger()
            } else {
                Ok(())
            });
            let mut changes = Changes::new();
            if is_retry && !mirror.missed.is_empty() {
                changes.extend(mirror.missed.iter().map(|(path, it)| (path.clone(), it.0)));
                (self.retried, self.has_news) = (Instant::now(), true);
            }
            result = result.and(edited.map(|edited| changes.extend(edited)));
            mirror.follow_all(&changes);
            result = result.and(mirror.accept(applied)).and(match has_copies {
                true if carries => mirror
                    .adopt_everything(began)
                    .and(mirror.adopt_closed(began)),
                true => Ok(()),
                false => (mirror.adopt_all(written.keys(), began)).and(mirror.adopt_closed(began)),
            });
            result = result.and(mirror.write_ledger());
        }
        result?;
        if std::mem::take(&mut self.is_behind) && has_copies {
            let synced = staging
                .sync_copies(self.until)
                .inspect_err(|_| self.is_behind = true);
            synced.map_err(|error| io::Error::other(error.refusal().subject.clone()))?;
        }
        if self.advances {
            if let Some(draft) = staging.named_draft().filter(|_| is_edited) {
                draft.mark_running(began)?;
            }
            self.until = began;
        }
        Ok(())
    }

    fn mirrors(&self) -> impl Iterator<Item = &Mirror> {
        self.trees.iter().filter_map(|it| Some(&it.own.as_ref()?.1))
    }

    fn watchers(&self) -> impl Iterator<Item = &Watcher> {
        let own = self.trees.iter().filter_map(|it| Some(&it.own.as_ref()?.0));
        own.chain(self.trees.iter().map(|it| &it.real))
    }
}
