//! A runtime that is started before its call.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};
use stockade_policy::Keep;

use super::compile::Code;
use super::process::{Process, RuntimeSetup};
use crate::confined::host_snapshot::HostSnapshot;
use crate::confined::prewarm::view_now;
use crate::confined::spares::Recipe;
use crate::request::{Command, Input, Output};
use crate::view::View;

pub(super) struct Ready {
    process: Process,
    host: HostSnapshot,
    /// Its standard input. A pipe would never end if a fork of the caller held it open.
    input: Arc<File>,
}

impl RuntimeSetup {
    /// A named draft has one mount at a time, and the caller's own streams decide how a sandbox is
    /// set up.
    pub fn suits_a_spare(&self, command: &Command) -> bool {
        let inherits = |output| matches!(output, &Output::Inherit);
        matches!(self.code, Code::Python(_))
            && !matches!(self.grant.keep, Keep::Named(_))
            && self.grant.from.is_none()
            && command.wires.is_none()
            && command.get_stdin().is_some()
            && !inherits(&command.stdout)
            && !inherits(&command.stderr)
            && !command.is_cancelled()
    }

    fn view(&self) -> Option<View> {
        view_now(&self.native, &self.request(None))
    }
}

impl Recipe for RuntimeSetup {
    type Sandbox = Ready;

    fn is_same(&self, other: &RuntimeSetup) -> bool {
        let (ours, theirs) = (&self.native, &other.native);
        (&self.runtime, &self.code, &self.grant) == (&other.runtime, &other.code, &other.grant)
            // The runtime has started, so its guarantees have been checked.
            && (ours.backend, &ours.driver.requirements) == (theirs.backend, &theirs.driver.requirements)
            && ours.sets_up_as(theirs)
    }

    fn prepare(&self) -> Option<Ready> {
        // A run that writes the workspace in place is watched from its start.
        let view = self.view().filter(|view| !view.writes_in_place())?;
        let host = HostSnapshot::of(&view)?;
        let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
        let input = Arc::new(File::from(memfd_create("stdin", flags).ok()?));
        let mut unknown = Command::interactive_python().timeout(None);
        unknown.stdin = Input::Own(input.clone());
        Some(Ready {
            process: Process::start(self, &unknown).ok()?,
            host,
            input,
        })
    }
}

impl Ready {
    /// The process, as that of `command`, unless the host has changed under it.
    pub fn adopt(self, setup: &RuntimeSetup, command: &Command) -> Option<Process> {
        let is_current = !self.process.has_ended()
            && self.host.holds()
            && setup.view().as_ref() == Some(self.process.view());
        is_current.then_some(())?;
        self.input.write_all_at(command.get_stdin()?, 0).ok()?;
        let seals = SealFlags::WRITE | SealFlags::GROW | SealFlags::SHRINK;
        fcntl_add_seals(&*self.input, seals).ok()?;
        self.process.adopted_by(command)
    }
}
