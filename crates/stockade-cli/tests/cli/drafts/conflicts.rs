//! Apply never overwrites what changed in the real tree since the run began.

use super::notes;
use crate::support::{World, installed};

const TREE: &str = "mkdir d other; echo old | tee f gone d/a other/a bystander";
const CHANGE: &str = "echo draft | tee -a f d/a new; rm gone; rm -r other";

/// What the host does, and the path that the refusal must name.
const INTERFERENCE: &[(&str, &str)] = &[
    ("echo own > f", "f"),
    ("cp -p f was; echo OLD > f; touch -r was f; rm was", "f"),
    ("echo own > t; mv t f", "f"),
    ("chmod 600 f", "f"),
    ("rm f", "f"),
    ("echo own > new", "new"),
    ("echo own > gone", "gone"),
    ("echo own > other/added", "other/added"),
    ("rm -r d", "d"),
    ("mv d aside; mv other d", "d/a"),
    ("mv d aside; ln -s aside d", "d"),
];

#[track_caller]
fn is_refused_then_forced(world: &World, (line, path): (&str, &str)) {
    let before = world.snapshot();
    let error = world.apply(&["--json"]).refusal("E_CONFLICT");
    let mut named = error["subject"].as_str().unwrap().split([' ', ',']);
    assert!(named.any(|named| named == path), "{line}: {error}");
    world.snapshot().assert_is(&before);
    world.apply(&["--force"]).succeeds();
    assert_eq!(world.read("f"), "old\ndraft\n", "{line}");
}

for_each_user!(a_change_after_the_run_is_a_conflict);
fn a_change_after_the_run_is_a_conflict(_: &World) {
    for &case in INTERFERENCE {
        let world = World::new();
        world.host(TREE);
        world.draft(&[], CHANGE);
        world.host(case.0);
        is_refused_then_forced(&world, case);
    }
}

for_each_user!(a_change_during_the_run_is_a_conflict);
fn a_change_during_the_run_is_a_conflict(_: &World) {
    for &case in INTERFERENCE {
        let world = World::new();
        world.host(TREE);
        let running = world
            .shell(&[], &format!("{CHANGE}; echo ready; cat"))
            .spawn();
        running.wait_for("ready");
        world.host(case.0);
        running
            .finish()
            .succeeds()
            .stderr_has("the real tree has changed");
        is_refused_then_forced(&world, case);
    }
}

for_each_user!(unrelated_or_identical_changes_are_not);
fn unrelated_or_identical_changes_are_not(world: &World) {
    world.host(TREE);
    let running = world
        .shell(&[], &format!("{CHANGE}; : >> bystander; mv bystander renamed; cp renamed bystander; echo ready; cat"))
        .spawn();
    running.wait_for("ready");
    world.host("touch during");
    running.finish().succeeds();
    world.host("touch d/after; echo own > bystander; echo draft > new; rm gone");
    world.apply(&[]).succeeds();
    world
        .host("cat f bystander; ls . d | xargs")
        .prints("old\ndraft\nown\n.: bystander d during f new renamed d: a after\n");
}

for_each_user!(other_paths_can_be_applied_around_a_conflict);
fn other_paths_can_be_applied_around_a_conflict(world: &World) {
    world.host(TREE);
    world.draft(&[], CHANGE);
    world.write("f", "own");
    world
        .diff(&[])
        .stdout_has("# changed in the real tree since the run began: f\n");
    world.apply(&["--", "d", "new"]).succeeds();
    world.apply(&["--json"]).refusal("E_CONFLICT");
    assert_eq!(
        (world.read("f"), world.read("new")),
        ("own".into(), "draft\n".into())
    );
}

for_each_user!(a_run_on_a_named_draft_says_what_it_shadows);
fn a_run_on_a_named_draft_says_what_it_shadows(world: &World) {
    world.host("echo old | tee edited touched");
    let named = ["--draft", "work"];
    world.draft(&named, "echo draft | tee edited added; touch touched");
    assert_eq!(notes(&world.result(&named, "true")), "null");

    world.host("echo own | tee edited added touched");
    let ran = world
        .sh(&named, "cat edited added touched")
        .prints("draft\ndraft\nown\n");
    ran.stderr_has("the real tree has changed beneath the draft's copy of added, edited\n");
    world.apply(&["work", "--json"]).refusal("E_CONFLICT");
}

for_each_user!(overlapping_runs_make_apply_ask_which);
fn overlapping_runs_make_apply_ask_which(world: &World) {
    let slow = world.shell(&[], "touch slow; echo ready; cat").spawn();
    slow.wait_for("ready");
    let quick = world.draft(&[], "touch quick");
    slow.finish().succeeds();
    world
        .apply(&[])
        .exits(125)
        .stderr_has("overlapped")
        .stderr_has(&quick);
    world.host("ls").prints("");
    world.apply(&[&quick]).succeeds();
    world.apply(&[]).succeeds();
    world.host("ls").prints("quick\nslow\n");
}

/// What a host process does with `f`, and whether that stops an apply.
const USES: &[(&str, bool)] = &[
    ("f = open('f', 'a')", true),
    ("f = open('f'); fcntl.flock(f, fcntl.LOCK_SH)", true),
    ("f = open('f'); fcntl.lockf(f, fcntl.LOCK_SH)", true),
    (
        "f = os.open('f', os.O_RDWR); m = mmap.mmap(f, 0); os.closerange(3, 20)",
        true,
    ),
    ("f = open('f')", false),
    ("f = open('d/f', 'a')", false),
];

for_each_user!(a_file_in_use_on_the_host_is_a_conflict);
fn a_file_in_use_on_the_host_is_a_conflict(world: &World) {
    if !installed(&["python3"]) {
        return;
    }
    for (source, conflicts) in USES {
        world.host("mkdir -p d; echo old | tee f d/f");
        world.draft(&[], "echo new > f");
        let source = format!("import fcntl, mmap, os; {source}; print('ready'); os.read(0, 1)");
        let user = world.program("python3").args(["-uc", &source]).spawn();
        user.wait_for("ready");
        if *conflicts {
            let ran = world.apply(&[]).exits(125);
            ran.stderr_has("has locked, or opened for writing, f");
            assert_eq!(world.read("f"), "old\n");
            user.finish().succeeds();
        }
        world.apply(&[]).succeeds();
        assert_eq!(world.read("f"), "new\n");
    }
}

for_each_user!(a_live_database_keeps_its_later_rows);
fn a_live_database_keeps_its_later_rows(_: &World) {
    if !installed(&["python3"]) {
        return;
    }
    let open = "import sqlite3, sys; db = sqlite3.connect('db', isolation_level=None)";
    let count =
        format!("{open}; print(*db.execute('select count(*) from t').fetchone()); db.close()");
    let serve = format!(
        "{open}; db.execute('pragma journal_mode=wal'); db.execute('create table t as select 1')
print('ready'); sys.stdin.read(); db.execute('insert into t values (2)')"
    );
    for backend in ["linux_namespaces", "linux_landlock"] {
        let world = World::new();
        let server = world.program("python3").args(["-uc", &serve]).spawn();
        server.wait_for("ready");
        world.python3(&["--backend", backend], &count).prints("1\n");
        let error = world.apply(&["--json"]).refusal("E_CONFLICT");
        let named = format!("db-wal (process {})", server.id());
        assert!(error.to_string().contains(&named), "{error}");
        server.finish().succeeds();
        world.host_python3(&count).prints("2\n");
    }
}
