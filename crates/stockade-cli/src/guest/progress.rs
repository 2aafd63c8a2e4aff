//! Shows the wait before a guest's first run.

use std::io::{IsTerminal, stderr};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use stockade::Command;
use stockade_policy::printable;

use crate::options::Options;
use crate::report::say;

/// A spinner on a terminal, and elsewhere a line for each step.
pub fn shown(command: Command, options: &Options) -> Command {
    if options.quiet {
        return command;
    }
    let spinner = Mutex::new(None);
    command.on_progress(move |step| {
        let mut spinner = spinner.lock().unwrap_or_else(PoisonError::into_inner);
        match step {
            Some(step) if !stderr().is_terminal() => say(step),
            Some(step) => match &*spinner {
                None => *spinner = Some(new_spinner(printable(step).to_string())),
                Some(spinner) => spinner.set_message(format!(": {}", printable(step))),
            },
            None => drop(spinner.take()),
        }
    })
}

/// It clears its line when it is dropped.
fn new_spinner(task: String) -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} stockade: {prefix}{msg} ({elapsed})");
    let spinner = ProgressBar::new_spinner().with_prefix(task);
    spinner.set_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
    spinner.enable_steady_tick(Duration::from_millis(100));
    spinner
}
