//! What `Confined` grants, refuses and reports.

use std::hint::black_box;

use stockade::{Command, Confined, GrantSet, Guarantee, MAX_OUTPUT, Sandbox, SandboxError};

use super::{grant, sh};
use crate::support::{SECRET, World};

for_each_user_in_process!(a_workspace_grant_gives_the_tree_with_throwaway_writes);
fn a_workspace_grant_gives_the_tree_with_throwaway_writes(world: &World) {
    world.write("file", "old\n");
    let sandbox: Box<dyn Sandbox> = Box::new(Confined::detect());
    let command = sh("cat file -; rm file; echo err >&2; exit 3").stdin("in\n");
    let outcome = sandbox.run(&command, &grant(world)).unwrap();
    assert_eq!(outcome.exit_code(), Some(3));
    assert_eq!(outcome.stdout_text(), "old\nin\n");
    assert_eq!(outcome.stderr_text(), "err\n");
    assert_eq!(
        (outcome.changes.deleted, &outcome.changes.draft),
        (1, &None)
    );
    let required = Guarantee::REQUIRED.iter();
    assert!(required.copied().all(|axis| outcome.guarantees.holds(axis)));
    assert_eq!(world.read("file"), "old\n");
}

for_each_user_in_process!(a_workspace_grant_gives_no_other_file_or_variable);
fn a_workspace_grant_gives_no_other_file_or_variable(world: &World) {
    let decoy = world.decoy(&world.in_outside("file"));
    let command = sh(&format!(
        "cat {decoy}; grep -ahos {SECRET} /proc/[0-9]*/environ | head -1"
    ));
    let seen = |grant| {
        Confined::detect()
            .run(&command, &grant)
            .unwrap()
            .stdout_text()
    };
    assert_eq!(seen(grant(world)), "");
    assert_eq!(seen(grant(world).read(&decoy)), SECRET);
    assert_eq!(seen(grant(world).pass_env("DECOY")).trim(), SECRET);
}

for_each_user_in_process!(a_grant_without_a_workspace_shows_no_tree);
fn a_grant_without_a_workspace_shows_no_tree(world: &World) {
    let command = sh(&format!("cat file {}; echo ran", world.decoy("file")));
    let outcome = Confined::detect().run(&command, &GrantSet::new().execute("sh"));
    assert_eq!(outcome.unwrap().stdout_text(), "ran\n");
}

for_each_user_in_process!(a_program_with_no_execute_grant_is_refused);
fn a_program_with_no_execute_grant_is_refused(world: &World) {
    let mark = world.in_outside("ran");
    let (sandbox, touch) = (Confined::detect(), Command::new("touch").arg(&mark));
    let grant = grant(world).write(&world.outside);
    let error = sandbox.run(&touch, &grant).unwrap_err();
    assert_eq!(error.code(), "E_SANDBOX_DENIED");
    assert!(!world.exists(&mark));
    sandbox.run(&touch, &grant.execute("touch")).unwrap();
    assert!(world.exists(&mark));
}

for_each_user_in_process!(a_malformed_request_is_an_error_and_no_panic);
fn a_malformed_request_is_an_error_and_no_panic(world: &World) {
    let sandbox = Confined::detect();
    for (command, grant) in [
        (sh("a\0b"), grant(world)),
        (sh("true").current_dir("missing"), grant(world)),
        (sh("true").current_dir("a\0b"), grant(world)),
        (sh("true"), grant(world).env("A", "a\0b")),
        (sh("true"), grant(world).env("A=B", "")),
        (sh("true"), grant(world).read("a\0b")),
        (sh("true"), grant(world).workspace("missing")),
        (sh("true"), grant(world).cpus(f64::NAN)),
        (sh("true"), grant(world).memory(0)),
        (sh("true"), grant(world).pids(0)),
    ] {
        let error = sandbox.run(&command, &grant).unwrap_err();
        assert!(matches!(error, SandboxError::InvalidArgs(_)), "{error:?}");
    }
    let too_long = sh("true").arg("x".repeat(10 << 20));
    sandbox.run(&too_long, &grant(world)).unwrap_err();
}

for_each_user_in_process!(a_command_starts_in_the_directory_that_it_names);
fn a_command_starts_in_the_directory_that_it_names(world: &World) {
    let sub = world.mkdir("sub");
    let outcome = Confined::detect().run(&sh("pwd").current_dir("sub"), &grant(world));
    assert_eq!(outcome.unwrap().stdout_text().trim(), sub);
}

for_each_user_in_process!(captured_output_keeps_its_bytes_up_to_the_limit);
fn captured_output_keeps_its_bytes_up_to_the_limit(world: &World) {
    let command = sh(r"printf 'a\377' >&2; head -c 3M /dev/zero");
    let outcome = Confined::detect().run(&command, &grant(world)).unwrap();
    assert_eq!(outcome.stderr.unwrap().bytes, b"a\xff");
    let stdout = outcome.stdout.unwrap();
    assert_eq!((stdout.bytes.len(), stdout.dropped), (MAX_OUTPUT, 2 << 20));
}

for_each_user_in_process!(the_callers_memory_is_not_in_the_sandbox);
fn the_callers_memory_is_not_in_the_sandbox(world: &World) {
    let held = black_box(vec![1u8; 256 << 20]);
    let command = sh("cut -d' ' -f2 /proc/1/statm");
    let outcome = Confined::detect().run(&command, &grant(world)).unwrap();
    let pages: usize = outcome.stdout_text().trim().parse().unwrap();
    assert!(pages * 4096 < held.len() / 8, "init holds {pages} pages");
}

for_each_user_in_process!(runs_leave_no_descriptor_thread_or_child_in_the_caller);
fn runs_leave_no_descriptor_thread_or_child_in_the_caller(world: &World) {
    let sandbox = Confined::detect();
    let rounds = |count| {
        for _ in 0..count {
            sandbox.run(&sh("touch made"), &grant(world)).unwrap();
            let missing = grant(world).execute("missing");
            sandbox.run(&Command::new("missing"), &missing).unwrap_err();
        }
    };
    let count = |dir| std::fs::read_dir(dir).unwrap().count();
    let children = || world.host("ps -o pid= --ppid $PPID").stdout.lines().count();
    let held = || count("/proc/self/fd") + count("/proc/self/task") + children();
    // The helper program stays open, in one memfd for the whole process.
    let allowed = held() + 1;
    rounds(20);
    crate::support::eventually("all is given back", || held() <= allowed);
}
