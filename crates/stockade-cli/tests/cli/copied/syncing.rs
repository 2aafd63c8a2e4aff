//! What a command finds in its copy.

use std::os::unix::net::UnixListener;

use super::Machine;
use crate::support::{SECRET, World, eventually, installed};

const DESCRIBE: &str =
    r"find . -printf '%p %y %m %T@ %l\n' | sort; find . -type f -exec cksum {} + | sort";

for_each_user!(every_run_starts_from_the_real_tree);
fn every_run_starts_from_the_real_tree(_: &World) {
    Machine::both(|machine, world| {
        let decoy = world.decoy(&world.in_outside("file"));
        world.host(&format!(
            "mkdir -p d/e closed; echo 1 | tee f d/g closed/h; chmod 751 f; chmod 555 closed
            truncate -s 9M sparse; ln -s '{decoy}' out; ln -s nowhere dangling
            touch -h -d 2001-02-03 f dangling d/e"
        ));
        let (real, before) = (world.host(DESCRIBE).stdout, world.fingerprint(&world.home));
        let ruin = "chmod -R u+w .; rm -r ./*; ln -s .. d; mkdir f; chmod 0 f .";
        for line in [ruin, "true", "true"] {
            let ran = machine.sh(&[], &format!("{DESCRIBE}; {line}"));
            ran.prints(&real);
        }
        assert_eq!(world.fingerprint(&world.home), before);
        assert_eq!(world.read(&decoy), SECRET);
    });
}

for_each_user!(an_edit_that_keeps_size_and_time_is_seen_on_either_side);
fn an_edit_that_keeps_size_and_time_is_seen_on_either_side(_: &World) {
    Machine::both(|machine, world| {
        let edit = |text| format!("echo {text} > f; touch -d 2001-02-03 f");
        world.host(&edit(1));
        assert_eq!(machine.changes(&[], &edit(2)), ["modified f"]);
        machine.sh(&[], "cat f").prints("1\n");
        world.host(&edit(3));
        machine.sh(&[], "cat f").prints("3\n");
    });
}

for_each_user!(a_write_through_a_mapping_is_seen_in_a_copy_in_memory);
fn a_write_through_a_mapping_is_seen_in_a_copy_in_memory(_: &World) {
    let world = &World::beneath("/dev/shm");
    let machine = Machine::with_copied_tree(world);
    world.write("f", "old");
    let write = "python3 -c 'import mmap; f = open(\"f\", \"r+b\"); m = mmap.mmap(f.fileno(), 0)
m[0]; m[:] = b\"new\"'";
    assert_eq!(machine.changes(&[], write), ["modified f"]);
    machine.sh(&[], "cat f").prints("old");
}

for_each_user!(sockets_and_pipes_are_neither_copied_nor_deleted);
fn sockets_and_pipes_are_neither_copied_nor_deleted(_: &World) {
    Machine::both(|machine, world| {
        let _server = UnixListener::bind(world.path("socket")).unwrap();
        world.host("mkfifo pipe; touch file");
        let result = machine.result(&[], "ls");
        assert_eq!(result["stdout"], "file\n");
        assert_eq!(result["changes"]["draft"], serde_json::Value::Null);
    });
}

as_unprivileged!(what_cannot_be_read_is_named_and_not_deleted);
fn what_cannot_be_read_is_named_and_not_deleted(world: &World) {
    world.host("mkdir shut; touch shut/f locked; chmod 0 shut locked");
    let changes = &Machine::with_copied_tree(world).result(&[], "true")["changes"];
    assert_eq!(changes["deleted"], 0);
    let notes = changes["notes"].to_string();
    assert!(
        notes.contains("/locked") && notes.contains("/shut"),
        "{notes}"
    );
}

for_each_user!(a_tree_over_a_bound_is_refused_by_name);
fn a_tree_over_a_bound_is_refused_by_name(world: &World) {
    let machine = Machine::with_state_on_an_overlay(world);
    let deepest = world.mkdir(&["deep"; 128].join("/"));
    machine.result(&[], &format!("test -d '{deepest}'"));
    world.write(&format!("{deepest}/f"), "");
    let refused = machine.sh(&["--json"], "true");
    refused.refusal("E_UNENFORCEABLE");
    refused.stdout_has("depth is over 128").stdout_has("--hide");

    world.host("truncate -s 9G sparse");
    let ran = machine.sh(&["--json", "--hide", "deep"], "true");
    ran.refusal("E_UNENFORCEABLE");
    ran.stdout_has("over 8 GiB");
    machine.result(&["--hide", "deep", "--hide", "sparse"], "true");
}

