//! `ExecTool`, called from the test's own process.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::{Value, json};
use stockade::{Confined, ExecTool, ExecToolBuilder, FailureClass, GrantSet, Keep, ToolCall};

use super::client::{shell, with};
use super::endings::assert_no_copy_is_left;
use crate::support::{Sleeper, World, eventually};

fn builder(world: &World) -> ExecToolBuilder {
    let grant = GrantSet::new()
        .workspace(&world.workspace)
        .keep(Keep::Unnamed);
    let builder = ExecTool::builder(Confined::detect(), grant.write(&world.outside));
    builder.background_after(Duration::from_secs(50))
}

fn hasty(world: &World) -> ExecTool {
    builder(world)
        .background_after(Duration::ZERO)
        .build()
        .unwrap()
}

fn call(tool: &ExecTool, owner: &str, name: &str, arguments: Value) -> Value {
    tool.call(&ToolCall::new(name, arguments).owner(owner))
        .structured
}

for_each_user_in_process!(a_result_that_says_a_job_goes_on_never_holds_its_end);
fn a_result_that_says_a_job_goes_on_never_holds_its_end(world: &World) {
    let (tool, go) = (hasty(world), world.in_outside("go"));
    // Asking without a pause has the job end, most times, while an answer is being made.
    for round in 0..10 {
        let line = format!("until test -e {go}{round}; do sleep 0.01; done; echo done");
        let mut answer = call(&tool, "ann", "exec", shell(&line));
        let look = json!({"action": "wait", "handle": answer["handle"], "timeout_ms": 0});
        world.write(&format!("{go}{round}"), "");
        let mut printed = String::new();
        while answer["status"] == "backgrounded" {
            answer = call(&tool, "ann", "job", look.clone());
            assert!(answer["background"].is_null(), "{answer:#}");
            printed += answer["stdout"].as_str().unwrap();
        }
        assert_eq!(printed, "done\n");
    }
}

for_each_user_in_process!(a_job_and_its_draft_never_reach_another_owner);
fn a_job_and_its_draft_never_reach_another_owner(world: &World) {
    let (tool, go) = (hasty(world), world.in_outside("go"));
    let line = format!("touch made; until test -e {go}; do sleep 0.02; done");
    let handle = call(&tool, "ann", "exec", shell(&line))["handle"].take();
    for action in ["wait", "kill"] {
        let refused = call(
            &tool,
            "bob",
            "job",
            json!({"action": action, "handle": handle}),
        );
        assert_eq!(refused["error"]["code"], "E_INVALID_ARGS");
    }
    world.write(&go, "");
    eventually("the job ends", || tool.shell_tally().calls("bash") == 1);
    let list = |owner| call(&tool, owner, "job", json!({"action": "list"}));
    assert_eq!(list("bob"), json!({"schema": 1, "jobs": []}));
    let news = list("ann")["background"][0].take();
    assert!(
        news["handle"] == handle && news["exit_code"] == 0,
        "{news:#}"
    );

    let diff = json!({"action": "diff", "draft": news["changes"]["draft"]});
    assert!(call(&tool, "bob", "changes", diff.clone())["error"].is_object());
    assert_eq!(call(&tool, "ann", "changes", diff)["added"], 1);
}

for_each_user_in_process!(the_policy_is_asked_on_every_call);
fn the_policy_is_asked_on_every_call(world: &World) {
    let planning = Arc::new(AtomicBool::new(false));
    let mode = planning.clone();
    let tool = builder(world).policy(move |_, operation| {
        match mode.load(Ordering::Relaxed) && operation.executes() {
            true => Err("leave plan mode first".into()),
            false => Ok(()),
        }
    });
    let tool = tool.build().unwrap();
    for is_planning in [false, true, false] {
        planning.store(is_planning, Ordering::Relaxed);
        let result = call(&tool, "", "exec", shell("true"));
        assert_eq!(result["exit_code"] == 0, !is_planning);
        assert_eq!(result["error"]["code"] == "E_SANDBOX_DENIED", is_planning);
        assert_eq!(
            result["error"]["recovery"] == "leave plan mode first",
            is_planning
        );
        assert!(call(&tool, "", "job", json!({"action": "list"}))["error"].is_null());
    }
    let on_host = with(shell("true"), json!({"where": "host"}));
    assert_eq!(
        call(&tool, "", "exec", on_host)["error"]["code"],
        "E_SANDBOX_DENIED"
    );
}

for_each_user_in_process!(a_panic_ends_its_own_call_and_command_alone);
fn a_panic_ends_its_own_call_and_command_alone(world: &World) {
    let (tool, sleeper) = (builder(world).build().unwrap(), Sleeper::new());
    let doomed = ToolCall::new("exec", shell(&format!("touch made; {sleeper}")));
    let result = tool.call(&doomed.progress(|_, _| panic!("the embedder's own bug")));
    assert!(result.is_error && result.structured["error"]["code"] == "E_SETUP");
    sleeper.is_gone();
    assert_no_copy_is_left(world);
    assert_eq!(call(&tool, "", "exec", shell("true"))["exit_code"], 0);
    assert_eq!(
        call(&tool, "", "bash", shell("true"))["error"]["code"],
        "E_INVALID_ARGS"
    );
}

for_each_user_in_process!(jobs_end_with_their_owner_and_with_the_tool);
fn jobs_end_with_their_owner_and_with_the_tool(world: &World) {
    let (tool, anns, bobs) = (hasty(world), Sleeper::new(), Sleeper::new());
    for (owner, sleeper) in [("ann", &anns), ("bob", &bobs)] {
        let line = shell(&format!("touch made; {sleeper}"));
        std::thread::scope(|scope| drop(scope.spawn(|| call(&tool, owner, "exec", line))));
        sleeper.started(1);
    }
    tool.end_jobs("ann");
    anns.is_gone();
    assert_eq!(bobs.alive().len(), 1);
    drop(tool);
    bobs.is_gone();
    assert_no_copy_is_left(world);
}

for_each_user_in_process!(the_tally_counts_lines_and_failures_for_each_interpreter);
fn the_tally_counts_lines_and_failures_for_each_interpreter(world: &World) {
    let tool = builder(world).build().unwrap();
    for line in [
        "true",
        "false",
        "echo (",
        "no-such-command",
        "no-such-command",
    ] {
        call(&tool, "", "exec", shell(line));
    }
    call(
        &tool,
        "",
        "exec",
        json!({"arm": {"program": {"path": "false"}}}),
    );
    let tally = tool.shell_tally();
    assert_eq!(tally.interpreters().collect::<Vec<_>>(), ["bash"]);
    assert_eq!((tally.calls("bash"), tally.failures("bash")), (5, 4));
    assert_eq!(tally.failures_of("bash", FailureClass::CommandNotFound), 2);
    assert_eq!(
        json!(tally)["bash"]["classes"],
        json!({"command_not_found": 2, "syntax": 1})
    );
}
