//! Waiting for a condition, never for a length of time.

use std::time::{Duration, Instant};

/// Only a hang takes this long, even on a loaded machine.
pub const PATIENCE: Duration = Duration::from_secs(60);

#[track_caller]
pub fn eventually(what: &str, condition: impl FnMut() -> bool) {
    assert!(within(PATIENCE, condition), "gave up waiting until {what}");
}

pub fn within(patience: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !condition() {
        if start.elapsed() > patience {
            return false;
        }
        let pause = start.elapsed() / 8;
        std::thread::sleep(pause.clamp(Duration::from_millis(1), Duration::from_millis(100)));
    }
    true
}
