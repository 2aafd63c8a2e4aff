//! What a model is told of the tools before it acts.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use serde_json::Value;
use stockade_policy::{Assurance, Assurances, Backend, GrantSet, Keep, Outcome, SandboxError};

use super::schemas;
use super::settings::{Settings, Writes};
use crate::base::os::RealPath;
use crate::boxes::BoxHandle;
use crate::confined::Confined;
use crate::drafts::UNNAMED_DRAFTS_KEPT;
use crate::request::{Command, Sandbox};

/// Some clients cut a description at 2,000 characters.
const LONGEST_DESCRIPTION: usize = 1990;
const LONGEST_LISTS: usize = 350;

/// One tool, in the terms that MCP and model APIs ask for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ToolDefinition {
    /// The name that a [`ToolCall`](crate::ToolCall) gives.
    pub name: &'static str,
    /// A name for people.
    pub title: &'static str,
    /// What it does here, for a model.
    pub description: String,
    /// The JSON Schema of its arguments.
    pub input_schema: Value,
    /// The JSON Schema of [`ToolResult::structured`](crate::ToolResult::structured).
    pub output_schema: Value,
    /// Whether a call can destroy something that lasts: a real file, or work in a draft.
    pub destructive: bool,
    /// Whether a call can reach beyond the sandbox, to the network or the host.
    pub open_world: bool,
}

/// What trying the sandbox out showed.
pub(super) struct Machine {
    pub guarantees: Assurances,
    statement: String,
    has_namespaces: bool,
    pub writes_in_place: bool,
    shell: Option<PathBuf>,
    has_python: bool,
    is_box: bool,
}

impl Machine {
    pub fn sample(sandbox: &Confined, grant: &GrantSet) -> Result<Machine, SandboxError> {
        let explanation = sandbox.explain(grant)?;
        Ok(Machine {
            guarantees: explanation.guarantees,
            statement: explanation.statement,
            has_namespaces: explanation.costs.is_empty(),
            writes_in_place: explanation.writes_in_place,
            shell: match try_shell(sandbox, &grant.clone().keep(Keep::Nothing)) {
                Ok((_, shell)) => shell,
                Err(error) if error.code() == "E_TOOL_UNAVAILABLE" => None,
                Err(error) => return Err(error),
            },
            has_python: sandbox.has_wasi_runtime(grant.workspace.as_deref()),
            is_box: false,
        })
    }

    /// The box may have more than `grant` asks for, so only a command in it can tell what holds.
    pub fn in_box(boxed: &BoxHandle, grant: &GrantSet) -> Result<Machine, SandboxError> {
        let (outcome, shell) = try_shell(boxed, grant)?;
        let options = boxed
            .info()?
            .map(|it| it.options.join(" "))
            .filter(|it| !it.is_empty());
        Ok(Machine {
            statement: outcome.statement()
                + &options.map_or(String::new(), |it| {
                    format!(" The box was started with {it}.")
                }),
            guarantees: outcome.guarantees,
            has_namespaces: outcome.backend == Backend::LinuxNamespaces.name(),
            writes_in_place: false,
            shell,
            has_python: false,
            is_box: true,
        })
    }

    /// Half a statement might claim what its other half takes back. So the short one has names only.
    fn statement_within(&self, most: usize) -> String {
        if self.statement.chars().count() <= most {
            return self.statement.clone();
        }
        let named = |is_meant: fn(&Assurance) -> bool| {
            let axes = self.guarantees.iter().filter(|(_, it)| is_meant(it));
            Some(Vec::from_iter(axes.map(|(axis, _)| axis.name())).join(", "))
                .filter(|it| !it.is_empty())
        };
        let parts = [
            ("Not guaranteed", named(|it| !it.held)),
            (
                "Guaranteed but for exceptions, which the user can see with `stockade explain`",
                named(|it| it.held && !it.exceptions.is_empty()),
            ),
            (
                "Guaranteed",
                named(|it| it.held && it.exceptions.is_empty()),
            ),
        ];
        let parts = parts
            .into_iter()
            .filter_map(|(lead, axes)| Some(format!("{lead}: {}.", axes?)));
        Vec::from_iter(parts).join(" ")
    }
}

