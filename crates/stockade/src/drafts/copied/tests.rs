use std::fs;
use std::path::{Path, PathBuf};

use stockade_policy::{Changes, Keep, SandboxError};

use super::pool::MOST_OF_A_KIND;
use super::{Bounds, Placement};
use crate::drafts::Staging;
use crate::drafts::fixture::Fixture;
use crate::view::{Entry, View};

/// Everything about a tree that its copy must share.
const DESCRIBE: &str =
    r"find . -printf '%p %y %m %T@ %l\n' | sort; find . -type f | sort | xargs -r cksum";

impl Fixture {
    fn view(&self) -> View {
        let mut view = View::default();
        view.entries.set(&self.workspace, Entry::Copy);
        view
    }

    fn copy_within(&self, keep: Keep, bounds: Bounds) -> Result<(Staging, PathBuf), SandboxError> {
        let mut staging = self.begin(keep)?;
        let copies = staging.copy_within(&self.view(), (Placement::Elsewhere, false), bounds)?;
        Ok((staging, copies.translate(&self.workspace)))
    }

    fn copy(&self, keep: Keep) -> (Staging, PathBuf) {
        self.copy_within(keep, Bounds::default()).unwrap()
    }

    fn run_in_copy(&self, keep: Keep, line: &str) -> (String, Changes) {
        let (staging, copy) = self.copy(keep);
        (self.shell(&copy, line), staging.finish(false).unwrap())
    }

    fn slots(&self) -> usize {
        fs::read_dir(self.places.state.join("copies")).map_or(0, Iterator::count)
    }

    #[track_caller]
    fn assert_is_copied_to(&self, copy: &Path) {
        let real = self.shell(&self.workspace, DESCRIBE);
        assert_eq!(self.shell(copy, DESCRIBE), real);
    }
}

fn named() -> Keep {
    Keep::Named("work".into())
}

fn listed(changes: &Changes) -> Vec<String> {
    let paths = changes.paths.iter();
    paths
        .map(|it| format!("{:?} {}", it.kind, it.path))
        .collect()
}

#[test]
fn a_second_sync_copies_only_what_changed_on_either_side() {
    let fixture =
        Fixture::with("mkdir d; for f in d/kept d/ours d/theirs; do echo 1 > $f; done; sleep 0.05");
    let edit = |file| {
        format!(
            "touch -r d/kept d/{file}; cp -p d/{file} t; echo 2 > d/{file}; touch -r t d/{file}; rm t"
        )
    };
    let identify = "stat -c '%i %z' d/kept";
    let (first, changes) =
        fixture.run_in_copy(Keep::Nothing, &format!("{}; {identify}", edit("ours")));
    assert_eq!(listed(&changes), ["Modified d/ours"]);
    fixture.shell(&fixture.workspace, &edit("theirs"));

    let (_staging, copy) = fixture.copy(Keep::Nothing);
    fixture.assert_is_copied_to(&copy);
    assert_eq!(fixture.shell(&copy, identify), first);
}

#[test]
fn nothing_that_a_command_leaves_reaches_the_next_or_leads_outside() {
    let fixture =
        Fixture::with("mkdir a b c ../out; echo 1 | tee a/f b/f c/f f g ../out/f; ln -s f l");
    let outside = fixture.workspace.with_file_name("out");
    let before = fixture.shell(&outside, DESCRIBE);
    let (staging, copy) = fixture.copy(Keep::Nothing);
    let ruin = "rm -r a f g l; ln -s $REAL/../out a; ln -s $REAL/../out/f f; ln $REAL/../out/f g
        mkfifo l; mkdir -p new/deep; touch ../beside; chmod 0 new/deep new b/f b; chmod 7777 c; chmod 0 .";
    fixture.shell(&copy, ruin);
    // Dropping it leaves the copy in the pool as it is.
    drop(staging);

    let (_staging, again) = fixture.copy(Keep::Nothing);
    assert_eq!(again, copy);
    fixture.assert_is_copied_to(&copy);
    assert!(!copy.with_file_name("beside").exists());
    assert_eq!(fixture.shell(&outside, DESCRIBE), before);
}

#[test]
fn a_directory_loses_the_attributes_that_a_command_gave_it() {
    let fixture = Fixture::with("mkdir d");
    let (staging, copy) = fixture.copy(Keep::Nothing);
    let (directory, flags) = (copy.join("d"), rustix::fs::XattrFlags::empty());
    let read = || rustix::fs::getxattr(&directory, "user.left", &mut [0; 1][..]).is_ok();
    let is_set = rustix::fs::setxattr(&directory, "user.left", b"x", flags).is_ok();
    assert_eq!(read(), is_set);
    staging.finish(false).unwrap();
    let _again = fixture.copy(Keep::Nothing);
    assert!(directory.exists() && !read());
}

