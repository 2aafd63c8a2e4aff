//! `--draft NAME`: one copy for all the commands, even while they overlap.

use rustix::process::Signal;
use serde_json::json;

use super::client::{Client, shell, with};
use crate::support::{SECRET, World};

const OPTIONS: &[&str] = &["--draft", "work", "--allow-apply"];

for_each_user!(commands_share_the_draft_and_see_the_hosts_edits_between_them);
fn commands_share_the_draft_and_see_the_hosts_edits_between_them(world: &World) {
    world.write("theirs", "one\n");
    let mut client = Client::start(world, OPTIONS);
    client
        .sh("cat theirs later; echo mine > file; echo kept > ~/note")
        .says("draft work");
    world.host("echo two > new; mv new theirs; echo here > later");
    client
        .sh("cat file theirs later ~/note")
        .prints("mine\ntwo\nhere\nkept\n");
    assert!(!world.exists("file"));
    // With no job running, the draft is the user's to review too.
    world.stockade(&["diff", "work"]).run().stdout_has("+mine");
    client.changes("apply");
    assert_eq!(world.read("file"), "mine\n");
    client.sh("cat file").prints("mine\n");
}

for_each_user!(a_job_and_later_commands_see_each_others_writes);
fn a_job_and_later_commands_see_each_others_writes(world: &World) {
    world.write("file", "real\n");
    world.write("dir/inner", "");
    world.write(&format!("{}/.cargo/registry/cached", world.home), "");
    let mut client = Client::hasty(world, OPTIONS);
    let line = "cat file new ~/.cargo/registry/new; echo job > made; echo up; read; cat file new ~/.cargo/registry/new; ls moved";
    let job = client.background(with(shell(line), json!({"tty": true})), "up\n");

    let edit =
        "cat made; echo edited > file; echo a > new; echo b > ~/.cargo/registry/new; mv dir moved";
    let edited = client.sh(edit).prints("job\n");
    assert!(
        edited["changes"]["draft"] == "work" && edited["changes"]["modified"] == 1,
        "{edited}"
    );
    client
        .exec(with(shell("true"), json!({"cwd": "missing"})))
        .refused("E_INVALID_ARGS");
    let keys = json!({"action": "write", "handle": job, "text": "\n", "timeout_ms": 50_000});
    client.call("job", keys).prints("\nedited\na\nb\ninner\n");

    assert_eq!(world.read("file"), "real\n");
    client.changes("apply");
    assert!(
        world.read("file") == "edited\n" && world.exists("made") && world.exists("moved/inner")
    );
}

for_each_user!(the_draft_outlives_the_job_that_mounted_it);
fn the_draft_outlives_the_job_that_mounted_it(world: &World) {
    let mut client = Client::hasty(world, OPTIONS);
    let [first, second] = [(); 2].map(|()| client.background(shell("echo up; sleep 300"), "up"));
    client.job("kill", &first);
    let calls: Vec<_> = (0..12)
        .map(|n| client.begin("exec", shell(&format!("echo {n} >> log"))))
        .collect();
    for id in calls {
        let answer = client.answer(id);
        if answer["status"] == "backgrounded" {
            client.job("wait", &answer.handle()).prints("");
        }
    }
    client.sh("sort -u log | wc -l").prints("12\n");
    assert_eq!(client.job("kill", &second)["changes"]["added"], 1);
}

for_each_user!(a_draft_in_use_can_be_read_but_not_applied_or_discarded);
fn a_draft_in_use_can_be_read_but_not_applied_or_discarded(world: &World) {
    world.write("file", "old\n");
    world.write("same", "");
    let mut client = Client::hasty(world, OPTIONS);
    let line = "echo new > file; : >> same; mkdir -m 0 shut; echo up; sleep 300";
    let job = client.background(shell(line), "up");
    let diff = client.changes("diff").says("-old\n+new");
    assert!(
        diff["modified"] == 1 && diff["conflicts"] == json!([]),
        "{diff}"
    );
    // Looking has neither opened the directory nor dropped the identical copy.
    client
        .sh("stat -c %a shut; echo more >> same")
        .prints("0\n");
    for action in ["apply", "discard"] {
        client.changes(action).refused("E_CONFLICT").says(&job);
    }
    client.job("kill", &job);
    client.changes("apply");
    assert!(world.read("file") == "new\n" && world.read("same") == "more\n");
}

for_each_user!(what_is_hidden_stays_hidden_from_commands_that_join);
fn what_is_hidden_stays_hidden_from_commands_that_join(world: &World) {
    world.decoy("early.key");
    let mut client = Client::hasty(world, &["--draft", "work", "--hide", "*.key"]);
    let job = client.background(shell("echo up; sleep 300"), "up");
    assert_eq!(client.sh("cat early.key")["exit_code"], 1);
    world.decoy("late.txt");
    client.sh("cat late.txt").prints(SECRET);
    world.decoy("late.key");
    client
        .sh("cat late.key")
        .refused("E_CONFLICT")
        .says("late.key");
    client.job("kill", &job);
    assert_eq!(client.sh("cat late.key")["exit_code"], 1);
}

for_each_user!(a_named_draft_survives_the_server);
fn a_named_draft_survives_the_server(world: &World) {
    for signal in [Signal::TERM, Signal::KILL] {
        let mut client = Client::hasty(world, OPTIONS);
        client.background(shell("echo line >> file; echo up; sleep 300"), "up");
        client.signal(signal);
        client.await_exit();
    }
    Client::start(world, OPTIONS)
        .sh("cat file")
        .prints("line\nline\n");
}

for_each_user!(jobs_share_one_copied_tree_which_follows_the_host);
fn jobs_share_one_copied_tree_which_follows_the_host(world: &World) {
    world.write("theirs", "one\n");
    let mut client = Client::hasty(world, &[OPTIONS, crate::copied::ELSEWHERE].concat());
    let line = "echo job > made; echo up; read; cat theirs later";
    let job = client.background(with(shell(line), json!({"tty": true})), "up\n");
    client.changes("diff").says("+job");
    world.write("theirs", "two\n");
    client.sh("cat made; echo here > later").prints("job\n");

    let keys = json!({"action": "write", "handle": job, "text": "\n", "timeout_ms": 50_000});
    let ended = client.call("job", keys).prints("\ntwo\nhere\n");
    let changes = &ended["changes"];
    assert!(changes["added"] == 2 && changes["modified"] == 0, "{ended}");
    client.changes("apply");
    world.host("cat made later").prints("job\nhere\n");
}
