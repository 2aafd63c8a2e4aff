//! The public sandbox: it chooses a backend, sets sandboxes up ahead of their calls, and runs guests.

#[cfg_attr(not(target_os = "linux"), path = "boxes_absent.rs")]
mod boxes;
#[cfg_attr(not(target_os = "linux"), path = "choice_elsewhere.rs")]
mod choice;
#[cfg_attr(not(target_os = "linux"), path = "guests/absent.rs")]
mod guests;
#[cfg(target_os = "linux")]
mod host_snapshot;
mod native;
#[cfg(target_os = "linux")]
mod prewarm;
#[cfg(target_os = "linux")]
mod spares;

use std::path::Path;

use stockade_policy::{Backend, GrantSet, Guarantee, Keep, Offerings, Outcome, SandboxError};

use crate::backends::contract::Request;
use crate::boxes::BoxHandle;
use crate::doctor::{self, Diagnosis, Examinee};
use crate::request::{Command, Sandbox};
use crate::run::Explanation;
use guests::Guests;
use native::Native;

/// The real sandbox: the strongest confinement that this machine offers.
///
/// A run requires `filesystem`, `paths` and `network`. The other axes are held where the machine
/// can, and reported either way.
///
/// Keep one for many runs. Once it and its clones have run twice under one grant, it sets up each
/// next sandbox ahead of the call.
#[derive(Clone, Debug)]
#[must_use]
pub struct Confined {
    pub(crate) native: Native,
    guests: Guests,
    #[cfg(target_os = "linux")]
    spares: spares::Spares<prewarm::PrewarmKey>,
}

impl Confined {
    /// The sandbox for this machine. What the machine lacks is found by trying, in each run, and
    /// comes back as that run's refusal or as a guarantee that did not hold.
    pub fn detect() -> Self {
        Confined {
            native: Native::default(),
            guests: Guests::default(),
            #[cfg(target_os = "linux")]
            spares: Default::default(),
        }
    }

    /// Refuses any run in which one of these axes would not hold, even if it was waived.
    pub fn require(mut self, axes: impl IntoIterator<Item = Guarantee>) -> Self {
        self.native.driver.requirements.required.extend(axes);
        self
    }

    /// Allows runs in which these axes do not hold. They are still held where they can be.
    pub fn waive(mut self, axes: impl IntoIterator<Item = Guarantee>) -> Self {
        self.native.driver.requirements.waived.extend(axes);
        self
    }

    /// Uses this backend, or refuses.
    pub fn backend(mut self, backend: Backend) -> Self {
        self.native.backend = Some(backend);
        self
    }

    /// Makes each run's cgroup beneath this empty, delegated version 2 cgroup.
    pub fn cgroup_parent(mut self, directory: impl AsRef<Path>) -> Self {
        self.native.cgroup_parent = Some(directory.as_ref().into());
        self
    }

    /// What this machine offers, found by setting up a sandbox that runs nothing.
    pub fn offerings(&self) -> Offerings {
        self.native.sample()
    }

    /// Sets up the sandbox for `grant`, runs nothing in it, and describes it. It is refused exactly
    /// when a run would be.
    pub fn explain(&self, grant: &GrantSet) -> Result<Explanation, SandboxError> {
        self.native.explain(grant)
    }

    /// Starts a box under `grant`, which this process keeps. Dropping the handle stops it, and so
    /// does the end of the process. With [`Keep::Named`] others can join it under that name. With
    /// [`Keep::Unnamed`] it leaves an unnamed draft, and with [`Keep::Nothing`] none.
    pub fn start_box(&self, grant: &GrantSet) -> Result<BoxHandle, SandboxError> {
        boxes::start(&self.native, grant, None)
    }

    /// The same, for a box that starts with the files that `original` has now.
    pub fn fork_box(
        &self,
        original: &BoxHandle,
        grant: &GrantSet,
    ) -> Result<BoxHandle, SandboxError> {
        boxes::start(&self.native, grant, Some(original))
    }

    /// The box of this name in `workspace`, whoever keeps it. Using the handle is refused while the
    /// box is not up, and dropping it leaves the box as it is.
    pub fn join_box(
        &self,
        workspace: impl AsRef<Path>,
        name: &str,
    ) -> Result<BoxHandle, SandboxError> {
        boxes::join(&self.native, workspace.as_ref(), name)
    }

    /// The same, but a draft whose box is not up gets one for as long as the handle lives. It is no
    /// stable interface.
    #[doc(hidden)]
    pub fn open_box(
        &self,
        workspace: impl AsRef<Path>,
        name: &str,
    ) -> Result<BoxHandle, SandboxError> {
        boxes::open(&self.native, workspace.as_ref(), name)
    }

    /// Runs guests with this `stockade-wasi` binary, instead of looking for one.
    pub fn wasi_runtime(mut self, binary: impl AsRef<Path>) -> Self {
        self.guests.runtime = Some(binary.as_ref().into());
        self
    }

    /// Whether `stockade-wasi` can be found for a run in `workspace`, so that guests can run.
    pub fn has_wasi_runtime(&self, workspace: Option<&Path>) -> bool {
        self.guests.has_runtime(workspace)
    }

    /// Tries to break each guarantee of every backend, whichever one this sandbox names. It aims
    /// only at files, processes and loopback listeners that it makes, and removes them.
    pub fn doctor(&self) -> Result<Diagnosis, SandboxError> {
        let in_boxes = |backend| InBoxes(self.probe(Some(backend)));
        doctor::diagnose(|backend| self.probe(backend), in_boxes, &Confined::detect())
    }

    pub(crate) fn probe(&self, backend: Option<Backend>) -> Confined {
        let mut probe = Confined::detect();
        probe.native = self.native.probe(backend);
        probe.guests.runtime.clone_from(&self.guests.runtime);
        probe
    }
}

impl Sandbox for Confined {
    fn run(&self, command: &Command, grant: &GrantSet) -> Result<Outcome, SandboxError> {
        crate::request::admit(command, grant)?;
        if command.is_guest() {
            return self.guests.run(&self.native, command, grant);
        }
        #[cfg(target_os = "linux")]
        return prewarm::run(&self.native, &self.spares, command, grant);
        #[cfg(not(target_os = "linux"))]
        self.native.run(command, grant)
    }
}

impl Sandbox for Native {
    fn run(&self, command: &Command, grant: &GrantSet) -> Result<Outcome, SandboxError> {
        self.start(&Request::new(command, grant))?.finish(command)
    }
}

impl Examinee for Native {
    fn explain(&self, grant: &GrantSet) -> Result<Explanation, SandboxError> {
        let grant = grant.clone().keep(Keep::Nothing);
        Ok(self.start(&Request::dry_run(&grant))?.explain())
    }
}

impl Examinee for Confined {
    fn explain(&self, grant: &GrantSet) -> Result<Explanation, SandboxError> {
        self.native.explain(grant)
    }
}

/// Runs each command in a box of its own, for the doctor.
struct InBoxes(Confined);

impl Sandbox for InBoxes {
    fn run(&self, command: &Command, grant: &GrantSet) -> Result<Outcome, SandboxError> {
        self.0.start_box(grant)?.run(command, grant)
    }
}