#[test]
fn a_damaged_manifest_costs_only_a_new_copy() {
    let fixture = Fixture::with("mkdir d; echo 1 > d/f");
    let (staging, copy) = fixture.copy(Keep::Nothing);
    drop(staging);
    let slot = copy.ancestors().nth(2).unwrap();
    fixture.shell(slot, "truncate -s -9 manifest-*; echo 2 > tree/real/d/f");
    let (_staging, copy) = fixture.copy(Keep::Nothing);
    fixture.assert_is_copied_to(&copy);
}

#[test]
fn a_tree_over_a_bound_is_refused_before_anything_is_copied() {
    let fixture = Fixture::with("mkdir d; printf 12345 | tee a d/b");
    let tried = |entries, bytes| fixture.copy_within(Keep::Nothing, Bounds { entries, bytes });
    for (entries, bytes, name) in [(2, 10, "over 2 entries"), (3, 9, "9 bytes")] {
        let error = tried(entries, bytes).err().unwrap();
        assert!(error.refusal().subject.contains(name), "{error}");
        assert_eq!(fixture.slots(), 0);
    }
    assert!(tried(3, 10).is_ok());
}

#[test]
fn overlapping_runs_have_their_own_copies_and_few_are_kept() {
    let fixture = Fixture::with("touch f");
    let runs: Vec<_> = (0..7).map(|_| fixture.copy(Keep::Nothing)).collect();
    fs::create_dir_all(fixture.places.state.join("copies/dead-run/tree")).unwrap();
    assert_eq!(fixture.slots(), 8);
    drop(runs);
    assert_eq!(fixture.slots(), MOST_OF_A_KIND);
}

#[test]
fn a_named_draft_keeps_its_path_its_links_and_its_files() {
    let fixture = Fixture::with("mkdir d; touch d/old");
    let build = "rm -r d; mkdir out; echo 1 > out/a; ln out/a b; pwd";
    let (path, _) = fixture.run_in_copy(named(), build);
    let (other, _) = fixture.run_in_copy(Keep::Unnamed, "test -e d/old; test ! -e b; pwd");
    assert_ne!(other, path);

    fixture.shell(&fixture.workspace, "sleep 0.05");
    let look = "test b -ef out/a; test $(stat -c %h b) = 2; pwd; stat -c '%i %z' b";
    let (first, _) = fixture.run_in_copy(named(), &format!("mkdir d; {look}"));
    let (second, changes) = fixture.run_in_copy(named(), &format!("test ! -e d/old; {look}"));
    assert!(first.starts_with(&path));
    assert_eq!(first, second);
    assert_eq!(
        listed(&changes),
        ["Added b", "Deleted d/old", "Added out/a"]
    );
}

#[test]
fn a_copy_in_use_takes_the_hosts_edits_and_keeps_its_own() {
    let fixture = Fixture::with("mkdir gone; echo 1 | tee ours theirs both gone/f");
    let (mut staging, copy) = fixture.copy(named());
    fixture.shell(&copy, "echo 2 | tee ours both new brief");
    assert_eq!(staging.changes_so_far().total(), 4);
    fixture.shell(&copy, "rm brief");
    fixture.shell(
        &fixture.workspace,
        "rm -r gone; echo 3 | tee theirs both gone",
    );

    staging.copy_trees(&fixture.view(), false).unwrap();
    let seen = fixture.shell(&copy, "grep -r . | sort");
    assert_eq!(seen, "both:2\ngone:3\nnew:2\nours:2\ntheirs:3\n");
    let changes = staging.finish(false).unwrap();
    assert_eq!(
        listed(&changes),
        ["Modified both", "Added new", "Modified ours"]
    );
    assert!(changes.notes[0].ends_with("copy of both"), "{changes:?}");
}

#[test]
fn what_is_granted_in_another_way_is_a_link_even_beneath_what_is_hidden() {
    let fixture =
        Fixture::with("mkdir -p out secret/way/shown; touch out/f secret/key secret/way/key");
    let mut view = fixture.view();
    view.hidden.insert(fixture.workspace.join("secret"));
    (view.entries).set(fixture.workspace.join("out"), Entry::Write);
    (view.entries).set(fixture.workspace.join("secret/way/shown"), Entry::Read);
    let mut staging = fixture.begin(Keep::Unnamed).unwrap();
    let copy = (staging.copy_trees(&view, false).unwrap()).translate(&fixture.workspace);
    let seen = fixture.shell(&copy, r"touch out/new; find * -printf '%p %y\n'; rm out");
    assert_eq!(seen, "out l\nsecret d\nsecret/way d\nsecret/way/shown l\n");
    assert!(fixture.workspace.join("out/new").exists());
    assert_eq!(staging.finish(false).unwrap().total(), 0);
}
