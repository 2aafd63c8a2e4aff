//! `BoxHandle`, in process.

use std::time::Duration;

use stockade::{
    ApplyOptions, BoxHandle, Cancellation, Command, Confined, Drafts, GrantSet, Keep, Outcome,
    Sandbox, Status,
};

use crate::support::{Sleeper, World, binary, eventually};

fn sh(sandbox: &dyn Sandbox, line: &str) -> Outcome {
    sandbox
        .run(&Command::shell(line), &GrantSet::new().execute("sh"))
        .unwrap()
}

fn start(world: &World, keep: Keep) -> BoxHandle {
    Confined::detect()
        .start_box(&GrantSet::new().workspace(&world.workspace).keep(keep))
        .unwrap()
}

for_each_user_in_process!(a_box_of_a_programs_own_needs_no_name_and_leaves_nothing);
fn a_box_of_a_programs_own_needs_no_name_and_leaves_nothing(world: &World) {
    let (session, sleeper) = (start(world, Keep::Nothing), Sleeper::new());
    session.write_file("deep/er/in", "given").unwrap();
    assert!(
        sh(
            &session,
            &format!("cp deep/er/in /tmp/out; echo more >> deep/er/in; {sleeper} &")
        )
        .success()
    );
    assert_eq!(session.read_file("/tmp/out").unwrap(), b"given");
    assert_eq!(
        session.read_file("missing").unwrap_err().code(),
        "E_INVALID_ARGS"
    );

    let grant = GrantSet::new().workspace(&world.workspace);
    let fork = Confined::detect().fork_box(&session, &grant).unwrap();
    assert_eq!(
        sh(&fork, "cat deep/er/in; rm -r deep").stdout_text(),
        "givenmore\n"
    );
    assert_eq!(sh(&session, "ls").stdout_text(), "deep\n");

    sleeper.started(1);
    drop((session, fork));
    sleeper.is_gone();
    assert!(
        Drafts::of(&world.workspace)
            .unwrap()
            .list()
            .unwrap()
            .is_empty()
            && !world.exists("deep")
    );
}

for_each_user_in_process!(what_a_box_keeps_follows_its_grant);
fn what_a_box_keeps_follows_its_grant(world: &World) {
    let drafts = Drafts::of(&world.workspace).unwrap();
    drop(start(world, Keep::Unnamed));
    assert!(drafts.list().unwrap().is_empty());
    sh(&start(world, Keep::Unnamed), "echo one > unnamed");
    drafts.apply(&ApplyOptions::new()).unwrap();
    assert_eq!(world.read("unnamed"), "one\n");

    let named = start(world, Keep::Named("b".into()));
    world.sh(&["--box", "b"], "echo two > named").succeeds();
    let joined = Confined::detect().join_box(&world.workspace, "b").unwrap();
    assert_eq!(joined.info().unwrap().unwrap().pid, std::process::id());
    assert_eq!(sh(&joined, "cat named").stdout_text(), "two\n");
    drop(named);
    assert!(
        joined
            .read_file("named")
            .unwrap_err()
            .to_string()
            .contains("stockade start b")
    );
    assert_eq!(drafts.diff(Some("b"), &[]).unwrap().files().len(), 1);
}

for_each_user_in_process!(threads_share_one_box_and_each_command_obeys_its_own_call);
fn threads_share_one_box_and_each_command_obeys_its_own_call(world: &World) {
    let (session, may) = (&start(world, Keep::Nothing), &GrantSet::new().execute("sh"));
    let (cancellation, sleeper) = (Cancellation::new(), Sleeper::new());
    std::thread::scope(|scope| {
        let waiting = Command::shell(sleeper.to_string()).cancellation(&cancellation);
        let waiting = scope.spawn(move || session.run(&waiting, may).unwrap().status);
        for n in 0..8 {
            scope.spawn(move || {
                let cat = Command::shell("cat; echo $N").stdin(vec![b'x'; 100_000 * n]);
                let outcome = session
                    .run(&cat, &may.clone().env("N", n.to_string()))
                    .unwrap();
                assert_eq!(
                    outcome.stdout_text(),
                    format!("{}{n}\n", "x".repeat(100_000 * n))
                );
            });
        }
        sleeper.started(1);
        cancellation.cancel();
        assert_eq!(waiting.join().unwrap(), Status::Cancelled);
    });
    let late = session
        .run(
            &Command::shell("touch ran").cancellation(&cancellation),
            may,
        )
        .unwrap();
    assert_eq!((late.status, late.changes.total()), (Status::Cancelled, 0));
    let slow = Command::shell("sleep 100").timeout(Duration::from_millis(50));
    assert_eq!(session.run(&slow, may).unwrap().status, Status::TimedOut);

    let code = |grant: GrantSet| {
        session
            .run(&Command::shell(":"), &grant)
            .unwrap_err()
            .code()
    };
    assert_eq!(code(GrantSet::new()), "E_SANDBOX_DENIED");
    assert_eq!(code(may.clone().read(&world.outside)), "E_CONFLICT");
    assert_eq!(code(may.clone().workspace(&world.outside)), "E_CONFLICT");
    assert_eq!(code(may.clone().file("a", "b")), "E_UNENFORCEABLE");
}

for_each_user!(a_keeper_holds_nothing_of_its_starters);
fn a_keeper_holds_nothing_of_its_starters(world: &World) {
    let b = super::Boxed::with_namespaces(world);
    // The pipeline ends only if the keeper has none of these.
    b.host(&format!(
        "{} start b --env TOKEN=made-up 2>&1 7>&1 | cat",
        binary()
    ));
    let pid = b.pid().as_raw_pid();
    b.host(&format!("cat /proc/{pid}/cmdline"))
        .never_shows("made-up");
    eventually("it has left the directory", || {
        b.host(&format!("readlink /proc/{pid}/cwd")).stdout == "/\n"
    });
}
