//! Commands that a person runs at a terminal.

use crate::support::{Sleeper, Terminal, World, eventually};

const RUN: &str = "$STOCKADE run --quiet";
const CTRL_C: &str = "\x03";
const CTRL_D: &str = "\x04";
const CTRL_Z: &str = "\x1a";

on_both_backends!(a_command_has_a_terminal_where_the_caller_has_one);
fn a_command_has_a_terminal_where_the_caller_has_one(world: &World) {
    let line = "for fd in 0 1 2; do [ -t $fd ] && kinds=${kinds}t || kinds=$kinds-; done
        echo $kinds";
    world.write_script("kinds", line);
    let mut terminal = Terminal::open(world);
    for (redirection, kinds) in [
        ("", "ttt\n"),
        ("< /dev/null", "-tt\n"),
        ("| cat", "t-t\n"),
        ("2> /dev/null", "tt-\n"),
    ] {
        let shown = terminal.ask(&format!("{RUN} ./kinds {redirection}"));
        assert_eq!(shown, kinds, "{redirection}");
    }
    let shown = terminal.ask(&format!("{RUN} sh -c 'echo $TERM; stty size < /dev/tty'"));
    assert_eq!(shown, "vt100\n24 80\n");
}

on_both_backends!(a_repl_answers_and_survives_ctrl_c);
fn a_repl_answers_and_survives_ctrl_c(world: &World) {
    let mut terminal = Terminal::open(world);
    terminal.enter(&format!("{RUN} python3 -q"));
    terminal.expect(">>> ");
    terminal.enter("import time; print(6 * 7); time.sleep(300)");
    terminal.expect("42\r\n");
    terminal.press(CTRL_C);
    terminal.expect("KeyboardInterrupt");
    terminal.expect(">>> ");
    terminal.enter("exit(7)");
    terminal.prompt();
    assert_eq!(terminal.ask("echo $?"), "7\n");
}

on_both_backends!(an_editor_gets_every_key_as_it_is_pressed);
fn an_editor_gets_every_key_as_it_is_pressed(world: &World) {
    world.write_script(
        "edit",
        "stty raw -echo; echo ready; head -c 5 | od -An -tx1",
    );
    let mut terminal = Terminal::open(world);
    let settings = terminal.ask("stty -g");
    terminal.enter(&format!("{RUN} ./edit"));
    terminal.expect("ready");
    terminal.press(&format!("{CTRL_C}{CTRL_Z}{CTRL_D}\r\x1b"));
    terminal.expect("03 1a 04 0d 1b");
    terminal.prompt();
    assert_eq!(terminal.ask("stty -g"), settings);
}

on_both_backends!(a_resize_reaches_the_command);
fn a_resize_reaches_the_command(world: &World) {
    let line = "trap 'stty size; exit' WINCH; echo ready; for n in $(seq 900); do sleep 0.1; done";
    world.write_script("watch", line);
    let mut terminal = Terminal::open(world);
    terminal.enter(&format!("{RUN} ./watch"));
    terminal.expect("ready");
    terminal.resize(50, 132);
    terminal.expect("50 132");
}

on_both_backends!(ctrl_c_interrupts_the_command);
fn ctrl_c_interrupts_the_command(world: &World) {
    let mut terminal = Terminal::open(world);
    for redirections in ["", "< /dev/null", "< /dev/null > /dev/null 2>&1"] {
        let sleeper = Sleeper::new();
        terminal.enter(&format!("{RUN} {sleeper} {redirections}"));
        sleeper.started(1);
        terminal.press(CTRL_C);
        terminal.prompt();
        assert_eq!(terminal.ask("echo $?"), "130\n", "{redirections}");
        sleeper.is_gone();
    }
}

fn is_stopped(pid: u32) -> bool {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    status.contains("State:\tT")
}

on_both_backends!(ctrl_z_stops_the_command_and_fg_continues_it);
fn ctrl_z_stops_the_command_and_fg_continues_it(world: &World) {
    let mut terminal = Terminal::open(world);
    for redirections in ["", "< /dev/null > /dev/null 2>&1"] {
        let sleeper = Sleeper::new();
        terminal.enter(&format!("{RUN} sh -c '{sleeper}; true' {redirections}"));
        let pid = sleeper.started(1);
        terminal.press(CTRL_Z);
        terminal.expect("Stopped");
        terminal.prompt();
        eventually("the command stops", || is_stopped(pid));
        terminal.enter("fg");
        eventually("the command continues", || !is_stopped(pid));
        terminal.press(CTRL_C);
        terminal.prompt();
    }
}

