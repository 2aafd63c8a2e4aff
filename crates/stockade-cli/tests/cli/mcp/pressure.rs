//! The server under a flood of requests, of bytes, or of jobs.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde_json::json;

use super::client::{Client, shell, with};
use crate::support::{Sleeper, World, binary, eventually};

const FLOOD: usize = 30_000;

for_each_user!(what_is_left_out_is_counted_as_it_was_written);
fn what_is_left_out_is_counted_as_it_was_written(world: &World) {
    let mut client = Client::start(world, &[]);
    let answer = client.sh(r"head -c 100000 /dev/zero | tr '\0' '\377'");
    let kept = answer.stdout().chars().count();
    assert!(
        kept > 0 && answer["truncated"]["stdout"] == 100_000 - kept,
        "{answer}"
    );

    let answer = client.sh(r"yes $'\e[1mx' | head -n 50000");
    let dropped = answer["truncated"]["stdout"].as_u64().unwrap() as usize;
    // Each line was six bytes, of which two are text. Both cuts may fall beside an escape.
    assert!(
        (dropped + 3 * answer.stdout().len()).abs_diff(300_000) <= 4,
        "{dropped}"
    );
}

fn send(server: &Child, message: serde_json::Value) {
    let line = with(message, json!({"jsonrpc": "2.0"})).to_string() + "\n";
    (server.stdin.as_ref().unwrap().write_all(line.as_bytes())).unwrap();
}

/// A server that runs `sleeper` as request 1, and whose answers go unread until it takes no more.
/// Returns how many requests followed.
fn flooded(world: &World, sleeper: &Sleeper) -> (Child, usize) {
    let mut server = world
        .stockade(&["mcp", "--background-after", "5m"])
        .into_command();
    let server = (server.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()).unwrap();
    let us = json!({"name": "test", "version": "0"});
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": us});
    send(
        &server,
        json!({"id": 0, "method": "initialize", "params": hello}),
    );
    send(&server, json!({"method": "notifications/initialized"}));
    let call = json!({"name": "exec", "arguments": shell(&sleeper.to_string())});
    send(
        &server,
        json!({"id": 1, "method": "tools/call", "params": call}),
    );
    sleeper.started(1);
    let takes_more = |id: &usize| {
        let mut input = [PollFd::new(server.stdin.as_ref().unwrap(), PollFlags::OUT)];
        let patience = Timespec {
            tv_sec: 2,
            tv_nsec: 0,
        };
        let has_room = poll(&mut input, Some(&patience)) == Ok(1);
        has_room
            .then(|| send(&server, json!({"id": id + 2, "method": "tools/list"})))
            .is_some()
    };
    let sent = (0..FLOOD).take_while(takes_more).count();
    assert!(sent < FLOOD / 5, "it took {sent} requests");
    (server, sent)
}

for_each_user!(unread_answers_hold_the_client_up_and_none_is_lost);
fn unread_answers_hold_the_client_up_and_none_is_lost(world: &World) {
    let sleeper = Sleeper::new();
    let (mut server, sent) = flooded(world, &sleeper);
    let lines = BufReader::new(server.stdout.as_mut().unwrap()).lines();
    let lists = lines
        .map_while(Result::ok)
        .filter(|line| line.contains("inputSchema"));
    assert_eq!(lists.take(sent).count(), sent);
    send(
        &server,
        json!({"method": "notifications/cancelled", "params": {"requestId": 1}}),
    );
    eventually("the command is cancelled", || sleeper.alive().is_empty());
    drop(server.stdin.take());
    eventually("the server ends", || server.try_wait().unwrap().is_some());
}

for_each_user!(a_client_that_reads_nothing_can_still_hang_up);
fn a_client_that_reads_nothing_can_still_hang_up(world: &World) {
    let sleeper = Sleeper::new();
    let (mut server, _) = flooded(world, &sleeper);
    drop(server.stdin.take());
    eventually("the server ends", || server.try_wait().unwrap().is_some());
    eventually("the command ends", || sleeper.alive().is_empty());
}

for_each_user!(jobs_outgrow_the_soft_limit_on_open_files_and_keep_it);
fn jobs_outgrow_the_soft_limit_on_open_files_and_keep_it(world: &World) {
    let server = world
        .program("prlimit")
        .args(["--nofile=200:4096", binary()]);
    let mut client = Client::of(server.args(["mcp", "--allow-host", "--background-after", "1ms"]));
    for _ in 0..25 {
        client.background(shell("ulimit -Sn; sleep 300"), "200\n");
    }
    let on_host = with(shell("ulimit -Sn"), json!({"where": "host"}));
    client.exec(on_host).prints("200\n");
}
