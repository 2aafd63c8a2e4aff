//! Confinement by Landlock and seccomp in a copied tree, for machines without namespaces.
//!
//! ```text
//! caller ──socket──┬─ monitor   outside the cgroups; ends the tree if init or the caller goes
//!   ▲              │     │
//!   │              └─── init    no capabilities, outside the walls; adopts orphans, and judges
//!   │ pipes or a         │ ▲    the calls that Landlock does not
//!   │ terminal           │ │ seccomp listener
//!   └──────────────── command   under Landlock and seccomp
//! ```
//!
//! All three have the caller's uid, and see the host's paths, processes and network.

mod answers;
mod launch;
mod refusals;
mod ruleset;
mod sample;
mod tree;

use std::path::Path;

use stockade_policy::{Answers, Backend, Offerings, SandboxError};
use stockade_sys::Helper;
use stockade_sys::seccomp::Guarded;

use super::in_copy::{self, Launch, Setting, Spawned, Walls};
use super::linux::cgroup::Cgroup;
use super::linux::mount_table::MountTable;
use super::linux::no_helper;
use super::{Request, Running};
use crate::confined::Confined;
use crate::view::View;
use in_copy::openings::{self, Opening};
pub(super) use sample::sample;

struct Landlock {
    helper: Helper,
    cgroup: Cgroup,
    guarded: Guarded,
    openings: Vec<Opening>,
    /// Whether the kernel lists a process's children, by which init finds what to end.
    lists_children: bool,
}

pub(super) fn start(
    confined: &Confined,
    request: &Request<'_>,
    machine: &Offerings,
) -> Result<Running, SandboxError> {
    in_copy::start(confined, request, |setting| {
        Landlock::plan(confined, machine, setting)
    })
}

impl Landlock {
    fn plan(
        confined: &Confined,
        machine: &Offerings,
        setting: &Setting<'_>,
    ) -> Result<Landlock, SandboxError> {
        let grant = setting.request.grant;
        let openings = openings::of(setting.view);
        let guarded = Guarded {
            landlock_abi: machine.landlock_abi,
            has_listener: machine.seccomp_listener.absence().is_none(),
            has_network: refusals::network_flag(grant).is_some(),
            is_root: rustix::process::geteuid().is_root(),
            has_own_shared_memory: openings.iter().all(|it| !meets_shared_memory(&it.path)),
        };
        refusals::admit(confined, setting.request, setting.view, &guarded, &openings)?;
        let helper = Helper::spawn().map_err(no_helper)?;
        let (host, staging) = (MountTable::read().map_err(no_helper)?, setting.staging);
        staging.watched_by(helper.id());
        let mut cgroup = Cgroup::locate(confined, &host, staging, &grant.limits, helper.id())?;
        cgroup.complete(staging, &grant.limits)?;
        Ok(Landlock {
            helper,
            cgroup,
            guarded,
            openings,
            lists_children: Path::new("/proc/thread-self/children").exists(),
        })
    }
}

fn meets_shared_memory(path: &Path) -> bool {
    path.ancestors().take(2).any(|at| at == "/dev/shm")
}

impl Walls for Landlock {
    const BACKEND: Backend = Backend::LinuxLandlock;

    fn answers(&self, view: &View) -> Answers {
        answers::answer(self, view)
    }

    fn spawn(self, launch: Launch<'_>) -> Result<Spawned, SandboxError> {
        launch::launch(self, launch)
    }
}
