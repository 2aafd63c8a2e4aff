//! The floor: a copy of the workspace, a private home and a cleared environment, and no confinement.

use stockade_policy::{Answers, Assurance, Backend, Demand, GrantSet};

use super::contract::{
    Confinement, Launch, Plan, Planned, ProcessTree, Request, SetupError, Storage,
};
use super::filesystem;
#[cfg(windows)]
use super::job::tree as processes;
#[cfg(unix)]
use super::process_group as processes;
use super::support::{NO_BOXES, NO_FUEL, NO_MOUNTS, ONLY_LINUX, Support};
use crate::view::View;

pub(crate) struct CopiedTree {
    /// Why nothing stronger is in use.
    pub why: String,
}

impl Confinement for CopiedTree {
    fn backend(&self) -> Backend {
        Backend::CopiedTree
    }

    #[deny(clippy::wildcard_enum_match_arm)]
    fn support(&self, demand: Demand, _: &GrantSet) -> Support {
        use Demand::*;
        match demand {
            Read | Write | Tool | Network | HostPort | Publish | Socket => Support::Moot,
            ReadOnly | Hide | DenyNetwork | Resolve | Hermetic | Memory | Cpus | Pids | Trace => {
                Support::Lacking("copied_tree only makes a copy of the workspace")
            }
            Secret | Demand::Request | Registries | Ask | AgentHome => ONLY_LINUX,
            CpuTime | Disk | Stack | Device | Gpu => ONLY_LINUX,
            Root | Image | WorkspaceAt | Mount => NO_MOUNTS,
            Fuel => NO_FUEL,
            Demand::Box => NO_BOXES,
        }
    }

    fn plan(
        self: Box<Self>,
        _: &Request<'_>,
        view: &View,
        _: &mut dyn Storage,
    ) -> Result<Plan, SetupError> {
        let unconfined = || Assurance::not_held("unconfined", &self.why);
        let mut filesystem = filesystem::in_copy(view);
        if let Some(workspace) = view.workspace.as_ref().filter(|_| filesystem.held) {
            let why = "the real tree can be written by its own path";
            filesystem = filesystem.except(workspace.to_string_lossy(), why);
        }
        let answers = Answers {
            filesystem,
            paths: unconfined(),
            network: unconfined(),
            process_tree: processes::assurance(),
            user: Assurance::not_held("shared_uid", "it runs as its caller"),
            resources: Assurance::not_held("no_ceilings", "copied_tree sets no ceiling"),
        };
        Ok(Plan {
            costs: processes::COSTS.into(),
            ..Plan::new(answers, *self)
        })
    }
}

impl Planned for CopiedTree {
    fn spawn(self: Box<Self>, launch: Launch<'_>) -> Result<Box<dyn ProcessTree>, SetupError> {
        Ok(processes::spawn(launch.process)?)
    }
}
