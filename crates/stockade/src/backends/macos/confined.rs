//! Puts a plan into force.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use stockade_policy::{Backend, Demand, GrantSet, Guarantee, SandboxError};

use super::profile::{Network, Profile};
use super::setup::{self, Route, try_profile};
use super::user_directories::UserDirectories;
use crate::backends::contract::{
    Confinement, Event, Launch, Plan, Planned, ProcessTree, Remote, Request, SetupError, Storage,
};
use crate::backends::openings::{self, Opening};
use crate::backends::process_group;
use crate::backends::support::Support;
use crate::egress::{Activity, Gate, Gateway, Mark};
use crate::request::Requirements;
use crate::view::View;

/// By its whole path, on the sealed system volume.
const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";

pub(crate) fn presence() -> Result<(), String> {
    let is_there = Path::new(SANDBOX_EXEC).is_file();
    (is_there.then_some(())).ok_or(format!("there is no {SANDBOX_EXEC}"))
}

pub(crate) struct Seatbelt {
    is_network_waived: bool,
}

impl Seatbelt {
    pub fn new(requirements: &Requirements) -> Seatbelt {
        let is_network_waived = requirements.is_optional(Guarantee::Network);
        Seatbelt { is_network_waived }
    }
}

impl Confinement for Seatbelt {
    fn backend(&self) -> Backend {
        Backend::MacosSeatbelt
    }

    fn support(&self, demand: Demand, grant: &GrantSet) -> Support {
        setup::support(demand, Route::of(grant, self.is_network_waived))
    }

    fn plan(
        self: Box<Self>,
        request: &Request<'_>,
        view: &View,
        _: &mut dyn Storage,
    ) -> Result<Plan, SetupError> {
        let grant = request.grant;
        let route = Route::of(grant, self.is_network_waived);
        let gateway = (route == Route::Proxy)
            .then(|| Gateway::on_one_port(Arc::new(Gate::new(grant)?)))
            .transpose()?;
        let network = match route {
            Route::Whole => Network::Whole,
            Route::Closed | Route::Proxy => Network::Ports {
                host: setup::host_ports(grant)?,
                proxy: gateway.as_ref().map(Gateway::port),
            },
        };
        let (answers, directories) = (setup::answers(&network, view), user_directories()?);
        let mut variables = directories.variables.clone();
        variables.extend(gateway.iter().flat_map(Gateway::variables));
        let waiting = Waiting {
            openings: openings::of(view),
            network,
            gateway,
            directories,
        };
        Ok(Plan {
            costs: setup::costs(route),
            variables,
            ..Plan::new(answers, waiting)
        })
    }
}

fn user_directories() -> Result<UserDirectories, SandboxError> {
    let Some(temporary) = stockade_sys::macos::user_temporary_directory() else {
        return Ok(UserDirectories::default());
    };
    UserDirectories::make(&temporary).map_err(|error| {
        SandboxError::setup(
            format!("make a directory in {}", temporary.display()),
            error.to_string(),
            "free some disk space, and run outside any other sandbox",
        )
    })
}

struct Waiting {
    openings: Vec<Opening>,
    network: Network,
    gateway: Option<Gateway>,
    directories: UserDirectories,
}

impl Planned for Waiting {
    fn spawn(self: Box<Self>, launch: Launch<'_>) -> Result<Box<dyn ProcessTree>, SetupError> {
        let mut own = launch.own;
        own.extend(self.directories.paths.iter().map(|it| it.as_path()));
        let arguments = Profile::new(&self.openings, &own, &self.network).arguments();
        try_profile(SANDBOX_EXEC.as_ref(), &arguments)?;
        let wrapper = [vec![SANDBOX_EXEC.into()], arguments].concat();
        Ok(Box::new(Sandboxed {
            group: process_group::spawn_through(&wrapper, launch.process),
            gateway: self.gateway.map(Arc::new),
            _directories: self.directories,
        }))
    }
}

/// The fields drop in this order, so the processes end before what they use.
struct Sandboxed {
    group: Box<dyn ProcessTree>,
    gateway: Option<Arc<Gateway>>,
    _directories: UserDirectories,
}

impl ProcessTree for Sandboxed {
    fn remote(&self) -> Box<dyn Remote> {
        self.group.remote()
    }

    fn next(&mut self, limit: Duration) -> Option<Event> {
        self.group.next(limit)
    }

    fn activity(&mut self) -> Activity {
        let finish = |gateway: Arc<Gateway>| gateway.finish(Mark::default());
        self.gateway.take().map(finish).unwrap_or_default()
    }
}
