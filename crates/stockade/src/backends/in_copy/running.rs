//! A run in a copied tree, from when it stands until its outcome is known.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use stockade_policy::network::Rules;
use stockade_policy::{Assurances, Backend, Guarantee, Outcome, SandboxError, Status};

use super::{Event, ProcessTree, Site};
use crate::backends::no_streams;
use crate::backends::program::Program;
use crate::backends::running::{Run, WATCH_EVERY};
use crate::backends::steering::Steering;
use crate::base::os::io::Errno;
use crate::drafts::{Share, Staging};
use crate::explanation::Explanation;
use crate::observe::denials::Evidence;
use crate::observe::outside::Outside;
use crate::request::{Cancellation, Command};
use crate::streams::{Terminal, Wiring};
use crate::view::View;

/// The fields drop in this order, so nothing is removed from under a live process.
pub(super) struct InCopy {
    pub tree: Box<dyn ProcessTree>,
    pub site: Site,
    /// With a share in a draft, `staging` holds no copy.
    pub share: Option<Share>,
    pub staging: Staging,
    pub wiring: Wiring,
    pub terminal: Option<Arc<Terminal>>,
    pub backend: Backend,
    pub view: View,
    pub rules: Rules,
    /// In real paths.
    pub program: Program,
    pub guarantees: Assurances,
    pub costs: Vec<String>,
    pub began: Instant,
    pub outside: Outside,
    pub grace: Duration,
}

impl Run for InCopy {
    fn backend(&self) -> Backend {
        self.backend
    }

    fn view(&self) -> &View {
        &self.view
    }

    fn place_of(&self, path: &Path) -> PathBuf {
        self.site.copy_of(path)
    }

    fn guarantees(&self) -> &Assurances {
        &self.guarantees
    }

    #[cfg(target_os = "linux")]
    fn begin(&mut self, command: &Command) -> bool {
        self.began = Instant::now();
        self.staging.begin_again(command.words())
    }

    fn explain(self: Box<Self>) -> Explanation {
        let (env, limits) = (self.program.environment.names(), self.tree.enforced());
        let costs = [self.site.costs(), self.costs, self.tree.costs()].concat();
        Explanation::new(self.backend, self.guarantees, &self.view, env, limits).in_copy(costs)
    }

    fn finish(mut self: Box<Self>, command: &Command) -> Result<Outcome, SandboxError> {
        let steering = Steering::attach(
            self.tree.remote(),
            self.terminal.clone(),
            command,
            self.grace,
        );
        command.announce(|| self.program.started(self.backend, &self.guarantees));
        let wiring = std::mem::take(&mut self.wiring);
        let relays = wiring.relay(command, self.terminal.as_ref());
        let relays = relays.map_err(no_streams)?;
        let deadline = (command.timeout).and_then(|limit| Instant::now().checked_add(limit));
        let status = self.supervise(deadline, &steering)?;
        let wall_ms = self.began.elapsed().as_millis() as u64;

        // A ceiling that was hit decides the status, whichever process felt it.
        let status = self.breach().unwrap_or(status);
        let disk_full = status == Status::DiskFull;
        let mut outcome = Outcome::new(self.backend.name(), status, self.guarantees);
        outcome.arm = command.arm;
        outcome.env = self.program.environment.names();
        self.tree.account(&mut outcome);
        self.staging.allow_for_survivors(&outcome.guarantees);
        outcome.usage.wall_ms = Some(wall_ms);
        let delivered = relays.finish(&mut outcome, command, deadline);
        self.terminal.iter().for_each(|terminal| terminal.release());
        self.staging.heed(command.cancellation.as_ref());
        if (command.cancellation.as_ref()).is_some_and(Cancellation::is_abandoned) {
            self.staging.keep_no_unnamed_draft();
        }
        let home = [(&*self.view.home, self.site.home.clone())];
        (outcome.notes).extend(self.outside.discarded(&self.view, home.into_iter()));
        outcome.changes = match self.share {
            Some(share) => share.finish(disk_full)?,
            None => self.staging.finish(disk_full)?,
        };
        self.outside.note_sensitive(&mut outcome);
        let evidence = Evidence {
            view: &self.view,
            rules: &self.rules,
            activity: Default::default(),
            directory: &self.program.directory,
            environment: &self.program.environment,
            words: command.words(),
            tails: delivered?,
            stand_ins: Some(self.site.stand_ins()),
        };
        // With no wall, whatever failed would have failed outside too.
        if outcome.guarantees.holds(Guarantee::Paths) {
            evidence.record(&mut outcome);
        }
        Ok(outcome)
    }
}

impl InCopy {
    fn supervise(
        &mut self,
        deadline: Option<Instant>,
        steering: &Steering,
    ) -> Result<Status, SandboxError> {
        loop {
            let pending = deadline.filter(|_| steering.verdict.get().is_none());
            let left = pending.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            if left.is_some_and(|left| left.is_zero()) {
                steering.stop(Status::TimedOut);
            }
            steering.kill_if_overdue();
            match self.tree.next(left.unwrap_or(WATCH_EVERY).min(WATCH_EVERY)) {
                Some(Event::Ended(status)) => {
                    return Ok(steering.verdict.get().cloned().unwrap_or(status));
                }
                Some(Event::NeverStarted(error)) => {
                    let errno = Errno::from_io_error(&error).unwrap_or(Errno::INVAL);
                    return Err(self.program.cannot_start(errno, &self.view));
                }
                #[cfg(unix)]
                Some(Event::Stopped) => steering.follow_stop(),
                None => {}
            }
            if let Some(status) = self.breach() {
                steering.kill(status);
            }
        }
    }

    fn breach(&self) -> Option<Status> {
        let disk = || self.staging.disk_is_filling().then_some(Status::DiskFull);
        self.tree.breach().or_else(disk)
    }
}
