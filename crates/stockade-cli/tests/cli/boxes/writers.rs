//! Files that commands keep open or mapped, while the box follows the host and is applied.

use super::Boxed;
use crate::support::eventually;

/// The first store changes the file's time and not its bytes. The second does the reverse.
const STORE: &str = r#"python3 -c 'import mmap, sys
file = open("db", "r+b"); pages = mmap.mmap(file.fileno(), 0)
pages[0:1] = b"A"; print("mapped", flush=True); sys.stdin.readline(); pages[0:4] = b"WORK"'"#;

in_each_box!(a_store_through_a_mapping_is_never_lost);
fn a_store_through_a_mapping_is_never_lost(b: &Boxed) {
    b.write("db", "AAAA\n");
    let mut running = b.spawn(&[], STORE);
    running.wait_for("mapped");
    b.host("echo host > other");
    assert_eq!(b.changes(), [""; 0]);
    running.send("\n");
    running.finish().succeeds();
    assert_eq!(b.changes(), ["modified db"]);
    b.stop();
    b.inside("cat db").prints("WORK\n");
}

in_each_box!(nor_is_it_in_a_long_run_by_itself);
fn nor_is_it_in_a_long_run_by_itself(b: &Boxed) {
    b.write("db", "AAAA\n");
    b.write("flag", "old\n");
    let line = format!("until grep -q new flag; do sleep 0.05; done | {STORE}");
    let running = b.shell(&["--backend", b.backend], &line).spawn();
    running.wait_for("mapped");
    b.host("sed -i s/old/new/ flag");
    running.finish().succeeds();
    b.cli(&["apply"]).succeeds();
    assert_eq!(b.read("db"), "WORK\n");
}

in_each_box!(a_log_that_stays_open_is_applied_again_and_again);
fn a_log_that_stays_open_is_applied_again_and_again(b: &Boxed) {
    b.write("log", "old\n");
    let mut running = b.spawn(
        &[],
        "exec 3>> log; echo opened; while read line; do echo $line >&3; echo wrote $line; done",
    );
    running.wait_for("opened");
    b.host("touch log");
    b.inside("true").succeeds();
    for line in ["one", "two", "three"] {
        running.send(&format!("{line}\n"));
        running.wait_for(&format!("wrote {line}"));
        b.cli(&["apply", "b"]).succeeds();
        assert!(b.read("log").ends_with(&format!("{line}\n")));
    }
    running.finish().succeeds();
    // With its writer gone, it follows the host again.
    b.host("echo host >> log");
    b.inside("cat log").prints("old\none\ntwo\nthree\nhost\n");
    assert_eq!(b.changes(), [""; 0]);
}

in_each_box!(a_file_that_is_rewritten_during_an_apply_arrives_whole_or_not_at_all);
fn a_file_that_is_rewritten_during_an_apply_arrives_whole_or_not_at_all(b: &Boxed) {
    let line = "head -c 30000000 /dev/urandom > bulk; echo short > last; echo written
        read go; echo rewritten, and longer > last";
    let mut running = b.spawn(&[], line);
    running.wait_for("written");
    let applying = b.stockade(&["apply", "b"]).spawn();
    eventually("it is preparing", || {
        b.exists("last") || b.host("ls -A").stdout.contains(".stockade")
    });
    running.send("\n");
    running.finish().succeeds();
    match applying.finish().status.success() {
        true => assert!(["short\n", "", "rewritten, and longer\n"].contains(&&*b.read("last"))),
        false => assert!(!b.exists("last")),
    }
    b.cli(&["apply", "b"]).succeeds();
    assert_eq!(b.read("last"), "rewritten, and longer\n");
}
