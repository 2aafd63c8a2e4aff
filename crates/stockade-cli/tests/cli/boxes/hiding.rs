//! Secrets that the host makes once a box is up.

use super::Boxed;
use crate::support::{SECRET, World};

in_each_box!(a_later_match_of_a_glob_in_a_granted_directory_is_hidden);
fn a_later_match_of_a_glob_in_a_granted_directory_is_hidden(b: &Boxed) {
    let options = ["--read", &b.outside, "--hide", &b.in_outside("*.pem")];
    b.start(&options);
    let cat = |name: &str| {
        b.command(&options, &format!("cat {}", b.decoy(&b.in_outside(name))))
            .run()
    };
    let first = b.pid();
    cat("shown.txt").prints(SECRET);
    assert_eq!(b.pid(), first);
    cat("key.pem").fails().never_shows(SECRET);
}

in_each_box!(a_toolchains_later_credential_is_hidden);
fn a_toolchains_later_credential_is_hidden(b: &Boxed) {
    let gems = b.mkdir(&b.in_home("gems"));
    let shown = b.decoy(&b.in_home("gems/shown"));
    let cat = |path: &str| {
        b.command(&[], &format!("cat {path}"))
            .env("GEM_HOME", &gems)
            .run()
    };
    cat(&shown).prints(SECRET);
    assert!(
        b.report(&[], "true")["guarantees"]["paths"]
            .to_string()
            .contains("credentials")
    );
    cat(&b.decoy(&b.in_home("gems/credentials")))
        .fails()
        .never_shows(SECRET);
    b.cli(&["cp", &gems, "b:copy"])
        .succeeds()
        .stderr_has("left out");
    b.inside("ls copy").prints("shown\n");
}

for_each_user!(a_command_cannot_keep_a_later_file_from_being_hidden);
fn a_command_cannot_keep_a_later_file_from_being_hidden(world: &World) {
    let b = Boxed::with_namespaces(world);
    b.mkdir("sub/in");
    b.start(&["--hide", "**/.env"]);
    let running = b.spawn(&[], "cd sub/in; chmod 0 ..; echo closed; read go; cat .env");
    running.wait_for("closed");
    b.decoy("sub/in/.env");
    b.command(&["--hide", "**/.env"], "true").run();
    running.finish().never_shows(SECRET);
}

in_each_box!(a_box_that_starts_again_hides_what_it_hid);
fn a_box_that_starts_again_hides_what_it_hid(b: &Boxed) {
    b.decoy("sub/.env");
    b.git_init();
    let granted = b.write(&b.in_outside("granted"), "shown");
    let cat = format!("cat {granted} sub/.env");
    b.start(&[
        "--hide",
        "**/.env",
        "--read",
        &b.outside,
        "--env",
        "TOKEN=made-up",
    ]);
    b.command(&["--hide", "**/.env"], "true")
        .in_dir("sub")
        .run()
        .succeeds();
    b.cli(&["explain", "--box", "b"]).stdout_has(&b.outside);
    b.cli(&["fork", "b", "twin"]).succeeds();
    b.kill();
    b.inside(&cat)
        .stdout_has("shown")
        .stderr_has("TOKEN")
        .never_shows(SECRET)
        .never_shows("made-up");
    b.sh(&["--box", "twin"], &cat)
        .stdout_has("shown")
        .never_shows(SECRET);

    b.stop();
    assert_eq!(b.inside(&cat).fails().stdout, "");
    b.stop();
    b.cli(&["start", "b", "--backend", b.backend])
        .stderr_has("no longer has --hide");
    b.inside("cat sub/.env").prints(SECRET);
}

in_each_box!(a_box_that_is_not_up_takes_no_hidden_file_and_nothing_in_tmp);
fn a_box_that_is_not_up_takes_no_hidden_file_and_nothing_in_tmp(b: &Boxed) {
    let (key, plain) = (
        b.decoy(&b.in_outside("key")),
        b.write(&b.in_outside("plain"), ""),
    );
    b.start(&["--hide", &key]);
    b.stop();
    b.cli(&["cp", &b.outside, "b:~/copy"])
        .succeeds()
        .stderr_has("left out");
    b.cli(&["cp", &plain, "b:/tmp/"])
        .exits(125)
        .stderr_has("stockade start b");
    b.inside("ls ~/copy").prints("plain\n");
}
