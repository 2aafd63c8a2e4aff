//! The options that every kind of run shares, and the grant and sandbox that they describe.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use stockade::{
    ASK_TIMEOUT, Backend, Confined, GrantSet, Guarantee, Keep, SandboxError, find_workspace,
};
use stockade_policy::network::{RequestRule, Rule, Rules, SecretRule};
use stockade_policy::{parse_duration, parse_size};

use crate::tools::ToolOptions;

/// One flag's worth of axes. The alias keeps clap from taking it for a repeated value.
type Axes = Vec<Guarantee>;

#[derive(clap::Args, Clone, Debug, Default)]
pub struct Options {
    /// The tree to work in [default: the enclosing git work tree, else this directory]
    #[arg(long, value_name = "DIR", help_heading = "Paths")]
    pub workspace: Option<PathBuf>,
    /// Make the workspace read-only instead of copy-on-write
    #[arg(long, help_heading = "Paths")]
    pub read_only: bool,
    /// Also let it read PATH
    #[arg(long, value_name = "PATH", help_heading = "Paths")]
    pub read: Vec<PathBuf>,
    /// The same, for a path that may be missing
    #[arg(long, value_name = "PATH", help_heading = "Paths")]
    pub read_if_present: Vec<PathBuf>,
    /// Let it write PATH in place
    #[arg(long, value_name = "PATH", help_heading = "Paths")]
    pub write: Vec<PathBuf>,
    /// Hide PATH, or what a glob matches
    #[arg(long, value_name = "PATH", help_heading = "Paths")]
    pub hide: Vec<PathBuf>,

