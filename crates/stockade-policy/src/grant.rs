use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::{PlacedFile, Secret, normalise};

/// Everything that a command may do beyond the default view.
///
/// Relative paths are taken from the caller's current directory. Where grants overlap, the most
/// specific path wins.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct GrantSet {
    /// The tree that the command works in, copy-on-write unless `read_only` is set.
    pub workspace: Option<PathBuf>,
    /// Whether the workspace refuses writes.
    pub read_only: bool,
    /// What becomes of writes to the workspace.
    pub keep: Keep,
    /// A draft whose files the copy of the workspace starts with. It is left unchanged.
    pub from: Option<String>,
    /// Files that are put in the copy of the workspace before the command starts.
    pub files: Vec<PlacedFile>,
    /// Paths that are also readable.
    pub read: Vec<PathBuf>,
    /// Paths that are writable in place.
    pub write: Vec<PathBuf>,
    /// Paths or globs that are hidden.
    pub hide: Vec<PathBuf>,
    /// A tree that is the system, on a copy, in place of the host's.
    pub root: Option<PathBuf>,
    /// The same by the name of an image, which brings its variables and its working directory.
    pub image: Option<String>,
    /// Where the workspace appears, if not at its real path.
    pub workspace_at: Option<PathBuf>,
    /// Paths that are readable, each with the place at which it appears.
    pub mounts: Vec<(PathBuf, PathBuf)>,
    /// Character devices that may be used.
    pub devices: Vec<PathBuf>,
    /// The NVIDIA GPUs that may be used: `all`, or their indexes with commas between.
    pub gpus: Option<String>,
    /// Whether the system and the user's toolchains give way to a small base and the `tools`.
    pub hermetic: bool,
    /// Programs, by name or path, and directories of them, that the run declares. They are readable.
    pub tools: Vec<PathBuf>,
    /// Programs that may be started. Their children may run whatever they can see.
    pub execute: Vec<OsString>,
    /// Destinations that may be reached, as `HOST[:PORT]`.
    pub network: Vec<String>,
    /// Destinations that may not be reached, whatever else is granted.
    pub deny_network: Vec<String>,
    /// Names that are pinned to an address, as `NAME=ADDRESS`.
    pub resolve: Vec<String>,
    /// Ports of the host's loopback that may be reached.
    pub host_ports: Vec<u16>,
    /// Ports of the sandbox's loopback that the host's loopback leads to.
    pub publish: Vec<u16>,
    /// Values that the proxy puts into requests, in place of what the command has.
    pub secrets: Vec<Secret>,
    /// The only requests that their destinations take, as `METHOD HOST[:PORT]/PATH*`.
    pub requests: Vec<String>,
    /// Whether the registries in the user's settings may be read, with their tokens.
    pub registries: bool,
    /// How long a connection that is not granted waits for the user's answer.
    pub ask: Option<Duration>,
    /// The agent whose own directory is writable in place.
    pub agent_home: Option<String>,
    /// The host's Unix sockets that may be connected to.
    pub sockets: Vec<PathBuf>,
    /// Variables to set, or with no value to pass on from the caller.
    pub env: Vec<(OsString, Option<OsString>)>,
    /// Explicit ceilings.
    pub limits: Limits,
}

/// What becomes of a run's writes to the workspace.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Keep {
    /// They are counted and thrown away.
    #[default]
    Nothing,
    /// They become an unnamed draft.
    Unnamed,
    /// The run starts from this draft and adds to it.
    Named(String),
}

/// Ceilings on the whole process tree. One that is set is enforced, or the run is refused.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Limits {
    /// Bytes of memory.
    pub memory: Option<u64>,
    /// Processor time, in cores.
    pub cpus: Option<f64>,
    /// Processes and threads alive at once.
    pub pids: Option<u64>,
    /// A guest's work: about one unit for each WebAssembly instruction.
    pub fuel: Option<u64>,
    /// Processor time in all.
    pub cpu_time: Option<Duration>,
    /// Bytes of standard output and standard error together.
    pub output: Option<u64>,
    /// Bytes that its files take up, wherever it writes them.
    pub disk: Option<u64>,
    /// Bytes of each process's stack.
    pub stack: Option<u64>,
}

/// What a checker needs to run `program` over `workspace`, and no more: the default view, that
/// workspace with throwaway writes, and permission to start that program.
pub fn workspace_grant(workspace: impl AsRef<Path>, program: impl AsRef<OsStr>) -> GrantSet {
    GrantSet::new().workspace(workspace).execute(program)
}

impl GrantSet {
    /// The default view alone, with no workspace and no program that may start.
    pub fn new() -> Self {
        GrantSet::default()
    }

