//! `Unconfined` confines nothing, claims nothing, and refuses what it would have to enforce.

use std::time::Duration;

use stockade::{Command, Sandbox, SandboxError, Status, Unconfined};

use super::{grant, sh};
use crate::support::{SECRET, Sleeper, World};

for_each_user_in_process!(unconfined_sets_the_directory_and_clears_the_environment);
fn unconfined_sets_the_directory_and_clears_the_environment(world: &World) {
    let elsewhere = grant(world).workspace(&world.outside);
    let command = sh("pwd; echo ${DECOY-cleared}; cat").stdin("in");
    let outcome = Unconfined.run(&command, &elsewhere).unwrap();
    assert_eq!(
        outcome.stdout_text(),
        format!("{}\ncleared\nin", world.outside)
    );
    assert_eq!(std::env::var("DECOY").unwrap(), SECRET);
}

for_each_user_in_process!(unconfined_holds_no_axis);
fn unconfined_holds_no_axis(world: &World) {
    let outcome = Unconfined.run(&sh("touch real"), &grant(world)).unwrap();
    assert!(world.exists("real"));
    assert!(outcome.guarantees.iter().all(|(_, answer)| !answer.held));
    assert!(outcome.statement().contains("guarantees nothing"));
}

for_each_user_in_process!(unconfined_enforces_a_time_limit);
fn unconfined_enforces_a_time_limit(world: &World) {
    // The daemon keeps the output open, and must not keep the run waiting.
    let sleeper = Sleeper::new();
    let command = sh(&format!("setsid {sleeper} & exec {sleeper}"));
    let command = command.timeout(Duration::from_millis(300));
    let outcome = Unconfined.run(&command, &grant(world)).unwrap();
    assert_eq!(outcome.status, Status::TimedOut);
}

for_each_user_in_process!(unconfined_refuses_anything_beyond_a_workspace_grant);
fn unconfined_refuses_anything_beyond_a_workspace_grant(world: &World) {
    let (sandbox, command) = (Unconfined, sh("touch ran"));
    for beyond in [
        grant(world).read(&world.outside),
        grant(world).write(&world.outside),
        grant(world).hide("file"),
        grant(world).read_only(),
        grant(world).network("example.invalid"),
        grant(world).pass_env("DECOY"),
        grant(world).memory(1 << 30),
        grant(world).cpus(1.0),
        grant(world).pids(100),
    ] {
        let error = sandbox.run(&command, &beyond).unwrap_err();
        assert!(
            matches!(error, SandboxError::Unenforceable(_)),
            "{beyond:?}"
        );
    }
    let ungranted = sandbox.run(&Command::new("touch").arg("ran"), &grant(world));
    assert_eq!(ungranted.unwrap_err().code(), "E_SANDBOX_DENIED");
    assert!(!world.exists("ran"));
    sandbox.run(&command, &grant(world)).unwrap();
    assert!(world.exists("ran"));
}
