//! From a request to the backend that takes it, on macOS and Windows.

use stockade_policy::{Backend, Offerings, SandboxError};

use super::{Request, Running, copied_tree, unavailable};
use crate::confined::Confined;

pub(crate) fn start(confined: &Confined, request: &Request<'_>) -> Result<Running, SandboxError> {
    let machine = sample(confined);
    match machine.choose(confined.backend)? {
        #[cfg(target_os = "macos")]
        Backend::MacosSeatbelt => super::macos_seatbelt::start(confined, request),
        #[cfg(windows)]
        Backend::WindowsJobObject => super::windows_job_object::start(confined, request),
        Backend::CopiedTree => copied_tree::start(confined, request, &machine),
        other => Err(unavailable::not_built(other)),
    }
}

pub(crate) fn sample(confined: &Confined) -> Offerings {
    let mut machine = Offerings::default();
    machine.scratch = unavailable::scratch();
    #[cfg(target_os = "macos")]
    {
        machine.seatbelt = super::macos_seatbelt::offer(confined);
    }
    #[cfg(windows)]
    {
        machine.app_container = super::windows_job_object::offer(confined);
    }
    machine
}
