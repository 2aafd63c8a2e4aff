//! `stockade agent`: a whole coding agent in a box.

mod grant;
mod home;
mod settings;

use std::ffi::OsString;
use std::io::IsTerminal;

use stockade::{BoxHandle, Command, GrantSet, Outcome, SandboxError};

use crate::options::Options;
use crate::report::say;
use crate::{boxes, policy, run};
use home::Home;

#[derive(clap::Args, Debug)]
#[command(
    mut_arg("draft", |arg| arg.hide(true)),
    mut_arg("discard", |arg| arg.hide(true)),
    mut_arg("no_box", |arg| arg.hide(true)),
    mut_arg("box_name", |arg| arg.help("Run it in this box [default: the agent's name]"))
)]
pub struct Agent {
    /// claude, codex, gemini, opencode, or one that a profile of yours describes
    name: String,
    /// The agent's own arguments
    #[arg(last = true, value_name = "ARG")]
    arguments: Vec<OsString>,
    #[command(flatten)]
    pub options: Options,
}

impl Agent {
    pub fn run(self) -> Result<u8, SandboxError> {
        let Agent {
            name,
            arguments,
            mut options,
        } = self;
        let description = policy::describe_agent(&name)?;
        let recovery = "leave it out: an agent runs in a box, whose draft you can discard";
        options.expect_untyped(&["draft", "discard", "no-box"], "run an agent", recovery)?;
        options.box_name.get_or_insert(name.clone());
        let home = Home::new(&name, &description)?;
        let program = grant::add(&mut options, &name, &description, &home)?;

        let grant = options.grant()?;
        let handle = boxes::named_by(&options, &grant)?;
        let handle = handle.ok_or_else(|| {
            SandboxError::invalid_args("run an agent", "it has no workspace", "add --workspace")
        })?;
        let is_ours = make_way(&handle, &grant, &name, options.quiet)?;
        let result = home
            .furnish(&handle, &grant, &program, options.quiet)
            .and_then(|()| {
                let command = Command::new(&program)
                    .args(&description.arguments)
                    .args(arguments);
                let (outcome, status) = run::whole(&options, command)?;
                if !options.quiet && !options.json {
                    summarise(&outcome, &name);
                    home.tell_of_login(&handle, &grant);
                }
                Ok(status)
            });
        stop_if_unused(&handle, is_ours);
        result
    }
}

/// Returns whether the box is to stop with the agent.
fn make_way(
    handle: &BoxHandle,
    grant: &GrantSet,
    name: &str,
    is_quiet: bool,
) -> Result<bool, SandboxError> {
    let Some(info) = handle.info()? else {
        return Ok(true);
    };
    match handle.admits(grant) {
        Ok(is_up) => Ok(!is_up || info.commands > 0),
        // A shell in the agent's box will have started it again, with none of the agent's grant.
        Err(_) if !info.is_busy && info.name == name => {
            handle.stop()?;
            let note = format!("box {name} had other options, and starts afresh with its draft");
            (!is_quiet).then(|| say(&note));
            Ok(true)
        }
        Err(SandboxError::Conflict(mut refusal)) => {
            refusal.recovery = format!(
                "run `stockade stop {}`, which ends what runs in it and keeps its draft, and try again",
                info.name
            );
            Err(SandboxError::Conflict(refusal))
        }
        Err(error) => Err(error),
    }
}

fn summarise(outcome: &Outcome, name: &str) {
    if !outcome.destinations.is_empty() {
        say(&format!("it reached {}", outcome.destinations.join(", ")));
    }
    let secrets = Vec::from_iter(outcome.secrets.iter().map(|it| &*it.name));
    if !secrets.is_empty() {
        say(&format!(
            "it had only a placeholder for {}",
            secrets.join(", ")
        ));
    }
    // Agents end by printing a command that resumes them, which would run on the host.
    if std::io::stdin().is_terminal() {
        say(&format!(
            "to resume it confined, put its arguments after `stockade agent {name} --`"
        ));
    }
}

/// What the agent left running must not go on using its keys.
fn stop_if_unused(handle: &BoxHandle, is_ours: bool) {
    // The keeper may not have counted the last command's end yet.
    let is_unused = |_| {
        std::thread::sleep(std::time::Duration::from_millis(10));
        matches!(handle.info(), Ok(Some(info)) if info.commands == 0)
    };
    match (is_ours && (0..10).any(is_unused)).then(|| handle.stop()) {
        Some(Ok(_)) => {}
        Some(Err(error)) => say(&error.to_string()),
        None if matches!(handle.info(), Ok(Some(_))) => say(&format!(
            "box {0} stays up, with its keys and whatever runs in it; `stockade stop {0}` ends it",
            handle.name()
        )),
        None => {}
    }
}
