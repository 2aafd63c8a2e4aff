//! The set-up, from top to bottom. Every effect on the host is here or in what this calls first.
//!
//! When a step fails and there is a weaker way, the whole set-up is tried again with that way.

use std::any::Any;
use std::fs::DirBuilder;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use stockade_policy::{Backend, Demand, GrantSet, SandboxError};
use stockade_sys::Deadline;
use stockade_sys::wire::{Report, Step};

use super::fallbacks::Fallbacks;
use super::host::{Host, Stat};
use super::identity::{Identity, own_maps};
use super::inputs::Inputs;
use super::layout::Layout;
use super::network::{self, SharedNetwork};
use super::plan::{self, Network};
use super::purpose::{Part, Purpose, Upper};
use super::shared_draft::Mounted;
use super::tree::Tree;
use crate::backends::contract::{
    Confinement, Launch, Plan, Planned, ProcessTree, Request, SetupError, Storage,
};
use crate::backends::linux::cgroup::{Cgroup, names_a_ceiling};
use crate::backends::linux::helper::{Client, Failure, Processes, no_helper};
use crate::backends::linux::mount_table::MountTable;
use crate::backends::support::{NO_FUEL, Support};
use crate::base::places::Places;
use crate::egress::{Gate, Gateway};
use crate::view::View;

pub(crate) struct Namespaces {
    way: Way,
    is_retry: bool,
    /// The helper, once it has the first part.
    client: Option<Client<Purpose>>,
}

/// What one attempt hands on to the next.
#[derive(Clone)]
struct Way {
    gate: Arc<Gate>,
    network: Option<Arc<SharedNetwork>>,
    cgroup_parent: Option<PathBuf>,
    fallbacks: Fallbacks,
    is_root_inside: bool,
}

impl Way {
    fn attempt(self, is_retry: bool) -> Box<Namespaces> {
        Box::new(Namespaces {
            way: self,
            is_retry,
            client: None,
        })
    }

    fn after(&self, failure: Failure<Purpose>) -> SetupError {
        let mut way = self.clone();
        let downgraded = match failure {
            Failure::Step(purpose, errno) => way.fallbacks.downgrade(&purpose, errno),
            Failure::Other(error) => Err(error),
        };
        let weaker = way.attempt(true);
        downgraded.map_or_else(SetupError::Refused, |()| SetupError::Retry(weaker))
    }

    /// Starts the helper on the first part.
    fn start_helper(&self) -> Result<Client<Purpose>, SandboxError> {
        let mut client = Client::spawn().map_err(no_helper)?;
        let (identity, mut part) = (self.fallbacks.identity(), Part::default());
        let network = match self.network.as_ref().map(|it| &it.namespaces) {
            Some(shared) => {
                let owner = (identity != Identity::Remapped).then_some(&shared.owner);
                let both = owner.into_iter().chain([&shared.network]);
                Network::Shared(both.map(|it| part.lend(it.as_fd())).collect())
            }
            None => Network::Own(self.gate.sockets()),
        };
        part.steps = plan::namespaces(&identity, own_maps(self.is_root_inside), network);
        client.send(part).map_err(no_helper).map(|()| client)
    }

    fn expect<T>(
        &self,
        processes: &mut Processes<Purpose>,
        pick: impl FnOnce(Report, Option<OwnedFd>) -> Option<T>,
    ) -> Result<T, SetupError> {
        (processes.client.expect(pick)).map_err(|it| self.after(processes.blame_memory(it)))
    }

    fn open_gateway(&self, processes: &mut Processes<Purpose>) -> Result<Arc<Gateway>, SetupError> {
        if let Some(shared) = &self.network {
            return Ok(shared.gateway.clone());
        }
        let socket = |report, fd| match report {
            Report::Socket { errno } => Some(network::received(errno, fd)),
            _ => None,
        };
        let sockets = (self.gate.sockets().into_iter()).map(|_| self.expect(processes, socket));
        let sockets = sockets.collect::<Result<_, _>>()?;
        Ok(Arc::new(Gateway::open(self.gate.clone(), sockets, None)?))
    }
}