    /// Make a copy of DIR the system, in place of the host's
    #[arg(long, value_name = "DIR", help_heading = "Roots and devices")]
    pub root: Option<PathBuf>,
    /// The same with an image that `stockade image import` has stored
    #[arg(
        long,
        value_name = "NAME",
        conflicts_with = "root",
        help_heading = "Roots and devices"
    )]
    pub image: Option<String>,
    /// Have the workspace appear at PATH, and start there
    #[arg(long, value_name = "PATH", help_heading = "Roots and devices")]
    pub workspace_at: Option<PathBuf>,
    /// Let it read SOURCE at the path TARGET
    #[arg(long, value_name = "SOURCE:TARGET", help_heading = "Roots and devices")]
    pub mount: Vec<PathBuf>,
    /// Let it use this character device, and do all that its driver allows
    #[arg(long, value_name = "PATH", help_heading = "Roots and devices")]
    pub device: Vec<PathBuf>,
    /// Let it use all NVIDIA GPUs, or those with these indexes
    #[arg(long, value_name = "all|INDEX,...", num_args = 0..=1, default_missing_value = "all", value_parser = gpus, help_heading = "Roots and devices")]
    pub gpu: Option<String>,

    /// Let it reach a name, *.NAME or an address; no port means 80 and 443
    #[arg(long, value_name = "HOST[:PORT]", value_parser = checked::<Rule>, help_heading = "Network")]
    pub net: Vec<String>,
    /// Forbid a destination, whatever else is granted; no port means every port, *:PORT every host
    #[arg(long, value_name = "HOST[:PORT]", value_parser = denial, help_heading = "Network")]
    pub deny_net: Vec<String>,
    /// Send a granted name to this address, which may be a private one
    #[arg(long, value_name = "NAME=ADDRESS", value_parser = pin, help_heading = "Network")]
    pub resolve: Vec<String>,
    /// Let it reach this port of the host's loopback
    #[arg(long, value_name = "PORT", value_parser = port, help_heading = "Network")]
    pub host_port: Vec<u16>,
    /// Expose this port of its loopback on the host's
    #[arg(long, value_name = "PORT", value_parser = port, help_heading = "Network")]
    pub publish: Vec<u16>,
    /// Let it send your variable NAME to these hosts in headers, and never see it
    #[arg(long, value_name = "NAME=HOST[:PORT][,...]", value_parser = checked::<SecretRule>, help_heading = "Network")]
    pub secret: Vec<String>,
    /// Let only such requests reach a host, as in 'GET example.com/docs/*'; * is any method
    #[arg(long, value_name = "METHOD HOST[:PORT]/PATH*", value_parser = checked::<RequestRule>, help_heading = "Network")]
    pub allow_request: Vec<String>,
    /// Let it read the registries in your npm, pnpm, pip, uv and Cargo settings, with their tokens
    #[arg(long, help_heading = "Network")]
    pub registries: bool,
    /// Have a connection that is not granted wait for your answer
    #[arg(long, help_heading = "Network")]
    pub ask: bool,
    /// Refuse it after this long [default: 60s]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, help_heading = "Network")]
    pub ask_timeout: Option<Duration>,
    /// By this, `stockade agent` gives a box the agent's own directory
    #[arg(long, value_name = "NAME", hide = true)]
    pub agent_home: Option<String>,
    /// Let it connect to this Unix socket
    #[arg(long, value_name = "PATH", help_heading = "Network")]
    pub socket: Vec<PathBuf>,

    /// Start from the draft NAME and add to it
    #[arg(long, value_name = "NAME", help_heading = "Drafts")]
    pub draft: Option<String>,
    /// Start from the files of the draft NAME, and leave it unchanged
    #[arg(
        long,
        value_name = "NAME",
        conflicts_with = "apply",
        help_heading = "Drafts"
    )]
    pub from: Option<String>,
    /// Keep nothing that it writes
    #[arg(long, conflicts_with = "draft", help_heading = "Drafts")]
    pub discard: bool,
    /// Run it in the box NAME, which stays up, and start that if it is not
    #[arg(long = "box", value_name = "NAME", conflicts_with_all = ["draft", "discard"], help_heading = "Drafts")]
    pub box_name: Option<String>,
    /// Run it by itself, whatever box a file names
    #[arg(long, conflicts_with = "box_name", help_heading = "Drafts")]
    pub no_box: bool,
    /// Apply its changes when it exits, as `stockade apply` would
    #[arg(long, conflicts_with = "discard", help_heading = "Drafts")]
    pub apply: bool,

    /// Pass a variable on, or set it
    #[arg(long, value_name = "NAME[=VALUE]", help_heading = "Environment")]
    pub env: Vec<OsString>,

    /// End it after this long, such as 90s or 10m
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, help_heading = "Limits")]
    pub timeout: Option<Duration>,
    /// End it once its processes have used this much processor time, such as 2s
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, help_heading = "Limits")]
    pub cpu_time: Option<Duration>,
    /// End it once it has written more output than this, such as 64M
    #[arg(long, value_name = "SIZE", value_parser = parse_size, help_heading = "Limits")]
    pub output_limit: Option<u64>,
    /// End it once its files take up more than this, such as 100M
    #[arg(long, value_name = "SIZE", value_parser = parse_size, help_heading = "Limits")]
    pub disk: Option<u64>,
    /// Give each of its processes a stack of this size, such as 256M
    #[arg(long, value_name = "SIZE", value_parser = parse_size, help_heading = "Limits")]
    pub stack: Option<u64>,
    /// Limit its memory, such as 2G
    #[arg(long, value_name = "SIZE", value_parser = parse_size, help_heading = "Limits")]
    pub memory: Option<u64>,
    /// Limit its processor time, such as 1.5 cores
    #[arg(long, value_name = "CORES", help_heading = "Limits")]
    pub cpus: Option<f64>,
    /// Limit its processes and threads
    #[arg(long, value_name = "COUNT", help_heading = "Limits")]
    pub pids: Option<u64>,
    /// Limit a guest's work, in WebAssembly instructions [default: about a minute's worth]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    pub fuel: Option<u64>,
    /// Keep this much of each captured stream [default: 1M, or all that --output-limit allows]
    #[arg(long, value_name = "SIZE", value_parser = parse_size, help_heading = "Limits")]
    pub max_output: Option<u64>,
    /// Make its cgroup in this empty, delegated version 2 cgroup
    #[arg(long, value_name = "DIR", help_heading = "Limits")]
    pub cgroup_parent: Option<PathBuf>,

    /// Refuse unless these hold: filesystem, paths, network, process_tree, user, resources or all
    #[arg(long, value_name = "AXES", value_parser = Guarantee::parse_list, help_heading = "Guarantees")]
    pub require: Vec<Axes>,
    /// Run, and say nothing, even if these do not hold
    #[arg(long, value_name = "AXES", value_parser = Guarantee::parse_list, help_heading = "Guarantees")]
    pub waive: Vec<Axes>,
    /// Use this backend, or refuse
    #[arg(long, value_name = "NAME", help_heading = "Guarantees")]
    pub backend: Option<Backend>,

    /// Read options from this file instead of the workspace's stockade.toml
    #[arg(long, value_name = "FILE", help_heading = "Policy")]
    pub policy: Option<PathBuf>,
    /// Ignore the workspace's stockade.toml
    #[arg(long, conflicts_with = "policy", help_heading = "Policy")]
    pub no_policy: bool,
    /// Add the options of a profile: one of your own, or review, shell or strict
    #[arg(long, value_name = "NAME", help_heading = "Policy")]
    pub profile: Vec<String>,
    /// Ignore your config.toml
    #[arg(long, help_heading = "Policy")]
    pub no_config: bool,

    /// Print the result as JSON, with the output captured in it
    #[arg(long, help_heading = "Output")]
    pub json: bool,
    /// Write the result as JSON to FILE
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub receipt: Option<PathBuf>,
    /// Print no summary
    #[arg(long, short, help_heading = "Output")]
    pub quiet: bool,

    #[command(flatten)]
    pub tools: ToolOptions,

    /// The flags from which all this was read, a word each: those of files, and those typed.
    #[arg(skip)]
    pub flags: [Vec<OsString>; 2],
}

