//! A batch of more jobs than the limit on open files has room for.

use serde_json::{Value, json};

use super::{answers, printed, shell};
use crate::support::{Invocation, World, binary, cgroups};

fn batch_under(world: &World, limits: &str, jobs: usize) -> Invocation {
    let prlimit = world.program("prlimit").slow();
    let batch = prlimit.args([&format!("--nofile={limits}"), binary(), "batch"]);
    let parent = cgroups::parent().map(|parent| ["--cgroup-parent", parent]);
    (batch.args(parent.iter().flatten())).args(["--jobs", &jobs.to_string()])
}

/// Each ran, with the caller's own limit, and as well held as a run by itself.
#[track_caller]
fn all_ran(world: &World, answers: &[Value], count: usize, stdout: &str) {
    let alone = world.result(&[], "true");
    assert_eq!(answers.len(), count);
    for answer in answers {
        printed(answer, stdout);
        assert_eq!(answer["backend"], alone["backend"]);
        assert_eq!(
            answer["guarantees"]["resources"],
            alone["guarantees"]["resources"]
        );
    }
}

for_each_user!(the_soft_limit_is_raised_for_the_batch_alone);
fn the_soft_limit_is_raised_for_the_batch_alone(world: &World) {
    const JOBS: usize = 40;
    // No line ends before all have started.
    let line = format!(
        "cd {}; mktemp -p . >/dev/null; until set -- *; [ $# = {JOBS} ]; do sleep 1; done; ulimit -Sn",
        world.outside
    );
    let lines = (0..JOBS).map(|id| shell(id, &line, json!({})));
    let batch = batch_under(world, "256:4096", JOBS).args(["--write", &world.outside]);
    let ran = batch
        .args(["--timeout", "3m"])
        .feed(String::from_iter(lines));
    let answers = answers(&ran.succeeds());
    assert_eq!(answers.len(), JOBS);
    answers.iter().for_each(|answer| printed(answer, "256\n"));
}

for_each_user!(under_a_low_hard_limit_lines_wait);
fn under_a_low_hard_limit_lines_wait(world: &World) {
    let lines = (0..60).map(|id| shell(id, "sleep 0.2; ulimit -Sn", json!({})));
    let ran = batch_under(world, "256:400", 60).feed(String::from_iter(lines));
    all_ran(world, &answers(&ran.succeeds()), 60, "256\n");
}