/// Runs a line that does nothing, and returns the path of the shell too.
fn try_shell(
    sandbox: &dyn Sandbox,
    grant: &GrantSet,
) -> Result<(Outcome, Option<PathBuf>), SandboxError> {
    let (mut nothing, started) = (Command::shell(":"), Arc::new(OnceLock::new()));
    nothing.started = Some(started.clone());
    let outcome = sandbox.run(&nothing, &grant.clone().execute(nothing.get_program()))?;
    Ok((
        outcome,
        started.get().map(|started| started.program.clone()),
    ))
}

pub(super) fn define(
    machine: &Machine,
    grant: &GrantSet,
    writes: &Writes,
    settings: &Settings,
) -> Vec<ToolDefinition> {
    let network = machine.guarantees.get(stockade_policy::Guarantee::Network);
    // The exceptions that lead out are the host's ports, and paths with its sockets.
    let mut subjects = network.exceptions.iter().map(|it| Path::new(&it.subject));
    let is_cut_off = network.held
        && !subjects.any(Path::is_absolute)
        && grant.host_ports.is_empty()
        && !grant.leads_out()
        && !machine.is_box;
    let open_world = settings.allow_host || !is_cut_off;
    let lasts = settings.applies_each || matches!(writes, Writes::SharedDraft(_) | Writes::InPlace);
    let destructive = open_world || lasts || !grant.write.is_empty();
    let mut tools = vec![
        ToolDefinition {
            name: "exec",
            title: "Run a command",
            description: describe_exec(machine, grant, writes, settings),
            input_schema: schemas::exec_input(settings),
            output_schema: schemas::exec_output(),
            destructive,
            open_world,
        },
        ToolDefinition {
            name: "job",
            title: "Follow a background command",
            description: "Acts on a command that exec answered as backgrounded. wait blocks until it \
                ends or timeout_ms passes, and returns only new output. write types on its terminal, \
                if it was started with tty. kill ends it and all that it started. list shows your \
                jobs. There is no need to poll: a job's end comes with your next result from any of \
                these tools, under `background`."
                .into(),
            input_schema: schemas::job_input(),
            output_schema: schemas::job_output(),
            destructive,
            open_world,
        },
    ];
    tools.extend(writes.makes_drafts().then(|| ToolDefinition {
        name: "changes",
        title: "Review what commands wrote",
        description: describe_changes(writes, settings, machine.is_box),
        input_schema: schemas::changes_input(settings),
        output_schema: schemas::changes_output(),
        destructive: true,
        open_world: false,
    }));
    tools
}

/// What matters most comes first, because some clients cut a long description.
fn describe_exec(
    machine: &Machine,
    grant: &GrantSet,
    writes: &Writes,
    settings: &Settings,
) -> String {
    let workspace = grant.workspace_at.as_ref().or(grant.workspace.as_ref());
    // An image may have a directory of its own.
    let is_start = grant.image.is_none() || grant.workspace_at.is_some();
    let workspace = workspace.filter(|_| is_start).map(|path| shown(path));
    let shell = match &machine.shell {
        Some(path) => format!("The shell arm uses {}.", path.display()),
        None => "There is no shell here, so use the program arm.".into(),
    };
    let (carried, left) = match machine.is_box {
        true => (
            "Files in the home and /tmp carry over between calls; variables and the directory do not.",
            "What you start with & goes on, but its later output is thrown away.",
        ),
        false => (
            "Each call starts afresh: no variable, directory or /tmp file carries over.",
            "So run a server in the foreground: what you start with & ends with its command.",
        ),
    };
    let mut paragraphs = [
        format!(
            "Runs a program, a shell line or a short Python script in a sandbox{}. {}",
            workspace.map_or(String::new(), |path| format!(
                ", in the workspace {path:.200}"
            )),
            describe_writes(writes, settings, machine.is_box),
        ),
        String::new(),
        describe_reach(machine, grant, settings),
        format!(
            "{shell}{} {carried} A command still running after {} s goes on as a job, and the \
             result has its handle and its output so far. {left} Input is closed unless you set tty.",
            match machine.has_python {
                true => "",
                false => " The python arm is not installed.",
            },
            settings.background_after.as_secs_f64(),
        ),
    ];
    let others = paragraphs.join("\n\n").chars().count();
    paragraphs[1] = machine.statement_within(LONGEST_DESCRIPTION.saturating_sub(others));
    paragraphs.join("\n\n")
}

fn within(text: &str, most: usize) -> String {
    const MORE: &str = "… (and more).";
    match text.chars().count() > most {
        true => format!(
            "{text:.0$}{MORE}",
            most.saturating_sub(MORE.chars().count())
        ),
        false => text.into(),
    }
}

