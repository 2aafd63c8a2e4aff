//! The process that keeps one box, and starting it.
//!
//! Its options come on standard input, each ended by a NUL, so that no variable's value shows in a
//! list of processes. It answers on standard output once the box is up or has been refused.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use clap::{Args, FromArgMatches};
use stockade::{BoxHandle, Keep, SandboxError};
use stockade_policy::transfer::{SentError, sent};

use crate::options::{Options, name_of};
use crate::report::say;
use crate::{signals, usage};

pub const SUBCOMMAND: &str = "keep-box";

/// These have done their work by now, or say nothing of the sandbox.
#[rustfmt::skip]
const NOT_PASSED: &[&str] = &[
    "policy", "no-policy", "profile", "no-config", "json", "receipt", "quiet", "timeout",
    "max-output", "box", "no-box", "apply", "workspace",
];

/// Each command takes about a dozen.
const OPEN_FILES: u64 = 16 << 10;

/// All that it takes to start a keeper.
pub struct Launch {
    name: String,
    idle: Duration,
    flags: Vec<OsString>,
}

fn is_root(flag: &OsString) -> bool {
    ["root", "image"].contains(&&*name_of(flag))
}

fn parser() -> clap::Command {
    Options::augment_args(clap::Command::new(SUBCOMMAND).no_binary_name(true))
}

fn parse(flags: Vec<&OsStr>) -> Result<Options, SandboxError> {
    let given = parser()
        .args_override_self(true)
        .try_get_matches_from(flags);
    let options = given.and_then(|it| Options::from_arg_matches(&it));
    options.map_err(|it| usage::refusal(&it))
}

impl Launch {
    /// `spared` names more options that are left out.
    pub fn new(handle: &BoxHandle, options: &Options, idle: Duration, spared: &[&str]) -> Launch {
        let is_passed = |flag: &&OsString| {
            !NOT_PASSED
                .iter()
                .chain(spared)
                .any(|it| *it == name_of(flag))
        };
        let mut flags = Vec::from_iter(options.flags.iter().flatten().filter(is_passed).cloned());
        flags.push(["--workspace=".as_ref(), handle.workspace().as_os_str()].join(OsStr::new("")));
        Launch {
            name: handle.name().into(),
            idle,
            flags,
        }
    }

    /// Has the box start with what it was last started with too, and says so.
    pub fn continuing(&self, handle: &BoxHandle, is_quiet: bool) -> Result<Launch, SandboxError> {
        let (old, variables) = handle.remembered()?;
        let name = &self.name;
        if !variables.is_empty() && !is_quiet {
            let list = variables.join(", ");
            say(&format!(
                "box {name} starts again without the variables that it had: {list}"
            ));
        }
        self.keeps_root(&old, is_quiet);
        let flags = old.into_iter().chain(self.flags.iter().cloned()).collect();
        Ok(Launch {
            name: name.clone(),
            idle: self.idle,
            flags,
        })
    }

    /// Has the box start on the root that it had, unless another is named.
    pub fn on_its_root(mut self, handle: &BoxHandle, is_quiet: bool) -> Launch {
        let old = handle.remembered().unwrap_or_default().0;
        if self.keeps_root(&old, is_quiet) {
            let is_kept = |it: &OsString| is_root(it) || name_of(it) == "workspace-at";
            self.flags.splice(..0, old.into_iter().filter(is_kept));
        }
        self
    }

    /// Whether the root among the `old` flags stays. That is said, or the box's programs would be
    /// missing, or its start refused, with no word of why.
    fn keeps_root(&self, old: &[OsString], is_quiet: bool) -> bool {
        let had = old.iter().find(|it| is_root(it));
        let kept = had.filter(|_| !self.flags.iter().any(is_root));
        if let (Some(flag), false) = (kept, is_quiet) {
            let (name, flag) = (&self.name, flag.display());
            say(&format!(
                "box {name} keeps its {flag} until `stockade discard {name}` removes its draft"
            ));
        }
        kept.is_some()
    }

