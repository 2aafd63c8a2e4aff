//! The MCP server in a box.

use serde_json::json;

use super::Boxed;
use crate::mcp::client::{Client, shell, with};

in_each_box!(an_agent_and_its_edit_tool_see_one_tree);
fn an_agent_and_its_edit_tool_see_one_tree(b: &Boxed) {
    b.host("echo one > file; echo deps > .gitignore");
    b.git_init();
    let mut client = Client::start(b, &b.options(&["--apply"]));
    assert!(
        client
            .description()
            .contains("reaches the real tree when it exits")
    );
    client
        .sh("mkdir deps; echo dep > deps/a; echo two >> file")
        .says("applied to the real tree: 1 modified (file)");
    assert!(b.read("file") == "one\ntwo\n" && !b.exists("deps"));
    b.host("echo three >> file");
    client
        .sh("git commit -qam second; cat file deps/a")
        .prints("one\ntwo\nthree\ndep\n");
    b.host("git status --short; git log -1 --format=%s")
        .prints("second\n");
    client
        .exec(with(
            shell("test -t 0 && echo terminal"),
            json!({"tty": true}),
        ))
        .says("terminal");
    client
        .call("exec", json!({"arm": {"python": {"code": "print(1)"}}}))
        .refused("E_TOOL_UNAVAILABLE");

    // The box outlasts the server, and the server a stop.
    b.inside("cat deps/a").prints("dep\n");
    b.stop();
    client.sh("cat deps/a").prints("dep\n");
}

in_each_box!(a_job_follows_edits_and_holds_no_review_up);
fn a_job_follows_edits_and_holds_no_review_up(b: &Boxed) {
    b.write("file", "old\n");
    let mut client = Client::hasty(b, &b.options(&["--allow-apply"]));
    let line = "echo made > new; echo up; until grep -q last file; do sleep 0.05; done; echo made > late; echo reloaded";
    let job = client.background(shell(line), "up");
    client.changes("diff").says("+made");
    client.changes("apply").says("1 added");
    assert_eq!(b.read("new"), "made\n");
    b.write("file", "last\n");
    client.read_until(&job, "", "reloaded");
    client.sh("touch extra");
    client
        .call("changes", json!({"action": "discard", "paths": ["extra"]}))
        .says("1 added (extra)");
    client.changes("discard").says("1 added (late)");
    assert_eq!(b.changes(), [""; 0]);
}
