//! The answers on standard output, and the progress on standard error.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use stockade::{BatchAnswer, Guarantee};
use stockade_policy::summary::{HELD_BY_HISTORY, Lapses};

use super::input::Line;
use crate::options::Options;
use crate::report::{json_line, not_held, say};

const WITH_LENGTH: &str = "{wide_bar} {percent}% {msg} ({elapsed}, {eta} left)";
const WITHOUT_LENGTH: &str = "{spinner} {msg} ({elapsed})";

pub struct Output {
    bar: Option<ProgressBar>,
    /// Whether the bar has to make way for each answer.
    shares_a_screen: bool,
    is_quiet: bool,
    waived: Vec<Guarantee>,
    answered: u64,
    refused: u64,
    /// The earliest line that was refused, and why.
    first_refusal: Option<(u64, String)>,
    lapses: Lapses,
    /// The first warning that git can show what is hidden.
    history: Option<String>,
}

#[derive(Serialize)]
struct Numbered<'a> {
    line: u64,
    #[serde(flatten)]
    answer: &'a BatchAnswer,
}

impl Output {
    /// `length` is that of the input, if it is known.
    pub fn new(length: Option<u64>, options: &Options) -> Output {
        let is_typed = length.is_none() && io::stdin().is_terminal();
        let is_shown = !options.quiet && !is_typed && io::stderr().is_terminal();
        Output {
            bar: is_shown.then(|| new_bar(length)),
            shares_a_screen: io::stdout().is_terminal(),
            is_quiet: options.quiet,
            waived: options.waive.concat(),
            answered: 0,
            refused: 0,
            first_refusal: None,
            lapses: Lapses::default(),
            history: None,
        }
    }

    pub fn write(&mut self, line: &Line, answer: &BatchAnswer) -> io::Result<()> {
        let text = json_line(&Numbered {
            line: line.number,
            answer,
        })?;
        let write = || {
            io::stdout()
                .write_all(&text)
                .and_then(|()| io::stdout().flush())
        };
        match &self.bar {
            Some(bar) if self.shares_a_screen => bar.suspend(write)?,
            _ => write()?,
        }
        self.count(line.number, answer);
        if let Some(bar) = &self.bar {
            bar.set_message(format!(
                "{} answered, {} refused",
                self.answered, self.refused
            ));
            bar.inc(line.length);
        }
        Ok(())
    }

    fn count(&mut self, number: u64, answer: &BatchAnswer) {
        self.answered += 1;
        match &answer.result {
            Ok(outcome) => {
                (self.lapses).add(&outcome.guarantees, |axis| self.waived.contains(&axis));
                let mut notes = outcome.notes.iter();
                let history = notes.find(|it| it.starts_with(HELD_BY_HISTORY));
                self.history = self.history.take().or_else(|| history.cloned());
            }
            Err(error) => {
                self.refused += 1;
                if (self.first_refusal.as_ref()).is_none_or(|(first, _)| number < *first) {
                    self.first_refusal = Some((number, error.to_string()));
                }
            }
        }
    }

    /// Clears the bar, and speaks only of what was refused, did not hold or was left undone.
    pub fn finish(&self, was_interrupted: bool) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
        if self.is_quiet {
            return;
        }
        (not_held(&self.lapses).iter().chain(&self.history)).for_each(|line| say(line));
        let (answered, refused) = (self.answered, self.refused);
        if let Some((number, why)) = &self.first_refusal {
            say(&format!(
                "refused {refused} of {answered} lines; the first is line {number}: {why}"
            ));
        }
        if was_interrupted {
            say(&format!(
                "interrupted after {answered} lines; any others did not run"
            ));
        }
    }
}

fn new_bar(length: Option<u64>) -> ProgressBar {
    let (bar, template) = match length {
        Some(length) => (ProgressBar::new(length), WITH_LENGTH),
        None => (ProgressBar::new_spinner(), WITHOUT_LENGTH),
    };
    let style = ProgressStyle::with_template(template);
    bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
    bar.set_message("0 answered");
    bar.enable_steady_tick(Duration::from_millis(200));
    bar
}
