//! When lines run and are answered, and how a batch ends early.

use rustix::process::Signal;
use serde_json::json;

use super::{answers, batch, leaves_no_copy, printed, shell};
use crate::support::{Sleeper, Terminal, World};

for_each_user!(an_answer_waits_for_neither_input_nor_an_earlier_line);
fn an_answer_waits_for_neither_input_nor_an_earlier_line(world: &World) {
    let gate = world.in_outside("gate");
    let mut running = world
        .stockade(&["batch", "--jobs", "2", "--write", &world.outside])
        .spawn();
    running.send(&shell(
        "slow",
        &format!("until [ -e {gate} ]; do sleep 0.02; done"),
        json!({}),
    ));
    running.send(&shell("quick", "true", json!({})));
    assert!(!running.wait_for("quick").contains("slow"));
    world.write(&gate, "");
    running.wait_for("slow");
    assert_eq!(answers(&running.finish().succeeds()).len(), 2);
}

as_unprivileged!(jobs_is_how_many_run_at_once);
fn jobs_is_how_many_run_at_once(world: &World) {
    // The first three can end only if they run together.
    let text = |id| {
        format!(
            "cd {}; touch began-{id} alive-{id}
            until [ $(ls began-* | wc -l) -ge 3 ]; do sleep 0.02; done
            [ $(ls | grep -c alive) -le 3 ] && rm alive-{id}",
            world.outside
        )
    };
    let input: String = (0..12).map(|id| shell(id, &text(id), json!({}))).collect();
    let got = batch(world, &["--jobs", "3", "--write", &world.outside], input);
    assert_eq!(got.len(), 12);
    got.iter().for_each(|answer| printed(answer, ""));
}

for_each_user!(a_signal_ends_and_answers_the_running_lines);
fn a_signal_ends_and_answers_the_running_lines(world: &World) {
    // With three jobs, one worker is left waiting for input.
    for (signal, status, jobs, lines) in [(Signal::INT, 130, "2", 5), (Signal::TERM, 143, "3", 2)] {
        let sleeper = Sleeper::new();
        let mut running = world.stockade(&["batch", "--jobs", jobs]).spawn();
        (0..lines).for_each(|id| running.send(&shell(id, &sleeper.to_string(), json!({}))));
        sleeper.started(2);
        running.signal(signal);
        let got = answers(
            &running
                .wait()
                .exits(status)
                .stderr_has("interrupted after 2"),
        );
        assert!(
            got.len() == 2 && got.iter().all(|answer| answer["status"] == "cancelled"),
            "{got:?}"
        );
        sleeper.is_gone();
        leaves_no_copy(world);
    }
}

as_unprivileged!(a_batch_ends_when_nobody_can_take_its_answers);
fn a_batch_ends_when_nobody_can_take_its_answers(world: &World) {
    let sleeper = Sleeper::new();
    world.write("first", shell(0, &sleeper.to_string(), json!({})));
    world.write("rest", shell(1, "true", json!({})));
    let endless = r#"{ cat first; yes "$(cat rest)"; } | { $STOCKADE batch -q --jobs 2 || echo "status $?" >&2; }"#;
    let ran = world.host(&format!("{endless} | head -n 1"));
    assert_eq!(
        (answers(&ran).len(), ran.stderr.as_str()),
        (1, "status 141\n")
    );
    sleeper.is_gone();
    let ran = world.host(&format!("{endless} > /dev/full"));
    ran.stderr_has("No space left").stderr_has("status 125");
    sleeper.is_gone();
}

as_unprivileged!(a_terminal_shows_progress_and_takes_ctrl_c);
fn a_terminal_shows_progress_and_takes_ctrl_c(world: &World) {
    let sleeper = Sleeper::new();
    world.write(
        "lines",
        shell(1, "true", json!({})) + &shell(2, &sleeper.to_string(), json!({})),
    );
    let mut terminal = Terminal::open(world);
    terminal.enter("$STOCKADE batch --jobs 1 lines > answers");
    terminal.expect("1 answered, 0 refused");
    sleeper.started(1);
    terminal.press("\x03");
    terminal.prompt();
    assert_eq!(terminal.ask("echo $?"), "130\n");
    sleeper.is_gone();
    let got = answers(&world.host("cat answers"));
    assert_eq!(
        json!([got[0]["status"], got[1]["status"]]),
        json!(["exited", "cancelled"])
    );
}
