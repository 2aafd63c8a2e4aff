use std::fmt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use stockade_policy::network::Rules;
use stockade_policy::{Assurances, Backend, Guarantee, Limits, SCHEMA, human_size, printable};

use crate::observe::history;
use crate::view::{Entry, View};

/// The sandbox that a grant would get. It displays as text for people, and serialises as JSON.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    schema: u32,
    /// The name of the backend.
    pub backend: String,
    /// What would hold.
    pub guarantees: Assurances,
    /// The same as one sentence.
    pub statement: String,
    workspace: Option<String>,
    view: Vec<Line>,
    network: Vec<NetworkLine>,
    env: Vec<String>,
    limits: Ceilings,
    /// Where a command may get another result than on the host.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    differences: Vec<String>,
    /// What does not work as it would with namespaces.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) costs: Vec<String>,
    #[serde(skip)]
    pub(crate) writes_in_place: bool,
}

#[derive(Clone, Debug, Serialize)]
struct Line {
    path: String,
    access: &'static str,
    /// Its real path, if that is another.
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
struct NetworkLine {
    access: &'static str,
    subject: String,
}

#[derive(Clone, Debug, Serialize)]
struct Ceilings {
    memory_bytes: Option<u64>,
    cpus: Option<f64>,
    pids: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cpu_time_ms: Option<u128>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    disk_bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stack_bytes: Option<u64>,
}

impl Explanation {
    pub(crate) fn new(
        backend: Backend,
        guarantees: Assurances,
        view: &View,
        env: Vec<String>,
        enforced: Limits,
    ) -> Self {
        let shown = view
            .entries
            .iter()
            .map(|(path, entry)| (path, access(entry)));
        let hidden = view.hidden.iter().map(|path| (path.as_path(), "hidden"));
        let real = shown.chain(hidden);
        let real = real.map(|(path, access)| (view.inside(path), access, Some(path)));
        let mounts = view.mounts.iter();
        let mounts = mounts.map(|(at, source)| (at.into(), "read-only", Some(source.as_path())));
        let root = (view.root.iter()).map(|it| ("/".into(), "throwaway-copy", Some(&*it.path)));
        let devices = view.devices.iter().map(|it| (it.clone(), "device", None));
        let mut lines = Vec::from_iter(real.chain(mounts).chain(root).chain(devices));
        lines.sort();
        let line = |(path, access, source): (PathBuf, _, Option<&Path>)| Line {
            source: source
                .filter(|it| *it != path)
                .map(|it| it.display().to_string()),
            path: path.display().to_string(),
            access,
        };
        Explanation {
            schema: SCHEMA,
            backend: backend.name().into(),
            statement: guarantees.statement(backend.name()),
            guarantees,
            workspace: (view.workspace.as_ref()).map(|path| path.display().to_string()),
            view: lines.into_iter().map(line).collect(),
            network: Vec::new(),
            differences: [view.difference_notes(), Vec::from_iter(history::note(view))].concat(),
            costs: Vec::new(),
            writes_in_place: view.writes_in_place(),
            env,
            limits: Ceilings {
                memory_bytes: enforced.memory,
                cpus: enforced.cpus,
                pids: enforced.pids,
                cpu_time_ms: enforced.cpu_time.map(|it| it.as_millis()),
                output_bytes: enforced.output,
                disk_bytes: enforced.disk,
                stack_bytes: enforced.stack,
            },
        }
    }

    /// For a backend that has no mounts, and so can only allow or deny the host's paths.
    pub(crate) fn in_copy(mut self, costs: Vec<&str>) -> Self {
        let is_closed = self.backend == Backend::LinuxLandlock.name();
        for line in &mut self.view {
            line.access = match line.access {
                "copy-on-write" => "copied",
                "throwaway-copy" => "read-only",
                "private"
                    if ["/tmp", "/var/tmp", "/dev/shm"].contains(&&*line.path) && is_closed =>
                {
                    "closed"
                }
                "private" => "replaced",
                other => other,
            };
        }
        self.costs = costs.into_iter().map(Into::into).collect();
        self
    }

