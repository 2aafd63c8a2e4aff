//! What each command of a box has to itself.

use rustix::process::Signal;

use super::Boxed;
use crate::support::{Sleeper, Terminal, World, cgroups, eventually, result};

in_each_box!(each_has_its_own_streams_variables_directory_and_status);
fn each_has_its_own_streams_variables_directory_and_status(b: &Boxed) {
    b.write("sub/file", "here\n");
    b.git_init();
    b.start(&["--env", "FIXED=box"]);
    let mut first = b.spawn(
        &["--env", "OWN=one"],
        "read line; echo $FIXED $OWN $line; exit 3",
    );
    let second = b.command(
        &["--env", "PASSED"],
        "cat file -; echo $FIXED ${OWN-unset} $PASSED ${KEPT_OUT-unset} $TZ >/dev/stderr",
    );
    let second = second
        .env("PASSED", "two")
        .env("KEPT_OUT", "x")
        .env("TZ", "UTC0")
        .in_dir("sub");
    second
        .feed("fed\n")
        .prints("here\nfed\n")
        .stderr_has("box unset two unset UTC0\n");
    first.send("typed\n");
    first.finish().exits(3).stdout_has("box one typed");

    b.run(&b.options(&[]), &["no-such-program"]).exits(127);
    b.inside("kill -9 $$").exits(137);
    b.inside("head -c 3000000 /dev/zero | tr '\\0' x")
        .prints(&"x".repeat(3_000_000));
    let captured = b.report(&[], "echo out; echo err >&2");
    assert_eq!(
        [
            &captured["stdout"],
            &captured["stderr"],
            &captured["backend"]
        ],
        ["out\n", "err\n", b.backend]
    );
}

in_each_box!(the_first_commands_variables_are_not_the_boxs);
fn the_first_commands_variables_are_not_the_boxs(b: &Boxed) {
    b.command(&["--env", "TOKEN=made-up"], "echo $TOKEN")
        .run()
        .prints("made-up\n");
    b.inside("echo ${TOKEN-unset}").prints("unset\n");
}

in_each_box!(a_program_that_came_on_path_later_is_named);
fn a_program_that_came_on_path_later_is_named(b: &Boxed) {
    b.start(&[]);
    b.write_script(&b.in_outside("bin/tool"), "echo found");
    let tool = || {
        b.command(&[], "tool")
            .path_first(&b.in_outside("bin"))
            .run()
    };
    tool()
        .exits(if b.has_namespaces() { 127 } else { 126 })
        .stderr_has("started before PATH had");
    b.stop();
    tool().prints("found\n");
}

in_each_box!(an_end_that_is_forced_takes_that_commands_tree_alone);
fn an_end_that_is_forced_takes_that_commands_tree_alone(b: &Boxed) {
    let (bystander, own) = (Sleeper::new(), Sleeper::new());
    let other = b.spawn(&[], &bystander.to_string());
    bystander.started(1);
    let tree = format!("(setsid {own} &); trap '' TERM; {own}");

    b.command(&["--timeout", "500ms"], &tree).run().exits(124);
    own.is_gone();
    for signal in [Signal::TERM, Signal::KILL] {
        let running = b.spawn(&[], &tree);
        own.started(2);
        running.signal(signal);
        assert!(!running.wait().status.success());
        eventually("its tree has gone", || own.alive().is_empty());
    }
    // The keeper holds the limit for a caller that cannot.
    let running = b.spawn(&["--timeout", "2s"], &tree);
    running.signal(Signal::STOP);
    own.started(2);
    eventually("its tree has gone", || own.alive().is_empty());
    running.signal(Signal::CONT);
    running.wait().exits(124);

    assert_eq!(bystander.alive().len(), 1);
    drop(other);
}

