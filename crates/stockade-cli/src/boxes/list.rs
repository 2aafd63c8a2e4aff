//! `stockade ps`.

use std::io::{self, Write};
use std::time::Duration;

use stockade::{BoxHandle, BoxInfo, Question, SandboxError};
use stockade_policy::{SCHEMA, printable};

use crate::asking::how_to_allow;
use crate::drafts::format_age;
use crate::report::{self, say};
use crate::shell;

pub fn run(as_json: bool) -> Result<(), SandboxError> {
    let mut boxes = Vec::new();
    for found in BoxHandle::list()? {
        boxes.extend(found.inspect_err(|error| say(&error.to_string())));
    }
    boxes.sort_by(|a, b| (&a.workspace, &a.name).cmp(&(&b.workspace, &b.name)));
    let questions = Question::waiting()?;
    if as_json {
        return report::json(
            &serde_json::json!({"schema": SCHEMA, "boxes": boxes, "questions": questions}),
        );
    }
    if boxes.is_empty() && questions.is_empty() {
        say(if shell::is_inside() {
            shell::OUTSIDE
        } else {
            "no box is up"
        });
        return Ok(());
    }
    report::print(|out| {
        (!boxes.is_empty())
            .then(|| write_table(out, &boxes))
            .transpose()?;
        questions.iter().try_for_each(|it| {
            let Question { name, workspace, destination, seconds_left, .. } = it;
            let line = format!(
                "{name} in {workspace} waits {seconds_left} s more to reach {destination}; there, `{}` allows it",
                how_to_allow(it)
            );
            writeln!(out, "{}", printable(&line))
        })
    })
}

fn write_table(out: &mut dyn Write, boxes: &[BoxInfo]) -> io::Result<()> {
    let width = boxes
        .iter()
        .map(|it| it.name.chars().count())
        .fold("BOX".len(), usize::max);
    let mut row = |name: &str, pid: &str, age: &str, state: &str, rest: &str| {
        writeln!(
            out,
            "{name:width$}  {pid:>7}  {age:>4}  {state:10}  {}",
            printable(rest.trim_end())
        )
    };
    row("BOX", "PID", "UP", "RUNNING", "WORKSPACE")?;
    for info in boxes {
        let state = match info.commands {
            0 if info.is_busy => "background".into(),
            0 => "nothing".into(),
            1 => "1 command".into(),
            count => format!("{count} commands"),
        };
        let age = format_age(Duration::from_secs(info.age_seconds));
        let rest = format!("{}  {}", info.workspace, info.options.join(" "));
        row(&info.name, &info.pid.to_string(), &age, &state, &rest)?;
    }
    Ok(())
}
