//! A test may skip on a machine that lacks something, and says so. In CI a skip is a failure.

use std::io::Write;
use std::path::Path;

use super::world::SYSTEM_PATH;

const PREFIX: &str = "skipped: ";

pub fn forbidden() -> bool {
    std::env::var("CI").is_ok_and(|value| value == "true")
}

/// Use as `return skip("needs ...")`.
#[track_caller]
pub fn skip(why: &str) {
    assert!(!forbidden(), "CI does not skip: {why}");
    let thread = std::thread::current();
    say(&format!("{why} ({})", thread.name().unwrap_or("a test")));
}

/// Whether every program is on the scratch world's `PATH`. Skips if one is not.
#[track_caller]
pub fn installed(programs: &[&str]) -> bool {
    let found = |program: &str| {
        let mut dirs = SYSTEM_PATH.split(':');
        dirs.any(|dir| Path::new(dir).join(program).exists())
    };
    let missing = programs.iter().find(|program| !found(program));
    if let Some(program) = missing {
        skip(&format!("{program} is not installed in {SYSTEM_PATH}"));
    }
    missing.is_none()
}

/// Passes on the skips that a restarted test printed.
pub fn repeat_from(log: &str) {
    for (_, why) in log.lines().filter_map(|line| line.split_once(PREFIX)) {
        say(why);
    }
}

fn say(why: &str) {
    // The test runner hides what `eprintln!` prints in a passing test.
    let line = format!("{PREFIX}{why}\n");
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}