    /// Sets the workspace.
    #[must_use]
    pub fn workspace(mut self, directory: impl AsRef<Path>) -> Self {
        self.workspace = Some(directory.as_ref().into());
        self
    }

    /// Makes the workspace read-only instead of copy-on-write.
    #[must_use]
    pub fn read_only(mut self) -> Self {
        self.read_only = true;
        self
    }

    /// Says what becomes of writes to the workspace.
    #[must_use]
    pub fn keep(mut self, keep: Keep) -> Self {
        self.keep = keep;
        self
    }

    /// Starts from the files of a draft, as any number of runs may at once.
    #[must_use]
    pub fn from_draft(mut self, name: impl Into<String>) -> Self {
        self.from = Some(name.into());
        self
    }

    /// Puts a file in the copy of the workspace, where it counts among the run's changes.
    #[must_use]
    pub fn file(mut self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> Self {
        self.files.push(PlacedFile::new(path, contents));
        self
    }

    /// Makes a path readable.
    #[must_use]
    pub fn read(mut self, path: impl AsRef<Path>) -> Self {
        self.read.push(path.as_ref().into());
        self
    }

    /// Makes a path writable in place.
    #[must_use]
    pub fn write(mut self, path: impl AsRef<Path>) -> Self {
        self.write.push(path.as_ref().into());
        self
    }

    /// Hides a path, or whatever matches a glob when the run starts.
    #[must_use]
    pub fn hide(mut self, pattern: impl AsRef<Path>) -> Self {
        self.hide.push(pattern.as_ref().into());
        self
    }

    /// Makes a copy of `directory` the system. The command is root there, with no capability.
    #[must_use]
    pub fn root(mut self, directory: impl AsRef<Path>) -> Self {
        self.root = Some(directory.as_ref().into());
        self
    }

    /// The same with an imported image.
    #[must_use]
    pub fn image(mut self, name: impl Into<String>) -> Self {
        self.image = Some(name.into());
        self
    }

    /// Has the workspace appear at this absolute path, and not at its own.
    #[must_use]
    pub fn workspace_at(mut self, path: impl AsRef<Path>) -> Self {
        self.workspace_at = Some(path.as_ref().into());
        self
    }

    /// Makes `source` readable at the absolute path `target`.
    #[must_use]
    pub fn mount(mut self, source: impl AsRef<Path>, target: impl AsRef<Path>) -> Self {
        (self.mounts).push((source.as_ref().into(), target.as_ref().into()));
        self
    }

    /// Grants a character device, and with it whatever its driver allows.
    #[must_use]
    pub fn device(mut self, path: impl AsRef<Path>) -> Self {
        self.devices.push(path.as_ref().into());
        self
    }

    /// Grants NVIDIA GPUs with their driver's libraries: `all`, or indexes such as `0,2`.
    #[must_use]
    pub fn gpus(mut self, which: impl Into<String>) -> Self {
        self.gpus = Some(which.into());
        self
    }

    /// Shows no host program but the loader, `sh`, `env` and the tools.
    #[must_use]
    pub fn hermetic(mut self) -> Self {
        self.hermetic = true;
        self
    }

    /// Declares a program, by name or path, or a directory of them.
    #[must_use]
    pub fn tool(mut self, tool: impl AsRef<Path>) -> Self {
        self.tools.push(tool.as_ref().into());
        self
    }

    /// Allows a program to start, named as the command names it.
    #[must_use]
    pub fn execute(mut self, program: impl AsRef<OsStr>) -> Self {
        self.execute.push(program.as_ref().into());
        self
    }

    /// Grants a TCP destination: a name, `*.NAME` or an address, with a port or else 80 and 443.
    #[must_use]
    pub fn network(mut self, destination: impl Into<String>) -> Self {
        self.network.push(destination.into());
        self
    }

    /// Forbids a destination, whatever else is granted. With no port, it forbids every port.
    #[must_use]
    pub fn deny_network(mut self, destination: impl Into<String>) -> Self {
        self.deny_network.push(destination.into());
        self
    }

    /// Pins a name, given as `NAME=ADDRESS`. If the name is granted, so is that address for it.
    #[must_use]
    pub fn resolve(mut self, pin: impl Into<String>) -> Self {
        self.resolve.push(pin.into());
        self
    }

    /// Grants one port of the host's loopback.
    #[must_use]
    pub fn host_port(mut self, port: u16) -> Self {
        self.host_ports.push(port);
        self
    }

    /// Exposes one port of the sandbox's loopback on the host's, for as long as the run lasts.
    #[must_use]
    pub fn publish(mut self, port: u16) -> Self {
        self.publish.push(port);
        self
    }

    /// Grants the destinations of `NAME=HOST[:PORT][,...]`. The command's `NAME` is a placeholder,
    /// which becomes the value in the headers of its requests to them.
    #[must_use]
    pub fn secret(mut self, secret: impl Into<Secret>) -> Self {
        self.secrets.push(secret.into());
        self
    }

    /// Grants a destination for matching requests only, as in `GET example.com/docs/*`.
    #[must_use]
    pub fn allow_request(mut self, rule: impl Into<String>) -> Self {
        self.requests.push(rule.into());
        self
    }

    /// Grants the registries that the user's settings name, for reading.
    #[must_use]
    pub fn registries(mut self) -> Self {
        self.registries = true;
        self
    }

    /// Has a connection that is not granted wait this long for the user's answer.
    #[must_use]
    pub fn ask(mut self, patience: Duration) -> Self {
        self.ask = Some(patience);
        self
    }

    /// Grants one of the host's Unix sockets.
    #[must_use]
    pub fn socket(mut self, path: impl AsRef<Path>) -> Self {
        self.sockets.push(path.as_ref().into());
        self
    }

    /// Sets a variable.
    #[must_use]
    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.env
            .push((name.as_ref().into(), Some(value.as_ref().into())));
        self
    }

