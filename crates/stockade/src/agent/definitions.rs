//! What a model is told of the tools before it acts.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use serde_json::Value;
use stockade_policy::{GrantSet, Keep, SandboxError};

use super::schemas;
use super::settings::{Settings, Writes};
use crate::base::os::RealPath;
use crate::confined::Confined;
use crate::drafts::UNNAMED_DRAFTS_KEPT;
use crate::request::{Command, Sandbox};
use crate::run::Explanation;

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
    explanation: Explanation,
    shell: Option<PathBuf>,
    has_python: bool,
}

impl Machine {
    pub fn sample(
        sandbox: &Confined,
        grant: &GrantSet,
        explanation: Explanation,
    ) -> Result<Machine, SandboxError> {
        let (mut nothing, started) = (Command::shell(":"), Arc::new(OnceLock::new()));
        nothing.started = Some(started.clone());
        let grant = grant.clone().keep(Keep::Nothing);
        let grant = grant.execute(nothing.get_program());
        let shell = match sandbox.run(&nothing, &grant) {
            Ok(_) => started.get().map(|started| started.program.clone()),
            Err(error) if error.code() == "E_TOOL_UNAVAILABLE" => None,
            Err(error) => return Err(error),
        };
        Ok(Machine {
            explanation,
            shell,
            has_python: sandbox.has_wasi_runtime(grant.workspace.as_deref()),
        })
    }
}

pub(super) fn define(
    machine: &Machine,
    grant: &GrantSet,
    writes: &Writes,
    settings: &Settings,
) -> Vec<ToolDefinition> {
    let network = (machine.explanation.guarantees).get(stockade_policy::Guarantee::Network);
    let is_cut_off = network.held && network.exceptions.is_empty() && grant.network.is_empty();
    let open_world = settings.allow_host || !is_cut_off;
    let lasts = matches!(writes, Writes::SharedDraft(_) | Writes::InPlace);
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
        description: describe_changes(writes, settings),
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
    let workspace = grant.workspace.as_ref().map(|path| shown(path));
    let shell = match &machine.shell {
        Some(path) => format!("The shell arm uses {}.", path.display()),
        None => "There is no shell here, so use the program arm.".into(),
    };
    let paragraphs = [
        format!(
            "Runs a program, a shell line or a short Python script in a sandbox{}. {}",
            workspace.map_or(String::new(), |path| format!(", in the workspace {path}")),
            describe_writes(writes, settings),
        ),
        machine.explanation.statement.clone(),
        describe_reach(&machine.explanation, grant, settings),
        format!(
            "{shell}{} Each call starts afresh: no variable, directory or /tmp file carries over. \
             A command still running after {} s goes on as a job, and the result has its handle \
             and its output so far. So run a server in the foreground: what you start with & ends \
             with its command. Input is closed unless you set tty.",
            match machine.has_python {
                true => "",
                false => " The python arm is not installed.",
            },
            settings.background_after.as_secs_f64(),
        ),
    ];
    paragraphs.join("\n\n")
}

fn describe_writes(writes: &Writes, settings: &Settings) -> String {
    let applied = match settings.allow_apply {
        true => "you apply it with the changes tool",
        false => "the user applies it",
    };
    match writes {
        Writes::Impossible => "No workspace can be written to.".into(),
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

fn describe_reach(explanation: &Explanation, grant: &GrantSet, settings: &Settings) -> String {
    let paths = |paths: &[PathBuf]| paths.iter().map(|path| shown(path)).collect::<Vec<_>>();
    let mut text = String::from("Commands see the system, toolchains and an otherwise empty home.");
    for (lead, items) in [
        ("Also readable", paths(&grant.read)),
        ("Written in place", paths(&grant.write)),
        ("Network destinations", grant.network.clone()),
    ] {
        if !items.is_empty() {
            text += &format!(" {lead}: {}.", items.join(", "));
        }
    }
    if grant.network.is_empty() {
        text += " No internet destination is granted.";
    }
    if explanation.costs.is_empty() {
        text += " They share a private loopback, so one can reach a server that another runs.";
    }
    text.extend(explanation.costs.iter().map(|cost| format!(" {cost}")));
    if settings.allow_host {
        text += " With `where: host` a command runs outside all this, on the real files and \
                 network, and nothing is guaranteed; use it only for what the sandbox denies.";
    }
    text
}

fn describe_changes(writes: &Writes, settings: &Settings) -> String {
    let apply = match settings.allow_apply {
        true => {
            "apply moves it into the real tree, except files that git ignores (unless named in \
                 paths) and files that the host would run or trust, such as git hooks; it refuses if \
                 the real files have changed meanwhile."
        }
        false => "Only the user can apply one, with `stockade apply DRAFT`.",
    };
    let keeping = match writes {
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
