//! A `sleep` that can be recognised from outside the sandbox, to see whether it survives.

use std::fmt;
use std::fs;
use std::sync::atomic::{AtomicU32, Ordering};

use rustix::process::{Pid, Signal, kill_process};

use super::eventually;

/// Displays as a shell command. Dropping it ends every process that runs that command.
pub struct Sleeper {
    /// Longer than a test waits, and unique on the machine.
    pub seconds: String,
}

impl Sleeper {
    pub fn new() -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let (pid, count) = (std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        let seconds = format!("300.570{pid:08}{count:04}");
        Self { seconds }
    }

    /// Their ids on the host.
    pub fn alive(&self) -> Vec<u32> {
        let wanted = format!("sleep\0{}\0", self.seconds).into_bytes();
        let entries = fs::read_dir("/proc").unwrap().flatten();
        entries
            .filter(|entry| fs::read(entry.path().join("cmdline")).is_ok_and(|is| is == wanted))
            .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
            .collect()
    }

    /// Waits until `count` of them run, and returns one's id.
    #[track_caller]
    pub fn started(&self, count: usize) -> u32 {
        eventually("the sleepers start", || self.alive().len() >= count);
        self.alive()[0]
    }

    #[track_caller]
    pub fn is_gone(&self) {
        assert_eq!(self.alive(), [0; 0], "these processes survived");
    }
}

impl fmt::Display for Sleeper {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sleep {}", self.seconds)
    }
}

impl Drop for Sleeper {
    fn drop(&mut self) {
        for pid in self.alive() {
            let _ = kill_process(Pid::from_raw(pid as i32).unwrap(), Signal::KILL);
        }
    }
}