on_both_backends!(input_still_arrives_after_fg_and_ctrl_d_ends_it);
fn input_still_arrives_after_fg_and_ctrl_d_ends_it(world: &World) {
    let mut terminal = Terminal::open(world);
    terminal.enter(&format!("{RUN} tr a-z A-Z"));
    terminal.enter("first");
    terminal.expect("FIRST");
    terminal.press(CTRL_Z);
    terminal.prompt();
    terminal.enter("fg");
    terminal.expect("tr a-z A-Z");
    terminal.enter("second");
    terminal.expect("SECOND");
    terminal.press(CTRL_D);
    terminal.prompt();
    assert_eq!(terminal.ask("echo $?"), "0\n");
}

on_both_backends!(a_run_in_the_background_finishes_there);
fn a_run_in_the_background_finishes_there(world: &World) {
    let mut terminal = Terminal::open(world);
    let shown = terminal.ask(&format!(
        "{RUN} expr 600 '*' 7000 & wait $!; echo status $?"
    ));
    assert!(
        shown.contains("4200000") && shown.contains("status 0"),
        "{shown}"
    );
}

on_both_backends!(sh_without_a_line_is_an_interactive_shell_with_job_control);
fn sh_without_a_line_is_an_interactive_shell_with_job_control(world: &World) {
    let (mut terminal, sleeper) = (Terminal::open(world), Sleeper::new());
    terminal.enter("$STOCKADE sh --quiet --env PS1=inner:\\ ");
    terminal.enter(&format!("touch made; {sleeper}"));
    sleeper.started(1);
    terminal.press(CTRL_Z);
    terminal.expect("Stopped");
    terminal.enter("kill -9 %1; wait; echo $(ls)-inside");
    terminal.expect("made-inside");
    terminal.enter("exit 3");
    terminal.prompt();
    assert!(!world.exists("made"));
    sleeper.is_gone();
}

on_both_backends!(the_terminal_is_restored_after_a_time_limit);
fn the_terminal_is_restored_after_a_time_limit(world: &World) {
    let mut terminal = Terminal::open(world);
    let settings = terminal.ask("stty -g");
    terminal.ask(&format!(
        "{RUN} --timeout 1s sh -c 'stty raw -echo; sleep 300'"
    ));
    assert_eq!(terminal.ask("echo $?"), "124\n");
    assert_eq!(terminal.ask("stty -g"), settings);
}

on_both_backends!(closing_the_terminal_ends_the_run);
fn closing_the_terminal_ends_the_run(world: &World) {
    let (mut terminal, sleeper) = (Terminal::open(world), Sleeper::new());
    terminal.enter(&format!("{RUN} sh -c 'trap \"\" HUP; {sleeper}'"));
    sleeper.started(1);
    drop(terminal);
    eventually("the command ends", || sleeper.alive().is_empty());
}

const TYPIST: &str = "
import fcntl, os, termios
for terminal in 0, 1, 2, '/dev/tty':
    try:
        fd = os.open(terminal, os.O_RDWR) if terminal == '/dev/tty' else terminal
        for key in b'touch typed\\n':
            fcntl.ioctl(fd, termios.TIOCSTI, bytes([key]))
    except OSError:
        pass
print('tried')
";

on_both_backends!(a_command_cannot_type_into_the_callers_terminal);
fn a_command_cannot_type_into_the_callers_terminal(world: &World) {
    world.write("typist.py", TYPIST);
    let mut terminal = Terminal::open(world);
    let mut types = |launcher: &str| {
        terminal.enter(&format!("{launcher} python3 typist.py"));
        terminal.expect("tried");
        terminal.prompt();
        terminal.enter("echo $((6 * 7))-done");
        terminal.expect("42-done");
        terminal.prompt();
        world.exists("typed")
    };
    assert!(!types(RUN));
    assert!(!types(&format!("< /dev/null {RUN}")));

    let setting = std::fs::read_to_string("/proc/sys/dev/tty/legacy_tiocsti");
    let kernel_allows_it = crate::support::is_root() || setting.ok().is_none_or(|on| on == "1\n");
    assert_eq!(types(""), kernel_allows_it);
}
