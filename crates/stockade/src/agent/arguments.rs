//! The tools' arguments, checked and typed.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use stockade_policy::{Arm, GrantSet, SandboxError, shell_words};

use super::Operation;
use super::fields::{Fields, invalid};
use crate::request::Keyboard;
use crate::request::{Command, Input};

/// Well within the minute after which many clients give a call up.
pub(super) const USUAL_WAIT: Duration = Duration::from_secs(30);

pub(super) const EXEC_FIELDS: &[&str] =
    &["arm", "where", "cwd", "env", "stdin", "timeout_ms", "tty"];
/// A batch has no jobs.
const WAIT_FIELD: &str = "wait_ms";
const JOB_FIELDS: &[&str] = &["action", "handle", "text", "timeout_ms"];
const CHANGES_FIELDS: &[&str] = &["action", "draft", "paths"];

pub(super) const JOB_ACTIONS: &[&str] = &["wait", "write", "kill", "list"];
pub(super) const CHANGES_ACTIONS: &[&str] = &["diff", "apply", "discard", "list"];

const ARMS: &[&str] = &["program", "python", "shell"];
const ARM_FORMS: &str = r#"give `arm` exactly one of {"program": {"path": ..., "args": [...]}}, {"python": {"code": ...}} and {"shell": {"text": ...}}"#;

/// How much of a command `what` repeats.
const LONGEST_WHAT: usize = 200;

/// Nobody reads a screen, so nothing may page or draw. The operator's own variables come later.
const ON_A_TERMINAL: &[(&str, &str)] = &[
    ("TERM", "dumb"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("MANPAGER", "cat"),
];

pub(super) enum Request {
    Exec(ExecArguments),
    Job(JobArguments),
    Changes(ChangesArguments),
}

impl Request {
    pub fn read(tool: &str, arguments: &Value) -> Result<Request, SandboxError> {
        let fields = |known| Fields::of(arguments, known);
        let request = match tool {
            "exec" => Fields::of(arguments, &[EXEC_FIELDS, &[WAIT_FIELD]].concat())
                .and_then(|f| ExecArguments::read(&f).map(Request::Exec)),
            "job" => fields(JOB_FIELDS).and_then(|f| JobArguments::read(&f).map(Request::Job)),
            "changes" => fields(CHANGES_FIELDS)
                .and_then(|f| ChangesArguments::read(&f).map(Request::Changes)),
            _ => Err(SandboxError::invalid_args(
                format!("call the tool '{tool:.80}'"),
                "there is none of that name",
                "call exec, job or changes",
            )),
        };
        request.map_err(|refusal| match meant_for(tool, arguments) {
            Some(other) => SandboxError::invalid_args(
                format!("call the tool '{tool:.80}'"),
                format!("these are arguments for {other}"),
                format!("call {other} instead"),
            ),
            None => refusal,
        })
    }

    pub fn operation(&self) -> Operation {
        match self {
            Request::Exec(exec) if exec.on_host => Operation::RunOnHost,
            Request::Exec(_) => Operation::RunInSandbox,
            Request::Job(JobArguments::Write { .. }) => Operation::WriteToJob,
            Request::Job(JobArguments::Kill { .. }) => Operation::KillJob,
            Request::Job(_) => Operation::Look,
            Request::Changes(changes) => match changes.action {
                ChangesAction::Apply => Operation::Apply,
                ChangesAction::Discard => Operation::Discard,
                ChangesAction::Diff | ChangesAction::List => Operation::Look,
            },
        }
    }
}

/// The other tool that refused arguments plainly belong to.
fn meant_for(tool: &str, arguments: &Value) -> Option<&'static str> {
    let owner = match arguments["action"].as_str() {
        _ if arguments.get("arm").is_some() => "exec",
        Some("wait" | "write" | "kill") => "job",
        Some("diff" | "apply" | "discard") => "changes",
        _ => return None,
    };
    (owner != tool).then_some(owner)
}

pub(super) enum Code {
    Program { path: String, args: Vec<String> },
    Python(String),
    Shell(String),
}

impl Code {
    fn read(fields: &Fields<'_>) -> Result<Code, SandboxError> {
        let arm = (fields.object("arm", ARMS))
            .map_err(|error| invalid(error.refusal().subject.clone(), ARM_FORMS))?
            .ok_or_else(|| invalid("`arm` is missing", ARM_FORMS))?;
        let mut given = Vec::new();
        if let Some(program) = arm.object("program", &["path", "args"])? {
            given.push(Code::Program {
                path: program.required_text("path")?.into(),
                args: program.texts("args")?.into_iter().map(Into::into).collect(),
            });
        }
        if let Some(python) = arm.object("python", &["code"])? {
            given.push(Code::Python(python.required_text("code")?.into()));
        }
        if let Some(shell) = arm.object("shell", &["text"])? {
            given.push(Code::Shell(shell.required_text("text")?.into()));
        }
        let subject = format!("`arm` holds {} commands", given.len());
        let only = <[Code; 1]>::try_from(given).map(|[code]| code);
        only.map_err(|_| invalid(subject, ARM_FORMS))
    }

    /// The command, short enough to repeat in every result.
    pub fn what(&self) -> String {
        let whole = match self {
            Code::Program { path, args } => &shell_words([path].into_iter().chain(args)),
            Code::Python(text) | Code::Shell(text) => text,
        };
        match whole.char_indices().nth(LONGEST_WHAT) {
            Some((end, _)) => format!("{}…", &whole[..end]),
            None => whole.clone(),
        }
    }
}

