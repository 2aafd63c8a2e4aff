use std::fs;

use stockade_policy::Keep;

use crate::workspace::fixture::Fixture;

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