    /// The options that the keeper would have.
    pub fn options(&self) -> Result<Options, SandboxError> {
        parse(self.passed())
    }

    fn passed(&self) -> Vec<&OsStr> {
        let parser = parser();
        let is_known = |name: String| {
            parser
                .get_arguments()
                .any(|it| it.get_long() == Some(&name))
        };
        let flags = self.flags.iter().map(OsString::as_os_str);
        flags.filter(|flag| is_known(name_of(flag))).collect()
    }

    /// Returns once the box is up, whoever started it.
    pub fn start(&self) -> Result<(), SandboxError> {
        let answer = self.ask().map_err(|error| {
            let recovery = "check the limit on processes, and that Stockade is still installed";
            SandboxError::setup(
                format!("start box {}", self.name),
                error.to_string(),
                recovery,
            )
        });
        answer?.map_err(|it| it.0)
    }

    fn ask(&self) -> io::Result<Result<(), SentError>> {
        let words = self
            .passed()
            .into_iter()
            .flat_map(|it| [it.as_bytes(), b"\0"]);
        let mut command = Command::new(std::env::current_exe()?);
        command.args([SUBCOMMAND, &self.name, &self.idle.as_millis().to_string()]);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut keeper = stockade_sys::detach(&mut command).spawn()?;
        (keeper.stdin.take().iter_mut())
            .try_for_each(|it| it.write_all(&Vec::from_iter(words.clone()).concat()))?;
        let answer =
            serde_json::from_reader(keeper.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?);
        std::thread::Builder::new().spawn(move || keeper.wait())?;
        answer.map_err(|_| io::Error::other("its keeper ended without a word"))
    }
}

/// Keeps the box until it is stopped, and returns the exit status.
pub fn main() -> u8 {
    let started = start();
    let _ = serde_json::to_writer(
        io::stdout(),
        &sent(started.as_ref().map(drop).map_err(Clone::clone)),
    );
    let _ = io::stdout().flush();
    let _ = rustix::stdio::dup2_stdout(io::stderr());
    // It must keep no file system busy but the workspace's.
    let _ = std::env::set_current_dir("/");
    let Ok(Some(handle)) = started.map(|it| it.map(Arc::new)) else {
        return 125;
    };
    let own = handle.clone();
    let _ = signals::on_ending(move |_| own.ask_to_stop());
    handle.wait();
    0
}

/// None if another keeper was quicker.
fn start() -> Result<Option<BoxHandle>, SandboxError> {
    let mut words = std::env::args_os()
        .skip(2)
        .map(|it| it.display().to_string());
    let (name, idle) = (words.next(), words.next().and_then(|it| it.parse().ok()));
    let mut flags = Vec::new();
    let (Some(name), Some(idle), Ok(_)) = (name, idle, io::stdin().read_to_end(&mut flags)) else {
        return Err(SandboxError::invalid_args(
            "keep a box",
            "only Stockade itself does so",
            "use `stockade start`",
        ));
    };
    let flags = flags
        .split(|byte| *byte == 0)
        .filter(|it| !it.is_empty())
        .map(OsStr::from_bytes);
    let options = parse(flags.collect())?;

    stockade_sys::use_one_heap();
    stockade_sys::open_files::raise(OPEN_FILES);
    let (sandbox, grant) = (
        options.sandbox()?,
        options
            .grant_with_toolchain()?
            .keep(Keep::Named(name.clone())),
    );
    let handle = match sandbox.start_box(&grant) {
        Err(error @ SandboxError::Conflict(_)) => {
            let other = sandbox.join_box(options.workspace.unwrap_or_default(), &name)?;
            return other.info()?.map(|_| None).ok_or(error);
        }
        started => started?,
    };
    handle.own_the_process(Duration::from_millis(idle));
    Ok(Some(handle))
}
