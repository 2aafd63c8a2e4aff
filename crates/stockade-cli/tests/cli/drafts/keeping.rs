//! Which drafts are kept, and for how long.

use rustix::process::Signal;

use super::notes;
use crate::support::{SECRET, World, eventually, installed};

const NAMED: &[&str] = &["--draft", "work"];

for_each_user!(each_run_starts_from_the_real_tree_and_leaves_its_own_draft);
fn each_run_starts_from_the_real_tree_and_leaves_its_own_draft(world: &World) {
    let first = world.draft(&[], "echo 12345 > a");
    let second = world.draft(&[], "test ! -e a; touch b");
    assert_eq!(world.drafts(), [second.as_str(), &first]);
    assert_eq!(world.changes(&[]), ["added b"]);
    assert_eq!(world.changes(&[&first]), ["added a"]);

    let listed = &world.stockade(&["drafts", "--json"]).run().json()["drafts"][1];
    assert!(
        listed["age_seconds"].is_u64() && listed["size_bytes"].as_u64() >= Some(6),
        "{listed}"
    );
    world
        .stockade(&["drafts"])
        .run()
        .succeeds()
        .stdout_has(&first)
        .stdout_has("echo 12345 > a");

    world
        .stockade(&["discard"])
        .run()
        .prints(&format!("discarded draft {second}\n"));
    assert_eq!(world.drafts(), [first]);
}

for_each_user!(discard_keeps_nothing);
fn discard_keeps_nothing(world: &World) {
    let changes = &world.result(&["--discard"], "touch f")["changes"];
    assert!(
        changes["added"] == 1 && changes["draft"].is_null(),
        "{changes}"
    );
    world.draft(&[], "touch f");
    world.draft(NAMED, "mkdir f; chmod 0 f");
    world.stockade(&["discard", "--all"]).run().succeeds();
    world.host("find . $XDG_STATE_HOME -name f").prints("");
    world
        .stockade(&["discard"])
        .run()
        .exits(125)
        .stderr_has("no drafts");
}

for_each_user!(only_the_newest_unnamed_drafts_are_kept);
fn only_the_newest_unnamed_drafts_are_kept(world: &World) {
    world.draft(NAMED, "touch f");
    let ids: Vec<_> = (0..stockade::UNNAMED_DRAFTS_KEPT)
        .map(|_| world.draft(&[], "touch f"))
        .collect();
    world
        .sh(&[], "touch f")
        .succeeds()
        .stderr_has(&format!("removed draft {}", ids[0]));
    let kept = world.drafts();
    assert!(
        kept.len() == ids.len() + 1 && !kept.contains(&ids[0]) && kept.contains(&"work".into())
    );
}

