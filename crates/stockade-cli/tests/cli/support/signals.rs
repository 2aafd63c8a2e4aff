//! Gives what the tests start the default action for each signal, however the suite was started.

use std::sync::{Arc, Once};

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTSTP};

/// `nohup`, a shell's `&` and some CI runners leave signals ignored, and a child inherits that. It
/// does not inherit a handler, so one that does nothing takes the place of each.
pub fn stop_passing_on_ignored() {
    static DONE: Once = Once::new();
    DONE.call_once(|| {
        for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTSTP] {
            if stockade_sys::is_ignored(signal) {
                signal_hook::flag::register(signal, Arc::default()).unwrap();
            }
        }
    });
}
