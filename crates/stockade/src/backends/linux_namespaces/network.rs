//! A network namespace that outlives one run.

use std::io;
use std::os::fd::OwnedFd;

use rustix::io::Errno;
use stockade_sys::Helper;
use stockade_sys::wire::{Report, Step};

use super::failure::{no_helper, refusal};
use super::identity::own_maps;
use super::steps::{Purpose, Steps};
use crate::{Confined, GrantSet, SandboxError};

/// A private network for several runs, which reach each other on its loopback. Only descriptors
/// keep it alive.
#[derive(Debug)]
pub(crate) struct SharedNetwork {
    /// The user namespace that owns it, through which an unprivileged helper gets in.
    pub(super) owner: OwnedFd,
    pub(super) namespace: OwnedFd,
}

impl SharedNetwork {
    pub fn new(confined: &Confined, _grant: &GrantSet) -> Result<Self, SandboxError> {
        confined.choose(None)?;
        let mut steps = Steps::default();
        let [uid_map, gid_map] = &own_maps().map(String::into_bytes);
        steps.push(Step::UnshareUser { uid_map, gid_map });
        steps.push(Step::UnshareNetwork);
        steps.push(Step::RaiseLoopback);
        for path in [c"/proc/self/ns/user", c"/proc/self/ns/net"] {
            steps.push(Step::SendNamespace { path });
        }
        let helper = Helper::spawn().map_err(no_helper)?;
        helper.send_plan(steps.bytes(), &[]).map_err(no_helper)?;
        let namespace = || match helper.receive() {
            Some((Report::Descriptor, Some(namespace))) => Ok(namespace),
            Some((Report::Failed { errno, .. }, _)) => {
                let errno = Errno::from_raw_os_error(errno);
                Err(refusal(&Purpose::Namespaces, errno, confined))
            }
            _ => Err(no_helper(io::Error::other("it was killed"))),
        };
        Ok(SharedNetwork {
            owner: namespace()?,
            namespace: namespace()?,
        })
    }
}
