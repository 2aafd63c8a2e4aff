//! What a box was started with, and what a command asks of it, in a form that can be compared.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use stockade_policy::{Backend, Demand, GrantSet, SandboxError, format_size, shell_words};

use crate::base::resolve::real_path_of;
use crate::base::stored_path;
use crate::base::text::some_of;

/// Each is an option of the command line, with its value.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Terms(pub Vec<String>);

impl Terms {
    pub fn of_sandbox(backend: Option<Backend>, cgroup_parent: Option<&Path>) -> Terms {
        let backend = backend.map(|it| term("--backend", it.name()));
        let parent = cgroup_parent.map(|it| term("--cgroup-parent", &path(it)));
        Terms(backend.into_iter().chain(parent).collect())
    }

    #[deny(clippy::wildcard_enum_match_arm)]
    pub fn with(mut self, grant: &GrantSet) -> Terms {
        fn texts<T: ToString>(all: impl IntoIterator<Item = T>) -> Vec<String> {
            all.into_iter().map(|it| it.to_string()).collect()
        }
        let paths = |all: &[PathBuf]| texts(all.iter().map(|it| path(it)));
        let tool = |it: &PathBuf| match it.parent() == Some("".as_ref()) {
            true => stored_path::encode(it),
            false => path(it),
        };
        for demand in Demand::all_of(grant, false) {
            let values = match demand {
                Demand::ReadOnly | Demand::Hermetic | Demand::Trace | Demand::Box => {
                    self.0.push(demand.name().into());
                    continue;
                }
                Demand::Read => paths(&grant.read),
                Demand::Write => paths(&grant.write),
                Demand::Hide => paths(&grant.hide),
                Demand::Socket => paths(&grant.sockets),
                Demand::Tool => texts(grant.tools.iter().map(tool)),
                Demand::DenyNetwork => texts(&grant.deny_network),
                Demand::Resolve => texts(&grant.resolve),
                Demand::Network => texts(&grant.network),
                Demand::HostPort => texts(&grant.host_ports),
                Demand::Publish => texts(&grant.publish),
                Demand::Memory => texts(grant.limits.memory.map(format_size)),
                Demand::Cpus => texts(grant.limits.cpus),
                Demand::Pids => texts(grant.limits.pids),
                Demand::Fuel => texts(grant.limits.fuel),
            };
            self.0
                .extend(values.iter().map(|value| term(demand.name(), value)));
        }
        self
    }

    /// A box's commands share a draft, so there must be a copy of `workspace` to write to.
    pub fn expect_a_draft(
        grant: &GrantSet,
        workspace: &Path,
        action: &str,
    ) -> Result<(), SandboxError> {
        let covers = |path: &PathBuf| real(workspace).starts_with(real(path));
        let (subject, recovery) = match grant.read_only {
            true => (
                "its workspace would be read-only",
                "drop --read-only, or add --no-box",
            ),
            false if grant.write.iter().any(covers) => (
                "--write covers its workspace, which would leave it no draft",
                "use --apply instead of that --write, or add --no-box",
            ),
            false => return Ok(()),
        };
        Err(SandboxError::invalid_args(action, subject, recovery))
    }

    /// Refuses whatever is `asked` of the box `name` that it was not started with. What is not
    /// asked for, the box may still have.
    pub fn admit(&self, asked: &Terms, name: &str) -> Result<(), SandboxError> {
        let lacking = Vec::from_iter(asked.0.iter().filter(|it| !self.0.contains(it)));
        if lacking.is_empty() {
            return Ok(());
        }
        let is_rival = |own: &&String| {
            lacking
                .iter()
                .any(|it| it.split(' ').next() == own.split(' ').next())
        };
        let rivals = some_of(self.0.iter().filter(is_rival));
        let instead = if rivals.is_empty() {
            rivals
        } else {
            format!(", and with {rivals}")
        };
        Err(SandboxError::conflict(
            format!("join box {name}"),
            format!(
                "it was started without {}{instead}",
                some_of(lacking.iter())
            ),
            format!(
                "a box's grant is fixed: run `stockade stop {name}`, which keeps its draft, and start it again"
            ),
        ))
    }
}

fn term(flag: &str, value: &str) -> String {
    shell_words([flag, value])
}

fn path(path: &Path) -> String {
    stored_path::encode(&real(path))
}

fn real(path: &Path) -> PathBuf {
    real_path_of(&std::path::absolute(path).unwrap_or(path.into()))
}
