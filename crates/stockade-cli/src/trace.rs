//! `stockade trace`.

use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use stockade::{Origin, Outcome, SandboxError};
use stockade_policy::shell_words;

use crate::arguments::Run;
use crate::options::Options;
use crate::policy::{Setting, render};
use crate::{report, run};

#[derive(clap::Args)]
pub struct Trace {
    /// Fail if a host program ran that was not declared
    #[arg(long)]
    strict: bool,
    /// Write a new policy that would allow what the run tried, for you to review
    #[arg(long, value_name = "FILE")]
    emit_policy: Option<PathBuf>,
    #[command(flatten)]
    pub run: Run,
}

impl Trace {
    pub fn run(&mut self) -> Result<u8, SandboxError> {
        crate::boxes::step_aside(&mut self.run.options, "a trace");
        let options = &self.run.options;
        if let Some(path) = self
            .emit_policy
            .as_ref()
            .filter(|path| path.symlink_metadata().is_ok())
        {
            return Err(cannot_emit(path, "it exists already".into()));
        }
        let (outcome, status) = run::artefact(options, self.run.command().trace())?;
        let programs = outcome.programs.iter().flatten();
        if !options.json && !options.quiet {
            for program in programs.clone() {
                report::say(&format!("ran {} ({})", program.path, program.origin.name()));
            }
        }
        let undeclared = programs.filter(|program| program.origin == Origin::Host);
        let undeclared: Vec<&str> = undeclared.map(|program| program.path.as_str()).collect();
        if let Some(path) = &self.emit_policy
            && let Err(error) = emit(path, options, &outcome, &undeclared)
        {
            // The result is on standard output already.
            return Ok(report::refusal(&error, false));
        }
        if !self.strict || undeclared.is_empty() {
            return Ok(status);
        }
        let flags = shell_words(undeclared.iter().flat_map(|path| ["--tool", path]));
        report::say(&format!(
            "host programs ran that were not declared; do without them, or add {flags}"
        ));
        Ok(status.max(1))
    }
}

fn cannot_emit(path: &Path, subject: String) -> SandboxError {
    let action = format!("write the policy {}", path.display());
    SandboxError::invalid_args(
        action,
        subject,
        "name a new file in a directory that you can write to",
    )
}

fn emit(
    path: &Path,
    options: &Options,
    outcome: &Outcome,
    tools: &[&str],
) -> Result<(), SandboxError> {
    let mut settings = granted(options);
    let recoveries = outcome.denials.iter();
    let recoveries = recoveries
        .flat_map(|denial| denial.recovery_args.as_chunks().0)
        // A tool that the host lacks too would make the policy unusable.
        .filter(|[flag, value]| flag != "--tool" || is_installed(value))
        .map(|[flag, value]| Setting::new(flag.trim_start_matches('-'), value));
    for setting in tools
        .iter()
        .map(|tool| Setting::new("tool", tool))
        .chain(recoveries)
    {
        if !settings.contains(&setting) {
            settings.push(setting);
        }
    }
    let text = format!(
        "# What one traced run asked for. Review it before you use it.\n{}",
        render(&settings)
    );
    let written = File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes()));
    written.map_err(|error| cannot_emit(path, error.to_string()))
}

fn is_installed(tool: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).any(|directory| directory.join(tool).is_file())
}

/// What the run was given. A policy's paths are relative to its file, so these are absolute.
fn granted(options: &Options) -> Vec<Setting> {
    fn words<T: ToString>(values: &[T]) -> Vec<OsString> {
        values
            .iter()
            .map(|value| value.to_string().into())
            .collect()
    }
    let absolute = |path: &Path| {
        std::path::absolute(path)
            .unwrap_or_else(|_| path.into())
            .into_os_string()
    };
    let paths = |paths: &[PathBuf]| paths.iter().map(|path| absolute(path)).collect();
    let program = |given: &OsString| match given.as_encoded_bytes().contains(&b'/') {
        true => absolute(given.as_ref()),
        false => given.clone(),
    };
    let tools = &options.tools;
    let lists = [
        ("read", paths(&options.read)),
        ("read-if-present", paths(&options.read_if_present)),
        ("write", paths(&options.write)),
        ("hide", paths(&options.hide)),
        ("socket", paths(&options.socket)),
        ("mount", paths(&options.mount)),
        ("device", paths(&options.device)),
        ("gpu", words(options.gpu.as_slice())),
        ("net", words(&options.net)),
        ("deny-net", words(&options.deny_net)),
        ("resolve", words(&options.resolve)),
        ("host-port", words(&options.host_port)),
        ("publish", words(&options.publish)),
        ("env", options.env.clone()),
        ("tool", tools.tool.iter().map(program).collect()),
        ("toolchain", paths(tools.toolchain.as_slice())),
        ("store", paths(tools.store.as_slice())),
    ];
    let valued = lists
        .into_iter()
        .flat_map(|(name, values)| values.into_iter().map(|value| Setting::new(name, value)));
    let switches = [
        ("read-only", options.read_only),
        ("hermetic", tools.hermetic),
    ]
    .into_iter();
    let switches = switches
        .filter(|(_, is_on)| *is_on)
        .map(|(name, _)| Setting::switch(name));
    switches.chain(valued).collect()
}