    pub(crate) fn with_network(mut self, rules: &Rules, view: &View) -> Self {
        if !self.guarantees.holds(Guarantee::Network) {
            return self;
        }
        let mut add = |access, subject| self.network.push(NetworkLine { access, subject });
        rules
            .allow
            .iter()
            .for_each(|rule| add("allowed", rule.to_string()));
        rules
            .deny
            .iter()
            .for_each(|rule| add("denied", rule.to_string()));
        (rules.pins.iter()).for_each(|(name, address)| add("pinned", format!("{name}={address}")));
        rules
            .host_ports
            .iter()
            .for_each(|port| add("host-port", port.to_string()));
        rules
            .publish
            .iter()
            .for_each(|port| add("published", port.to_string()));
        (rules.requests.iter()).for_each(|rule| add("only-requests", rule.to_string()));
        for secret in view.secrets_listed() {
            add(
                "secret",
                format!("{}={}", secret.name, secret.destinations.join(",")),
            );
        }
        self
    }
}

fn access(entry: &Entry) -> &'static str {
    match entry {
        Entry::System | Entry::Read => "read-only",
        Entry::Write => "in-place",
        Entry::Copy => "copy-on-write",
        Entry::Toolchain => "throwaway-copy",
        Entry::Socket => "socket",
        Entry::Private(_) => "private",
        Entry::File(_) | Entry::Alias(_) => "generated",
        Entry::Link(_) => "link",
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n\nGuarantees", printable(&self.statement))?;
        for (axis, answer) in self.guarantees.iter() {
            let verdict = if answer.held { "held" } else { "not held" };
            let detail = answer.by.as_deref().or(answer.why.as_deref());
            let detail = printable(detail.unwrap_or_default());
            writeln!(f, "  {:<15} {verdict}: {detail}", axis.name())?;
        }
        writeln!(f, "\nView")?;
        for Line {
            path,
            access,
            source,
        } in &self.view
        {
            let is_workspace = self.workspace.as_ref() == Some(source.as_ref().unwrap_or(path));
            let from = source
                .as_ref()
                .map(|it| format!(", from {}", printable(it)));
            let from = from.unwrap_or_default();
            let note = if is_workspace { " (workspace)" } else { "" };
            writeln!(f, "  {access:<15} {}{from}{note}", printable(path))?;
        }
        if !self.costs.is_empty() {
            writeln!(f, "\nCosts\n  {}", printable(&self.costs.join(" ")))?;
        }
        if self.costs.is_empty() {
            writeln!(f, "\nNetwork\n  {:<15} its own loopback", "private")?;
        } else if !self.network.is_empty() {
            writeln!(f, "\nNetwork")?;
        }
        for NetworkLine { access, subject } in &self.network {
            writeln!(f, "  {access:<15} {subject}")?;
        }
        writeln!(f, "\nEnvironment\n  {}", printable(&self.env.join(" ")))?;
        if !self.differences.is_empty() {
            writeln!(f, "\nDifferences from the host")?;
        }
        for note in &self.differences {
            writeln!(f, "  {}", printable(note))?;
        }
        write!(f, "\nCeilings")?;
        let limits = &self.limits;
        for (name, value) in [
            ("memory", limits.memory_bytes.map(human_size)),
            ("cpus", limits.cpus.map(|cores| cores.to_string())),
            ("pids", limits.pids.map(|count| count.to_string())),
        ] {
            write!(f, "\n  {name:<15} {}", value.as_deref().unwrap_or("none"))?;
        }
        for (name, value) in [
            ("cpu-time", limits.cpu_time_ms.map(|ms| format!("{ms} ms"))),
            ("output-limit", limits.output_bytes.map(human_size)),
            ("disk", limits.disk_bytes.map(human_size)),
            ("stack", limits.stack_bytes.map(human_size)),
        ] {
            (value.iter()).try_for_each(|value| write!(f, "\n  {name:<15} {value}"))?;
        }
        Ok(())
    }
}
