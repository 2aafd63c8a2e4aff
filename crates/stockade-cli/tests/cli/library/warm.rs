//! Sandboxes that are set up ahead of their call.

use std::fs;
use std::time::Duration;

use stockade::{Command, Confined, GrantSet, Guarantee, Keep, Outcome, Sandbox, Status};

use super::{grant, sh};
use crate::support::{SECRET, World, cgroups, eventually, secondary_group};

fn run_directories(world: &World) -> Vec<String> {
    let entries = fs::read_dir(format!("{}/stockade/runs", world.state)).unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.collect()
}

/// A sandbox with a spare whose overlay is mounted, and the id of that spare.
fn warmed(world: &World, grant: &GrantSet) -> (Confined, String) {
    let sandbox = Confined::detect();
    for _ in 0..2 {
        // A run that wrote something has cleared up by the time that it returns.
        assert!(sandbox.run(&sh("touch x"), grant).unwrap().success());
    }
    let mounted = format!("cd '{}/stockade/runs' && ls -d */*/work/work", world.state);
    eventually("a spare", || {
        world
            .program("sh")
            .args(["-c", &mounted])
            .run()
            .status
            .success()
    });
    let [id] = run_directories(world).try_into().unwrap();
    (sandbox, id)
}

/// Runs `line` after `on_host`, and returns whether the spare served it.
fn after(world: &World, grant: &GrantSet, on_host: impl FnOnce(), line: &str) -> (Outcome, bool) {
    let grant = grant.clone().keep(Keep::Unnamed);
    let (sandbox, spare) = warmed(world, &grant);
    on_host();
    let outcome = sandbox
        .run(&sh(&format!("{line}; touch x")), &grant)
        .unwrap();
    let was_warm = outcome.changes.draft == Some(spare);
    (outcome, was_warm)
}

for_each_user_in_process!(a_spare_sees_the_tree_as_it_is_at_the_call);
fn a_spare_sees_the_tree_as_it_is_at_the_call(world: &World) {
    world.host("mkdir d e; echo old | tee f gone d/f");
    let edit = || {
        drop(world.host("echo new | tee t added d/f; mv t f; rm gone; mv e d/e; touch -d @1000 ."))
    };
    let line = "stat -c %Y .; cat f added d/f; find . | sort | xargs; echo more >> f";
    let (outcome, was_warm) = after(world, &grant(world), edit, line);
    assert!(was_warm);
    assert_eq!(
        outcome.stdout_text(),
        "1000\nnew\nnew\nnew\n. ./added ./d ./d/e ./d/f ./f\n"
    );
    // What the host did before the call is no conflict.
    world.stockade(&["apply"]).run().succeeds();
    assert_eq!(world.read("f"), "new\nmore\n");
}

for_each_user_in_process!(a_spare_holds_what_a_new_sandbox_does);
fn a_spare_holds_what_a_new_sandbox_does(world: &World) {
    let decoy = world.decoy(&world.in_outside("file"));
    let line =
        format!("ls; cat '{decoy}'; grep -E 'Cap|Seccomp|NoNew' /proc/self/status; ls /proc/$$/fd");
    let (warm, was_warm) = after(world, &grant(world), || (), &line);
    let cold = Confined::detect()
        .run(&sh(&format!("{line}; true")), &grant(world))
        .unwrap();
    assert!(was_warm && !warm.stdout_text().contains(SECRET));
    assert_eq!(
        (warm.stdout_text(), warm.guarantees),
        (cold.stdout_text(), cold.guarantees)
    );
    let (granted, was_warm) = after(world, &grant(world).read(&decoy), || (), &line);
    assert!(was_warm && granted.stdout_text().contains(SECRET));
}