in_each_box!(each_has_its_own_terminal_and_a_shell_shows_that_it_is_confined);
fn each_has_its_own_terminal_and_a_shell_shows_that_it_is_confined(b: &Boxed) {
    let enter = format!("$STOCKADE sh {}", b.options(&[]).join(" "));
    let mut terminals = [Terminal::open(b), Terminal::open(b)];
    terminals[1].resize(31, 97);
    for (terminal, size) in terminals.iter_mut().zip(["24 80", "31 97"]) {
        terminal.enter(&enter);
        terminal.expect("this shell is confined: it is in box b");
        terminal.expect("(stockade:b) ");
        terminal.enter("stty size; echo on$((1+1)) > /dev/stderr");
        terminal.expect(size);
        terminal.expect("on2");
    }
    let (sleeper, [first, second]) = (Sleeper::new(), &mut terminals);
    first.enter(&sleeper.to_string());
    sleeper.started(1);
    second.press("\x03");
    second.expect("^C");
    second.expect("(stockade:b) ");
    second.enter("exit 7");
    second.prompt();
    assert_eq!(
        (second.ask("echo $?"), sleeper.alive().len()),
        ("7\n".into(), 1)
    );
    first.press("\x03");
    eventually("Ctrl-C has ended it", || sleeper.alive().is_empty());
    first.enter("exit");
    first.prompt();
}

for_each_user!(a_shell_by_itself_is_marked_too_and_sends_diff_outside);
fn a_shell_by_itself_is_marked_too_and_sends_diff_outside(world: &World) {
    let mut terminal = Terminal::open(world);
    terminal.enter("$STOCKADE sh --read $STOCKADE --env BINARY=$STOCKADE");
    terminal.expect("this shell is confined: changes go to a draft");
    terminal.expect("(stockade) ");
    terminal.enter("$BINARY diff");
    terminal.expect("run it outside");
    terminal.enter("exit");
    terminal.prompt();
    assert!(!terminal.ask("$STOCKADE diff").contains("outside"));
    world
        .stockade(&["sh", "true"])
        .run()
        .never_shows("confined");
}

in_each_box!(the_ceilings_are_shared_and_one_commands_breach_spares_the_box);
fn the_ceilings_are_shared_and_one_commands_breach_spares_the_box(b: &Boxed) {
    if !cgroups::enforced_or_refused(b, &["--memory", "64M"]) {
        return;
    }
    b.start(&["--memory", "64M", "--pids", "40"]);
    let mut bystander = b.spawn(&[], "read line; echo $line");
    let allocate = |mib: u32| b.report(&[], &format!("python3 -c 'x = b\"x\" * ({mib} << 20)'"));
    assert_eq!(allocate(300)["status"], "out_of_memory");
    assert_eq!(
        (&allocate(8)["exit_code"], &allocate(8)["denials"]),
        (&0.into(), &serde_json::json!([]))
    );
    result::denial(
        &b.report(&[], "for n in $(seq 60); do sleep 20 & done; wait"),
        "pids",
    );
    bystander.send("alive\n");
    bystander.finish().stdout_has("alive");
}

in_each_box!(each_result_has_its_own_destinations_and_denials);
fn each_result_has_its_own_destinations_and_denials(b: &Boxed) {
    let [granted, other] = [(); 2].map(|()| crate::network::server::Server::files(&b.outside));
    b.write(&b.in_outside("page"), "hello");
    b.start(&["--host-port", &granted.port.to_string()]);
    let fetch = |port| b.report(&[], &format!("curl -s http://127.0.0.1:{port}/page"));
    let (allowed, denied) = (fetch(granted.port), fetch(other.port));
    assert_eq!(
        (
            &allowed["stdout"],
            result::strings(&allowed["destinations"]).len()
        ),
        (&"hello".into(), 1)
    );
    result::denial(&denied, "network");
    let later = b.report(&[], "true");
    assert_eq!(
        [
            &later["denials"],
            &later["destinations"],
            &denied["destinations"]
        ],
        [&serde_json::json!([]); 3]
    );
}

in_each_box!(many_commands_leave_the_keepers_descriptors_as_they_were);
fn many_commands_leave_the_keepers_descriptors_as_they_were(b: &Boxed) {
    b.inside("true").succeeds();
    let pid = b.pid().as_raw_pid();
    let count = |what: &str| {
        std::fs::read_dir(format!("/proc/{pid}/{what}"))
            .unwrap()
            .count()
    };
    let before = (count("fd"), count("task"));
    for round in 0..40 {
        b.inside(&format!("echo {round} > file; exit {}", round % 2));
        b.run(&b.options(&[]), &["no-such-program"]).exits(127);
        b.changes();
    }
    eventually("nothing is left over", || {
        count("fd") <= before.0 && count("task") <= before.1
    });
    assert_eq!(b.listed()[0]["is_busy"], false);
}