impl Namespaces {
    /// With no `network` to join, the run has its own.
    pub fn new(
        grant: &GrantSet,
        network: Option<Arc<SharedNetwork>>,
        cgroup_parent: Option<&Path>,
    ) -> Result<Box<Namespaces>, SandboxError> {
        let gate = match &network {
            Some(shared) => shared.gateway.gate.clone(),
            None => Arc::new(Gate::new(grant)?),
        };
        let way = Way {
            gate,
            network,
            cgroup_parent: cgroup_parent.map(Into::into),
            fallbacks: Fallbacks::default(),
            is_root_inside: grant.has_other_root(),
        };
        Ok(way.attempt(false))
    }

    /// Refuses to copy a tree in an overlay's stead, for finding out whether there are overlays.
    pub fn insist_on_overlay(&mut self) {
        self.way.fallbacks.needs_overlay = true;
    }
}

impl Confinement for Namespaces {
    fn backend(&self) -> Backend {
        Backend::LinuxNamespaces
    }

    #[deny(clippy::wildcard_enum_match_arm)]
    fn support(&self, demand: Demand, _: &GrantSet) -> Support {
        use Demand::*;
        match demand {
            // By the layout.
            Read | Write | Tool | ReadOnly | Hide | Socket | Hermetic | AgentHome => {
                Support::Enforced
            }
            Root | Image | WorkspaceAt | Mount | Device | Gpu => Support::Enforced,
            // By the gate.
            DenyNetwork | Resolve | Network | HostPort | Publish => Support::Enforced,
            Secret | Demand::Request | Registries | Ask => Support::Enforced,
            // By the cgroup, by init, and by the driver's watch.
            Memory | Cpus | Pids | Trace | Stack | Demand::Box => Support::Enforced,
            CpuTime | Disk => Support::Enforced,
            Fuel => NO_FUEL,
        }
    }

    fn has_mounts(&self) -> bool {
        true
    }

    fn begin(&mut self, attached: Option<&(dyn Any + Send)>) -> Result<(), SandboxError> {
        let mounted = attached.and_then(|it| it.downcast_ref::<Mounted>());
        if let Some(mounted) = mounted.filter(|_| !self.is_retry) {
            self.way.fallbacks = mounted.fallbacks.clone();
        }
        self.client = Some(self.way.start_helper()?);
        Ok(())
    }

    fn view(&self, request: &Request<'_>, places: &Places) -> Result<View, SandboxError> {
        let mut view = View::new(request.grant, places, &request.own_files, request.bare)?;
        self.way.gate.add_files(&mut view).map(|()| view)
    }

    /// It returns while the helper is still at work on the second part.
    fn plan(
        self: Box<Self>,
        request: &Request<'_>,
        view: &View,
        storage: &mut dyn Storage,
    ) -> Result<Plan, SetupError> {
        let (way, limits) = (self.way, &request.grant.limits);
        let client = self.client.map_or_else(|| way.start_helper(), Ok)?;
        let (identity, monitor) = (way.fallbacks.identity(), client.helper().id());
        let mounts = MountTable::read().map_err(no_helper)?;
        let mut host = Host::read(view, storage.places(), mounts);
        let mut layout = lay_out(view, &mut host, &way.fallbacks)?;
        layout.rearrange(view, &mut host, &way.fallbacks)?;

        storage.watched_by(monitor);
        let parent = way.cgroup_parent.as_deref();
        let cgroup = Cgroup::locate(parent, &host.mounts, storage, limits, monitor)?;
        let mut processes = Processes::new(client, cgroup);
        if names_a_ceiling(limits) {
            processes.cgroup.complete(limits)?;
            layout.add_cgroup(view, processes.cgroup.to_read());
        }

        let deadline = Deadline::new().map_err(no_helper)?;
        let large_inputs = crate::streams::large_inputs(storage.places())?;
        let (was_copied, mut part) = (storage.is_copied(), Part::default());
        let mounted = Mounted::of(storage, &way.fallbacks)?;
        let lent = mounted
            .as_ref()
            .map(|it| it.lend())
            .transpose()
            .map_err(no_helper)?;
        let mut inputs = Inputs {
            view,
            host: &host,
            layout: &layout,
            identity: &identity,
            has_terminal: request.on_terminal().contains(&true),
            watch: request.watch(),
            followed: match request.command {
                _ if request.is_box() => |upper| upper != Upper::Root,
                Some(command) if command.follows_edits => |upper| upper == Upper::Tree,
                _ => |_| false,
            },
            directories: Default::default(),
            lent: lent.as_ref().map(|lent| {
                let each = lent.iter();
                each.map(|(root, fd)| (root.clone(), part.lend(fd.as_fd())))
                    .collect()
            }),
            cgroup_fd: processes.cgroup.cgroup_fd().map(|fd| part.lend(fd)),
            deadline: part.lend(deadline.as_fd()),
            large_inputs: part.lend(large_inputs.as_fd()),
            leftovers: processes.cgroup.directories(),
        };
        mounted
            .map(|it| it.admit(&inputs, was_copied))
            .transpose()?;
        inputs.make_directories(storage)?;
        let built;
        (part.steps, built) = plan::sandbox(&inputs);
        processes.client.send(part).map_err(no_helper)?;

        let completed = processes.cgroup.complete(limits);
        // Even a run that is refused must hand back the overlays that it was lent.
        processes.gateway = Some(way.open_gateway(&mut processes)?);
        if let Some(mounted) = Mounted::of(storage, &way.fallbacks)? {
            for root in &built.returned {
                let mount = |report, fd: Option<_>| fd.filter(|_| report == Report::Mount);
                mounted.take_back(root, way.expect(&mut processes, mount)?, view);
            }
        }
        completed?;
        Ok(Plan {
            answers: super::answers::answer(&inputs, &way.gate, processes.cgroup.assurance()),
            ceilings: processes.cgroup.enforced(),
            costs: Vec::new(),
            variables: way.gate.variables(),
            sandbox: Box::new(Waiting {
                tree: Tree {
                    processes,
                    mark: Default::default(),
                    identity,
                    masks: layout.masks,
                    unkept: built.unkept,
                    followed: built.followed,
                },
                way,
                deadline,
                is_under_ceilings: false,
            }),
        })
    }
}

