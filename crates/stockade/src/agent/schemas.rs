//! The tools' input and output schemas.
//!
//! They use no `oneOf` and no references, which the tool formats of several models reject.

use serde_json::{Value, json};
use stockade_policy::DEFAULT_TIMEOUT;

use super::arguments::{CHANGES_ACTIONS, JOB_ACTIONS, USUAL_WAIT};
use super::settings::Settings;

fn closed(properties: Value, required: &[&str]) -> Value {
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

fn described(mut schema: Value, description: &str) -> Value {
    schema["description"] = description.into();
    schema
}

fn field(kind: &str, description: &str) -> Value {
    json!({"type": kind, "description": description})
}

fn list_of(kind: &str, description: &str) -> Value {
    json!({"type": "array", "items": {"type": kind}, "description": description})
}

fn one_of(words: &[&str], description: &str) -> Value {
    json!({"type": "string", "enum": words, "description": description})
}

pub(super) fn exec_input(settings: &Settings) -> Value {
    let (places, about_places): (&[&str], _) = match settings.allow_host {
        true => (
            &["sandbox", "host"],
            "Default: sandbox. Nothing confines a command on the host.",
        ),
        false => (&["sandbox"], "The operator allows only the sandbox."),
    };
    let limit = match settings.longest_run {
        Some(limit) => format!("Default and most: {}.", limit.as_millis()),
        None => format!(
            "Default: {}. Give a server more.",
            DEFAULT_TIMEOUT.as_millis()
        ),
    };
    let properties = json!({
        "arm": arm(),
        "where": one_of(places, about_places),
        "cwd": field("string", "Where to start: absolute, or relative to the workspace. Default: the top of the workspace."),
        "env": {"type": "object", "additionalProperties": {"type": "string"}, "description": "Variables to set for this command."},
        "wait_ms": {"type": "integer", "minimum": 0, "description": format!("How long this call waits before it answers with a handle. Default: {}. Give a server 0, or the time that it takes to start.", settings.background_after.as_millis())},
        "stdin": field("string", "The whole of standard input. With tty, it is typed and the input stays open."),
        "timeout_ms": {"type": "integer", "minimum": 1, "description": format!("When to kill the command, in the background too; not how long this call waits. {limit}")},
        "tty": field("boolean", "Run on a terminal, so that you can answer prompts with the job tool. All output then comes as stdout."),
    });
    closed(properties, &["arm"])
}

fn arm() -> Value {
    let program = json!({
        "path": field("string", "A name on PATH, or a path. No arguments here."),
        "args": list_of("string", "Each is passed as it is: no quoting, globs or variables."),
    });
    let python = json!({"code": field("string", "A short script that uses only the standard library. Print what you want to see.")});
    let shell =
        json!({"text": field("string", "The line or script, handed to the shell unchanged.")});
    let arms = json!({
        "program": described(closed(program, &["path"]), "One program, with no shell."),
        "python": described(closed(python, &["code"]), "For reading, editing and computing over files. It runs in a separate interpreter with no packages, subprocesses, threads or network; for the project's own Python, use program or shell."),
        "shell": described(closed(shell, &["text"]), "For pipes, redirection and globs."),
    });
    json!({
        "type": "object",
        "description": "What to run: exactly one of program, python and shell.",
        "properties": arms,
        "minProperties": 1,
        "maxProperties": 1,
        "additionalProperties": false,
    })
}

pub(super) fn job_input() -> Value {
    let about_timeout = format!(
        "How long to wait for the end; the job goes on afterwards. Default: {} for wait, and until the output pauses for write. 0 looks without waiting.",
        USUAL_WAIT.as_millis()
    );
    let properties = json!({
        "action": one_of(JOB_ACTIONS, "What to do."),
        "handle": field("string", "The job, as exec named it. Not for list."),
        "text": field("string", r"For write: the keys to type. End a line with \n; \u0003 is Ctrl-C and \u0004 is Ctrl-D."),
        "timeout_ms": {"type": "integer", "minimum": 0, "description": about_timeout},
    });
    closed(properties, &["action"])
}

pub(super) fn changes_input(settings: &Settings) -> Value {
    let mut actions = CHANGES_ACTIONS.to_vec();
    actions.retain(|action| settings.allow_apply || *action != "apply");
    let properties = json!({
        "action": one_of(&actions, "What to do."),
        "draft": field("string", "The draft that a result named. Default: your newest."),
        "paths": list_of("string", "Only these files or directories, relative to the workspace."),
    });
    closed(properties, &["action"])
}

/// Results gain fields and a refusal has few, so nothing is closed and little is required.
fn output(mut properties: Value) -> Value {
    let text = json!({"type": "string"});
    properties["schema"] = field("integer", "The version of this shape.");
    properties["error"] = json!({
        "type": "object",
        "description": "Only when the call was refused or failed.",
        "properties": {"code": text, "action": text, "subject": text, "recovery": text},
        "required": ["code", "action", "subject", "recovery"],
    });
    properties["notes"] = list_of("string", "What to know or do next.");
    properties["background"] = list_of(
        "object",
        "The results of your jobs that have ended since your last call, each given once.",
    );
    json!({"type": "object", "properties": properties, "required": ["schema"]})
}

pub(super) fn exec_output() -> Value {
    output(json!({
        "arm": field("string", "program, python or shell."),
        "backend": field("string", "What confined it, or host."),
        "status": field("string", "Such as exited, signalled, timed_out, out_of_memory, cancelled or backgrounded."),
        "exit_code": field("integer", "With exited."),
        "signal": field("integer", "With signalled."),
        "handle": field("string", "For a command that went to the background: its name for the job tool."),
        "what": field("string", "With handle: the command."),
        "stdout": field("string", "Output that no earlier result held: its head and tail, without terminal escapes."),
        "stderr": field("string", "The same for standard error."),
        "truncated": field("object", "The bytes left out of the middle of stdout and of stderr."),
        "interpreter": field("string", "For the shell arm: the shell's name."),
        "failure_class": {"type": ["string", "null"], "description": "For the shell arm: command_not_found, syntax or encoding, where one fits."},
        "usage": field("object", "wall_ms, cpu_ms, peak_memory_bytes and peak_rss_bytes; null if not measured."),
        "guarantees": field("object", "For each axis, whether it held, and how or why not."),
        "statement": field("string", "The guarantees as one sentence."),
        "env": list_of("string", "The names of its variables."),
        "changes": field("object", "What it wrote to the workspace's copy, and the draft that holds it."),
        "applied": field("object", "What then reached the real tree, where each command's changes are applied."),
        "denials": list_of("object", "What the sandbox stopped, and what the user could allow."),
        "secrets": list_of("object", "The secrets that it could use, by name and destination."),
        "allowed": list_of("string", "The destinations that the user has allowed beyond the grant."),
        "destinations": list_of("string", "The granted destinations that were connected to."),
    }))
}

pub(super) fn job_output() -> Value {
    let mut schema = exec_output();
    schema["properties"]["jobs"] =
        list_of("object", "For list: handle, what, status, tty and wall_ms.");
    schema
}

pub(super) fn changes_output() -> Value {
    output(json!({
        "draft": field("string", "The draft's name or id."),
        "added": field("integer", "How many entries are new."),
        "modified": field("integer", "How many differ."),
        "deleted": field("integer", "How many are gone."),
        "paths": list_of("object", "The first 100 changes, each with path and kind."),
        "diff": field("string", "For diff: the changes as a unified diff."),
        "diff_truncated": field("integer", "The bytes left out of its middle."),
        "folded": list_of("object", "For diff: ignored files and git's internals, counted instead of shown."),
        "git": list_of("object", "For diff: each repository's new commits, and its refs and settings that changed."),
        "unreadable": list_of("string", "For diff: changed files that cannot be read, so have no hunks."),
        "sensitive": list_of("string", "For diff: paths that only the user can apply."),
        "conflicts": list_of("string", "For diff: paths that have changed in the real tree too."),
        "left_out": list_of("object", "For apply: what stays in the draft, and why."),
        "discarded": field("boolean", "For discard."),
        "drafts": list_of("object", "For list."),
    }))
}
