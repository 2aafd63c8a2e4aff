//! `start`, `ps`, `stop`, `fork` and `cp`, and joining a box.

mod copy;
#[cfg(target_os = "linux")]
pub mod keeper;
mod list;

use std::io::Write;
use std::time::Duration;

use stockade::{BoxHandle, BoxInfo, Confined, GrantSet, SandboxError};
use stockade_policy::parse_duration;
use stockade_sys::paths::RealPath;

use crate::drafts::Workspace;
use crate::options::Options;
use crate::report::{self, say};

const IDLE: Duration = Duration::from_secs(8 * 3600);

/// These are a command's own.
const PER_COMMAND: [&str; 5] = ["timeout", "output-limit", "max-output", "receipt", "apply"];

#[derive(Debug, clap::Subcommand)]
pub enum Subcommand {
    /// Start a box: a sandbox that stays up, and follows your edits
    Start(Box<Start>),
    /// List your boxes, in every workspace
    Ps {
        /// Print the list as JSON
        #[arg(long)]
        json: bool,
    },
    /// End a box's processes; its draft stays
    Stop {
        /// [default: the box that your configuration names]
        name: Option<String>,
        /// Stop every box that `stockade ps` lists, or with --workspace those of one
        #[arg(long, conflicts_with = "name")]
        all: bool,
        #[command(flatten)]
        workspace: Workspace,
    },
    /// Make a draft that starts as the files of a box or a draft are now
    Fork {
        name: String,
        new: String,
        #[command(flatten)]
        workspace: Workspace,
    },
    /// Copy files into or out of a box
    Cp(copy::Arguments),
}

#[derive(Debug, clap::Args)]
#[command(
    mut_arg("timeout", |arg| arg.hide(true)),
    mut_arg("max_output", |arg| arg.hide(true)),
    mut_arg("output_limit", |arg| arg.hide(true)),
    mut_arg("cpu_time", |arg| arg.hide(true)),
    mut_arg("disk", |arg| arg.hide(true)),
    mut_arg("from", |arg| arg.hide(true)),
    mut_arg("receipt", |arg| arg.hide(true)),
    mut_arg("apply", |arg| arg.hide(true)),
    mut_arg("draft", |arg| arg.hide(true)),
    mut_arg("discard", |arg| arg.hide(true)),
    mut_arg("box_name", |arg| arg.hide(true)),
    mut_arg("no_box", |arg| arg.hide(true)),
    mut_arg("json", |arg| arg.help("Print what `stockade ps --json` would of it"))
)]
pub struct Start {
    /// Its name, which is also its draft's [default: the box that your configuration names]
    name: Option<String>,
    /// Stop it once no command has run for this long [default: 8h]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    idle: Option<Duration>,
    #[command(flatten)]
    options: Options,
}

impl Subcommand {
    pub fn options(&mut self) -> Option<&mut Options> {
        match self {
            Subcommand::Start(start) => Some(&mut start.options),
            _ => None,
        }
    }

    pub fn wants_json(&self) -> bool {
        match self {
            Subcommand::Start(start) => start.options.json,
            Subcommand::Ps { json } => *json,
            _ => false,
        }
    }
}

pub fn run(subcommand: Subcommand) -> Result<(), SandboxError> {
    match subcommand {
        Subcommand::Start(arguments) => start(*arguments),
        Subcommand::Ps { json } => list::run(json),
        Subcommand::Stop {
            all: true,
            workspace,
            ..
        } => stop_all(&workspace),
        Subcommand::Stop {
            name, workspace, ..
        } => stop(name, &workspace),
        Subcommand::Fork {
            name,
            new,
            workspace,
        } => {
            workspace.recovered_drafts()?.fork(&name, &new)?;
            report::print(|out| {
                writeln!(
                    out,
                    "forked {name} as draft {new}; work in it with --box {new}"
                )
            })
        }
        Subcommand::Cp(arguments) => copy::run(arguments),
    }
}

/// The box that the options name, which is started with them whenever it is needed and not up.
pub fn named_by(options: &Options, grant: &GrantSet) -> Result<Option<BoxHandle>, SandboxError> {
    let Some((name, workspace)) = options.box_name.as_ref().zip(grant.workspace.as_ref()) else {
        return Ok(None);
    };
    let handle = options.sandbox()?.join_box(workspace, name)?;
    #[cfg(target_os = "linux")]
    let handle = {
        // The variables of the command that happens to come first are not every command's.
        let launch = keeper::Launch::new(&handle, options, IDLE, &["env"]);
        let is_quiet = options.quiet;
        handle.started_by(move |handle| launch.continuing(handle, is_quiet)?.start())
    };
    Ok(Some(handle))
}

