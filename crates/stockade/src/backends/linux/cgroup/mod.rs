//! Memory, CPU and process ceilings on the whole tree.

mod ceilings;
mod files;
mod scope;
mod v1;
mod v2;

use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};

use stockade_policy::{Assurance, Limits, SandboxError};

use super::mount_table::MountTable;
use crate::backends::contract::Storage;
use crate::base::os::{is_shortage, shortage};
use ceilings::Ceilings;
use files::{Counter, Directories};

pub(crate) struct Cgroup {
    pub ceilings: Ceilings,
    own: Directories,
    /// The caller's cgroups, on version 1.
    v1: Option<v1::Parents>,
    is_complete: bool,
    kills: Counter,
    refusals: Counter,
}

/// Whether a ceiling was asked for, which the command is then shown. The mounts take time.
pub(crate) fn names_a_ceiling(limits: &Limits) -> bool {
    limits.memory.is_some() || limits.cpus.is_some() || limits.pids.is_some()
}

impl Cgroup {
    /// Decides where the cgroup goes. On version 2 init starts inside it, so it is made at once.
    pub fn locate(
        parent: Option<&Path>,
        host: &MountTable,
        storage: &dyn Storage,
        limits: &Limits,
        helper: u32,
    ) -> Result<Cgroup, SandboxError> {
        let ceilings = Ceilings::new(limits)?;
        let (mut own, mut v1) = (Directories::new(storage.id(), storage.dead_runs()), None);
        match parent {
            Some(parent) => v2::fill(&mut own, parent, ceilings).map_err(|error| {
                if is_shortage(&error) {
                    return shortage(&error);
                }
                SandboxError::invalid_args(
                    format!("make a cgroup in {}", parent.display()),
                    error.to_string(),
                    "give --cgroup-parent an empty version 2 cgroup that is delegated to you",
                )
            })?,
            None if v1::is_mounted(host) => {
                v1 = Some(v1::Parents::locate(host).map_err(|error| shortage(&error))?);
            }
            None => {
                let scope = scope::enter(host, &own.name, helper);
                let filled = scope.and_then(|scope| v2::fill(&mut own, &scope, ceilings));
                // With no scope to be had, the controllers stay absent and the result says so.
                if let Some(error) = filled.err().filter(is_shortage) {
                    return Err(shortage(&error));
                }
            }
        }
        Ok(Cgroup {
            ceilings,
            own,
            v1,
            is_complete: false,
            kills: Counter::default(),
            refusals: Counter::default(),
        })
    }

    /// Sets every ceiling that the machine can enforce. One that was asked for must be among them,
    /// but for memory: the driver refuses or watches that, when `enforced` lacks it.
    pub fn complete(&mut self, limits: &Limits) -> Result<(), SandboxError> {
        if let (Some(v1), false) = (&self.v1, std::mem::replace(&mut self.is_complete, true)) {
            (v1.fill(&mut self.own, self.ceilings)).map_err(|error| shortage(&error))?;
        }
        #[rustfmt::skip]
        let ceilings = [
            (limits.cpus.is_some(), &self.own.cpu, "processor time", "--cpus"),
            (limits.pids.is_some(), &self.own.pids, "processes", "--pids"),
        ];
        for (asked, controller, what, flag) in ceilings {
            if let (true, Err(why)) = (asked, controller) {
                let remedy = match self.v1.is_some() {
                    true => "run in a cgroup that you can write to",
                    false => {
                        "run in a systemd session, or name a delegated cgroup with --cgroup-parent"
                    }
                };
                let (action, recovery) =
                    (format!("limit {what}"), format!("drop {flag}, or {remedy}"));
                return Err(SandboxError::unenforceable(action, why, recovery));
            }
        }
        Ok(())
    }

    /// Every directory that is or may be made.
    pub fn directories(&self) -> Vec<PathBuf> {
        match &self.v1 {
            Some(v1) => Vec::from_iter(v1.iter().map(|parent| parent.join(&self.own.name))),
            None => Vec::from_iter(self.own.accounting.clone()),
        }
    }

