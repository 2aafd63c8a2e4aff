//! An apply is stopped at each system call that changes anything, by strace, from outside.

use std::collections::HashMap;

use super::Snapshot;
use crate::support::{Ran, World, binary, installed};

/// Those marked `?` do not exist on every processor.
const CHANGING_CALLS: &str = "write,fsync,mkdirat,linkat,symlinkat,unlinkat,fchmod,fchmodat,?renameat,?renameat2,?rename,?unlink";

const TREE: &str =
    "echo old > edit; touch gone to-dir; mkdir -p ro to-file; touch to-file/in; chmod 555 ro";
const CHANGE: &str = "echo new > edit; rm -r gone to-dir to-file; mkdir to-dir; echo in > to-dir/in
    ln to-dir/in linked; ln -s edit to-file; chmod 755 ro; echo in > ro/in; chmod 500 ro";

struct Trial<'a> {
    world: &'a World,
    before: Snapshot,
    after: Snapshot,
}

impl Trial<'_> {
    fn new(world: &World) -> Trial<'_> {
        world.host(TREE);
        Trial {
            world,
            before: world.snapshot(),
            after: world.directly(CHANGE),
        }
    }

    fn apply_under_strace(&self, options: &[&str]) -> Ran {
        let world = self.world;
        world.host(&format!("chmod -R u+w .; rm -r ./*; {TREE}"));
        world.draft(&[], CHANGE);
        let strace = world
            .program("strace")
            .args(["-o", &format!("{}/calls", world.outside)]);
        strace.args(options).args([binary(), "apply"]).run()
    }

    /// Each call that an undisturbed apply makes, as its name and which call of that name it is.
    fn steps(&self) -> Vec<(String, usize)> {
        self.apply_under_strace(&["-e", &format!("trace={CHANGING_CALLS}")])
            .succeeds();
        self.world.snapshot().assert_is(&self.after);
        let log = self.world.read(&format!("{}/calls", self.world.outside));
        let mut counts = HashMap::new();
        let number = |(name, _): (&str, &str)| {
            let count = counts
                .entry(name.to_owned())
                .and_modify(|count| *count += 1)
                .or_insert(1);
            (name.to_owned(), *count)
        };
        log.lines()
            .filter_map(|line| line.split_once('('))
            .map(number)
            .collect()
    }

    fn interrupt(&self, (call, number): &(String, usize), how: &str) -> Ran {
        let ran = self.apply_under_strace(&["-e", &format!("inject={call}:{how}:when={number}")]);
        let left = self.world.snapshot();
        assert!(
            left.lies_between(&self.before, &self.after),
            "{call} {number}: {left:?}"
        );
        ran
    }

    /// Any next call leaves the tree wholly before, with the draft intact, or wholly after.
    /// Returns whether it was after.
    fn recovers(&self) -> bool {
        let drafts = self.world.drafts();
        let was_undone = self.world.snapshot() == self.before;
        assert_eq!(
            drafts.len(),
            usize::from(was_undone),
            "{:?}",
            self.world.snapshot()
        );
        if was_undone {
            self.world.apply(&[]).succeeds();
        }
        self.world.snapshot().assert_is(&self.after);
        !was_undone
    }
}

for_each_user!(a_kill_at_any_step_recovers_to_before_or_after);
fn a_kill_at_any_step_recovers_to_before_or_after(world: &World) {
    if !installed(&["strace"]) {
        return;
    }
    let trial = Trial::new(world);
    let kill = |step: &(String, usize)| {
        assert!(
            !trial.interrupt(step, "signal=KILL").status.success(),
            "{step:?}"
        );
        trial.recovers()
    };
    let finished: Vec<bool> = trial.steps().iter().map(kill).collect();
    // There is one point of no return, with steps on both sides of it.
    assert!(
        finished.is_sorted() && !finished[10] && finished[finished.len() - 10],
        "{finished:?}"
    );
}

as_unprivileged!(a_full_disk_at_any_step_recovers_to_before_or_after);
fn a_full_disk_at_any_step_recovers_to_before_or_after(world: &World) {
    if !installed(&["strace"]) {
        return;
    }
    let trial = Trial::new(world);
    for step in trial.steps() {
        let ran = trial.interrupt(&step, "error=ENOSPC");
        assert!(
            matches!(ran.status.code(), Some(0 | 125)),
            "{step:?}: {ran}"
        );
        let is_after = trial.recovers();
        assert!(is_after || !ran.status.success(), "{step:?}: {ran}");
    }
}

/// Dies with the journal committed and the first removal not yet made.
fn kill_after_commit(trial: &Trial) {
    trial.interrupt(&("unlinkat".into(), 1), "signal=KILL");
    assert_ne!(trial.world.snapshot(), trial.after);
}