for_each_user!(old_unnamed_drafts_go_when_their_workspace_has);
fn old_unnamed_drafts_go_when_their_workspace_has(world: &World) {
    world.draft(&[], "touch living");
    world.host("mkdir ../gone ../next; cd ../gone
        $STOCKADE run -- touch orphan; $STOCKADE run --draft work -- touch named; cd ../next; rmdir ../gone
        touch -d '8 days ago' $XDG_STATE_HOME/stockade/drafts/*; $STOCKADE run -- touch next");
    world
        .host("find $XDG_STATE_HOME -path '*/upper/*' -printf '%f\\n' | sort | xargs")
        .prints("living named next\n");
}

for_each_user!(a_named_draft_grows_and_outlasts_its_apply);
fn a_named_draft_grows_and_outlasts_its_apply(world: &World) {
    world.write("gone", "");
    world.draft(NAMED, "echo one > f; rm gone");
    world.draft(NAMED, "test ! -e gone; echo two >> f");
    world.apply(&[]).exits(125).stderr_has("name one of work");
    world.apply(&["work"]).succeeds();
    assert_eq!(world.read("f"), "one\ntwo\n");
    assert!(world.changes(&["work"]).is_empty());

    world.host("echo own > f; touch gone");
    world
        .sh(NAMED, "cat f gone; echo more >> f")
        .prints("own\n");
    world.apply(&["work"]).succeeds();
    assert_eq!(world.read("f"), "own\nmore\n");
}

for_each_user!(an_unnamed_draft_can_be_continued_by_its_id);
fn an_unnamed_draft_can_be_continued_by_its_id(world: &World) {
    let id = world.draft(&[], "touch a");
    world.draft(&["--draft", &id], "mv a b");
    assert_eq!(world.changes(&[&id]), ["added b"]);
}

for_each_user!(a_named_draft_keeps_its_caches_and_never_applies_them);
fn a_named_draft_keeps_its_caches_and_never_applies_them(world: &World) {
    let cache = world.mkdir(&format!("{}/.npm/_cacache", world.home));
    world.draft(
        NAMED,
        "echo fetched > ~/.npm/_cacache/x; mkdir -p ~/.cache; echo made > ~/.cache/y; touch f",
    );
    world.apply(&["work"]).succeeds();
    world
        .sh(NAMED, "cat ~/.npm/_cacache/x ~/.cache/y")
        .prints("fetched\nmade\n");
    world
        .sh(&[], "cat ~/.npm/_cacache/x || cat ~/.cache/y")
        .fails();
    assert!(!world.exists(&format!("{cache}/x")));
}

for_each_user!(a_build_in_a_named_draft_is_incremental);
fn a_build_in_a_named_draft_is_incremental(world: &World) {
    if !installed(&["make"]) {
        return;
    }
    world.write("Makefile", "out: in\n\tcp in out\n");
    world.host("echo same | tee in out; touch -d 2001-01-01 out");
    world.run(NAMED, &["make"]).prints("cp in out\n");
    world.run(NAMED, &["make"]).stdout_has("up to date");
}

for_each_user!(a_draft_in_use_is_refused_to_everyone_else);
fn a_draft_in_use_is_refused_to_everyone_else(world: &World) {
    let first = world.shell(NAMED, "touch f; echo ready; cat").spawn();
    first.wait_for("ready");
    world
        .sh(&["--json", "--draft", "work"], "touch g")
        .refusal("E_CONFLICT");
    world.apply(&["work", "--json"]).refusal("E_CONFLICT");
    world.stockade(&["discard", "work"]).run().exits(125);
    assert_eq!(world.drafts(), ["work"]);
    first.finish().succeeds();
    assert_eq!(world.changes(&["work"]), ["added f"]);
}

for_each_user!(a_named_draft_survives_a_killed_run);
fn a_named_draft_survives_a_killed_run(world: &World) {
    world.host("echo old | tee f edited");
    let running = world
        .shell(NAMED, "echo new | tee f edited; echo ready; cat")
        .spawn();
    running.wait_for("ready");
    running.signal(Signal::KILL);
    running.wait();
    world.write("edited", "own");
    let mut result = Default::default();
    eventually("the draft is free", || {
        result = world.sh(&["--json", "--draft", "work"], "cat f").json();
        result.get("error").is_none()
    });
    assert!(
        result["stdout"] == "new\n" && notes(&result).contains("cut off"),
        "{result}"
    );
    world.apply(&["work", "--json"]).refusal("E_CONFLICT");
    world.apply(&["work", "--", "f"]).succeeds();
}

for_each_user!(a_run_that_never_starts_leaves_no_draft);
fn a_run_that_never_starts_leaves_no_draft(world: &World) {
    for name in ["../up", "a/b", ".hidden", "", &"x".repeat(65)] {
        world
            .sh(&["--json", "--draft", name], "true")
            .refusal("E_INVALID_ARGS");
    }
    world.run(NAMED, &["no-such-program"]).exits(127);
    assert!(world.drafts().is_empty());
}

for_each_user!(a_draft_of_an_unknown_version_is_refused_and_left_alone);
fn a_draft_of_an_unknown_version_is_refused_and_left_alone(world: &World) {
    let id = world.draft(&[], "touch f");
    let directory = world
        .host(&format!("printf %s $XDG_STATE_HOME/stockade/drafts/*/{id}"))
        .stdout;
    world.host(&format!(
        r#"sed -i 's/"version":1/"version":2/' {directory}/draft.json"#
    ));
    let before = super::Snapshot::of(&directory);
    for args in [
        &["diff"][..],
        &["apply"],
        &["apply", &id, "--force"],
        &["discard", &id],
        &["discard", "--all"],
        &["run", "--draft", &id, "true"],
    ] {
        world
            .stockade(args)
            .run()
            .exits(125)
            .stderr_has("format version 2");
    }
    world
        .stockade(&["drafts"])
        .run()
        .succeeds()
        .stdout_has("format version 2");
    (0..=stockade::UNNAMED_DRAFTS_KEPT).for_each(|_| drop(world.draft(&[], "touch newer")));
    world.apply(&[]).succeeds();
    super::Snapshot::of(&directory).assert_is(&before);
    world.host("ls").prints("newer\n");
}

for_each_user!(a_draft_in_the_first_format_can_still_be_applied);
fn a_draft_in_the_first_format_can_still_be_applied(world: &World) {
    let id = world.draft(&[], "touch f");
    let directory = world
        .host(&format!("printf %s $XDG_STATE_HOME/stockade/drafts/*/{id}"))
        .stdout;
    let root = &world.workspace;
    let record = format!(
        r#"{{"version":1,"named":false,"workspace":"{root}","roots":["{root}"],"hidden":[],
        "command":["touch","f"],"began":1,"finished":2}}"#
    );
    world.write(&format!("{directory}/draft.json"), record);
    let ledger = r#"{"bases":{"":{"copied":{"kind":"directory","mode":493,"inode":0,"size":0,
        "modified":0,"changed":0}},"100%25":"unknown"},"modes":{"f":128}}"#;
    world.host(&format!(
        "cd {directory}/tree-*; echo '{ledger}' > ledger.json"
    ));
    world.apply(&[]).succeeds();
    world.host("stat -c %a f").prints("200\n");
}

for_each_user!(a_kept_cache_does_not_show_what_a_later_run_hides);
fn a_kept_cache_does_not_show_what_a_later_run_hides(world: &World) {
    let cached = world.decoy(&format!("{}/.npm/_cacache/x", world.home));
    world
        .sh(NAMED, "touch ~/.npm/_cacache/x; cat ~/.npm/_cacache/x")
        .prints(SECRET);
    let hiding = ["--draft", "work", "--hide", &cached];
    world
        .sh(&hiding, "cat ~/.npm/_cacache/x")
        .fails()
        .never_shows(SECRET);
}

for_each_user!(a_run_waits_for_whoever_only_looks_at_its_draft);
fn a_run_waits_for_whoever_only_looks_at_its_draft(world: &World) {
    world.sh(&["--draft", "d"], "echo one > file").succeeds();
    // `diff` holds the draft in the same way, for too short a time to meet on purpose.
    let look = "flock --shared $XDG_STATE_HOME/stockade/drafts/*/d sh -c 'touch ../held; sleep 1'";
    for option in ["--draft", "--box"] {
        let seen = world.host(&format!(
            "{look} & until rm ../held 2> /dev/null; do sleep 0.01; done; $STOCKADE run {option} d cat file"
        ));
        seen.prints("one\n");
    }
    world.stockade(&["stop", "d"]).run().succeeds();
}
