//! `run`, `sh` and `explain`.

use std::io::Write;
use std::path::PathBuf;

use serde::Serialize;
use stockade::{Command, Drafts, Explanation, GrantSet, Outcome, Sandbox, SandboxError, Status};
use stockade_sys::paths::RealPath;

use crate::asking::Inbox;
use crate::options::Options;
use crate::policy::Origin;
use crate::receipt::Receipt;
use crate::signals::Signals;
use crate::{boxes, report};

/// As for any refusal.
const NOT_APPLIED: u8 = 125;

/// Runs `command` under the options, reports on it, and returns the exit status.
pub fn run(options: &Options, command: Command) -> Result<u8, SandboxError> {
    let start =
        |sandbox: &dyn Sandbox, command: &Command, grant: &GrantSet| sandbox.run(command, grant);
    conduct(options, command, options.grant(), start).map(|(_, status)| status)
}

/// The same for one whose summary has all of the draft, whoever has seen it meanwhile.
pub fn whole(options: &Options, command: Command) -> Result<(Outcome, u8), SandboxError> {
    conduct(
        options,
        command,
        options.grant(),
        |sandbox, command, grant| {
            let mut outcome = sandbox.run(command, grant)?;
            outcome.changes.were_told = false;
            Ok(outcome)
        },
    )
}

/// The same through a runner, if one is named. It returns the outcome too.
pub fn artefact(options: &Options, command: Command) -> Result<(Outcome, u8), SandboxError> {
    conduct(
        options,
        command,
        options.grant_without_toolchain(),
        |sandbox, command, grant| {
            let runners = options.tools.runners(grant.workspace.as_deref())?;
            runners.run(sandbox, command, grant)
        },
    )
}

fn conduct(
    options: &Options,
    command: Command,
    grant: Result<GrantSet, SandboxError>,
    start: impl FnOnce(&dyn Sandbox, &Command, &GrantSet) -> Result<Outcome, SandboxError>,
) -> Result<(Outcome, u8), SandboxError> {
    let receipt = options.receipt.as_ref();
    let receipt = receipt.map(|path| Receipt::open(path, grant.as_ref().ok()));
    let receipt = receipt.transpose()?;
    let granted = grant.and_then(|grant| Ok((boxes::named_by(options, &grant)?, grant)));
    #[cfg(target_os = "linux")]
    if let Ok((Some(handle), _)) = &granted {
        handle.expect_a_command();
        // The thread for signals would otherwise map a heap of its own.
        stockade_sys::use_one_heap();
    }
    let signals = Signals::forward()?;
    let mut is_unapplied = false;
    let result = granted.and_then(|(handle, grant)| {
        let grant = grant.execute(command.get_program());
        let mut command = configure(command, options, &grant).inherit_stdin();
        if !options.json {
            command = command.inherit_output();
        }
        let command = command.cancellation(&signals.cancellation).follow_edits();
        let inbox = Inbox::of(options, &grant);
        let _watch = inbox.map(|it| it.watch(options.json, options.agent_home.is_some()));
        let mut outcome = match handle {
            Some(handle) => start(&handle, &command, &grant)?,
            None => start(&options.sandbox()?, &command, &grant)?,
        };
        is_unapplied = apply_if_asked(options, &grant, &mut outcome).is_err();
        Ok(outcome)
    });
    let outcome =
        result.inspect_err(|error| drop(receipt.as_ref().map(|file| file.write(error))))?;
    let recorded = receipt.map_or(Ok(()), |file| file.write(&outcome));
    match options.json {
        true => report::json(&outcome)?,
        false if options.quiet && !is_unapplied => {}
        false => report::summary(&outcome, options),
    }
    recorded?;
    // A run that was told to end did not finish, whatever its command made of the signal.
    let unfinished = outcome.success() || outcome.status == Status::Cancelled;
    let status = match signals.ending() {
        Some(signal) if unfinished => Status::Signalled { signal }.exit_status(),
        _ if is_unapplied && outcome.success() => NOT_APPLIED,
        _ => outcome.status.exit_status(),
    };
    Ok((outcome, status))
}

/// After an error, the outcome says what went wrong.
pub fn apply_if_asked(
    options: &Options,
    grant: &GrantSet,
    outcome: &mut Outcome,
) -> Result<(), SandboxError> {
    match grant.workspace.as_ref().filter(|_| options.apply) {
        Some(workspace) => Drafts::of(workspace)?.apply_after(outcome),
        None => Ok(()),
    }
}

pub fn configure(mut command: Command, options: &Options, grant: &GrantSet) -> Command {
    if let Some(directory) = starting_directory(grant) {
        command = command.called_from(directory);
    }
    if let Some(bytes) = options.max_output {
        command = command.max_output(bytes.try_into().unwrap_or(usize::MAX));
    }
    command.timeout(options.timeout)
}

/// The current directory, if it is in the workspace. A run starts at the top otherwise.
pub fn starting_directory(grant: &GrantSet) -> Option<PathBuf> {
    let workspace = grant.workspace.as_ref()?.real_path().ok()?;
    (std::env::current_dir().and_then(|here| here.real_path()))
        .ok()
        .filter(|here| here.starts_with(workspace))
}

pub fn explain(options: &Options, settings: &[Origin]) -> Result<(), SandboxError> {
    #[derive(Serialize)]
    struct Document<'a> {
        #[serde(flatten)]
        explanation: Explanation,
        settings: &'a [Origin],
    }
    let boxed = crate::boxes::as_it_would_be(options)?;
    let granted = boxed.as_ref().unwrap_or(options);
    let mut grant = granted.grant_with_toolchain()?;
    if let Some(name) = &options.box_name {
        grant = grant.keep(stockade::Keep::Named(name.clone()));
    }
    let explanation = granted.sandbox()?.explain(&grant)?;
    if options.json {
        return report::json(&Document {
            explanation,
            settings,
        });
    }
    report::print(|out| {
        writeln!(out, "{explanation}")?;
        if !settings.is_empty() {
            writeln!(out, "\nSettings")?;
        }
        settings.iter().try_for_each(|it| writeln!(out, "  {it}"))
    })
}