/// The options of the box that `options` name, as their next command would find it.
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
pub fn as_it_would_be(options: &Options) -> Result<Option<Options>, SandboxError> {
    #[cfg(target_os = "linux")]
    if let Some(handle) = named_by(options, &options.grant()?)? {
        let launch = keeper::Launch::new(&handle, options, IDLE, &[]);
        return launch.continuing(&handle, true)?.options().map(Some);
    }
    Ok(None)
}

/// For what cannot run in a box: it runs by itself, unless the box was asked for in so many words.
pub fn step_aside(options: &mut Options, what: &str) {
    let is_typed = options.was_typed("box");
    if let (Some(name), false) = (options.box_name.take_if(|_| !is_typed), options.quiet) {
        say(&format!(
            "{what} runs outside box {name}, and does not see its draft"
        ));
    }
}

fn start(
    Start {
        name,
        idle,
        options,
    }: Start,
) -> Result<(), SandboxError> {
    options.expect_untyped(
        &PER_COMMAND,
        "start a box",
        "give it to each command instead",
    )?;
    options.expect_untyped(
        &["draft", "discard", "box", "no-box"],
        "start a box",
        "write `stockade start NAME`",
    )?;
    let name = name_or_configured(name, options.workspace.as_deref(), "start")?;
    let grant = options.grant_with_toolchain()?;
    let handle = options
        .sandbox()?
        .join_box(grant.workspace.clone().unwrap_or_default(), &name)?;
    let was_up = handle.admits(&grant)?;
    if was_up {
        let recovery = format!("run `stockade stop {name}` first, or give it to each command");
        options
            .expect_untyped(
                &["env", "idle"],
                &format!("join box {name}, which is up"),
                &recovery,
            )
            .map_err(|error| SandboxError::Conflict(error.refusal().clone()))?;
    } else {
        #[cfg(target_os = "linux")]
        {
            let lifted = handle.guards_beyond(&grant).join(", ");
            keeper::Launch::new(&handle, &options, idle.unwrap_or(IDLE), &[])
                .on_its_root(&handle, options.quiet)
                .start()?;
            (!lifted.is_empty()).then(|| say(&format!("box {name} no longer has {lifted}")));
        }
        #[cfg(not(target_os = "linux"))]
        let _ = idle.unwrap_or(IDLE);
        // Another caller may have been the one to start it.
        handle.admits(&grant)?;
    }
    if options.json {
        return report::json(&handle.info()?);
    }
    let state = if was_up { "was up already" } else { "is up" };
    (!options.quiet).then(|| {
        say(&format!(
            "box {name} {state}; join it with `stockade run --box {name}`"
        ))
    });
    Ok(())
}

fn stop(name: Option<String>, workspace: &Workspace) -> Result<(), SandboxError> {
    let name = name_or_configured(name, workspace.named(), "stop")?;
    let top = workspace.path()?;
    if let Some(notes) = Confined::detect().join_box(&top, &name)?.stop()? {
        return tell_stopped(&name, &notes);
    }
    if workspace
        .recovered_drafts()?
        .list()?
        .iter()
        .any(|it| it.name == name)
    {
        say(&format!("box {name} was not up"));
        return Ok(());
    }
    let elsewhere = BoxHandle::list()?
        .into_iter()
        .flatten()
        .find(|it| it.name == name);
    Err(SandboxError::invalid_args(
        format!("stop box {name}"),
        format!("{} has no box of that name", top.display()),
        elsewhere.map_or("see `stockade ps`".into(), |it| {
            format!("for the one in {0}, add --workspace {0}", it.workspace)
        }),
    ))
}

fn stop_all(workspace: &Workspace) -> Result<(), SandboxError> {
    let only = workspace
        .named()
        .map(|it| it.real_path().unwrap_or(it.into()).display().to_string());
    let attempts =
        BoxHandle::stop_all(|info: &BoxInfo| only.as_ref().is_none_or(|it| *it == info.workspace))?;
    if attempts.is_empty() {
        say("no box is up");
    }
    let mut refusal = None;
    for attempt in attempts {
        match attempt {
            Ok((info, notes)) => tell_stopped(&info.name, &notes)?,
            Err(error) => refusal
                .replace(error)
                .iter()
                .for_each(|it| say(&it.to_string())),
        }
    }
    refusal.map_or(Ok(()), Err)
}

fn tell_stopped(name: &str, notes: &[String]) -> Result<(), SandboxError> {
    notes.iter().for_each(|note| say(note));
    report::print(|out| writeln!(out, "stopped box {name}; its draft stays"))
}

fn name_or_configured(
    name: Option<String>,
    workspace: Option<&std::path::Path>,
    verb: &str,
) -> Result<String, SandboxError> {
    name.or_else(|| crate::policy::Layers::configured_box(workspace))
        .ok_or_else(|| {
            let recovery = format!("give its name, as in `stockade {verb} dev`");
            SandboxError::invalid_args(format!("{verb} a box"), "none is named", recovery)
        })
}
