//! Who can reach a box, and what a command can do to it.

use super::Boxed;
use crate::support::{SECRET, Sleeper, World, binary, eventually};

const CONNECT: &str = "import os, socket, sys
os.chdir(sys.argv[1]); link = socket.socket(socket.AF_UNIX); link.connect('box.sock'); print('connected')";

in_each_box!(a_command_is_confined_as_a_run_is);
fn a_command_is_confined_as_a_run_is(b: &Boxed) {
    let (decoy, granted) = (
        b.decoy(&b.in_home(".ssh/id_decoy")),
        b.decoy(&b.in_outside("granted")),
    );
    b.start(&["--read", &b.outside]);
    b.inside(&format!("cat {granted}")).prints(SECRET);
    b.inside(&format!("cat {decoy}"))
        .fails()
        .never_shows(SECRET);
    b.inside(&format!("echo x >> {granted}")).fails();
    b.inside("unshare --user true").fails();
    let status =
        "grep -E '^(NoNewPrivs|Seccomp|CapEff):' /proc/self/status; ls /proc/self/fd; nice";
    b.inside(status)
        .prints(&b.sh(&["--backend", b.backend], status).stdout);
}

in_each_box!(no_sandbox_reaches_the_control_channel);
fn no_sandbox_reaches_the_control_channel(b: &Boxed) {
    b.start(&["--read", &b.root]);
    let connect = ["python3", "-c", CONNECT, &b.draft()];
    b.program("env").args(connect).run().prints("connected\n");
    b.run(&b.options(&[]), &connect).fails();
    b.run(&["--backend", b.backend, "--read", &b.root], &connect)
        .fails();
    // Nor does it get the channel of its leader, or of another command's.
    let other = b.spawn(&[], "exec cat");
    b.inside("ls -l /proc/$PPID/fd/ /proc/1/fd/ 2>&1 | grep -c socket:")
        .stdout_has("0");
    drop(other);
}

in_each_box!(a_sandbox_that_was_granted_the_state_directory_is_still_refused);
fn a_sandbox_that_was_granted_the_state_directory_is_still_refused(b: &Boxed) {
    b.start(&[]);
    let socket = format!("{}/box.sock", b.draft());
    let options = [
        "--backend",
        b.backend,
        "--waive",
        "user,resources",
        "--socket",
        &socket,
        "--read",
        &b.state,
        "--read",
        binary(),
        "--env",
        &format!("XDG_STATE_HOME={}", b.state),
    ];
    for args in ["run --box b -- touch ran", "stop b", "ps"] {
        let nested = b
            .shell(&options, &format!("{} {args}", binary()))
            .env("XDG_STATE_HOME", &b.outside);
        nested.run().stderr_has("cannot ").stderr_has(" box b: ");
    }
    // The keeper refuses by itself, before it has read a word.
    let listen = [
        "python3",
        "-c",
        &format!("{CONNECT}; print(link.recv(999))"),
        &b.draft(),
    ];
    let raw = b.stockade(&["run"]).args(options).args(["--"]).args(listen);
    raw.env("XDG_STATE_HOME", &b.outside)
        .run()
        .stdout_has("Denied");
    assert_eq!((b.listed().len(), b.changes().len()), (1, 0));
}

as_root!(another_user_is_refused_even_root);
fn another_user_is_refused_even_root(world: &World) {
    world.host(&format!(
        "cp $STOCKADE {0}/stockade; chown -R 61234:61234 {0}",
        world.root
    ));
    let as_user = |args: &str| {
        let user = "setpriv --reuid 61234 --regid 61234 --clear-groups";
        world
            .program("sh")
            .args(["-c", &format!("{user} {}/stockade {args}", world.root)])
            .run()
    };
    as_user("start b").succeeds();
    let refused = [
        world.sh(&["--box", "b", "--json"], "true"),
        world.stockade(&["diff", "b", "--json"]).run(),
    ];
    as_user("run --box b -- true").succeeds();
    as_user("stop b").succeeds();
    refused
        .iter()
        .for_each(|ran| drop(ran.refusal("E_SANDBOX_DENIED")));
}

in_each_box!(messages_are_bounded_and_nonsense_harms_nothing);
fn messages_are_bounded_and_nonsense_harms_nothing(b: &Boxed) {
    b.inside("echo kept > new").succeeds();
    let pid = b.pid();
    b.host_python3(&format!(
        r#"import os, socket, struct
os.chdir("{}")
idle = socket.socket(socket.AF_UNIX); idle.connect("box.sock")
for message in [b"\xff\xff\xff\xff", struct.pack("<I", 3) + b"{{[,", struct.pack("<I", 2) + b"{{}}"]:
    link = socket.socket(socket.AF_UNIX); link.connect("box.sock"); link.sendall(message)
    assert link.recv(9) == b"""#,
        b.draft()
    ));
    b.inside("cat new").prints("kept\n");
    assert_eq!(b.pid(), pid);
}

in_each_box!(a_command_that_turns_on_its_leader_still_ends_with_the_box);
fn a_command_that_turns_on_its_leader_still_ends_with_the_box(b: &Boxed) {
    let sleeper = Sleeper::new();
    b.command(
        &["--timeout", "500ms"],
        &format!("kill -STOP $PPID; {sleeper}"),
    )
    .run()
    .exits(124);
    eventually("it has gone", || sleeper.alive().is_empty());
    b.inside(&format!("kill -KILL $PPID; {sleeper}")).exits(137);
    sleeper.started(1);
    b.inside("echo next").prints("next\n");
    b.stop();
    sleeper.is_gone();
}

for_each_user!(a_file_that_the_host_trusts_is_noticed_in_a_directory_long_unchanged);
fn a_file_that_the_host_trusts_is_noticed_in_a_directory_long_unchanged(
    world: &crate::support::World,
) {
    let deep = world.mkdir(&world.in_outside("a/b"));
    let boxed = Boxed::with_namespaces(world);
    boxed.start(&["--write", &world.outside]);
    // Only a directory that has settled is remembered.
    std::thread::sleep(std::time::Duration::from_millis(2100));
    assert!(!boxed.inside("true").succeeds().stderr.contains("review"));
    let line = format!("touch -r {deep} /tmp/old; touch {deep}/.envrc; touch -r /tmp/old {deep}");
    boxed.inside(&line).succeeds().stderr_has("a/b/.envrc");
}