/// Makes those of Stockade's own directories that need a mask, and lays out again if there were any.
fn lay_out(view: &View, host: &mut Host, fallbacks: &Fallbacks) -> Result<Layout, SandboxError> {
    let layout = Layout::new(view, host, fallbacks)?;
    if layout.missing.is_empty() {
        return Ok(layout);
    }
    for path in &layout.missing {
        let _ = DirBuilder::new().recursive(true).mode(0o700).create(path);
        (host.files).extend(path.ancestors().map(|at| (at.into(), Stat::of(at))));
    }
    Layout::new(view, host, fallbacks)
}

/// A sandbox whose helper waits for the last part.
struct Waiting {
    tree: Tree,
    way: Way,
    deadline: Deadline,
    is_under_ceilings: bool,
}

impl Planned for Waiting {
    fn make_ready(&mut self) -> Result<(), SetupError> {
        let processes = &mut self.tree.processes;
        let mut part = plan::ceilings(&processes.cgroup);
        part.steps.push(Step::Announce);
        part.steps.push(Step::NextPart);
        processes.client.send(part).map_err(no_helper)?;
        self.is_under_ceilings = true;
        processes.expect_ready().map_err(|it| self.way.after(it))
    }

    fn own_terminal(&mut self) -> Result<Option<OwnedFd>, SetupError> {
        let master = |report, fd: Option<_>| fd.filter(|_| report == Report::Descriptor);
        self.way.expect(&mut self.tree.processes, master).map(Some)
    }

    fn spawn(mut self: Box<Self>, launch: Launch<'_>) -> Result<Box<dyn ProcessTree>, SetupError> {
        // Where this fails the ids cannot be mapped either, and another attempt follows.
        crate::streams::give_to(self.tree.identity.host_id(), &launch.process.ends);
        if let Some(shared) = &self.way.network {
            self.tree.mark = shared.gateway.mark();
        }
        let processes = &mut self.tree.processes;
        let mut part = match self.is_under_ceilings {
            true => Part::default(),
            false => plan::ceilings(&processes.cgroup),
        };
        plan::command(&mut part, &launch);
        let limit = launch.time_limit;
        self.deadline.set_early(limit).map_err(no_helper)?;
        processes.client.send(part).map_err(no_helper)?;
        processes.expect_ready().map_err(|it| self.way.after(it))?;
        self.deadline.set(limit).map_err(no_helper)?;
        if launch.process.request.command.is_none() && !launch.process.request.is_box() {
            processes.client.await_init();
        }
        Ok(Box::new(self.tree))
    }
}