    /// The directories in which a runtime reads its ceilings, each with its usual mount point.
    pub fn to_read(&self) -> Vec<(PathBuf, &Path)> {
        let top = Path::new("/sys/fs/cgroup");
        let Some(v1) = &self.v1 else {
            return Vec::from_iter(self.own.accounting.as_deref().map(|own| (top.into(), own)));
        };
        // Java takes itself for unconfined unless it finds all of the first four.
        let controllers = [
            ("memory", self.own.memory.as_deref().ok()),
            ("cpu", self.own.cpu.as_deref().ok()),
            ("cpuacct", self.own.accounting.as_deref()),
            ("cpuset", v1.cpuset.as_deref()),
            ("pids", self.own.pids.as_deref().ok()),
        ];
        let present = controllers.into_iter();
        (present.filter_map(|(name, own)| Some((top.join(name), own?)))).collect()
    }

    /// The version 2 cgroup in which init must start.
    pub fn cgroup_fd(&self) -> Option<BorrowedFd<'_>> {
        self.own
            .made
            .first()
            .filter(|_| self.v1.is_none())
            .map(|(_, file)| file.as_fd())
    }

    /// The version 1 task lists that init must join.
    pub fn task_lists(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.own
            .made
            .iter()
            .filter(|_| self.v1.is_some())
            .map(|(_, file)| file.as_fd())
    }

    /// With no controller for it, a resource limit still keeps a fork bomb in bounds.
    pub fn process_limit_to_set(&self) -> Option<u64> {
        self.own.pids.is_err().then_some(self.ceilings.pids)
    }

    pub fn assurance(&self) -> Assurance {
        let mut controllers = [&self.own.memory, &self.own.cpu, &self.own.pids].into_iter();
        match controllers.find_map(|controller| controller.as_ref().err()) {
            Some(why) => Assurance::not_held("no_cgroup", why),
            None if self.v1.is_some() => Assurance::held("cgroup v1"),
            None => Assurance::held("cgroup v2"),
        }
    }

    pub fn enforced(&self) -> Limits {
        let mut limits = Limits::default();
        limits.memory = self.own.memory.is_ok().then_some(self.ceilings.memory);
        limits.cpus = self.own.cpu.is_ok().then_some(self.ceilings.cpus);
        limits.pids = self.own.pids.is_ok().then_some(self.ceilings.pids);
        limits
    }

    /// The two versions keep a counter in different files.
    fn of_this_version<T>(&self, [v1, v2]: [T; 2]) -> T {
        if self.v1.is_some() { v1 } else { v2 }
    }

    pub fn memory_kills(&self) -> u64 {
        let file = self.of_this_version(["memory.oom_control", "memory.events"]);
        let read = |directory: &PathBuf| self.kills.read(directory, (file, "oom_kill "));
        self.own.memory.as_ref().ok().and_then(read).unwrap_or(0)
    }

    pub fn forks_refused(&self) -> u64 {
        let read = |directory: &PathBuf| self.refusals.read(directory, ("pids.events", "max "));
        self.own.pids.as_ref().ok().and_then(read).unwrap_or(0)
    }

    /// Has the memory ceiling kill one process at a time, as it does on version 1.
    pub fn kill_singly(&self) {
        if let (Ok(directory), None) = (&self.own.memory, &self.v1) {
            let _ = files::write(directory, "memory.oom.group", 0);
        }
    }

    /// In microseconds.
    pub fn cpu_time(&self) -> Option<u64> {
        let files = [("cpuacct.usage", ""), ("cpu.stat", "usage_usec ")];
        let directory = self.own.accounting.as_ref()?;
        let count = Counter::default().read(directory, self.of_this_version(files))?;
        Some(count / self.of_this_version([1000, 1]))
    }

    pub fn peak_memory(&self) -> Option<u64> {
        let file = self.of_this_version(["memory.max_usage_in_bytes", "memory.peak"]);
        Counter::default().read(self.own.memory.as_ref().ok()?, (file, ""))
    }

    /// The monitor removes the directories once init has left them.
    pub fn leave_to_monitor(&mut self) {
        self.own.made.clear();
    }
}
