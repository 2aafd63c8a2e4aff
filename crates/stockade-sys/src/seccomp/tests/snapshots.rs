//! Each kind of filter, against its listing in `snapshots/`. Between them they hold every rule.
//!
//! After changing a rule, write the listings anew and read their diff:
//!
//! ```sh
//! STOCKADE_TEST_UPDATE_SNAPSHOTS=1 cargo test --package stockade-sys snapshots
//! ```

use std::path::Path;
use std::{env, fs};

use super::super::{Guarded, Options, Watch, allow_all, compile_guarded, compile_with, rules};
use super::disassembler::disassemble;

const UPDATE: &str = "STOCKADE_TEST_UPDATE_SNAPSHOTS";

#[track_caller]
fn matches_snapshot(name: &str, filter: &[u8]) {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/seccomp/tests/snapshots");
    let (path, listing) = (directory.join(format!("{name}.txt")), disassemble(filter));
    if env::var_os(UPDATE).is_some() {
        fs::write(&path, &listing).unwrap();
    }
    let snapshot = fs::read_to_string(&path).unwrap();
    let advice = format!("If that is meant, run this test with {UPDATE}=1.");
    for (index, (new, old)) in listing.lines().zip(snapshot.lines()).enumerate() {
        assert_eq!(new, old, "{name}.txt:{} changed. {advice}", index + 1);
    }
    let [new, old] = [listing, snapshot].map(|text| text.lines().count());
    assert_eq!(new, old, "{name}.txt changed in length. {advice}");
}

const PLAIN: Options = Options {
    assist_renames: false,
    forbid_set_id: false,
    watch: Watch::Nothing,
};

fn for_a_user(options: Options) -> Vec<u8> {
    compile_with(options, &rules::keep_owners(0x1000, 0x2000))
}

#[test]
fn namespaces() {
    let mut options = PLAIN;
    options.assist_renames = true;
    matches_snapshot("namespaces", &for_a_user(options));
}

#[test]
fn namespaces_for_root_writing_in_place() {
    let mut options = PLAIN;
    options.forbid_set_id = true;
    let filter = compile_with(options, &rules::keep_owners(0, 0));
    matches_snapshot("namespaces_root", &filter);
}

#[test]
fn traced() {
    let mut options = PLAIN;
    options.watch = Watch::Programs;
    matches_snapshot("traced_programs", &for_a_user(options));
    (options.watch, options.assist_renames) = (Watch::Everything, true);
    matches_snapshot("traced_everything", &for_a_user(options));
}

const OLDEST_LANDLOCK: Guarded = Guarded {
    landlock_abi: 2,
    has_listener: true,
    has_network: false,
    is_root: false,
    has_own_shared_memory: true,
    has_devices: false,
};

#[test]
fn landlock_abi_2() {
    matches_snapshot("landlock_abi_2", &compile_guarded(PLAIN, &OLDEST_LANDLOCK));
}

#[test]
fn landlock_abi_6_with_no_listener() {
    let mut guarded = OLDEST_LANDLOCK;
    (guarded.landlock_abi, guarded.has_listener) = (6, false);
    let filter = compile_guarded(PLAIN, &guarded);
    matches_snapshot("landlock_abi_6_no_listener", &filter);
}

#[test]
fn landlock_abi_9_for_root() {
    let (mut options, mut guarded) = (PLAIN, OLDEST_LANDLOCK);
    (options.forbid_set_id, guarded.is_root) = (true, true);
    guarded.landlock_abi = 9;
    let filter = compile_guarded(options, &guarded);
    matches_snapshot("landlock_abi_9_root", &filter);
}

#[test]
fn the_filter_that_tests_for_seccomp_only_allows() {
    assert_eq!(disassemble(&allow_all()), "ret  ALLOW\n");
}
