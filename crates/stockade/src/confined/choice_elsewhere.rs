//! From a request to the backend that takes it, on macOS and Windows. There nothing is claimed
//! until the doctor's probes have passed on this very system.

use stockade_policy::{Backend, Guarantee, Offer, Offerings, SandboxError};

use super::native::{Native, not_built, scratch};
use crate::backends::contract::Request;
#[cfg(target_os = "macos")]
use crate::backends::macos::{Seatbelt, presence};
#[cfg(windows)]
use crate::backends::windows::{JobObject, presence};
use crate::doctor;
use crate::run::Running;

const OWN: Backend = match cfg!(windows) {
    true => Backend::WindowsJobObject,
    false => Backend::MacosSeatbelt,
};

impl Native {
    pub fn start(&self, request: &Request<'_>) -> Result<Running, SandboxError> {
        let (machine, mut driver) = (self.sample(), self.driver.clone());
        match machine.choose(self.backend)? {
            OWN => {
                driver.unproven = self.unproven();
                #[cfg(target_os = "macos")]
                let own = Seatbelt::new(&driver.requirements);
                #[cfg(windows)]
                let own = JobObject;
                driver.start(Box::new(own), request)
            }
            Backend::CopiedTree => driver.start(self.copied_tree(&machine), request),
            other => Err(not_built(other)),
        }
    }

    /// Unless it is named, the backend is on offer only if it passed what every run requires.
    pub(super) fn sample(&self) -> Offerings {
        let objection = || {
            let mut unproven = self.backend.is_none().then(|| self.unproven())?.into_iter();
            unproven.find_map(|(axis, why)| Guarantee::REQUIRED.contains(&axis).then_some(why))
        };
        let mut machine = Offerings::default();
        machine.scratch = scratch();
        let offer = (presence().err().or_else(objection)).map_or(Offer::Present, Offer::Absent);
        match cfg!(windows) {
            true => machine.app_container = offer,
            false => machine.seatbelt = offer,
        }
        machine
    }

    /// A probe cannot wait for its own verdict.
    fn unproven(&self) -> Vec<(Guarantee, String)> {
        match self.driver.is_probe {
            true => Vec::new(),
            false => doctor::unproven(OWN, &self.probe(Some(OWN))),
        }
    }
}
