//! Passes the signals that Stockade gets on to the command.

use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2, SIGWINCH};
use stockade::{Cancellation, SandboxError};

const ENDING: [i32; 4] = [SIGTERM, SIGINT, SIGHUP, SIGQUIT];
const OTHERS: [i32; 4] = [SIGWINCH, SIGTSTP, SIGUSR1, SIGUSR2];

/// How long the command has to clean up, and then how long Stockade has.
const GRACE: Duration = Duration::from_secs(2);

pub struct Signals {
    pub cancellation: Cancellation,
    ending: Arc<OnceLock<i32>>,
}

impl Signals {
    pub fn forward() -> Result<Signals, SandboxError> {
        let signals = Signals {
            cancellation: Cancellation::new(),
            ending: Arc::default(),
        };
        let (run, ending) = (signals.cancellation.clone(), signals.ending.clone());
        // One that `nohup` or a shell has set to be ignored stays so.
        let wanted = ENDING
            .into_iter()
            .chain(OTHERS)
            .filter(|&signal| !stockade_sys::is_ignored(signal));
        let started = signal_hook::iterator::Signals::new(wanted).and_then(|mut incoming| {
            thread::Builder::new().spawn(move || {
                for signal in &mut incoming {
                    let is_first_ending = ENDING.contains(&signal) && ending.set(signal).is_ok();
                    let delivered = run.signal(signal);
                    if is_first_ending {
                        let run = run.clone();
                        thread::spawn(move || insist(&run, signal, delivered));
                    }
                }
            })
        });
        started.map(|_| signals).map_err(|error| {
            let recovery = "raise the limit on open files or threads";
            SandboxError::setup("listen for signals", error.to_string(), recovery)
        })
    }

    /// The first signal that asked Stockade to end.
    pub fn ending(&self) -> Option<i32> {
        self.ending.get().copied()
    }
}

fn insist(run: &Cancellation, signal: i32, delivered: bool) {
    if delivered {
        thread::sleep(GRACE);
    }
    run.cancel();
    // Stockade may be stuck behind a reader that has stopped. The next run clears what is left.
    thread::sleep(GRACE);
    signal_hook::low_level::exit(128 + signal);
}