for_each_user!(the_next_apply_or_run_finishes_the_work_and_no_more);
fn the_next_apply_or_run_finishes_the_work_and_no_more(world: &World) {
    if !installed(&["strace"]) {
        return;
    }
    let trial = Trial::new(world);
    let older = world.draft(&[], "touch unwanted");
    kill_after_commit(&trial);
    world
        .apply(&[])
        .succeeds()
        .stdout_has("finished the interrupted apply");
    world.snapshot().assert_is(&trial.after);
    assert_eq!(world.drafts(), [older]);

    kill_after_commit(&trial);
    world
        .sh(&[], "cat edit")
        .prints("new\n")
        .stderr_has("finished the interrupted apply");
}

for_each_user!(recovery_spares_an_edit_made_since_the_kill);
fn recovery_spares_an_edit_made_since_the_kill(world: &World) {
    if !installed(&["strace"]) {
        return;
    }
    kill_after_commit(&Trial::new(world));
    world.host("echo mine > edit; echo mine > gone");
    world
        .apply(&[])
        .exits(125)
        .stderr_has("edit")
        .stderr_has("gone");
    world
        .host("cat edit gone linked; find . -name '.stockade-*'")
        .prints("mine\nmine\nin\n");
    assert_eq!(world.changes(&[]), ["modified edit", "deleted gone"]);
    world.apply(&["--json"]).refusal("E_CONFLICT");
}

for_each_user!(ctrl_c_while_preparing_leaves_nothing_behind);
fn ctrl_c_while_preparing_leaves_nothing_behind(world: &World) {
    if !installed(&["strace"]) {
        return;
    }
    let trial = Trial::new(world);
    trial
        .interrupt(&("mkdirat".into(), 1), "signal=INT")
        .exits(125)
        .stderr_has("cancelled");
    world.snapshot().assert_is(&trial.before);
}

for_each_user!(a_large_apply_recovers_too);
fn a_large_apply_recovers_too(world: &World) {
    if !installed(&["strace"]) {
        return;
    }
    let line = "mkdir d; cd d; echo x | tee $(seq 100)";
    let (before, after) = (world.snapshot(), world.directly(line));
    world.draft(&[], line);
    for (call, expected) in [("linkat", &before), ("unlinkat", &after)] {
        let inject = format!("inject={call}:signal=KILL:when=50");
        let killed = world
            .program("strace")
            .args(["-e", &inject, binary(), "apply"])
            .run();
        assert!(!killed.status.success());
        world.drafts();
        world.snapshot().assert_is(expected);
    }
}

for_each_user!(recovery_spares_a_deletion_made_since_the_kill);
fn recovery_spares_a_deletion_made_since_the_kill(world: &World) {
    if !installed(&["strace"]) {
        return;
    }
    kill_after_commit(&Trial::new(world));
    world.host("rm -r edit to-dir to-file");
    let ran = world.apply(&[]).exits(125);
    ran.stderr_has("edit (it was deleted during the apply)");
    world.host("ls -A").prints("linked\nro\n");
    assert_eq!(
        world.changes(&[]),
        ["added edit", "added to-dir/in", "added to-file"]
    );
    world.apply(&["--json"]).refusal("E_CONFLICT");
}

for_each_user!(a_damaged_journal_is_named_with_a_way_out);
fn a_damaged_journal_is_named_with_a_way_out(world: &World) {
    if !installed(&["strace"]) {
        return;
    }
    let trial = Trial::new(world);
    for (name, damage, cause) in [
        (".committed.json", ": >", "is empty"),
        (".committed.json", "truncate -s 40", "is damaged"),
        (".committed.json", "echo {} >", "is damaged"),
        (".committed.json", r#"echo '{"version": 9}' >"#, "version 9"),
        (
            ".preparing.json",
            "rm .committed.json; mkdir",
            "cannot be read",
        ),
    ] {
        kill_after_commit(&trial);
        world.host(&format!(
            "cd {}/stockade/drafts/*; {damage} {name}",
            world.state
        ));
        world.sh(&[], "true").exits(125).stderr_has(name);
        let error = world.apply(&["--json"]).refusal("E_SETUP");
        let [subject, recovery] = ["subject", "recovery"].map(|it| error[it].as_str().unwrap());
        assert!(subject.contains(name) && subject.contains(cause), "{error}");
        assert!(recovery.contains(".stockade-*"), "{error}");
        let mut quoted = recovery.split('`');
        world.host(quoted.find(|it| it.starts_with("rm ")).unwrap());
        world.host("rm -r .stockade-* ro/.stockade-*; chmod 555 ro");
        world.apply(&[]).succeeds();
        world
            .host("cat edit linked ro/in to-dir/in")
            .prints("new\nin\nin\nin\n");
        assert!(!world.exists("gone") && world.drafts().is_empty());
    }
}
