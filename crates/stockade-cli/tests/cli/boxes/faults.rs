//! A box whose surroundings fail. Its draft is never lost.

use super::Boxed;
use crate::support::{Sleeper, World, eventually};

in_each_box!(killing_the_keeper_ends_everything_and_the_stale_socket_is_no_obstacle);
fn killing_the_keeper_ends_everything_and_the_stale_socket_is_no_obstacle(b: &Boxed) {
    let sleeper = Sleeper::new();
    b.inside(&format!("echo kept > new; setsid {sleeper} &"))
        .succeeds();
    let running = b.spawn(&[], &sleeper.to_string());
    sleeper.started(2);
    b.kill();
    running.wait().exits(125).stderr_has("the box has ended");
    eventually("nothing survives", || sleeper.alive().is_empty());

    // A reboot leaves just this.
    assert!(b.exists(&format!("{}/box.sock", b.draft())));
    b.cli(&["stop", "b"]).succeeds();
    b.inside("cat new")
        .prints("kept\n")
        .stderr_has("was cut off");
}

in_each_box!(a_signal_stops_the_keeper_in_good_order);
fn a_signal_stops_the_keeper_in_good_order(b: &Boxed) {
    b.inside("echo kept > new").succeeds();
    rustix::process::kill_process(b.pid(), rustix::process::Signal::TERM).unwrap();
    eventually("it has stopped", || b.listed().is_empty());
    b.inside("cat new").prints("kept\n").never_shows("cut off");
}

in_each_box!(a_name_belongs_to_a_workspace);
fn a_name_belongs_to_a_workspace(b: &Boxed) {
    b.inside("echo first > new").succeeds();
    let other = b.mkdir(&b.in_home("other"));
    let stop = b.stockade(&["stop", "b"]).in_dir(&other).run();
    stop.exits(125)
        .stderr_has(&format!("--workspace {}", b.workspace));
    b.command(&[], "test ! -e new")
        .in_dir(&other)
        .run()
        .succeeds();
    assert_eq!(b.listed().len(), 2);
}

in_each_box!(a_workspace_that_is_taken_away_keeps_its_draft);
fn a_workspace_that_is_taken_away_keeps_its_draft(b: &Boxed) {
    b.write("file", "old\n");
    b.inside("echo kept > new").succeeds();
    let from_home = |line: &str| {
        b.command(&["--workspace", &b.workspace], line)
            .in_dir(&b.home)
            .run()
    };
    b.host("rm -r ../project");
    from_home("true").exits(125).stderr_has(&b.workspace);
    b.write("file", "cloned again\n");
    from_home("cat new file").prints("kept\ncloned again\n");

    b.host("mv ../project ../moved; mkdir ../project; echo third > ../project/file");
    from_home("cat new file").prints("kept\nthird\n");
}

in_each_box!(another_version_may_only_describe_and_stop_it);
fn another_version_may_only_describe_and_stop_it(b: &Boxed) {
    b.inside("echo kept > new").succeeds();
    let ask = |purpose: &str, answers: u32| {
        b.host_python3(&format!(
            r#"import json, os, socket, struct
os.chdir("{}")
link = socket.socket(socket.AF_UNIX); link.connect("box.sock")
hello = json.dumps({{"version": "99.0.0", "purpose": "{purpose}", "later": 1}}).encode()
link.sendall(struct.pack("<I", len(hello)) + hello)
for _ in range({answers}):
    print(link.recv(struct.unpack("<I", link.recv(4))[0], socket.MSG_WAITALL).decode())"#,
            b.draft()
        ))
    };
    for purpose in ["run", "review", "something_new"] {
        ask(purpose, 1)
            .stdout_has("Conflict")
            .stdout_has("99.0.0")
            .stdout_has("stockade stop b");
    }
    ask("describe", 2)
        .stdout_has("{\"Ok\":null}")
        .stdout_has("\"name\":\"b\"");
    ask("stop", 3).stdout_has("\"notes\"");
    assert_eq!(
        (b.listed().len(), b.changes()),
        (0, vec!["added new".into()])
    );
}

as_root!(a_disk_that_fills_ends_the_command_and_keeps_the_box);
fn a_disk_that_fills_ends_the_command_and_keeps_the_box(world: &World) {
    world.host(
        "truncate -s 96M ../disk; mkfs.ext4 -q ../disk; mount -o loop ../disk $XDG_STATE_HOME",
    );
    for backend in ["linux_namespaces", "linux_landlock"] {
        let b = Boxed::on(world, backend);
        b.inside("echo kept > new").succeeds();
        let fill =
            "for n in $(seq 200); do head -c 1000000 /dev/zero >> ~/filler; sleep 0.01; done";
        assert_eq!(b.report(&[], fill)["status"], "disk_full");
        b.inside("rm ~/filler").succeeds();

        // The host fills it to the last block, so that nothing can be followed.
        b.write("edited", "old\n");
        b.inside("cat edited").prints("old\n");
        b.host("cat /dev/zero > $XDG_STATE_HOME/filler || true; sync; cat /dev/zero >> $XDG_STATE_HOME/filler || true; sed -i s/old/new/ edited");
        let stale = b.inside("cat edited");
        assert!(
            stale.stdout == "new\n"
                || ["No space left", "nearly full"]
                    .iter()
                    .any(|it| stale.stderr.contains(it)),
            "{stale}"
        );
        b.host("rm $XDG_STATE_HOME/filler");
        eventually("it is followed", || {
            b.inside("cat edited").stdout == "new\n"
        });
        b.stop();
        assert_eq!(b.changes(), ["added new"]);
        b.cli(&["discard", "b"]).succeeds();
    }
}

for_each_user!(a_mask_that_the_host_takes_away_restarts_the_box);
fn a_mask_that_the_host_takes_away_restarts_the_box(world: &World) {
    let (b, decoy) = (
        Boxed::with_namespaces(world),
        world.decoy(&world.in_outside("decoy")),
    );
    let options = ["--write", &b.outside, "--hide", &decoy];
    let cat = || {
        b.command(&options, &format!("cat {decoy}"))
            .run()
            .never_shows(crate::support::SECRET)
    };
    cat();
    let first = b.pid();
    b.host(&format!("cp {decoy} {decoy}.new; mv {decoy}.new {decoy}"));
    cat();
    assert_ne!(b.pid(), first);
}

for_each_user!(a_very_deep_directory_neither_stalls_nor_ends_the_box);
fn a_very_deep_directory_neither_stalls_nor_ends_the_box(world: &World) {
    let b = Boxed::with_namespaces(world);
    b.write("d/file", "");
    let nest = "python3 -c 'import os\nos.chdir(\"d\")\nfor _ in range(400): os.mkdir(\"x\"); os.chdir(\"x\")'";
    b.inside(nest).succeeds();
    let keeper = b.pid();
    b.host("rm -r d");
    b.inside("ls d").stdout_has("x");
    b.cli(&["discard", "b", "--", "d"]).succeeds();
    b.inside("test ! -e d").succeeds();
    assert_eq!(b.pid(), keeper);
}
