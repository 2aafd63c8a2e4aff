//! Drafts made from a copy. `drafts::twins` also compares them with direct runs.

use super::Machine;
use crate::support::{World, eventually};

for_each_user!(a_named_draft_goes_on_where_it_left_off);
fn a_named_draft_goes_on_where_it_left_off(_: &World) {
    Machine::both(|machine, world| {
        world.host("mkdir d; touch d/old gone; echo 1 > follows");
        let draft = &["--draft", "work"];
        let look = "pwd; stat -c %y built";
        let first = machine.result(draft, &format!("rm -r d gone; touch built; {look}"));
        machine.sh(&[], "ls").prints("d\nfollows\ngone\n");
        world.write("follows", "2\n");
        let second = machine.result(
            draft,
            &format!("grep -q 2 follows; mkdir d; touch d/new; {look}"),
        );
        assert_eq!(first["stdout"], second["stdout"]);
        machine.apply(&["work"]).succeeds();
        world
            .host("find * | sort")
            .prints("built\nd\nd/new\nfollows\n");
    });
}

for_each_user!(a_draft_passes_between_an_overlay_and_a_copy);
fn a_draft_passes_between_an_overlay_and_a_copy(world: &World) {
    let (machine, draft) = (Machine::with_copied_tree(world), &["--draft", "work"]);
    world.host("mkdir d; touch d/old a b");
    world
        .sh(draft, "rm -r d a; mkdir d; touch d/new")
        .succeeds();
    machine.sh(draft, "find *; rm b").prints("b\nd\nd/new\n");
    world.sh(draft, "find *").prints("d\nd/new\n");
}

for_each_user!(the_hosts_edits_are_conflicts_or_nothing_and_never_changes);
fn the_hosts_edits_are_conflicts_or_nothing_and_never_changes(_: &World) {
    Machine::both(|machine, world| {
        world.host("echo 1 | tee ours theirs both removed theirs-removed later");
        let at = &world.outside;
        let line = format!(
            "touch {at}/started; until test -e {at}/go; do sleep 0.02; done
            echo 2 | tee ours both removed later"
        );
        let run = machine.shell(&["--json", "--write", at, "--timeout", "60s"], &line);
        let run = run.spawn();
        eventually("it starts", || world.exists(&world.in_outside("started")));
        world.host(&format!(
            "echo 3 | tee theirs both new; rm removed theirs-removed; touch {at}/go"
        ));
        let changes = &run.wait().succeeds().json()["changes"];
        assert_eq!(changes["paths"].as_array().unwrap().len(), 4, "{changes}");
        world.write("later", "3\n");

        for path in ["both", "removed", "later"] {
            machine.apply(&["--json", "--", path]).refusal("E_CONFLICT");
        }
        machine.apply(&["--", "ours"]).succeeds();
        world
            .host("cat ours theirs both new")
            .prints("2\n3\n3\n3\n");
    });
}

for_each_user!(a_named_draft_keeps_what_a_killed_run_wrote);
fn a_named_draft_keeps_what_a_killed_run_wrote(world: &World) {
    let (machine, draft) = (Machine::with_copied_tree(world), &["--draft", "work"]);
    machine.result(draft, "touch early gone");
    let started = world.in_outside("started");
    let run = machine.shell(
        draft,
        &format!("rm gone; touch late {started}; exec sleep 60"),
    );
    let run = run.spawn();
    eventually("it starts", || world.exists(&started));
    run.signal(rustix::process::Signal::KILL);
    run.wait();
    machine.sh(&[], "ls").prints("");
    let next = machine.sh(draft, "ls");
    next.prints("early\nlate\n").stderr_has("cut off");

    machine.stockade(&["discard", "work"]).run().succeeds();
    world.host("find $XDG_STATE_HOME -name late").prints("");
}

for_each_user!(moving_a_directory_loses_nothing_that_the_copy_lacked);
fn moving_a_directory_loses_nothing_that_the_copy_lacked(world: &World) {
    let machine = Machine::with_copied_tree(world);
    world.host("mkdir -p out/in/data app/shut; touch out/a out/in/b out/in/data/f app/c");
    world.host("echo 1 | tee app/closed app/shut/f; chmod 0 app/closed app/shut");
    machine.result(&["--write", "out/in/data"], "mv out out2; mv app app2");
    machine.apply(&[]);
    world.host("chmod -R u+rwx .; test ! -e out/a -a ! -e out/in/b -a ! -e app/c");
    world.host("ls out/in/data/f out2/a out2/in/b app2/c");
    world.host("cat app*/closed app*/shut/f").prints("1\n1\n");
}

for_each_user!(replacing_the_link_to_a_granted_path_is_noted);
fn replacing_the_link_to_a_granted_path_is_noted(world: &World) {
    let (machine, granted) = (Machine::with_copied_tree(world), &["--write", "dist"]);
    world.mkdir("dist");
    machine
        .sh(granted, "touch dist/kept")
        .never_shows("no effect");
    let replaced = machine.sh(granted, "rm -r dist; mkdir dist; touch dist/lost");
    replaced.stderr_has("no effect").stderr_has("dist");
    world.host("ls dist").prints("kept\n");
}

for_each_user!(a_copy_is_never_set_user_id_root);
fn a_copy_is_never_set_user_id_root(world: &World) {
    let machine = Machine::with_copied_tree(world);
    world.host("touch decoy; chmod 4700 decoy");
    let result = machine.result(&[], "stat -c %a decoy");
    let mode = if crate::support::is_root() {
        "700\n"
    } else {
        "4700\n"
    };
    assert_eq!(result["stdout"], mode);
    assert!(result["changes"]["draft"].is_null());
}

for_each_user!(a_clone_of_the_workspace_names_the_real_tree_once_applied);
fn a_clone_of_the_workspace_names_the_real_tree_once_applied(world: &World) {
    let machine = Machine::with_copied_tree(world);
    world.git_init();
    machine.result(&[], "git clone -q --shared \"$PWD\" clone");
    machine.apply(&["--include-sensitive"]).succeeds();
    let root = &world.workspace;
    world
        .host("cd clone; git remote get-url origin; cat .git/objects/info/alternates")
        .prints(&format!("{root}\n{root}/.git/objects\n"));
}
