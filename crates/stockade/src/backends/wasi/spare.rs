//! A runtime that is started before its call.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};
use stockade_policy::Keep;

use super::compile::Code;
use super::process::{Launch, Process};
use crate::backends::spare::{Footing, Recipe};
use crate::base::places::Places;
use crate::egress::Gate;
use crate::request::{Command, Input, Output};
use crate::view::View;

pub(super) struct Standing {
    process: Process,
    footing: Footing,
    /// Its standard input. A pipe would never end if a fork of the caller held it open.
    input: Arc<File>,
}

impl Launch {
    /// A named draft has one mount at a time, and the caller's own streams decide how a sandbox is
    /// set up.
    pub fn suits_a_spare(&self, command: &Command) -> bool {
        let inherits = |output| matches!(output, &Output::Inherit);
        matches!(self.code, Code::Python(_))
            && !matches!(self.grant.keep, Keep::Named(_))
            && command.get_stdin().is_some()
            && !inherits(&command.stdout)
            && !inherits(&command.stderr)
            && !command.is_cancelled()
    }

    fn view(&self) -> Option<View> {
        let places = Places::locate().ok()?;
        let mut view = View::new(&self.grant, &places, &self.own_files(), true).ok()?;
        Gate::new(&self.grant).ok()?.add_files(&mut view);
        Some(view)
    }
}

impl Recipe for Launch {
    type Sandbox = Standing;

    fn is_same(&self, other: &Launch) -> bool {
        let settings = |Launch { wall, .. }: &Launch| format!("{wall:?}");
        (&self.runtime, &self.code, &self.grant) == (&other.runtime, &other.code, &other.grant)
            && settings(self) == settings(other)
    }

    fn prepare(&self) -> Option<Standing> {
        // A run that writes the workspace in place is watched from its start.
        let view = self.view().filter(|view| !view.writes_in_place())?;
        let footing = Footing::of(&view)?;
        let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
        let input = Arc::new(File::from(memfd_create("stdin", flags).ok()?));
        let mut unknown = Command::interactive_python().timeout(None);
        unknown.stdin = Input::File(input.clone());
        Some(Standing {
            process: Process::start(self, &unknown).ok()?,
            footing,
            input,
        })
    }
}

impl Standing {
    /// The process, as that of `command`, unless the host has changed under it.
    pub fn adopt(self, launch: &Launch, command: &Command) -> Option<Process> {
        let is_current = !self.process.has_ended()
            && self.footing.holds()
            && launch.view().as_ref() == Some(self.process.view());
        is_current.then_some(())?;
        self.input.write_all_at(command.get_stdin()?, 0).ok()?;
        let seals = SealFlags::WRITE | SealFlags::GROW | SealFlags::SHRINK;
        fcntl_add_seals(&*self.input, seals).ok()?;
        self.process.adopted_by(command)
    }
}
