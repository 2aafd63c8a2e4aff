//! A runtime that is started before its call.

use super::compile::Code;
use super::process::{Launch, Process};
use crate::backends::spare::{Footing, Recipe};
use crate::command::Output;
use crate::egress::Gate;
use crate::places::Places;
use crate::view::View;
use crate::{Command, Keep};

pub(super) struct Standing {
    process: Process,
    footing: Footing,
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
        let process = Process::start(self, &Command::interactive_python().timeout(None)).ok()?;
        Some(Standing { process, footing })
    }
}

impl Standing {
    /// The process, as that of `command`, unless the host has changed under it.
    pub fn adopt(self, launch: &Launch, command: &Command) -> Option<Process> {
        let is_current = !self.process.has_ended()
            && self.footing.holds()
            && launch.view().as_ref() == Some(self.process.view());
        is_current.then(|| self.process.adopted_by(command))?
    }
}
