//! `stockade batch`.

mod files;
mod grant;
mod lines;
mod open_files;
mod streaming;

use serde_json::{Value, json};

use crate::support::{Ran, World, eventually};

/// A line that runs `text` in a shell, with `more` fields.
pub fn shell(id: impl Into<Value>, text: &str, more: Value) -> String {
    let mut line = json!({"id": id.into(), "arm": {"shell": {"text": text}}});
    let fields = line.as_object_mut().unwrap();
    fields.extend(more.as_object().unwrap().clone());
    format!("{line}\n")
}

/// The answers, in the order of their lines.
#[track_caller]
pub fn answers(ran: &Ran) -> Vec<Value> {
    let parse = |line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {ran}"));
    let mut answers: Vec<Value> = ran.stdout.lines().map(parse).collect();
    answers.sort_by_key(|answer| answer["line"].as_u64().unwrap());
    answers
}

#[track_caller]
pub fn batch(world: &World, options: &[&str], input: impl Into<Vec<u8>>) -> Vec<Value> {
    let ran = world.stockade(&["batch"]).args(options).feed(input);
    answers(&ran.succeeds())
}

/// The answer to a batch of one shell line.
#[track_caller]
pub fn one(world: &World, options: &[&str], text: &str, more: Value) -> Value {
    let [answer] = batch(world, options, shell(1, text, more))
        .try_into()
        .unwrap();
    answer
}

#[track_caller]
pub fn printed(answer: &Value, stdout: &str) {
    assert!(
        answer["stdout"] == stdout && answer["exit_code"] == 0,
        "wanted {stdout:?}: {answer:#}"
    );
}

/// `cause` is part of the refusal's subject.
#[track_caller]
pub fn refused(answer: &Value, code: &str, cause: &str) {
    let error = &answer["error"];
    let says = |field: &str, text| {
        error[field]
            .as_str()
            .is_some_and(|said| said.contains(text))
    };
    let is_complete = error["code"] == code && says("subject", cause) && says("recovery", " ");
    assert!(
        is_complete && answer.get("status").is_none(),
        "wanted {code}, {cause:?}: {answer:#}"
    );
}

#[track_caller]
fn leaves_no_copy(world: &World) {
    let runs = format!("{}/stockade/runs", world.state);
    eventually("the copies go", || {
        std::fs::read_dir(&runs).unwrap().count() == 0
    });
}