impl Options {
    /// Whether the command line itself has this option, which is given without its dashes.
    pub fn was_typed(&self, name: &str) -> bool {
        self.flags[1].iter().any(|flag| name_of(flag) == name)
    }

    /// Refuses to `action` if any of these options was typed.
    pub fn expect_untyped(
        &self,
        names: &[&str],
        action: &str,
        recovery: &str,
    ) -> Result<(), SandboxError> {
        match names.iter().find(|name| self.was_typed(name)) {
            Some(name) => Err(SandboxError::invalid_args(
                action,
                format!("--{name} does not go with it"),
                recovery,
            )),
            None => Ok(()),
        }
    }

    /// The grant for something other than an artefact, which takes the toolchain and no runner.
    pub fn grant(&self) -> Result<GrantSet, SandboxError> {
        self.tools.expect_no_runner()?;
        self.grant_with_toolchain()
    }

    pub fn grant_with_toolchain(&self) -> Result<GrantSet, SandboxError> {
        let mut grant = self.grant_without_toolchain()?;
        self.tools
            .runners(grant.workspace.as_deref())?
            .declare(&mut grant)?;
        Ok(grant)
    }

    pub fn grant_without_toolchain(&self) -> Result<GrantSet, SandboxError> {
        let mut grant = GrantSet::new();
        grant.workspace = Some(
            self.workspace
                .clone()
                .map_or_else(|| find_workspace("."), Ok)?,
        );
        grant.read_only = self.read_only;
        grant.read.clone_from(&self.read);
        let present = self.read_if_present.iter().filter(|path| path.exists());
        grant.read.extend(present.cloned());
        grant.write.clone_from(&self.write);
        grant.hide.clone_from(&self.hide);
        grant.root.clone_from(&self.root);
        grant.image.clone_from(&self.image);
        grant.workspace_at.clone_from(&self.workspace_at);
        grant.mounts = self
            .mount
            .iter()
            .map(|it| mount(it))
            .collect::<Result<_, _>>()?;
        grant.devices.clone_from(&self.device);
        grant.gpus.clone_from(&self.gpu);
        grant.network.clone_from(&self.net);
        grant.deny_network.clone_from(&self.deny_net);
        grant.resolve.clone_from(&self.resolve);
        grant.host_ports.clone_from(&self.host_port);
        grant.publish.clone_from(&self.publish);
        grant.secrets = self.secret.iter().map(Into::into).collect();
        grant.requests.clone_from(&self.allow_request);
        grant.registries = self.registries;
        grant.ask = self.ask.then(|| self.ask_timeout.unwrap_or(ASK_TIMEOUT));
        grant.agent_home.clone_from(&self.agent_home);
        grant.sockets.clone_from(&self.socket);
        grant.hermetic = self.tools.hermetic;
        grant.tools = self.tools.tool.iter().map(PathBuf::from).collect();
        grant.keep = match &self.draft {
            Some(name) => Keep::Named(name.clone()),
            None if self.discard => Keep::Nothing,
            None => Keep::Unnamed,
        };
        grant.env = self.env.iter().map(|text| declaration(text)).collect();
        grant.limits.memory = self.memory;
        grant.limits.cpus = self.cpus;
        grant.limits.pids = self.pids;
        grant.limits.fuel = self.fuel;
        grant.limits.cpu_time = self.cpu_time;
        grant.limits.output = self.output_limit;
        grant.limits.disk = self.disk;
        grant.limits.stack = self.stack;
        grant.from.clone_from(&self.from);
        Ok(grant)
    }