fn describe_writes(writes: &Writes, settings: &Settings, is_box: bool) -> String {
    let applied = match settings.allow_apply {
        true => "you apply it with the changes tool",
        false => "the user applies it",
    };
    match writes {
        Writes::Impossible => "No workspace can be written to.".into(),
        Writes::DraftEach | Writes::SharedDraft(_) if settings.applies_each => format!(
            "What a command changes reaches the real tree when it exits, except files that git \
             ignores and files that the host would run or trust. {}",
            match (writes, is_box) {
                (_, true) => "Those persist here. Edits made with other tools show here at once.",
                (Writes::DraftEach, _) => "No later command sees those.",
                _ => "Those persist here.",
            }
        ),
        Writes::SharedDraft(name) if is_box => format!(
            "Writes persist from command to command in draft {name}, and stay out of the real tree \
             until {applied}. Other tools do not see them. Edits made with other tools show here \
             at once, except to a file that a command has changed too."
        ),
        Writes::ThrownAway => "Writes do not persist: each command works on a fresh copy of the \
            real tree, which is then thrown away."
            .into(),
        Writes::DraftEach => format!(
            "Writes do not persist: each command works on a fresh copy of the real tree. What it \
             changes is kept as a draft, which no later command sees until {applied}, so build and \
             test in one command."
        ),
        Writes::SharedDraft(name) => format!(
            "Writes persist from command to command in draft {name}, and stay out of the real tree \
             until {applied}. Other tools do not see them, and edits made with other tools may not \
             show here while a job is running."
        ),
        Writes::InPlace => "Writes persist: commands change the real tree, with no undo.".into(),
    }
}

fn describe_reach(machine: &Machine, grant: &GrantSet, settings: &Settings) -> String {
    let paths = |paths: &[PathBuf]| paths.iter().map(|path| shown(path)).collect::<Vec<_>>();
    let mut text = String::from("Commands see the system, toolchains and an otherwise empty home.");
    for (lead, items) in [
        ("Also readable", paths(&grant.read)),
        ("Written in place", paths(&grant.write)),
        ("Network destinations", grant.network.clone()),
        ("Only these requests to their hosts", grant.requests.clone()),
        (
            "Variables that work as keys, in headers to their hosts",
            Vec::from_iter(grant.secrets.iter().map(|it| it.rule.clone())),
        ),
    ] {
        if !items.is_empty() {
            text += &format!(" {lead}: {}.", items.join(", "));
        }
    }
    text = within(&text, LONGEST_LISTS);
    if grant.registries {
        text += " The user's package registries can be read.";
    }
    if grant.ask.is_some() {
        text += " The user is asked about any other host.";
    }
    if !grant.leads_out() && !machine.is_box {
        text += " No internet destination is granted.";
    }
    text += match machine.has_namespaces || machine.is_box {
        true => " They share a private loopback, so one can reach a server that another runs.",
        false => " One cannot reach a server that another runs.",
    };
    if !machine.has_namespaces {
        text += " The copy of the workspace has another path, so use relative paths. Use TMPDIR for /tmp.";
    }
    if settings.allow_host {
        text += " With `where: host` a command runs outside all this, on the real files and \
                 network, and nothing is guaranteed; use it only for what the sandbox denies.";
    }
    text
}

fn describe_changes(writes: &Writes, settings: &Settings, is_box: bool) -> String {
    let apply = match settings.allow_apply {
        true => {
            "apply moves it into the real tree, except files that git ignores (unless named in \
                 paths) and files that the host would run or trust, such as git hooks; it refuses if \
                 the real files have changed meanwhile."
        }
        false => "Only the user can apply one, with `stockade apply DRAFT`.",
    };
    let keeping = match writes {
        Writes::SharedDraft(name) if is_box => format!("All commands share draft {name}."),
        Writes::SharedDraft(name) => {
            format!(
                "All commands share draft {name}, which cannot be applied or discarded while a job runs."
            )
        }
        _ => format!("Only the newest {UNNAMED_DRAFTS_KEPT} drafts are kept."),
    };
    format!(
        "Reviews what exec's commands wrote. diff shows a draft against the real tree, discard \
         removes it, and list names your drafts. {apply} {keeping}"
    )
}

fn shown(path: &std::path::Path) -> String {
    let real = path.real_path().unwrap_or_else(|_| path.into());
    stockade_policy::printable(&real.to_string_lossy())
}