for_each_user!(what_is_made_too_deep_is_named);
fn what_is_made_too_deep_is_named(world: &World) {
    let machine = Machine::with_copied_tree(world);
    let result = machine.result(&[], &format!("mkdir -p {}", ["d"; 300].join("/")));
    assert!(result["changes"]["notes"].to_string().contains("too deep"));
    machine.sh(&[], "ls").prints("");
}

for_each_user!(runs_at_once_do_not_meet);
fn runs_at_once_do_not_meet(world: &World) {
    let machine = Machine::with_copied_tree(world);
    let meeting = &world.outside;
    let line = |n| {
        format!("touch own{n} {meeting}/{n}; until test -e {meeting}/go; do sleep 0.02; done; ls")
    };
    let start = |n| {
        machine
            .shell(&["--discard", "--timeout", "60s"], &line(n))
            .spawn()
    };
    let runs: Vec<_> = (0..6).map(start).collect();
    eventually("all have started", || {
        (0..6).all(|n| world.exists(&format!("{meeting}/{n}")))
    });
    world.write(&world.in_outside("go"), "");
    for (n, run) in runs.into_iter().enumerate() {
        run.wait().prints(&format!("own{n}\n"));
    }
    let kept = std::fs::read_dir(format!("{}/stockade/copies", world.state));
    assert!((1..6).contains(&kept.unwrap().count()));
}

for_each_user!(a_process_that_outlives_its_run_reaches_no_draft_and_no_later_run);
fn a_process_that_outlives_its_run_reaches_no_draft_and_no_later_run(world: &World) {
    let machine = Machine::with_copied_tree(world);
    let at = &world.outside;
    let survivor = format!(
        "touch {at}/left; timeout 60 sh -c \"until test -e {at}/go; do sleep 0.02; done\"
        echo late >&3; touch stray; touch {at}/done"
    );
    let leave = format!(
        "exec 3> log; setsid sh -c '{survivor}' <&- >&- 2>&- &
        until test -e {at}/left; do sleep 0.02; done"
    );
    assert_eq!(machine.changes(&[], &leave), ["added log"]);
    let meet = format!("touch {at}/go; until test -e {at}/done; do sleep 0.02; done; ls");
    machine.sh(&["--timeout", "60s"], &meet).prints("");
    machine.apply(&[]).succeeds();
    assert_eq!(world.read("log"), "");
}

for_each_user!(git_in_a_linked_work_tree_writes_only_to_the_copy);
fn git_in_a_linked_work_tree_writes_only_to_the_copy(_: &World) {
    if !installed(&["git"]) {
        return;
    }
    Machine::both(|machine, world| {
        world.host(
            "cd ..; rmdir project; git init -q main; cd main; git commit -q --allow-empty -m first
            git worktree add -q ../project",
        );
        let before = world.fingerprint(&world.home);
        let look = "git status --short; git worktree repair; touch .git
            test \"$(git rev-parse --show-toplevel)\" = \"$PWD\"; git worktree list | grep -qF \"$PWD \"";
        assert_eq!(machine.changes(&[], look), [""; 0]);

        machine.result(&[], "echo 1 > f; git add f; git commit -qm second");
        assert_eq!(world.fingerprint(&world.home), before);
        machine.apply(&[]).succeeds();
        let log = world.host("git status --short; git log --format=%s");
        log.prints("second\nfirst\n");
    });
}

for_each_user!(absolute_paths_into_the_tree_follow_it_there_and_back);
fn absolute_paths_into_the_tree_follow_it_there_and_back(world: &World) {
    if !installed(&["git"]) {
        return;
    }
    let machine = Machine::with_copied_tree(world);
    world.host(
        "echo old > f; ln -s \"$PWD/f\" link; git init -q; git config core.worktree \"$PWD\"",
    );
    let line = "echo new > link; ln -s \"$PWD/f\" made; git config some.thing 1
        test \"$(git rev-parse --show-toplevel)\" = \"$PWD\"";
    let changes = machine.changes(&[], line);
    assert_eq!(
        changes,
        ["modified .git/config", "modified f", "added made"]
    );
    assert_eq!(world.read("f"), "old\n");
    machine.apply(&["--include-sensitive"]).succeeds();
    let real = &world.workspace;
    let pointers = world.host("readlink made; git config core.worktree");
    pointers.prints(&format!("{real}/f\n{real}\n"));
}
