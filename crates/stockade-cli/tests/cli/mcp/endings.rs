//! However a call or the server ends, its commands and their copies go too.

use std::fs;

use rustix::process::Signal;
use serde_json::json;

use super::client::{Client, shell};
use crate::support::{Sleeper, World, cgroups, eventually};

fn runs(world: &World) -> usize {
    fs::read_dir(format!("{}/stockade/runs", world.state))
        .unwrap()
        .count()
}

#[track_caller]
pub fn assert_no_copy_is_left(world: &World) {
    eventually("every copy is freed", || runs(world) == 0);
    let listed = world.stockade(&["drafts", "--json"]).run().json();
    assert_eq!(listed["drafts"], json!([]));
}

for_each_user!(cancelling_exec_ends_its_command);
fn cancelling_exec_ends_its_command(world: &World) {
    let (mut client, sleeper) = (Client::start(world, &[]), Sleeper::new());
    let id = client.begin("exec", shell(&format!("touch made; {sleeper}")));
    sleeper.started(1);
    eventually("the server's probe has gone", || runs(world) == 1);
    client.notify("notifications/cancelled", json!({"requestId": id}));
    eventually("the copy is freed", || runs(world) == 0);
    sleeper.is_gone();
    assert_no_copy_is_left(world);
    assert!(client.sh("echo next").prints("next\n")["background"].is_null());
}

for_each_user!(cancelling_a_wait_loses_neither_the_job_nor_its_output);
fn cancelling_a_wait_loses_neither_the_job_nor_its_output(world: &World) {
    let (mut client, sleeper) = (
        Client::hasty(world, &["--write", &world.outside]),
        Sleeper::new(),
    );
    let go = world.in_outside("go");
    let line = format!("echo up; until test -e {go}; do sleep 0.02; done; echo news; {sleeper}");
    let job = client.background(shell(&line), "up\n");
    let id = client.begin(
        "job",
        json!({"action": "wait", "handle": job, "timeout_ms": 300_000}),
    );
    world.write(&go, "");
    sleeper.started(1);
    client.notify("notifications/cancelled", json!({"requestId": id}));
    assert_eq!(client.read_until(&job, "", "news\n"), "news\n");
    assert_eq!(sleeper.alive().len(), 1);
}

for_each_user!(the_servers_end_is_the_end_of_its_jobs);
fn the_servers_end_is_the_end_of_its_jobs(world: &World) {
    for signal in [None, Some(Signal::TERM), Some(Signal::KILL)] {
        let (mut client, sleeper) = (Client::hasty(world, &[]), Sleeper::new());
        let line = format!("touch made; setsid {sleeper} & echo up; {sleeper}");
        let job = client.background(shell(&line), "up");
        client.begin(
            "job",
            json!({"action": "wait", "handle": job, "timeout_ms": 300_000}),
        );
        let cgroups = cgroups::made_for(sleeper.started(2));
        match signal {
            Some(signal) => client.signal(signal),
            None => client.hang_up(),
        }
        assert_eq!(client.await_exit().success(), signal.is_none());
        if signal == Some(Signal::KILL) {
            eventually("the jobs end", || sleeper.alive().is_empty());
            world.sh(&[], "true").succeeds().stderr_has("cut off");
            world.stockade(&["discard"]).run().succeeds();
        }
        sleeper.is_gone();
        assert_no_copy_is_left(world);
        eventually("the cgroups go", || !cgroups.iter().any(|it| it.exists()));
    }
}
