//! A box's sandbox, from when it is ready until its draft is stored.

use std::ffi::OsString;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use rustix::fs::{Mode, OFlags, openat};
use stockade_policy::network::Rules;
use stockade_policy::{
    Assurances, Backend, Changes, GrantSet, Guarantee, Outcome, SandboxError, Status,
};

use super::running::Running;
use super::site::Site;
use super::steering::GRACE;
use crate::backends::contract::BoxTree;
use crate::backends::linux::leader::Leader;
use crate::base::files::{Directory, failed};
use crate::base::sync::lock;
use crate::drafts::LiveDraft;
use crate::observe::outside::Written;
use crate::request::environment::INSIDE;
use crate::view::{Entry, View, lexical};

/// Any thread may start a command in it. The fields drop in this order, as a run's do.
pub(crate) struct Standing {
    leaders: OwnedFd,
    tree: Mutex<Box<dyn BoxTree>>,
    pub(super) site: Option<Site>,
    pub draft: LiveDraft,
    pub name: String,
    pub backend: Backend,
    pub view: View,
    pub guarantees: Assurances,
    pub(super) rules: Rules,
    /// Its variables have the values that they had at the start.
    pub(super) grant: GrantSet,
    pub(super) variables: Vec<(&'static str, String)>,
    pub(super) search_path: Vec<PathBuf>,
    /// What the last command to end had written outside the workspace.
    pub(super) told: Mutex<Arc<Written>>,
    /// Stockade's own, which it has with no command.
    own_processes: usize,
}

impl Standing {
    /// `running` was asked for a box under `grant`, and `leaders` is our end of that socket.
    pub fn new(
        running: Running,
        leaders: OwnedFd,
        grant: &GrantSet,
        name: &str,
    ) -> Result<Standing, SandboxError> {
        let Running {
            mut tree,
            site,
            staging,
            view,
            ..
        } = running;
        let overlays = tree.take_overlays();
        let guarantees = with_exceptions(running.guarantees, &view);
        let tree = tree.into_box().ok_or_else(|| {
            SandboxError::unenforceable("start a box", "the backend has none", "drop --backend")
        })?;
        let mut grant = grant.clone();
        grant.env.retain_mut(|(name, value)| {
            *value = value.take().or_else(|| std::env::var_os(name));
            value.is_some()
        });
        grant
            .env
            .insert(0, (INSIDE.into(), Some(OsString::from(name))));
        Ok(Standing {
            leaders,
            told: Mutex::default(),
            own_processes: descendants(tree.monitor()),
            tree: Mutex::new(tree),
            site,
            draft: LiveDraft::new(staging, &view, overlays)?,
            name: name.into(),
            backend: running.backend,
            view,
            guarantees,
            rules: running.rules,
            grant,
            variables: running.variables,
            search_path: running.program.environment.search_path(),
        })
    }

    pub fn tree(&self) -> MutexGuard<'_, Box<dyn BoxTree>> {
        lock(&self.tree)
    }

    /// A process in the box that waits to start one command.
    pub fn lead(&self) -> Result<Leader, SandboxError> {
        Leader::fork(self.leaders.as_fd())
    }

    /// How many processes it has for commands, their leaders included.
    pub fn processes(&self) -> usize {
        let monitor = self.tree().monitor();
        descendants(monitor).saturating_sub(self.own_processes)
    }