for_each_user_in_process!(a_spare_is_thrown_away_when_what_it_stands_on_changes);
fn a_spare_is_thrown_away_when_what_it_stands_on_changes(world: &World) {
    let (tree, file) = (
        &world.workspace,
        world.write(&world.in_outside("file"), "old"),
    );
    let replace_file = format!("echo new > '{file}.new'; mv '{file}.new' '{file}'");
    let replace_tree = format!("mv '{tree}' '{tree}.old'; mkdir '{tree}'; echo new > '{tree}/f'");
    let hide_keys = grant(world).hide(format!("{tree}/*.key"));
    for (grant, change, line, seen) in [
        (
            grant(world).read(&file),
            &*replace_file,
            &*format!("cat '{file}'"),
            "new\n",
        ),
        (grant(world), &replace_tree, "cat f", "new\n"),
        (
            hide_keys,
            "echo secret > a.key; echo shown > a.txt",
            "cat a.key a.txt",
            "shown\n",
        ),
        (grant(world), "chmod 750 .", "stat -c %a .", "750\n"),
    ] {
        let (outcome, was_warm) = after(world, &grant, || drop(world.host(change)), line);
        assert_eq!(
            (&*outcome.stdout_text(), was_warm),
            (seen, false),
            "{change}"
        );
    }
    let narrow = || _ = rustix::process::umask(0o077.into());
    let (outcome, was_warm) = after(world, &grant(world), narrow, "umask");
    assert_eq!((&*outcome.stdout_text(), was_warm), ("0077\n", false));
}

for_each_user_in_process!(a_file_of_a_secondary_group_that_came_later_can_be_written);
fn a_file_of_a_secondary_group_that_came_later_can_be_written(world: &World) {
    let group = secondary_group().unwrap_or(rustix::process::getegid().as_raw());
    let add = || drop(world.host(&format!("echo old > f; chgrp {group} f")));
    let (outcome, _) = after(world, &grant(world), add, "echo new >> f; cat f");
    assert_eq!(outcome.stdout_text(), "old\nnew\n");
}

for_each_user_in_process!(each_call_brings_its_own_limit_variables_and_requirements);
fn each_call_brings_its_own_limit_variables_and_requirements(world: &World) {
    let limited = |line: &str| -> Command { sh(line).timeout(Duration::from_secs(2)) };
    let (sandbox, _) = warmed(world, &grant(world));
    let outcome = sandbox
        .run(
            &limited("echo $NAME; touch x; sleep 60"),
            &grant(world).env("NAME", "set"),
        )
        .unwrap();
    assert_eq!(
        (&*outcome.stdout_text(), &outcome.status),
        ("set\n", &Status::TimedOut)
    );
    drop(sandbox);

    let (sandbox, _) = warmed(world, &grant(world));
    let strict = sandbox.clone().require([Guarantee::Resources]);
    let has_cgroup = outcome.guarantees.holds(Guarantee::Resources);
    assert_eq!(strict.run(&sh("true"), &grant(world)).is_ok(), has_cgroup);
}

for_each_user_in_process!(a_spare_goes_with_the_last_clone);
fn a_spare_goes_with_the_last_clone(world: &World) {
    let (sandbox, id) = warmed(world, &grant(world));
    let clone = sandbox.clone();
    drop(sandbox);
    assert_eq!(run_directories(world), [&*id]);
    drop(clone);
    assert_eq!(run_directories(world), [""; 0]);
    for parent in cgroups::own_v1() {
        assert!(!parent.join(format!("stockade-{id}")).exists());
    }
}

declare_tests!(a_spare_with_a_copied_tree_is_synced_at_the_call, run_in_world: root Root);
fn a_spare_with_a_copied_tree_is_synced_at_the_call(world: &World) {
    world.host("mkdir volume gone; mount -t tmpfs none volume; echo old > volume/f");
    let (sandbox, grant) = (Confined::detect(), grant(world));
    for _ in 0..2 {
        assert!(sandbox.run(&sh("touch x"), &grant).unwrap().success());
    }
    let waiting = "cd $XDG_STATE_HOME/stockade/copies; for c in *; do test -e $c/idle.json || ls $c/clock; done";
    eventually("a spare", || {
        !world
            .program("sh")
            .args(["-c", waiting])
            .run()
            .stdout
            .is_empty()
    });
    world.host("echo new > volume/f; rmdir gone; touch late");
    let outcome = sandbox
        .run(&sh("ls; cat volume/f; touch y"), &grant)
        .unwrap();
    assert_eq!(outcome.stdout_text(), "late\nvolume\nnew\n");
    assert_eq!(outcome.changes.total(), 1);
}
