//! Hidden tests stay hidden.

use serde_json::json;

use crate::batch::shell;
use crate::support::{SECRET, World, installed};

const WARNING: &str = "history still holds the hidden tests";

for_each_user!(a_batch_hides_its_input_and_its_answers);
fn a_batch_hides_its_input_and_its_answers(world: &World) {
    world.write("lines", shell(1, "ls", json!({"stdin": SECRET})));
    world.write("other", "");
    for backend in ["linux_namespaces", "linux_landlock"] {
        for input in ["lines", "< lines"] {
            let line =
                format!("$STOCKADE batch --backend {backend} {input} > answers; cat answers");
            world.host(&line).stdout_has(r#""stdout":"other\n""#);
        }
    }
    let piped = world.host("cat lines | $STOCKADE batch");
    piped.stdout_has(r#""stdout":"answers\nlines\nother\n""#);
    let unhidden = world.host("$STOCKADE batch --backend copied_tree --waive all lines");
    unhidden
        .stdout_has("lines")
        .stderr_has("may be able to read the batch's own input");
}

on_both_backends!(hiding_a_tracked_path_warns_of_its_history);
fn hiding_a_tracked_path_warns_of_its_history(world: &World) {
    if !installed(&["git"]) {
        return;
    }
    world.decoy("tests/1.ans");
    world.git_init();
    world.write("untracked", "");
    let (show, git) = ("git show HEAD:tests/1.ans", world.path(".git"));
    let shown = world.sh(&["--hide", "tests"], show).prints(SECRET);
    shown
        .stderr_has(WARNING)
        .stderr_has(&format!("--hide {git}"));
    let hidden = world.sh(&["--hide", "tests", "--hide", &git], show);
    hidden.fails().never_shows(SECRET).never_shows("history");
    world
        .sh(&["--hide", "untracked"], "true")
        .never_shows("history");

    world
        .stockade(&["explain", "--hide", "tests"])
        .run()
        .stdout_has(WARNING);
    let batch = world.stockade(&["batch", "--hide", "tests"]);
    batch.feed(shell(1, "true", json!({}))).stderr_has(WARNING);
}
