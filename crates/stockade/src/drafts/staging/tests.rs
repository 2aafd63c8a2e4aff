use std::fs;

use stockade_policy::Keep;

use crate::base::files::Interruption;
use crate::drafts::api::Drafts;
use crate::drafts::fixture::Fixture;
use crate::view::{Entry, View};

fn leftovers(fixture: &Fixture) -> usize {
    fs::read_dir(fixture.places.state.join("runs"))
        .unwrap()
        .count()
}

#[test]
fn a_run_that_changes_nothing_leaves_nothing() {
    let fixture = Fixture::with("echo same > f");
    for line in ["true", "cp $REAL/f f; ln -s nowhere l; rm l"] {
        let changes = fixture.run(Keep::Unnamed, line);
        assert_eq!((changes.total(), changes.draft), (0, None));
        assert_eq!(leftovers(&fixture), 0);
    }
}

#[test]
fn changes_are_counted_and_kept_only_on_request() {
    let fixture = Fixture::with("mkdir d; touch d/a d/b f");
    let line = "mknod d c 0 0; echo new > f; mkdir -p e/empty; touch e/g; chmod 0 e/g e";
    for (keep, kept) in [(Keep::Nothing, false), (Keep::Unnamed, true)] {
        let changes = fixture.run(keep, line);
        assert_eq!(
            (changes.added, changes.modified, changes.deleted),
            (2, 1, 2)
        );
        assert_eq!(changes.draft.is_some(), kept);
        assert_eq!(leftovers(&fixture), 0);
    }
}

#[test]
fn a_named_draft_is_resumed_with_its_modes_and_by_one_run_at_a_time() {
    let fixture = Fixture::with("true");
    let named = || Keep::Named("work".into());
    fixture.run(named(), "touch a; chmod 0 a");
    let changes = fixture.run(named(), "test $(stat -c %a a) = 0; touch b");
    assert_eq!((changes.added, changes.draft.as_deref()), (2, Some("work")));

    let _first = fixture.begin(named()).unwrap();
    assert_eq!(fixture.begin(named()).err().unwrap().code(), "E_CONFLICT");
}

#[test]
fn a_cancellation_puts_off_a_long_count_and_loses_nothing() {
    let line = "mkdir closed d; chmod 500 closed; cd d; seq 1200 | xargs touch";
    for keep in [Keep::Unnamed, Keep::Named("work".into())] {
        for is_copied in [false, true] {
            let fixture = Fixture::with("true");
            let mut staging = fixture.begin(keep.clone()).unwrap();
            let mut view = View::default();
            view.entries.set(&fixture.workspace, Entry::Copy);
            let place = match is_copied {
                true => (staging.copy_trees(&view, false).unwrap()).translate(&fixture.workspace),
                false => (staging.tree_layer(&fixture.workspace).unwrap()).join("upper"),
            };
            fixture.shell(&place, line);
            staging.interruption = Interruption::overdue();
            let changes = staging.finish(false).unwrap();
            assert!(changes.notes[0].contains("before its changes were counted"));

            let options = crate::drafts::ApplyOptions::new().draft(changes.draft.unwrap());
            let drafts = Drafts::within(&fixture.places, &fixture.workspace);
            assert_eq!(drafts.apply(&options).unwrap().changes.added, 1201);
            let mode = fixture.shell(&fixture.workspace, "stat -c %a closed");
            assert_eq!(mode, "500\n");
        }
    }
}

#[test]
fn a_cancellation_does_not_put_off_a_short_count() {
    let fixture = Fixture::with("true");
    let mut staging = fixture.begin(Keep::Unnamed).unwrap();
    let layer = staging.tree_layer(&fixture.workspace).unwrap();
    fixture.shell(&layer, "touch upper/f");
    staging.interruption = Interruption::overdue();
    assert_eq!(staging.finish(false).unwrap().added, 1);
}

#[test]
fn a_cancellation_leaves_a_long_removal_to_the_next_run() {
    let fixture = Fixture::with("true");
    let mut staging = fixture.begin(Keep::Nothing).unwrap();
    let layer = staging.tree_layer(&fixture.workspace).unwrap();
    fixture.shell(&layer.join("upper"), "seq 1200 | xargs touch");
    staging.run.interruption = Interruption::overdue();
    assert_eq!(staging.finish(false).unwrap().added, 1200);
    assert_eq!(leftovers(&fixture), 1);
    assert!(fixture.run(Keep::Unnamed, "true").notes.is_empty());
    assert_eq!(leftovers(&fixture), 0);
}

#[test]
fn a_cancellation_stops_the_placing_of_many_files() {
    let fixture = Fixture::with("true");
    let mut staging = fixture.begin(Keep::Nothing).unwrap();
    let file = |number| stockade_policy::PlacedFile::new(format!("d/{number}"), "");
    staging.unplaced = (0..1000).map(file).collect();
    staging.interruption = Interruption::overdue();
    let layer = staging.tree_layer(&fixture.workspace).unwrap();
    assert_eq!(fixture.shell(&layer, "ls upper/d | wc -l"), "500\n");
}
