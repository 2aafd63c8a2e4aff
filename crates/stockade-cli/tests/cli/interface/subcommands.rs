//! `sh`, `explain`, `completions` and the help.

use crate::support::{World, cgroups};

for_each_user!(sh_hands_its_line_to_a_shell_unchanged);
fn sh_hands_its_line_to_a_shell_unchanged(world: &World) {
    for (line, expected) in [
        ("echo 'a!=b'", "a!=b\n"),
        (
            r#"printf '%s|' "a  b" 'c\d' \$e "it's" '"'"#,
            r#"a  b|c\d|$e|it's|"|"#,
        ),
        ("x=1\nif [ $x = 1 ]; then echo é | cat; fi # comment", "é\n"),
        ("cd /usr && pwd", "/usr\n"),
        ("", ""),
    ] {
        world.stockade(&["sh", line]).run().prints(expected);
    }
}

for_each_user!(sh_is_no_login_shell);
fn sh_is_no_login_shell(world: &World) {
    for name in [".profile", ".bash_profile", ".bashrc"] {
        world.write(&world.in_home(name), "echo profile");
    }
    let sh = world.stockade(&["sh", "--read", &world.home, "echo line"]);
    sh.env("SHELL", "/bin/bash").run().prints("line\n");
}

for_each_user!(sh_never_rewrites_a_line_into_a_program_call);
fn sh_never_rewrites_a_line_into_a_program_call(world: &World) {
    let ran = world.stockade(&["sh", "--json", "no-such-program"]).run();
    let result = ran.exits(127).json();
    assert_eq!(result["arm"], "shell");
    assert_eq!(result["status"], "exited");
}

for_each_user!(sh_does_not_join_several_words_into_a_line);
fn sh_does_not_join_several_words_into_a_line(world: &World) {
    let ran = world.stockade(&["sh", "--json", "echo", "a b"]).run();
    ran.exits(125).refusal("E_INVALID_ARGS");
}

for_each_user!(sh_without_a_line_or_a_terminal_reads_its_input);
fn sh_without_a_line_or_a_terminal_reads_its_input(world: &World) {
    let ran = world.stockade(&["sh"]).feed("touch made; ls\n");
    ran.prints("made\n");
    assert!(!world.exists("made"));
}

as_root!(sh_is_refused_where_there_is_no_shell);
fn sh_is_refused_where_there_is_no_shell(world: &World) {
    let shells = ["/bin/sh", "/bin/bash"].map(|shell| std::fs::canonicalize(shell).unwrap());
    let unexecutable = world.write(&world.in_outside("empty"), "");
    for shell in &shells {
        let mount = world.program("mount").args(["--bind", &unexecutable]);
        mount.args([shell]).run().succeeds();
    }
    let ran = world.stockade(&["sh", "--json", "/bin/true"]).run();
    world.program("umount").args(shells).run().succeeds();
    ran.refusal("E_TOOL_UNAVAILABLE");
    world.stockade(&["sh", "/bin/true"]).run().succeeds();
}

for_each_user!(explain_gives_the_statement_that_a_run_would);
fn explain_gives_the_statement_that_a_run_would(world: &World) {
    for options in [&[][..], &["--write", "."], &["--write", &world.outside]] {
        let result = world.result(options, "true");
        let explained = world.stockade(&["explain"]).args(options).run().succeeds();
        let words: Vec<_> = explained.stdout.split_whitespace().collect();
        let statement = result["statement"].as_str().unwrap();
        assert!(
            words.join(" ").contains(statement),
            "{statement}\n{explained}"
        );

        let as_json = world.stockade(&["explain", "--json"]).args(options).run();
        assert_eq!(as_json.json()["guarantees"], result["guarantees"]);
    }
}

for_each_user!(explain_shows_the_plan_and_changes_nothing);
fn explain_shows_the_plan_and_changes_nothing(world: &World) {
    world.decoy(".env");
    world.mkdir("../.cargo/registry");
    let before = world.fingerprint(&world.home);
    let explain = ["explain", "--read", &world.outside, "--hide", ".env"];
    let mut ran = world.stockade(&explain).run().succeeds();
    for part in [
        &world.workspace,
        &world.outside,
        ".env",
        ".cargo",
        "/usr",
        "PATH",
    ] {
        ran = ran.stdout_has(part);
    }
    assert_eq!(world.fingerprint(&world.home), before);
}

for_each_user!(explain_refuses_what_a_run_would);
fn explain_refuses_what_a_run_would(world: &World) {
    let explain = |option| world.stockade(&["explain", "--json", option]).run();
    explain("--read=missing").refusal("E_INVALID_ARGS");
    match cgroups::offered(world) {
        true => drop(explain("--memory=1G").succeeds()),
        false => drop(explain("--memory=1G").refusal("E_UNENFORCEABLE")),
    }
}

as_unprivileged!(completions_offer_subcommands_and_options);
fn completions_offer_subcommands_and_options(world: &World) {
    for shell in ["bash", "zsh", "fish"] {
        let script = world.stockade(&["completions", shell]).run().succeeds();
        world.write(shell, script.stdout_has("max-output").stdout);
    }
    let complete = |words: &str, index: usize| {
        let line = format!(
            ". ./bash; COMP_WORDS=({words}); COMP_CWORD={index}
            _stockade stockade ${{COMP_WORDS[-1]}} ${{COMP_WORDS[-2]}}; echo ${{COMPREPLY[@]}}"
        );
        world.program("bash").args(["-c", &line]).run()
    };
    complete("stockade expl", 1).prints("explain\n");
    complete("stockade run --max-o", 2).prints("--max-output\n");
}

as_unprivileged!(help_and_version_succeed);
fn help_and_version_succeed(world: &World) {
    let version = format!("stockade {}\n", env!("CARGO_PKG_VERSION"));
    world.stockade(&["--version"]).run().prints(&version);
    world
        .stockade(&["--help"])
        .run()
        .succeeds()
        .stdout_has("explain");
    let help = world.stockade(&["run", "--help"]).run().succeeds();
    help.stdout_has("--read-only").says_nothing();
}

as_unprivileged!(a_closed_pipe_is_no_panic);
fn a_closed_pipe_is_no_panic(world: &World) {
    for args in [
        &["completions", "bash"][..],
        &["explain"],
        &["run", "--json", "true"],
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = world.stockade(args).into_command().stdout(writer).output();
        let said = String::from_utf8(output.unwrap().stderr).unwrap();
        assert!(!said.contains("panicked"), "{args:?}: {said}");
    }
}
