//! What a box was started with, and what a command asks of it, in a form that can be compared.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use stockade_policy::{
    ASK_TIMEOUT, Backend, Demand, GrantSet, SandboxError, format_size, shell_words,
};

use crate::base::resolve::real_path_of;
use crate::base::stored_path;
use crate::base::text::some_of;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Terms(pub Vec<Term>);

/// An option of the command line, with its value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Term(pub String, pub Option<String>);

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&shell_words([&self.0].into_iter().chain(&self.1)))
    }
}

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
        let inside = |path: &Path| stored_path::encode(&PathBuf::from_iter(path));
        let mount = |(from, to): &(PathBuf, PathBuf)| format!("{}:{}", path(from), inside(to));
        for demand in Demand::all_of(grant, false) {
            let values = match demand {
                Demand::Ask => {
                    let patience = grant.ask.filter(|it| *it != ASK_TIMEOUT);
                    self.0.push(Term(demand.name().into(), None));
                    (self.0).extend(
                        patience.map(|it| term("--ask-timeout", &format!("{}s", it.as_secs_f64()))),
                    );
                    continue;
                }
                Demand::Secret => texts(grant.secrets.iter().map(|it| &it.rule)),
                Demand::Request => texts(&grant.requests),
                Demand::AgentHome => texts(&grant.agent_home),
                Demand::ReadOnly
                | Demand::Registries
                | Demand::Hermetic
                | Demand::Trace
                | Demand::Box => {
                    self.0.push(Term(demand.name().into(), None));
                    continue;
                }
                Demand::Root => paths(grant.root.as_slice()),
                Demand::Image => texts(&grant.image),
                Demand::WorkspaceAt => texts(grant.workspace_at.iter().map(|it| inside(it))),
                Demand::Mount => texts(grant.mounts.iter().map(mount)),
                Demand::Device => paths(&grant.devices),
                Demand::Gpu => texts(&grant.gpus),
                Demand::Read => paths(&grant.read),
                Demand::Write => paths(&grant.write),
                Demand::Hide => texts(grant.hide.iter().flat_map(|it| hidden(it, grant))),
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
                Demand::Stack => texts(grant.limits.stack.map(format_size)),
                // No box has these.
                Demand::CpuTime | Demand::Disk => continue,
            };
            self.0
                .extend(values.iter().map(|value| term(demand.name(), value)));
        }
        self
    }

    /// A box's commands share a draft, so there must be a copy of `workspace` to write to. They
    /// share processes and files too, so none can have a limit of its own on those.
    pub fn expect_to_suit_a_box(
        grant: &GrantSet,
        workspace: &Path,
        action: &str,
    ) -> Result<(), SandboxError> {
        let of_one_run = [
            ("--cpu-time", grant.limits.cpu_time.is_some()),
            ("--disk", grant.limits.disk.is_some()),
            ("--from", grant.from.is_some()),
        ];
        if let Some((flag, _)) = of_one_run.iter().find(|(_, is_given)| *is_given) {
            let subject = format!("{flag} is for a run by itself");
            let recovery = format!("drop {flag}, or add --no-box");
            return Err(SandboxError::unenforceable(action, subject, recovery));
        }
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

    /// With what the user has allowed since.
    pub fn widened(&self, allowed: &[String]) -> Terms {
        let more = allowed.iter().map(|it| term(Demand::Network.name(), it));
        Terms(
            self.0
                .iter()
                .cloned()
                .chain(more.filter(|it| !self.0.contains(it)))
                .collect(),
        )
    }

    pub fn words(&self) -> Vec<String> {
        self.0.iter().map(Term::to_string).collect()
    }

    /// Refuses whatever of these the box `name`, which `has` those words, was not started with.
    pub fn expect_among(&self, has: &[String], name: &str) -> Result<(), SandboxError> {
        let lacking = Vec::from_iter(self.0.iter().filter(|it| !has.contains(&it.to_string())));
        if lacking.is_empty() {
            return Ok(());
        }
        let is_rival = |own: &&String| {
            lacking
                .iter()
                .any(|it| own.split(' ').next() == Some(&it.0))
        };
        let rivals = some_of(has.iter().filter(is_rival));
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
                "a box's grant is fixed: run `stockade stop {name}`, which keeps its draft, and then `stockade start {name}` with the options that you want"
            ),
        ))
    }
}

fn term(flag: &str, value: &str) -> Term {
    Term(flag.into(), Some(value.into()))
}

/// A pattern, in forms that mean the same from any directory.
fn hidden(pattern: &Path, grant: &GrantSet) -> Vec<String> {
    let workspace = grant
        .workspace
        .as_deref()
        .filter(|_| pattern.starts_with("**"));
    match workspace.map(real) {
        Some(top) if real(".".as_ref()).starts_with(&top) => vec![path(&top.join(pattern))],
        Some(top) => vec![path(&top.join(pattern)), path(pattern)],
        None if pattern.starts_with("~") => vec![stored_path::encode(pattern)],
        None => vec![path(pattern)],
    }
}

fn path(path: &Path) -> String {
    stored_path::encode(&real(path))
}

fn real(path: &Path) -> PathBuf {
    real_path_of(&std::path::absolute(path).unwrap_or(path.into()))
}
