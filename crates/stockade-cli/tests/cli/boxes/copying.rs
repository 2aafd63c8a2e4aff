//! `cp` and `fork`.

use super::Boxed;
use crate::support::SECRET;

in_each_box!(files_and_directories_are_copied_both_ways);
fn files_and_directories_are_copied_both_ways(b: &Boxed) {
    let out = &b.outside;
    b.host(&format!("mkdir -p sub {out}/tree/deep; cd {out}; echo one > file; echo two > tree/deep/x; chmod 750 file; ln -s deep/x tree/link"));
    b.start(&["--write", &b.mkdir(&b.in_home("written"))]);
    for (source, target) in [
        ("file", "b:new"),
        ("file", "b:/tmp"),
        ("file", "b:~/named"),
        ("tree", "b:"),
        ("tree/.", "b:sub"),
    ] {
        b.cli(&["cp", &format!("{out}/{source}"), target])
            .succeeds();
    }
    b.inside("cat new $TMPDIR/file ~/named tree/link sub/deep/x; stat -c %a new; echo three >> tree/deep/x; chmod 4755 new || chmod 755 new")
        .prints("one\none\none\ntwo\ntwo\n750\n");
    assert!(!b.exists("new"));

    for is_up in [true, false] {
        (!is_up).then(|| b.stop());
        let back = b.mkdir(&format!("{out}/{is_up}"));
        b.cli(&["cp", "b:tree", &back]).succeeds();
        b.stockade(&["cp", "b:../new", &format!("{back}/renamed")])
            .args(["--workspace", ".."])
            .in_dir("sub")
            .run()
            .succeeds();
        b.host(&format!(
            "cd {back}; cat tree/link renamed; readlink tree/link; stat -c %a renamed"
        ))
        .prints("two\nthree\none\ndeep/x\n755\n");
        b.cli(&["cp", "b:missing", &back]).exits(125);
    }
    assert_eq!(b.listed().len(), 0);
    b.cli(&["cp", "unknown:file", out]).exits(125);
    b.cli(&["cp", "one", "two"])
        .exits(125)
        .stderr_has("BOX:PATH");
}

in_each_box!(a_planted_link_leads_no_copy_outside);
fn a_planted_link_leads_no_copy_outside(b: &Boxed) {
    let (decoy, out) = (b.decoy(&b.in_outside("decoy")), &b.outside);
    let (file, back) = (
        b.write(&b.in_home("file"), "plain"),
        b.mkdir(&b.in_home("back")),
    );
    let before = b.fingerprint(out);
    b.inside(&format!(
        "ln -s {out} way; ln -s {decoy} link; ln -s {decoy} over; mkdir tree; ln -s {out} tree/in"
    ))
    .succeeds();

    b.cli(&["cp", "b:way/decoy", &back]).exits(125);
    b.cli(&["cp", &file, "b:way/decoy"]).exits(125);
    b.cli(&["cp", &file, "b:over"]).succeeds();
    b.inside("cat over").prints("plain");
    // A link comes out as a link, and a later copy does not go through it.
    for path in ["b:link", "b:tree"] {
        b.cli(&["cp", path, &back]).succeeds();
    }
    b.inside("rm link tree/in; echo evil > link; mkdir tree/in; echo evil > tree/in/decoy")
        .succeeds();
    b.cli(&["cp", "b:link", &back]).succeeds();
    b.cli(&["cp", "b:tree", &back]).exits(125);
    b.cli(&["cp", &format!("b:{decoy}"), &back]).exits(125);
    assert_eq!(b.fingerprint(out), before);
    b.host(&format!("! grep -r {SECRET} {back}"));
}

in_each_box!(a_hidden_file_is_copied_neither_way);
fn a_hidden_file_is_copied_neither_way(b: &Boxed) {
    b.decoy("conf/.env");
    b.write("conf/plain", "plain");
    b.start(&["--hide", "conf/.env"]);
    for is_up in [true, false] {
        (!is_up).then(|| b.stop());
        b.cli(&["cp", "conf/.env", "b:copy"])
            .exits(125)
            .stderr_has("hidden");
        b.cli(&["cp", "conf", "b:~/"])
            .succeeds()
            .stderr_has("left out");
        b.cli(&["cp", "b:conf/.env", &b.outside]).exits(125);
    }
    b.inside("ls -A ~/conf").prints("plain\n");
}

in_each_box!(a_fork_starts_as_the_box_is_and_then_goes_its_own_way);
fn a_fork_starts_as_the_box_is_and_then_goes_its_own_way(b: &Boxed) {
    b.host("mkdir gone remade; for name in edited followed both gone/a remade/a; do echo old > $name; done");
    b.inside("echo new > edited; echo box > both; rm -r gone remade; mkdir remade; echo new > remade/b; ln remade/b twin
        ln -s edited link; echo home > ~/kept; chmod 500 remade").succeeds();
    b.host("echo new > followed; echo host > both");
    let look = "find . -mindepth 1 -printf '%p %y %m %l\\n' | sort; cat edited followed both ~/kept; stat -c %h twin";
    let seen = b.inside(look).stdout;
    for (is_up, name) in [(true, "one"), (false, "two")] {
        (!is_up).then(|| b.stop());
        b.cli(&["fork", "b", name]).succeeds();
        let fork = ["--box", name, "--backend", b.backend];
        b.sh(&fork, look)
            .prints(&seen)
            .stderr_has("changed beneath the draft's copy of both\n");
        b.sh(&fork, "echo fork >> edited; echo fork >> ~/kept")
            .succeeds();
    }
    b.inside(look).prints(&seen);
    b.host("echo later > followed");
    b.sh(&["--box", "one"], "cat followed").prints("later\n");
    b.cli(&["fork", "b", "one"]).exits(125);
    b.cli(&["fork", "unknown", "three"]).exits(125);
}
