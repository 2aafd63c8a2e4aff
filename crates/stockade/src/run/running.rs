//! A run from when its command starts until its outcome is known.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use stockade_policy::network::Rules;
use stockade_policy::{Assurances, Backend, Guarantee, Limits, Outcome, SandboxError, Status};

use super::explanation::Explanation;
use super::site::Site;
use super::supervise::{Streams, Supervisor};
use super::watch::Watch;
use crate::backends::contract::{ProcessTree, Program};
use crate::drafts::{Share, Staging};
use crate::observe::denials::Evidence;
use crate::observe::outside::Outside;
#[cfg(target_os = "linux")]
use crate::observe::trace::{Tracer, Verdicts};
use crate::request::{Cancellation, Command, fetch};
use crate::view::View;

/// Dropping it ends its processes and keeps nothing. The fields drop in this order, so nothing is
/// removed from under a live process.
pub(crate) struct Running {
    pub(super) tree: Box<dyn ProcessTree>,
    /// Only a backend without mounts has one.
    pub(super) site: Option<Site>,
    /// With a share in a draft, `staging` holds no layer.
    pub(super) share: Option<Share>,
    pub(super) staging: Staging,
    pub(super) streams: Streams,
    #[cfg(target_os = "linux")]
    pub(super) tracer: Option<Tracer>,
    pub backend: Backend,
    pub view: View,
    pub guarantees: Assurances,
    pub(super) rules: Rules,
    /// In real paths.
    pub(super) program: Program,
    /// Those of its variables that the backend set.
    pub(super) variables: Vec<(&'static str, String)>,
    pub(super) ceilings: Limits,
    pub(super) costs: Vec<&'static str>,
    pub(super) began: Instant,
    pub(super) outside: Outside,
    pub(super) watch: Watch,
    pub(super) grace: Duration,
}

impl Running {
    /// Where the command finds a path of the view.
    pub fn place_of(&self, path: &Path) -> PathBuf {
        (self.site.as_ref()).map_or_else(|| path.into(), |site| site.copy_of(path))
    }

    /// Counts the run as `command`, from now. Whatever runs has not touched the workspace yet.
    /// Returns whether its copy is still as a new one would be.
    #[cfg(target_os = "linux")]
    pub fn begin(&mut self, command: &Command) -> bool {
        self.began = Instant::now();
        self.outside.begin_again(&self.view).is_ok()
            && self.staging.begin_again(command.words())
            && self.staging.provide_for_a_kill().is_ok()
    }

    pub fn explain(self) -> Explanation {
        let env = self.program.environment.names();
        let plain = Explanation::new(
            self.backend,
            self.guarantees,
            &self.view,
            env,
            self.ceilings,
        );
        let plain = plain.with_network(&self.rules, &self.view);
        match &self.site {
            Some(site) => plain.in_copy([site.costs(), self.costs].concat()),
            None => plain,
        }
    }

    /// Waits for the end, with the streams, time limit and cancellation of `command`.
    pub fn finish(mut self, command: &Command) -> Result<Outcome, SandboxError> {
        let (name, tree) = (self.backend.name(), &mut *self.tree);
        command.announce(|| self.program.started(name, &self.guarantees));
        let mut supervisor = Supervisor::new(tree, command, self.streams, self.grace)?;
        supervisor.watch = self.watch;
        // The host's edits would land on top of a draft that the run started from.
        #[cfg(target_os = "linux")]
        let follows = command.follows_edits && self.share.is_none() && !self.staging.has_origin();
        #[cfg(target_os = "linux")]
        let status = match follows {
            true => super::following::wait(&mut supervisor, tree, &mut self.staging, &self.view),
            false => supervisor.wait(tree, |_| self.staging.disk_is_filling()),
        };
        #[cfg(not(target_os = "linux"))]
        let status = supervisor.wait(tree, |_| self.staging.disk_is_filling());
        let status = status.map_err(|error| self.program.cannot_start(&error, &self.view))?;
        let (wall_time, disk_full) = (self.began.elapsed(), status == Status::DiskFull);

        let globs = fetch::parse(&command.fetch)?;
        let fetched = (!globs.is_empty()).then(|| self.staging.fetch(&globs, &self.view));
        let home = (self.site.iter()).map(|site| (&*self.view.home, site.home.clone()));
        let discarded = (self.outside).discarded(&self.view, home.chain(tree.unkept()));
        #[cfg(target_os = "linux")]
        if self.site.is_none() {
            let mut held = self.staging.hand_over();
            held.extend(self.view.hold_stores());
            tree.close_later(held);
        }
        let mut outcome = self.program.outcome(name, status, self.guarantees, command);
        outcome.notes.extend(discarded);
        if let Some((files, notes)) = fetched {
            outcome.files = Some(files);
            outcome.notes.extend(notes);
        }
        tree.account(&mut outcome);
        supervisor.watch.account(&mut outcome);
        outcome.usage.wall_ms = Some(wall_time.as_millis() as u64);
        let delivered = supervisor.deliver(&mut outcome);

        self.staging.allow_for_survivors(&outcome.guarantees);
        self.staging.heed(command.cancellation.as_ref());
        if (command.cancellation.as_ref()).is_some_and(Cancellation::is_abandoned) {
            self.staging.keep_no_unnamed_draft();
        }
        outcome.changes = match self.share {
            Some(share) => share.finish(disk_full)?,
            None => self.staging.finish(disk_full)?,
        };
        self.outside.note_sensitive(&mut outcome);

        let evidence = Evidence {
            view: &self.view,
            rules: &self.rules,
            activity: tree.activity(),
            directory: &self.program.directory,
            environment: &self.program.environment,
            words: command.words(),
            tails: delivered?,
            stand_ins: self.site.as_ref().map(Site::stand_ins),
        };
        // With nothing to confine it, whatever failed would have failed outside too.
        if outcome.guarantees.holds(Guarantee::Paths) {
            evidence.record(&mut outcome);
        }
        #[cfg(target_os = "linux")]
        if let Some(mut tracer) = self.tracer {
            let verdicts = Verdicts {
                watch: tracer.watch,
                view: &self.view,
                rules: &self.rules,
                search_path: self.program.environment.search_path(),
            };
            verdicts.record(&tracer.finish(), &mut outcome);
        }
        Ok(outcome)
    }
}
