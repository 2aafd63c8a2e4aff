//! Passes the signals that Stockade gets on to the command.

use std::io::{self, IsTerminal};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2, SIGWINCH};
use stockade::{Cancellation, SandboxError};

const ENDING: [i32; 4] = [SIGTERM, SIGINT, SIGHUP, SIGQUIT];
const OTHERS: [i32; 4] = [SIGWINCH, SIGTSTP, SIGUSR1, SIGUSR2];

/// How long the command has to clean up.
const GRACE: Duration = Duration::from_secs(2);
/// How long Stockade then has to keep the draft and report.
const LAST_RESORT: Duration = Duration::from_secs(15);
/// The same when no command was running, so that there is nothing to keep.
const LAST_RESORT_IN_SET_UP: Duration = Duration::from_millis(500);

/// How long a signal that ends nothing waits for a command to take it.
const LATEST: Duration = Duration::from_secs(2);

/// How long a subcommand that runs many commands has to clean up after a signal.
const CLEAN_UP: Duration = Duration::from_secs(30);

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
                let mut interrupts = Interrupts::default();
                for signal in &mut incoming {
                    let is_ending = ENDING.contains(&signal);
                    let is_gentle = signal == SIGINT && interrupts.is_first_from_a_person();
                    // This is set before the signal can end the command.
                    let is_first = is_ending && !is_gentle && ending.set(signal).is_ok();
                    let delivered = run.signal(signal);
                    if is_first || (is_gentle && !delivered && ending.set(signal).is_ok()) {
                        let run = run.clone();
                        thread::spawn(move || insist(&run, signal, delivered));
                    } else if !is_ending && !delivered {
                        let run = run.clone();
                        let _ = thread::Builder::new().spawn(move || deliver_late(&run, signal));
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

/// Tells `listener` the first signal that asks Stockade to end, and passes none on.
pub fn on_ending(listener: impl FnOnce(i32) + Send + 'static) -> io::Result<()> {
    let ending = [SIGTERM, SIGINT, SIGHUP].into_iter();
    let heeded = ending.filter(|&signal| !stockade_sys::is_ignored(signal));
    let mut signals = signal_hook::iterator::Signals::new(heeded)?;
    let listen = move || {
        if let Some(signal) = signals.forever().next() {
            listener(signal);
            // The next run clears whatever a clean-up that is stuck leaves.
            thread::sleep(CLEAN_UP);
            signal_hook::low_level::exit(128 + signal);
        }
    };
    thread::Builder::new().spawn(listen).map(drop)
}

/// When Ctrl-C was last pressed.
#[derive(Default)]
struct Interrupts(Option<Instant>);

impl Interrupts {
    /// At a terminal one Ctrl-C is the command's own business, as a REPL needs. Two in a row end it.
    fn is_first_from_a_person(&mut self) -> bool {
        let earlier = self.0.replace(Instant::now());
        let at_terminal = io::stdin().is_terminal() || io::stderr().is_terminal();
        at_terminal && earlier.is_none_or(|earlier| earlier.elapsed() > GRACE)
    }
}

/// A command starts a moment before it can be signalled.
fn deliver_late(run: &Cancellation, signal: i32) {
    let began = Instant::now();
    while !run.signal(signal) && began.elapsed() < LATEST {
        thread::sleep(Duration::from_millis(5));
    }
}

fn insist(run: &Cancellation, signal: i32, delivered: bool) {
    if delivered {
        thread::sleep(GRACE);
    }
    run.cancel();
    // Its own standard error may be blocked. The next command keeps or clears what is left.
    thread::sleep(match delivered {
        true => LAST_RESORT,
        false => LAST_RESORT_IN_SET_UP,
    });
    signal_hook::low_level::exit(128 + signal);
}
