//! Turns Ctrl-C and Ctrl-Break into the end of a run. The command has a console of its own, which
//! they do not reach.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use signal_hook::consts::{SIGBREAK, SIGINT};
use stockade::{Cancellation, SandboxError};

const CHECK_EVERY: Duration = Duration::from_millis(50);
/// How long Stockade has to keep its drafts and report. The next run clears what is left.
const CLEAN_UP: Duration = Duration::from_secs(30);

pub struct Signals {
    pub cancellation: Cancellation,
    ending: Arc<OnceLock<i32>>,
}

impl Signals {
    pub fn forward() -> Result<Signals, SandboxError> {
        let (cancellation, ending) = (Cancellation::new(), Arc::new(OnceLock::new()));
        let (run, first) = (cancellation.clone(), ending.clone());
        let listening = on_ending(move |signal| {
            let _ = first.set(signal);
            run.cancel();
        });
        let failed = |error: io::Error| {
            SandboxError::setup("listen for Ctrl-C", error.to_string(), "try again")
        };
        listening.map_err(failed)?;
        Ok(Signals {
            cancellation,
            ending,
        })
    }

    /// The first signal that asked Stockade to end.
    pub fn ending(&self) -> Option<i32> {
        self.ending.get().copied()
    }
}

/// Tells `listener` when Stockade is first asked to end.
pub fn on_ending(listener: impl FnOnce(i32) + Send + 'static) -> io::Result<()> {
    let is_asked = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGBREAK] {
        signal_hook::flag::register(signal, is_asked.clone())?;
    }
    let listen = move || {
        while !is_asked.load(Ordering::Relaxed) {
            thread::sleep(CHECK_EVERY);
        }
        listener(SIGINT);
        thread::sleep(CLEAN_UP);
        std::process::exit(128 + SIGINT);
    };
    thread::Builder::new().spawn(listen).map(drop)
}
