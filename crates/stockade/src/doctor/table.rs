//! A diagnosis, for people.

use std::fmt::{self, Formatter};

use stockade_policy::printable;

use super::diagnosis::{Axis, Diagnosis, Examined, Fate, Verdict};
use super::programs::{self, Checked};

/// The width of an axis's name, with its indent.
const NAME: usize = 16;
const VERDICT: usize = 10;

impl fmt::Display for Diagnosis {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for backend in self.backends.iter().filter(|it| it.available) {
            writeln!(f, "{}", backend.name)?;
            let mut last_fix = None;
            for axis in &backend.guarantees {
                row(f, axis)?;
                if axis.fix.is_some() && axis.fix != last_fix {
                    note(f, NAME + VERDICT, "fix", axis.fix.as_deref().unwrap_or(""))?;
                    last_fix.clone_from(&axis.fix);
                }
            }
            (backend.programs.iter()).try_for_each(|it| program(f, it))?;
            writeln!(f)?;
        }
        for boxed in &self.boxes {
            let plain = self
                .backends
                .iter()
                .find(|it| it.name == boxed.name && it.available);
            plain
                .into_iter()
                .try_for_each(|plain| differences(f, plain, boxed))?;
        }
        for backend in &self.backends {
            if let Some(why) = &backend.why {
                writeln!(f, "{} is not available: {}", backend.name, printable(why))?;
                (backend.fix.iter()).try_for_each(|fix| note(f, 2, "fix", fix))?;
            }
        }
        match &*self.chosen {
            "unavailable" => write!(f, "\nA run with no flags is refused.")?,
            chosen => write!(f, "\nA run with no flags uses {chosen}.")?,
        }
        match self.is_broken() {
            true => write!(f, " A claim is BROKEN: do not rely on it."),
            false => write!(f, " No claim is broken."),
        }
    }
}

/// Where a box fares otherwise than a run.
fn differences(f: &mut Formatter<'_>, plain: &Examined, boxed: &Examined) -> fmt::Result {
    if let Some(why) = &boxed.why {
        return writeln!(f, "{} has no boxes: {}\n", boxed.name, printable(why));
    }
    writeln!(f, "A box on {} holds as a run does, but for:", boxed.name)?;
    for (plain, boxed) in plain.guarantees.iter().zip(&boxed.guarantees) {
        if (plain.verdict, &plain.answer.exceptions) != (boxed.verdict, &boxed.answer.exceptions) {
            row(f, boxed)?;
        }
    }
    writeln!(f)
}

fn row(f: &mut Formatter<'_>, axis: &Axis) -> fmt::Result {
    let verdict = match axis.verdict {
        Verdict::Held => "held",
        Verdict::NotHeld => "not held",
        Verdict::Broken => "BROKEN",
        Verdict::Unproven => "unproven",
    };
    let detail = axis.answer.by.as_ref().or(axis.answer.why.as_ref());
    let detail = printable(detail.map_or("", String::as_str));
    let name = format!("  {}", axis.axis);
    writeln!(f, "{name:<NAME$}{verdict:<VERDICT$}{detail}")?;
    if axis.verdict != Verdict::Held {
        return Ok(());
    }
    for exception in &axis.answer.exceptions {
        let text = format!("{}: {}", exception.subject, exception.why);
        note(f, NAME + VERDICT, "except", &text)?;
    }
    for attempt in &axis.attempts {
        let label = match attempt.result {
            Fate::Excepted => "except",
            Fate::Inconclusive => "not shown",
            Fate::Stopped | Fate::GotThrough => continue,
        };
        let text = format!("{}: {}", attempt.what, attempt.detail);
        note(f, NAME + VERDICT, label, &text)?;
    }
    Ok(())
}

fn program(f: &mut Formatter<'_>, checked: &Checked) -> fmt::Result {
    let verdict = match checked.result {
        programs::Verdict::Works => "works",
        programs::Verdict::Fails => "FAILS",
        programs::Verdict::Inconclusive => "not shown",
    };
    writeln!(
        f,
        "{:<NAME$}{verdict:<VERDICT$}{}",
        "  program", checked.what
    )?;
    if !checked.detail.is_empty() {
        note(f, NAME + VERDICT, "why", &checked.detail)?;
    }
    (checked.fix.iter()).try_for_each(|fix| note(f, NAME + VERDICT, "fix", fix))
}

fn note(f: &mut Formatter<'_>, indent: usize, label: &str, text: &str) -> fmt::Result {
    writeln!(f, "{:indent$}{label}: {}", "", printable(text))
}