    pub fn sandbox(&self) -> Result<Confined, SandboxError> {
        self.sandbox_from(Confined::detect())
    }

    pub fn sandbox_from(&self, base: Confined) -> Result<Confined, SandboxError> {
        // `--require all --waive user` and `--waive all --require paths` each have one meaning.
        let named = |lists: &[Axes], axis| {
            lists
                .iter()
                .any(|list| list.contains(&axis) && list != Guarantee::ALL)
        };
        let (required, waived) = (self.require.concat(), self.waive.concat());
        let mut sandbox = base.waive(waived.iter().copied());
        for axis in required {
            if named(&self.require, axis) == named(&self.waive, axis) && waived.contains(&axis) {
                let (action, subject) = (
                    format!("guarantee {axis}"),
                    "it is both required and waived",
                );
                return Err(SandboxError::invalid_args(
                    action,
                    subject,
                    "keep one of the two",
                ));
            }
            sandbox = sandbox.require((!named(&self.waive, axis)).then_some(axis));
        }
        if let Some(backend) = self.backend {
            sandbox = sandbox.backend(backend);
        }
        if let Some(parent) = &self.cgroup_parent {
            sandbox = sandbox.cgroup_parent(parent);
        }
        Ok(sandbox)
    }
}

/// The source may have colons of its own.
fn mount(given: &Path) -> Result<(PathBuf, PathBuf), SandboxError> {
    let parts = given.to_str().and_then(|it| it.rsplit_once(':'));
    let parts = parts.filter(|(source, target)| !source.is_empty() && target.starts_with('/'));
    parts
        .map(|(source, target)| (source.into(), target.into()))
        .ok_or_else(|| {
            SandboxError::invalid_args(
                format!("mount {}", given.display()),
                "it is not a source, a colon and an absolute path",
                "write it as in --mount ./data:/data; a mount is always read-only, and takes no :ro",
            )
        })
}

fn gpus(text: &str) -> Result<String, &'static str> {
    let is_list = text.split(',').all(|it| it.trim().parse::<usize>().is_ok());
    (is_list || text == "all")
        .then(|| text.into())
        .ok_or("write --gpu all, or indexes as in --gpu 0,1")
}

/// The name in a flag such as `--read=PATH`.
pub fn name_of(flag: &OsStr) -> String {
    let text = flag.to_string_lossy();
    text.trim_start_matches('-')
        .split('=')
        .next()
        .unwrap_or_default()
        .into()
}

/// The text, if it reads as a `T`.
pub fn checked<T: FromStr<Err = SandboxError>>(text: &str) -> Result<String, SandboxError> {
    text.parse::<T>().map(|_| text.into())
}

fn denial(text: &str) -> Result<String, SandboxError> {
    Rule::parse_denial(text).map(|_| text.into())
}

fn pin(text: &str) -> Result<String, SandboxError> {
    Rules::parse_pin(text).map(|_| text.into())
}

fn port(text: &str) -> Result<u16, SandboxError> {
    text.parse().ok().filter(|&port| port != 0).ok_or_else(|| {
        let recovery = "write one number from 1 to 65535; it is the same inside and outside";
        SandboxError::invalid_args("read a port", format!("'{text}' is not one"), recovery)
    })
}

fn declaration(text: &OsStr) -> (OsString, Option<OsString>) {
    let mut parts = text.as_encoded_bytes().splitn(2, |&byte| byte == b'=');
    let mut next = || {
        parts
            .next()
            .map(|part| stockade_sys::paths::from_bytes(part).into_owned())
    };
    (next().unwrap_or_default(), next())
}
