//! Follows a run's recoveries once, after which the command must succeed.

use serde_json::json;

use super::recovery_args;
use crate::support::{Invocation, Ran, World};

pub const BACKENDS: [[&str; 2]; 2] = [
    ["--backend", "linux_namespaces"],
    ["--backend", "linux_landlock"],
];

/// The flags that were advised, and the run that had them.
pub struct Followed {
    pub flags: Vec<String>,
    pub ran: Ran,
}

/// `start` makes the same command under any further options.
#[track_caller]
pub fn follow_with(start: impl Fn(&[&str]) -> Invocation) -> Followed {
    let refused = start(&["--json"]).slow().run();
    let mut recoveries = recovery_args(&refused.json());
    assert!(!recoveries.is_empty(), "no denial: {refused}");
    assert!(!recoveries.iter().any(Vec::is_empty), "no flag: {refused}");
    recoveries.dedup();
    let flags = recoveries.concat();
    let again: Vec<&str> = flags.iter().map(String::as_str).collect();
    let ran = start(&[&["--json"], &again[..]].concat()).slow().run();
    assert_eq!(ran.json()["denials"], json!([]), "{ran}");
    let ran = ran.succeeds();
    Followed { flags, ran }
}

/// For a line under `stockade sh`.
#[track_caller]
pub fn follow(world: &World, options: &[&str], line: &str) -> Followed {
    follow_with(|more| {
        world
            .stockade(&["sh"])
            .args(options)
            .args(more)
            .args([line])
    })
}

/// On each backend, `line` is advised exactly `flags`, and then prints `stdout`.
#[track_caller]
pub fn follow_on_both(world: &World, line: &str, flags: &[&str], stdout: &str) {
    for backend in BACKENDS {
        follow(world, &backend, line).advised(flags).printed(stdout);
    }
}

/// A program that cannot start is a refusal, whose recovery is text for a shell.
#[track_caller]
pub fn follow_refusal(world: &World, options: &[&str], program: &str) -> Ran {
    let refused = world.run(&[options, &["--json"]].concat(), &[program]);
    let refusal = refused.exits(127).json();
    let recovery = refusal["error"]["recovery"].as_str().unwrap();
    let flags = recovery.strip_prefix("add ").expect(recovery);
    let options = options.join(" ");
    world.host(&format!("$STOCKADE run {options} {flags} -- '{program}'"))
}

impl Followed {
    #[track_caller]
    pub fn advised(self, flags: &[&str]) -> Self {
        assert_eq!(self.flags, flags, "{}", self.ran);
        self
    }

    #[track_caller]
    pub fn printed(self, stdout: &str) -> Self {
        assert_eq!(self.ran.json()["stdout"], stdout, "{}", self.ran);
        self
    }
}
