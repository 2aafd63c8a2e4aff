//! What the commands of one box have in common, and starting, listing and stopping it.

use super::Boxed;
use crate::support::{Sleeper, World, eventually, result};

in_each_box!(commands_share_the_tree_the_home_and_tmp);
fn commands_share_the_tree_the_home_and_tmp(b: &Boxed) {
    let write = "echo tree > new; echo home > ~/kept; echo tmp > $TMPDIR/kept";
    b.inside(write).succeeds().stderr_has("1 added in draft b");
    b.inside("cat new ~/kept $TMPDIR/kept; echo $STOCKADE")
        .prints("tree\nhome\ntmp\nb\n")
        .says_nothing();
    assert!(!b.exists("new") && !b.exists(&b.in_home("kept")));

    let alone = ["--backend", b.backend];
    b.sh(
        &alone,
        "test ! -e new && test ! -e ~/kept && echo $STOCKADE",
    )
    .prints("1\n");
    b.stop();
    b.inside("cat new ~/kept; test ! -e $TMPDIR/kept")
        .prints("tree\nhome\n");
}

in_each_box!(commands_share_a_loopback_that_is_not_the_hosts);
fn commands_share_a_loopback_that_is_not_the_hosts(b: &Boxed) {
    b.write("page", "hello");
    b.inside("python3 -m http.server 8123 &").succeeds();
    let fetch = "curl -s http://127.0.0.1:8123/page";
    eventually("the server answers", || b.inside(fetch).stdout == "hello");
    // It has logged that request, with nobody left to read it.
    b.inside(fetch).prints("hello");
    b.sh(&["--backend", b.backend], fetch).fails();
    b.sh(&["--backend", b.backend, "--box", "other"], fetch)
        .fails();
}

in_each_box!(what_a_command_leaves_lives_until_the_box_stops);
fn what_a_command_leaves_lives_until_the_box_stops(b: &Boxed) {
    let sleeper = Sleeper::new();
    let left = b.report(&[], &format!("{sleeper} & setsid {sleeper} &"));
    assert_eq!(left["exit_code"], 0);
    let exceptions = &left["guarantees"]["process_tree"]["exceptions"];
    assert_eq!(exceptions[0]["subject"], "the box", "{left:#}");
    sleeper.started(2);
    b.inside("true").succeeds();
    assert_eq!(
        (sleeper.alive().len(), &b.listed()[0]["is_busy"]),
        (2, &true.into())
    );
    b.stop();
    sleeper.is_gone();
}

in_each_box!(a_filter_that_outlives_the_command_is_heard);
fn a_filter_that_outlives_the_command_is_heard(b: &Boxed) {
    crate::work::streams::a_filter_is_heard(|line| b.inside(line));
    crate::work::streams::exits_in_time(|options, line| b.command(options, line).run());
}

in_each_box!(a_writer_that_is_left_behind_holds_no_command_up);
fn a_writer_that_is_left_behind_holds_no_command_up(b: &Boxed) {
    b.command(&["--json"], "timeout 120 yes & echo started >&2")
        .run()
        .succeeds();
    b.inside("echo next").prints("next\n");
}

in_each_box!(ps_lists_boxes_and_stop_ends_them);
fn ps_lists_boxes_and_stop_ends_them(b: &Boxed) {
    assert_eq!(b.listed().len(), 0);
    b.start(&["--read", &b.outside]);
    let elsewhere = b.mkdir(&b.in_home("second"));
    b.cli(&["start", "b", "--workspace", &elsewhere]).succeeds();
    let running = b.spawn(&[], "exec cat");

    let listed = b.listed();
    let field = |at: usize, name: &str| listed[at][name].clone();
    assert_eq!(
        [field(0, "name"), field(0, "workspace"), field(0, "backend")],
        ["b", &b.workspace, b.backend]
    );
    assert_eq!(
        (field(0, "commands"), field(1, "commands")),
        (1.into(), 0.into())
    );
    assert!(result::strings(&field(0, "options")).contains(&&*format!("--read {}", b.outside)));
    b.cli(&["ps"])
        .stdout_has("1 command")
        .stdout_has(&elsewhere);

    b.stop();
    running.wait().exits(130).stderr_has("box b was stopped");
    assert_eq!(b.listed()[0]["workspace"], *elsewhere);
    b.cli(&["stop", "b"]).succeeds().stderr_has("was not up");
    b.cli(&["stop", "unknown"]).exits(125);
    b.cli(&["stop", "--all"]).succeeds();
    assert_eq!(b.listed().len(), 0);
}

in_each_box!(stopping_lets_processes_clear_up);
fn stopping_lets_processes_clear_up(b: &Boxed) {
    let tidy = "trap 'echo done > tidied; exit' TERM; echo armed; while :; do sleep 0.05; done";
    let running = b.spawn(&[], tidy);
    running.wait_for("armed");
    b.stop();
    running.wait().exits(130);
    assert_eq!(b.changes(), ["added tidied"]);
}

in_each_box!(an_idle_box_stops_and_a_busy_one_does_not);
fn an_idle_box_stops_and_a_busy_one_does_not(b: &Boxed) {
    b.start(&["--idle", "2s"]);
    b.inside("sleep 2.5; echo kept > new").succeeds();
    eventually("it has stopped", || b.listed().is_empty());
    assert_eq!(b.changes(), ["added new"]);
}

in_each_box!(commands_that_start_it_at_once_get_one_box);
fn commands_that_start_it_at_once_get_one_box(b: &Boxed) {
    let all =
        Vec::from_iter((0..8).map(|n| b.command(&[], &format!("echo {n} > $TMPDIR/{n}")).spawn()));
    all.into_iter().for_each(|it| drop(it.finish().succeeds()));
    b.inside("cat $TMPDIR/? | wc -l").prints("8\n");
    assert_eq!(b.listed().len(), 1);
}

