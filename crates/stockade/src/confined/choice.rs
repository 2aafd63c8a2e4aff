//! From a request to the backend that takes it.
//!
//! Namespaces are tried before anything is known, so a machine that has them pays for no question.
//! When they fail the machine is sampled, once for each `Confined`, and `Offerings` decides.

use std::path::Path;
use std::sync::Arc;

use stockade_policy::{Assurances, Backend, GrantSet, Guarantee, Offer, Offerings, SandboxError};

use super::native::{Native, not_built, scratch};
use crate::backends::contract::{Confinement, Request};
use crate::backends::linux::landlock::{self, Landlock};
use crate::backends::linux::namespaces::{Namespaces, SharedNetwork};
use crate::base::os::shortage;
use crate::run::Running;

/// A small directory that every machine has, to stand in for a workspace.
const SAMPLE_WORKSPACES: [&str; 3] = ["/usr/lib", "/usr/bin", "/etc"];

impl Native {
    pub fn start(&self, request: &Request<'_>) -> Result<Running, SandboxError> {
        let machine = match (self.backend, self.fallback.get()) {
            (None, Some(known)) => known.clone(),
            (Some(Backend::LinuxNamespaces), _) | (None, None) => {
                let error = match self.start_in_namespaces(request) {
                    Ok(running) => return Ok(running),
                    Err(error) => error,
                };
                let may_fall_back = self.backend.is_none() && self.shared_network.is_none();
                let is_lack = matches!(
                    error,
                    SandboxError::Unenforceable(_) | SandboxError::Setup(_)
                );
                let machine = (may_fall_back && is_lack).then(|| self.without_namespaces());
                machine.flatten().ok_or(error)?.clone()
            }
            (Some(_), _) => {
                let mut machine = Offerings::default();
                sample_others(&mut machine).map_err(|error| shortage(&error))?;
                machine
            }
        };
        let cgroup_parent = self.cgroup_parent.as_deref();
        let confinement: Box<dyn Confinement> = match machine.choose(self.backend)? {
            Backend::LinuxLandlock => Box::new(Landlock::new(&machine, cgroup_parent)),
            Backend::CopiedTree => self.copied_tree(&machine),
            other => return Err(not_built(other)),
        };
        self.driver.start(confinement, request)
    }

    pub(super) fn namespaces(&self, grant: &GrantSet) -> Result<Box<Namespaces>, SandboxError> {
        self.namespaces_for(grant, false)
    }

    /// Published ports and a box's later entrances need the network's descriptor, which only a
    /// shared one keeps.
    fn namespaces_for(
        &self,
        grant: &GrantSet,
        is_box: bool,
    ) -> Result<Box<Namespaces>, SandboxError> {
        let network = match self.shared_network.clone() {
            None if is_box || !grant.publish.is_empty() => Some(SharedNetwork::new(grant)?.into()),
            network => network,
        };
        Namespaces::new(grant, network, self.cgroup_parent.as_deref())
    }

    fn start_in_namespaces(&self, request: &Request<'_>) -> Result<Running, SandboxError> {
        let namespaces = self.namespaces_for(request.grant, request.is_box())?;
        self.driver.start(namespaces, request)
    }

    /// Gives the runs from now on one network, if they will have namespaces.
    pub fn share_network(&mut self, grant: &GrantSet) -> Result<(), SandboxError> {
        let weaker = || self.without_namespaces().map(|it| it.choose(None));
        let backend = self.backend.map(Ok).or_else(weaker).transpose()?;
        if backend.is_none_or(|it| it == Backend::LinuxNamespaces) {
            self.shared_network = Some(Arc::new(SharedNetwork::new(grant)?));
        }
        Ok(())
    }

    /// The machine, if it cannot set up even the barest sandbox of namespaces. A run that failed
    /// for a reason of its own must not be given a weaker backend.
    fn without_namespaces(&self) -> Option<&Offerings> {
        if let Some(known) = self.fallback.get() {
            return Some(known);
        }
        let nothing = GrantSet::new();
        let barest = Request {
            bare: true,
            ..Request::dry_run(&nothing)
        };
        let tried = Native::default().probe(None).start_in_namespaces(&barest);
        let Err(SandboxError::Unenforceable(refusal)) = tried else {
            return None;
        };
        let mut machine = Offerings::default();
        sample_others(&mut machine).ok()?;
        machine.namespaces = Offer::Absent(refusal.subject);
        Some(self.fallback.get_or_init(|| machine))
    }

    /// Finds what the machine offers by dry runs.
    pub(super) fn sample(&self) -> Offerings {
        let mut machine = Offerings::default();
        // The answers give a shortage as their reason.
        let _ = sample_others(&mut machine);
        let probe = self.probe(None);
        let try_out = |grant: GrantSet| {
            let running = probe.namespaces(&grant).and_then(|mut namespaces| {
                namespaces.insist_on_overlay();
                probe.driver.start(namespaces, &Request::dry_run(&grant))
            });
            (running.map(|it| it.guarantees)).map_err(|error| error.refusal().subject.clone())
        };
        let offer = |tried: &Result<Assurances, String>, axis| {
            let why = (tried.as_ref()).map_or_else(Some, |held| held.get(axis).why.as_ref());
            why.cloned().map_or(Offer::Present, Offer::Absent)
        };
        let workspace = (SAMPLE_WORKSPACES.into_iter()).find(|path| Path::new(path).is_dir());
        let with_copy = try_out(GrantSet::new().workspace(workspace.unwrap_or("/etc")));
        let bare = with_copy.clone().or_else(|_| try_out(GrantSet::new()));
        machine.namespaces = offer(&bare, Guarantee::ProcessTree);
        machine.overlay = offer(&with_copy, Guarantee::Filesystem);
        machine.own_identity = offer(&bare, Guarantee::User);
        machine.cgroup = offer(&bare, Guarantee::Resources);
        machine
    }
}

/// All but what takes namespaces to find out.
fn sample_others(machine: &mut Offerings) -> std::io::Result<()> {
    machine.namespaces = Offer::Absent("another backend was named".into());
    machine.scratch = scratch();
    landlock::sample(machine)
}