    /// Passes on the caller's variable. One that is unset stays unset.
    #[must_use]
    pub fn pass_env(mut self, name: impl AsRef<OsStr>) -> Self {
        self.env.push((name.as_ref().into(), None));
        self
    }

    /// Limits memory, in bytes.
    #[must_use]
    pub fn memory(mut self, bytes: u64) -> Self {
        self.limits.memory = Some(bytes);
        self
    }

    /// Limits processor time, in cores.
    #[must_use]
    pub fn cpus(mut self, cores: f64) -> Self {
        self.limits.cpus = Some(cores);
        self
    }

    /// Limits the processes and threads alive at once.
    #[must_use]
    pub fn pids(mut self, count: u64) -> Self {
        self.limits.pids = Some(count);
        self
    }

    /// Limits a guest's work. A program cannot be given this limit.
    #[must_use]
    pub fn fuel(mut self, units: u64) -> Self {
        self.limits.fuel = Some(units);
        self
    }

    /// Ends the run once its processes have used this much processor time between them.
    #[must_use]
    pub fn cpu_time(mut self, limit: Duration) -> Self {
        self.limits.cpu_time = Some(limit);
        self
    }

    /// Ends the run once it has written more bytes than this to its two streams.
    #[must_use]
    pub fn output_limit(mut self, bytes: u64) -> Self {
        self.limits.output = Some(bytes);
        self
    }

    /// Ends the run once its files take up more bytes than this.
    #[must_use]
    pub fn disk(mut self, bytes: u64) -> Self {
        self.limits.disk = Some(bytes);
        self
    }

    /// Sets the limit on each process's stack, in bytes.
    #[must_use]
    pub fn stack(mut self, bytes: u64) -> Self {
        self.limits.stack = Some(bytes);
        self
    }

    /// Whether it grants any destination through the proxy, or may come to.
    #[doc(hidden)]
    pub fn leads_out(&self) -> bool {
        !self.network.is_empty() || self.opens_requests() || self.ask.is_some()
    }

    /// Whether something else takes the place of the host's system.
    #[doc(hidden)]
    pub fn has_other_root(&self) -> bool {
        self.root.is_some() || self.image.is_some()
    }

    /// Whether the proxy may have to read requests.
    #[doc(hidden)]
    pub fn opens_requests(&self) -> bool {
        self.registries || !self.secrets.is_empty() || !self.requests.is_empty()
    }

    /// Whether `program` may be started. Names are compared as written, never looked up.
    pub fn may_execute(&self, program: impl AsRef<OsStr>) -> bool {
        let program = program.as_ref();
        // `normalise` is lossy on names that are not Unicode, so those must match exactly.
        let same = |granted: &OsStr| match (granted.to_str(), program.to_str()) {
            (Some(granted), Some(program)) => normalise(granted) == normalise(program),
            _ => granted == program,
        };
        self.execute.iter().any(|granted| same(granted))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_workspace_grant_holds_the_tree_the_program_and_nothing_else() {
        let expected = GrantSet {
            workspace: Some("/src".into()),
            execute: vec!["cc".into()],
            keep: Keep::Nothing,
            ..GrantSet::default()
        };
        assert_eq!(workspace_grant("/src", "cc"), expected);
    }

    #[test]
    fn only_the_granted_spelling_of_a_program_may_start() {
        let grant = workspace_grant("/src", "cc").execute("/usr//bin/make");
        assert!(grant.may_execute("cc") && grant.may_execute("/usr/bin/make"));
        for other in ["./cc", "/tmp/cc", "make", "c", ""] {
            assert!(!grant.may_execute(other), "{other}");
        }
    }
}