/// The part of one grant that an arm can use: fuel is a guest's alone, and a guest has no network
/// and a stack of its own.
pub(super) fn grant_for(arm: Arm, grant: &GrantSet) -> GrantSet {
    let mut grant = grant.clone();
    if arm == Arm::Python {
        (grant.network, grant.deny_network, grant.resolve) = Default::default();
        (grant.host_ports, grant.publish, grant.sockets) = Default::default();
        (grant.secrets, grant.requests, grant.registries, grant.ask) = Default::default();
        grant.limits.stack = None;
    } else {
        grant.limits.fuel = None;
    }
    grant
}

pub(super) struct ExecArguments {
    pub code: Code,
    pub on_host: bool,
    pub cwd: Option<PathBuf>,
    env: Vec<(String, String)>,
    pub wait: Option<Duration>,
    pub stdin: Option<String>,
    pub timeout: Option<Duration>,
    pub tty: bool,
}

impl ExecArguments {
    /// Reads the [`EXEC_FIELDS`] and passes over any others.
    pub fn read(fields: &Fields<'_>) -> Result<Self, SandboxError> {
        let arguments = ExecArguments {
            code: Code::read(fields)?,
            on_host: fields.word("where", &["sandbox", "host"], Some("sandbox"))? == "host",
            cwd: fields.text("cwd")?.map(Into::into),
            env: fields
                .read("env", "an object of strings", as_variables)?
                .unwrap_or_default(),
            wait: fields.milliseconds(WAIT_FIELD, 0)?,
            stdin: fields.text("stdin")?.map(Into::into),
            timeout: fields.milliseconds("timeout_ms", 1)?,
            tty: fields.flag("tty")?,
        };
        let lacks = match arguments.code {
            Code::Python(_) if arguments.on_host => "host form",
            Code::Python(_) if arguments.tty => "terminal",
            _ => return Ok(arguments),
        };
        let recovery = "leave that out, or start python3 with the program arm";
        Err(invalid(format!("the python arm has no {lacks}"), recovery))
    }

    /// The command in its directory, with the library's defaults for the rest.
    pub fn command(&self) -> Command {
        let command = match &self.code {
            Code::Program { path, args } => Command::new(path).args(args),
            Code::Python(code) => Command::python(code),
            Code::Shell(text) => Command::shell(text),
        };
        self.cwd.iter().fold(command, Command::current_dir)
    }

    /// The operator's grant as that command gets it.
    pub fn grant(&self, command: &Command, grant: &GrantSet) -> GrantSet {
        let mut grant = grant_for(command.arm, grant).execute(command.get_program());
        if self.tty {
            let defaults = ON_A_TERMINAL.iter();
            let defaults = defaults.map(|(name, value)| (name.into(), Some(value.into())));
            grant.env.splice(..0, defaults);
        }
        (self.env.iter()).fold(grant, |grant, (name, value)| grant.env(name, value))
    }

    pub fn input(&self) -> Result<Input, SandboxError> {
        Ok(match (&self.stdin, self.tty) {
            (text, true) => {
                let keyboard = Keyboard::new()?;
                keyboard.press(text.as_deref().unwrap_or_default().as_bytes())?;
                Input::Terminal(Arc::new(keyboard))
            }
            (Some(text), false) if !text.is_empty() => Input::Bytes(text.as_bytes().into()),
            // Some programs, such as ripgrep, would take even an empty pipe for their input.
            (_, false) => Input::Null,
        })
    }
}

/// Each has a value, so that none of the operator's own can be asked for.
fn as_variables(value: &Value) -> Option<Vec<(String, String)>> {
    let pair = |(name, value): (&String, &Value)| Some((name.clone(), value.as_str()?.into()));
    value.as_object()?.iter().map(pair).collect()
}

pub(super) enum JobArguments {
    Wait {
        handle: String,
        timeout: Option<Duration>,
    },
    Write {
        handle: String,
        text: String,
        timeout: Option<Duration>,
    },
    Kill {
        handle: String,
    },
    List,
}

impl JobArguments {
    fn read(fields: &Fields<'_>) -> Result<Self, SandboxError> {
        let action = fields.word("action", JOB_ACTIONS, None)?;
        let handle = || fields.required_text("handle").map(String::from);
        let timeout = fields.milliseconds("timeout_ms", 0)?;
        if action != "write" && fields.text("text")?.is_some_and(|text| !text.is_empty()) {
            let recovery = "use the action write, or leave `text` out";
            return Err(invalid(format!("{action} takes no `text`"), recovery));
        }
        Ok(match action {
            "wait" => JobArguments::Wait {
                handle: handle()?,
                timeout,
            },
            "write" => JobArguments::Write {
                handle: handle()?,
                text: fields.required_text("text")?.into(),
                timeout,
            },
            "kill" => JobArguments::Kill { handle: handle()? },
            _ => JobArguments::List,
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ChangesAction {
    Diff,
    Apply,
    Discard,
    List,
}

pub(super) struct ChangesArguments {
    pub action: ChangesAction,
    pub draft: Option<String>,
    pub paths: Vec<PathBuf>,
}

impl ChangesArguments {
    fn read(fields: &Fields<'_>) -> Result<Self, SandboxError> {
        Ok(ChangesArguments {
            action: match fields.word("action", CHANGES_ACTIONS, None)? {
                "diff" => ChangesAction::Diff,
                "apply" => ChangesAction::Apply,
                "discard" => ChangesAction::Discard,
                _ => ChangesAction::List,
            },
            draft: fields.text("draft")?.map(Into::into),
            paths: fields.texts("paths")?.into_iter().map(Into::into).collect(),
        })
    }
}
