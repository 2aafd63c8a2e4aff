//! A sandbox's processes, from when its plan is sent until its outcome is known.

use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::time::Duration;

use stockade_policy::{Outcome, Status, Usage};

use super::host::Stat;
use super::identity::Identity;
use super::layout::Masked;
use super::purpose::Purpose;
use crate::backends::contract::{BoxTree, Event, ProcessTree, Remote};
use crate::backends::linux::boxed::Helped;
use crate::backends::linux::helper::Processes;
use crate::base::overlay::{Expected, Overlay};
use crate::egress::{Activity, Mark};

pub(super) struct Tree {
    pub processes: Processes<Purpose>,
    pub mark: Mark,
    pub identity: Identity,
    pub masks: Vec<Masked>,
    pub unkept: Vec<(PathBuf, PathBuf)>,
    pub followed: Vec<Expected>,
}

impl Tree {
    fn lapsed(&self) -> impl Iterator<Item = &Masked> {
        let now = |mask: &Masked| Stat::of(&mask.path).map(|it| it.identity);
        (self.masks.iter()).filter(move |it| it.identity.is_some() && now(it) != it.identity)
    }
}

impl ProcessTree for Tree {
    fn remote(&self) -> Box<dyn Remote> {
        self.processes.remote()
    }

    fn next(&mut self, limit: Duration) -> Option<Event> {
        self.processes.next(limit)
    }

    fn breach(&self) -> Option<Status> {
        self.processes.breach()
    }

    fn counters(&self) -> Option<(u32, Usage)> {
        Some(self.processes.counters())
    }

    fn has_lapsed(&self) -> bool {
        self.lapsed().next().is_some()
    }

    fn unkept(&self) -> Vec<(&Path, PathBuf)> {
        let stages = self.processes.client.stage.iter();
        let stages = stages.map(|fd| PathBuf::from(format!("/proc/self/fd/{}", fd.as_raw_fd())));
        let reach =
            |stage: PathBuf| (self.unkept.iter()).map(move |(path, at)| (&**path, stage.join(at)));
        stages.flat_map(reach).collect()
    }

    fn take_overlays(&mut self) -> Vec<Overlay> {
        let sent = std::mem::take(&mut self.processes.client.overlays);
        Overlay::pair(self.followed.drain(..), sent, self.identity.host_id())
    }

    fn into_box(self: Box<Self>) -> Option<Box<dyn BoxTree>> {
        self.processes.cgroup.kill_singly();
        Some(self)
    }

    fn close_later(&mut self, mut descriptors: Vec<OwnedFd>) {
        let client = &mut self.processes.client;
        client.overlays.push(client.stage.take());
        descriptors.extend(client.overlays.drain(..).flatten());
        client.helper().close_later(descriptors);
    }

    fn account(&mut self, outcome: &mut Outcome) {
        self.processes.account(outcome);
        match self.identity {
            // Its monitor gave up the right to remove the cgroups, so they go when this is dropped.
            Identity::Root(_) => self.processes.client.await_init(),
            _ => self.processes.cgroup.leave_to_monitor(),
        }
        outcome.notes.extend(self.lapsed().map(|mask| {
            let path = mask.path.display();
            format!("the host replaced the hidden {path} during the run, which ends a run")
        }));
    }

    fn gateway(&self) -> Option<&crate::egress::Gateway> {
        self.processes.gateway.as_deref()
    }

    fn activity(&mut self) -> Activity {
        let mark = std::mem::take(&mut self.mark);
        (self.processes.gateway.take()).map_or_else(Activity::default, |it| it.finish(mark))
    }
}

impl Helped for Tree {
    type Purpose = Purpose;

    fn processes(&self) -> &Processes<Purpose> {
        &self.processes
    }

    fn processes_mut(&mut self) -> &mut Processes<Purpose> {
        &mut self.processes
    }

    fn host_id(&self) -> Option<u32> {
        self.identity.host_id()
    }
}
