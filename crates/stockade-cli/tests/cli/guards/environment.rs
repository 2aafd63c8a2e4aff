//! The command has the variables that it was given, and no way to the caller's others.

use crate::support::{SECRET, SYSTEM_PATH, World, result};

for_each_user!(a_callers_variable_is_in_no_processs_environment);
fn a_callers_variable_is_in_no_processs_environment(world: &World) {
    let line = "env; cat /proc/[0-9]*/environ /proc/[0-9]*/task/*/environ /proc/*/cmdline; true";
    let search = |options| world.shell(options, line).env("DECOY", SECRET).run();
    search(&[]).succeeds().never_shows(SECRET);
    search(&["--env", "DECOY"]).stdout_has(SECRET);
}

for_each_user!(only_the_listed_variables_pass_by_default);
fn only_the_listed_variables_pass_by_default(world: &World) {
    let mut run = world.stockade(&["run", "--json", "env"]);
    for name in [
        "SSH_AUTH_SOCK",
        "CARGO_REGISTRY_TOKEN",
        "NPM_TOKEN",
        "https_proxy",
        "TERM",
    ] {
        run = run.env(name, SECRET);
    }
    let result = run.env("TZ", "UTC").run().never_shows(SECRET).json();
    let listed = result::strings(&result["env"]);
    assert_eq!(listed, ["HOME", "LANG", "PATH", "STOCKADE", "TMPDIR", "TZ"]);

    let mut given: Vec<_> = result["stdout"].as_str().unwrap().lines().collect();
    given.sort();
    let (home, path) = (
        format!("HOME={}", world.home),
        format!("PATH={SYSTEM_PATH}"),
    );
    assert_eq!(
        given,
        [
            &home,
            "LANG=C.UTF-8",
            &path,
            "STOCKADE=1",
            "TMPDIR=/tmp",
            "TZ=UTC"
        ]
    );
}

for_each_user!(env_passes_or_sets_a_variable_and_an_unset_one_stays_unset);
fn env_passes_or_sets_a_variable_and_an_unset_one_stays_unset(world: &World) {
    let options = [
        "PASSED",
        "SET=a=b c\n",
        "EMPTY=",
        "UNSET",
        "LANG=C",
        "TWICE=1",
        "TWICE=2",
    ];
    let options = options.map(|option| ["--env", option]).concat();
    let line = r#"printf '[%s]' "$PASSED" "$SET" "${EMPTY-unset}" "${UNSET-unset}" $LANG $TWICE"#;
    let ran = world.shell(&options, line).env("PASSED", "value").run();
    ran.prints("[value][a=b c\n][][unset][C][2]");
}

for_each_user!(values_are_never_reported);
fn values_are_never_reported(world: &World) {
    let set = format!("SET={SECRET}");
    let options = ["--env", &set, "--env", "PASSED", "--env", "UNSET"];
    let report = |start: &[&str], end: &[&str]| {
        let command = world.stockade(start).args(options).args(end);
        let ran = command.env("PASSED", SECRET).run();
        ran.succeeds().never_shows(SECRET).stdout_has("PASSED")
    };
    report(&["explain"], &[]);
    let result = report(&["run", "--json"], &["true"]).json();
    let names = result::strings(&result["env"]);
    assert!(names.contains(&"SET") && !names.contains(&"UNSET"));
}

for_each_user!(a_variable_for_the_command_does_not_steer_stockade);
fn a_variable_for_the_command_does_not_steer_stockade(world: &World) {
    let decoy = world.decoy(&world.in_outside("bin/file"));
    for name in ["HOME", "TMPDIR", "XDG_STATE_HOME"] {
        let set = format!("{name}={}", world.outside);
        world
            .run(&["--env", &set], &["cat", &decoy])
            .never_shows(SECRET);
    }
    world.host(&format!("ls {}", world.outside)).prints("bin\n");
}

for_each_user!(stockade_runs_nothing_from_the_workspace_outside_the_sandbox);
fn stockade_runs_nothing_from_the_workspace_outside_the_sandbox(world: &World) {
    world.git_init();
    let mark = world.in_outside("ran");
    for name in [
        "git",
        "sh",
        "bash",
        "rm",
        "cp",
        "mount",
        "unshare",
        "systemd-run",
        "busctl",
    ] {
        world.write_script(&format!("bin/{name}"), &format!(": > {mark}"));
    }
    let planted = |args: &[&str]| world.stockade(args).path_first(&world.path("bin")).run();
    planted(&["run", "touch", "changed"]).succeeds();
    planted(&["explain"]).succeeds();
    planted(&["sh", "true"]);
    assert!(!world.exists(&mark));
    world.host("bin/git");
    assert!(world.exists(&mark));
}