in_each_box!(another_grant_is_a_conflict_that_names_the_difference);
fn another_grant_is_a_conflict_that_names_the_difference(b: &Boxed) {
    let file = b.write(&b.in_outside("file"), "granted");
    b.write("secret", "");
    b.start(&["--read", &b.outside]);
    let cat = format!("cat {file}");
    b.inside(&cat).prints("granted");
    b.command(&["--read", "../../outside"], &cat)
        .run()
        .prints("granted");

    for other in [
        ["--read", "/usr/share"],
        ["--hide", "secret"],
        ["--pids", "99"],
    ] {
        let ran = b
            .command(&[&other[..], &["--json"]].concat(), "touch ran")
            .run();
        let subject = ran.refusal("E_CONFLICT")["subject"].to_string();
        assert!(subject.contains(other[0]), "{subject}");
    }
    b.cli(&["start", "b", "--json", "--hide", "secret"])
        .refusal("E_CONFLICT");
    b.cli(&["start", "b"])
        .succeeds()
        .stderr_has("was up already");
    assert_eq!(b.changes(), [""; 0]);
    b.stop();
    b.command(&["--hide", "secret"], "test ! -e secret")
        .run()
        .succeeds();
}

in_each_box!(a_denial_says_how_to_get_past_the_fixed_grant);
fn a_denial_says_how_to_get_past_the_fixed_grant(b: &Boxed) {
    let file = b.write(&b.in_outside("file"), "granted");
    let cat = format!("cat {file}");
    b.inside(&cat)
        .fails()
        .stderr_has("after `stockade stop b`, allow it with --read");
    let denied = b.report(&[], &cat);
    let flags = result::strings(&denied["denials"][0]["recovery_args"]);
    assert_eq!(b.report(&[], "true")["denials"], serde_json::json!([]));
    b.stop();
    b.command(&flags, &cat).run().prints("granted");
}

for_each_user!(the_configuration_makes_every_run_continue_the_last);
fn the_configuration_makes_every_run_continue_the_last(world: &World) {
    let b = Boxed::with_namespaces(world);
    b.write(&b.in_home(".config/stockade/config.toml"), "box = \"b\"\n");
    b.sh(&[], "echo one > new").succeeds();
    b.sh(&[], "cat new").prints("one\n");
    for alone in [
        &["--no-box"][..],
        &["--no-config"],
        &["--discard"],
        &["--read-only"],
        &["--draft", "d"],
    ] {
        b.sh(alone, "test ! -e new").succeeds();
    }
    b.stockade(&["trace", "--", "test", "!", "-e", "new"])
        .run()
        .succeeds()
        .stderr_has("outside box b");
    b.sh(&["--write", "."], "true")
        .exits(125)
        .stderr_has("--no-box");
    // A draft of a run by itself is named in full, since a bare `diff` means the box.
    b.sh(&["--no-box"], "touch other")
        .succeeds()
        .never_shows("`stockade diff`");

    b.cli(&["discard"])
        .exits(125)
        .stderr_has("stockade discard b -- .");
    b.cli(&["diff"]).stdout_has("+one");
    b.cli(&["apply"]).succeeds();
    assert!(b.exists("new") && !b.exists("other"));
    b.cli(&["stop"]).stdout_has("stopped box b");
}

for_each_user!(other_backends_and_grants_are_refused_by_name);
fn other_backends_and_grants_are_refused_by_name(world: &World) {
    let b = Boxed::with_namespaces(world);
    let refusal = |options: &[&str], code| {
        b.sh(&[options, &["--box", "b", "--json"]].concat(), "true")
            .refusal(code)
    };
    let floor = refusal(
        &["--backend", "copied_tree", "--waive", "all"],
        "E_UNENFORCEABLE",
    );
    assert_eq!(floor["action"], "enforce --box with copied_tree");
    refusal(&["--read-only"], "E_INVALID_ARGS");
    refusal(&["--write", "."], "E_INVALID_ARGS");
    b.sh(&["--box", "../b", "--json"], "true")
        .refusal("E_INVALID_ARGS");
    b.cli(&["trace", "--box", "b", "--json", "true"])
        .refusal("E_UNENFORCEABLE");
    b.cli(&["batch", "--box", "b", "--json"])
        .refusal("E_INVALID_ARGS");
    b.cli(&["start", "b", "--timeout", "1s", "--json"])
        .refusal("E_INVALID_ARGS");
    assert_eq!(b.listed().len(), 0);
    b.cli(&["drafts"]).stderr_has("no drafts");
}

for_each_user!(the_doctor_probes_a_box_as_it_does_a_run);
fn the_doctor_probes_a_box_as_it_does_a_run(world: &World) {
    let found = world
        .stockade(&["doctor", "--json"])
        .slow()
        .run()
        .succeeds()
        .json();
    let boxes = found["boxes"].as_array().unwrap();
    assert_eq!(boxes.len(), 2);
    for (boxed, plain) in boxes.iter().zip(found["backends"].as_array().unwrap()) {
        assert_eq!(
            (&boxed["name"], &boxed["available"]),
            (&plain["name"], &true.into())
        );
        for axis in result::AXES {
            let [boxed, plain] = [boxed, plain].map(|it| &it["guarantees"][axis]);
            assert_eq!(boxed["verdict"], plain["verdict"], "{boxed:#}");
            assert_eq!(
                boxed["attempts"].as_array().unwrap().len(),
                plain["attempts"].as_array().unwrap().len()
            );
        }
    }
    world.stockade(&["ps"]).run().stderr_has("no box is up");
}