    /// Why what is hidden no longer is, if that is quick to see.
    pub fn lapse(&self) -> Option<&'static str> {
        let is_replaced = self.tree().has_lapsed();
        let failed =
            || (self.draft.has_failed_to_hide()).then_some("a new file could not be hidden");
        (is_replaced.then_some("the host replaced a hidden file")).or_else(failed)
    }

    /// Whether what is at `path` outlasts a stop.
    pub fn keeps(&self, path: &Path) -> bool {
        let path = self.absolute(path);
        match self.view.entries.covering(&path) {
            Some((_, Entry::Private(_))) => path.starts_with(&self.view.home),
            _ => true,
        }
    }

    /// Asks every process to end, and has them killed a little later.
    pub fn terminate(&self) {
        let remote = self.tree().remote();
        remote.linger(GRACE);
        remote.terminate();
        let _ = rustix::net::shutdown(&self.leaders, rustix::net::Shutdown::Both);
    }

    /// A directory as commands see it, and the way from there to what they know as `path`.
    pub fn locate(&self, path: &Path) -> Result<(Directory, PathBuf), SandboxError> {
        let path = self.absolute(path);
        let action = format!("reach {} in box {}", path.display(), self.name);
        let (top, rest) = match &self.site {
            Some(site) => {
                let (top, rest) = site.locate(&self.view, &path).ok_or_else(|| {
                    let recovery = "name a path in the workspace, the home or /tmp";
                    SandboxError::invalid_args(&action, "the box has no copy of it", recovery)
                })?;
                (Directory::open(top), rest)
            }
            None => {
                let root = self.lead()?.open_root()?;
                let top = openat(
                    root,
                    ".",
                    OFlags::DIRECTORY | OFlags::CLOEXEC,
                    Mode::empty(),
                );
                (
                    top.map(Directory::on).map_err(Into::into),
                    path.iter().skip(1).collect(),
                )
            }
        };
        Ok((
            top.map_err(|error| failed(action, &error, "try again"))?,
            rest,
        ))
    }

    /// From the top of the workspace, or with `~` from the home. No link has a say.
    fn absolute(&self, path: &Path) -> PathBuf {
        let view = &self.view;
        let whole = match path
            .strip_prefix("~")
            .or(path.strip_prefix(view.home_as_spelt()))
        {
            Ok(rest) => view.home.join(rest),
            Err(_) => view.workspace.clone().unwrap_or_default().join(path),
        };
        view.inside(&lexical(&whole))
    }

    /// Kills whatever still runs, and stores the draft.
    pub fn finish(self) -> Result<Changes, SandboxError> {
        let mut tree = self.tree.into_inner().unwrap_or_else(|it| it.into_inner());
        tree.remote().kill();
        while !matches!(
            tree.next(GRACE),
            Some(crate::backends::contract::Event::Ended(_))
        ) {}
        let mut outcome = Outcome::new(self.backend.name(), Status::Cancelled, self.guarantees);
        tree.account(&mut outcome);
        drop(tree);
        let mut changes = self.draft.finish(&outcome.guarantees)?;
        changes.notes.append(&mut outcome.notes);
        Ok(changes)
    }
}

fn with_exceptions(held: Assurances, view: &View) -> Assurances {
    let except = |held: Assurances, axis, (subject, why): (&str, &str)| match held.get(axis).clone()
    {
        answer if answer.held => held.with(axis, answer.except(subject, why)),
        _ => held,
    };
    let left = "what a command leaves running, or detaches by killing its parent, lives until the box stops";
    let late = "a file that the host makes later can be read by a process that is running already";
    let credentials = view
        .hides_credentials()
        .then(|| "the credentials of toolchains".into());
    view.hidden_globs().into_iter().chain(credentials).fold(
        except(held, Guarantee::ProcessTree, ("the box", left)),
        |held, subject| except(held, Guarantee::Paths, (&subject, late)),
    )
}

/// Only the children of each process's first thread are found.
fn descendants(top: u32) -> usize {
    const MOST: usize = 20_000;
    let (mut pending, mut count) = (vec![top], 0);
    while let Some(pid) = pending.pop().filter(|_| count < MOST) {
        let children = std::fs::read_to_string(format!("/proc/{pid}/task/{pid}/children"));
        for child in children.unwrap_or_default().split_whitespace() {
            pending.extend(child.parse::<u32>());
            count += 1;
        }
    }
    count
}
