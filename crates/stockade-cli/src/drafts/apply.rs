//! `stockade apply`.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use signal_hook::consts::{SIGINT, SIGTERM};
use stockade::{ApplyOptions, ApplyProgress};
use stockade_policy::SandboxError;

use super::{Workspace, from_current_directory, print, say};
use crate::report;

/// Shorter work shows no progress.
const PATIENCE: Duration = Duration::from_millis(300);

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// A draft's name or id [default: your configured box, else the newest unnamed draft]
    draft: Option<String>,
    /// Apply only these paths, and leave the rest in the draft
    #[arg(last = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Overwrite real files that have changed since the run began
    #[arg(long)]
    force: bool,
    /// Also apply files that git ignores
    #[arg(long)]
    include_ignored: bool,
    /// Also apply files that the host would run or trust, such as git hooks and editor settings
    #[arg(long)]
    include_sensitive: bool,
    /// Show each file's diff, and ask whether to apply it
    #[arg(long, short, conflicts_with = "json")]
    interactive: bool,
    /// Print what was applied and left out as JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    workspace: Workspace,
}

pub fn run(arguments: Arguments) -> Result<(), SandboxError> {
    let mut options = ApplyOptions::new();
    options.draft = arguments.workspace.or_the_box(arguments.draft)?;
    options.paths = from_current_directory(&arguments.paths)?;
    options.force = arguments.force;
    options.include_ignored = arguments.include_ignored;
    options.include_sensitive = arguments.include_sensitive;

    let drafts = arguments.workspace.drafts()?;
    if arguments.interactive && !super::interactive::choose(&drafts, &mut options)? {
        say("nothing was chosen, and the draft is as it was");
        return Ok(());
    }
    let applied = drafts.apply_with_progress(&options, observer())?;
    if arguments.json {
        return report::json(&applied);
    }
    applied.changes.notes.iter().for_each(say);
    print(|out| writeln!(out, "{applied}"))?;
    applied.left_out.iter().for_each(say);
    Ok(())
}

/// Draws a bar on a terminal, and lets Ctrl-C end the apply cleanly.
fn observer() -> impl FnMut(ApplyProgress) -> ControlFlow<()> {
    let interrupted = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        // A second signal ends the process at once, and leaves the rest to the journal.
        let _ = signal_hook::flag::register_conditional_default(signal, interrupted.clone());
        let _ = signal_hook::flag::register(signal, interrupted.clone());
    }
    let (started, mut bar) = (Instant::now(), None);
    move |progress| {
        if started.elapsed() > PATIENCE {
            bar.get_or_insert_with(|| new_bar(progress.total))
                .set_position(progress.done);
        }
        match interrupted.load(Ordering::Relaxed) {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        }
    }
}

fn new_bar(total: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("applying {wide_bar} {human_pos}/{human_len}");
    ProgressBar::new(total)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_finish(ProgressFinish::AndClear)
}
