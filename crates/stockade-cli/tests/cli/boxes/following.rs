//! The host's edits, as commands see them.

use rustix::process::{Signal, kill_process};

use super::Boxed;
use crate::support::{SECRET, World};

/// Every entry, with its mode and contents.
const TREE: &str = r"find . -name .git -prune -o -type f -printf '%p %m ' -exec cksum {} \; \
    -o -type l -printf '%p -> %l\n' -o -printf '%p %m\n' | sort";

#[track_caller]
fn expect_the_hosts_tree(b: &Boxed, after: &str) {
    let (inside, host) = (
        b.inside(TREE).succeeds().says_nothing().stdout,
        b.host(TREE).stdout,
    );
    assert!(
        inside == host,
        "after {after}\ninside: {inside:.3000}\nhost: {host:.3000}"
    );
    assert_eq!(b.changes(), [""; 0], "after {after}");
}

#[rustfmt::skip]
const EDITS: &[&str] = &[
    "sed -i s/one/two/ a",
    "echo more >> a",
    "echo new > fresh",
    "rm b",
    "echo back > b",
    "chmod 755 a",
    "mv a renamed",
    "ln -s renamed link",
    "ln -sfn b link",
    "mkdir -p made/deep; echo x > made/deep/x",
    "echo y > made/deep/y",
    "mv src moved",
    "echo edited > moved/inner/file; echo added > moved/added",
    "mv moved src",
    "rm -r made",
    "rm -r src/inner; echo file > src/inner",
    "rm src/inner; mkdir src/inner; echo again > src/inner/file",
    "mv src old; mkdir src; echo other > src/other",
    "chmod 700 old",
    "mkdir -p node_modules/p; echo p > node_modules/p/index.js",
    "echo q > node_modules/p/index.js",
    "rm -r node_modules",
    "head -c 5000000 /dev/urandom > large",
    "head -c 5000000 /dev/urandom > next; mv next large",
    "rm -r ./*",
];

fn fill(world: &World) {
    world.host("echo one > a; echo one > b; mkdir -p src/inner; echo one > src/inner/file");
}

in_each_box!(a_command_that_starts_after_an_edit_sees_it_and_it_is_no_change);
fn a_command_that_starts_after_an_edit_sees_it_and_it_is_no_change(b: &Boxed) {
    fill(b);
    expect_the_hosts_tree(b, "the start");
    for edit in EDITS {
        b.host(edit);
        expect_the_hosts_tree(b, edit);
    }
}

in_each_box!(what_was_followed_is_no_change_once_the_box_has_ended);
fn what_was_followed_is_no_change_once_the_box_has_ended(b: &Boxed) {
    fill(b);
    for (round, edits) in EDITS.chunks(3).enumerate() {
        expect_the_hosts_tree(b, "a restart");
        b.host(&edits.join("\n"));
        expect_the_hosts_tree(b, edits[0]);
        if round % 2 == 0 {
            b.kill()
        } else {
            b.stop()
        }
        assert_eq!(b.changes(), [""; 0], "after {edits:?}");
        b.host("find . -type f -size -9 -exec sed -i '$ a later' {} +");
    }
}

in_each_box!(edits_that_race_with_following_are_no_changes);
fn edits_that_race_with_following_are_no_changes(b: &Boxed) {
    fill(b);
    expect_the_hosts_tree(b, "the start");
    b.host_python3(
        "import os, shutil, time
for n in range(400):
    os.makedirs('made/deep', exist_ok=True)
    for name in ['a', 'src/inner/file', 'made/deep/x', f'brief{n % 3}']:
        with open(name + '.new', 'w') as file: file.write(str(n))
        os.rename(name + '.new', name)
    with open('b', 'w') as file: file.write(str(n))
    time.sleep(n % 4 / 1000)
    if n % 2: os.remove(f'brief{n % 3}')
    if n % 7 == 0: shutil.rmtree('made')",
    );
    expect_the_hosts_tree(b, "the race");
}

in_each_box!(entries_that_come_and_go_faster_than_following_end_as_the_hosts);
fn entries_that_come_and_go_faster_than_following_end_as_the_hosts(b: &Boxed) {
    for seed in 0..4 {
        expect_the_hosts_tree(b, "the last round");
        b.host_python3(&format!(
            "import os, random, shutil, time
random.seed({seed})
for n in range(1500):
    name = f'directory{{random.randrange(12)}}'
    if os.path.exists(name):
        shutil.rmtree(name)
        os.remove(name + '.txt')
    else:
        os.mkdir(name)
        for path in [name + '/file', name + '.txt']:
            with open(path, 'w') as file: file.write(str(n))
    time.sleep(random.random() / 2000)"
        ));
    }
    expect_the_hosts_tree(b, "the last round");
}

in_each_box!(a_running_command_gets_an_event_for_each_edit);
fn a_running_command_gets_an_event_for_each_edit(b: &Boxed) {
    b.host(
        "mkdir src; for name in renamed rewritten deleted src/nested; do echo old > $name; done",
    );
    let watch = ["--", "python3", "-c", include_str!("watch.py"), ".", "src"];
    let watcher = b
        .stockade(&["run"])
        .args(b.options(&[]))
        .args(watch)
        .spawn();
    watcher.wait_for("watching");
    for (edit, name) in [
        ("sed -i s/old/new/ renamed", "renamed"),
        ("echo new > rewritten", "rewritten"),
        ("echo new > created", "created"),
        ("rm deleted", "deleted"),
        ("echo new > src/nested", "nested"),
        ("mkdir directory", "directory"),
    ] {
        b.host(edit);
        watcher.wait_for(&format!("event {name}."));
    }
}

in_each_box!(a_watch_on_a_file_outlasts_saves_in_place);
fn a_watch_on_a_file_outlasts_saves_in_place(b: &Boxed) {
    b.write("watched", "first.\n");
    let watch = "import ctypes, os
libc = ctypes.CDLL(None)
events = libc.inotify_init()
assert libc.inotify_add_watch(events, b'watched', 0x2) > 0
while True:
    print(open('watched').read(), flush=True)
    os.read(events, 65536)";
    let run = b.stockade(&["run"]).args(b.options(&[]));
    let watcher = run.args(["--", "python3", "-c", watch]).spawn();
    watcher.wait_for("first.");
    for text in ["a longer one.", "short.", "equal."] {
        b.host(&format!("echo {text} > watched"));
        watcher.wait_for(text);
        b.host("echo more >> unrelated");
        expect_the_hosts_tree(b, text);
    }
}

in_each_box!(a_reader_sees_a_save_as_it_would_on_the_host);
fn a_reader_sees_a_save_as_it_would_on_the_host(b: &Boxed) {
    b.host("for name in appended renamed remade; do echo old > $name; done");
    // From then on the box has copies of its own.
    b.inside("true").succeeds();
    b.host("touch appended renamed remade");
    let line =
        "exec 3< appended 4< renamed 5< remade; echo opened; read go; cat <&3; cat <&4; cat <&5";
    let mut reader = b.spawn(&[], line);
    reader.wait_for("opened");
    b.host("echo new >> appended; sed -i s/old/new/ renamed; rm remade; echo new > remade");
    expect_the_hosts_tree(b, "the saves");
    reader.send("\n");
    reader.finish().stdout_has("opened\nold\nnew\nold\nold\n");
}

in_each_box!(a_save_in_place_reaches_no_other_name_that_a_command_gave_the_file);
fn a_save_in_place_reaches_no_other_name_that_a_command_gave_the_file(b: &Boxed) {
    b.write("file", "old\n");
    b.inside("ln file twin").succeeds();
    b.inside("true").succeeds();
    b.host("echo new > file");
    b.inside("cat twin").prints("old\n");
    assert!(b.changes().contains(&"added twin".into()));
}

in_each_box!(git_inside_agrees_with_git_on_the_host);
fn git_inside_agrees_with_git_on_the_host(b: &Boxed) {
    fill(b);
    b.git_init();
    let state = "git status --short --branch; git log --format=%H; git stash list; cat a";
    for work in [
        "true",
        "echo two > a",
        "git commit -qam second",
        "git switch -qc topic; git mv src lib; echo three > a; git commit -qam third",
        "git switch -q main",
        "git merge -q topic",
        "echo four > a; git stash -q",
        "git gc -q",
        "git reset -q --hard HEAD~2",
    ] {
        b.host(work);
        b.inside(state).prints(&b.host(state).stdout);
        expect_the_hosts_tree(b, work);
        assert_eq!(
            b.report(&[], "true")["changes"]["paths"],
            serde_json::json!([]),
            "after {work}"
        );
    }
}

in_each_box!(a_burst_that_overflows_the_queue_is_followed);
fn a_burst_that_overflows_the_queue_is_followed(b: &Boxed) {
    fill(b);
    expect_the_hosts_tree(b, "the start");
    let room = b.host("cat /proc/sys/fs/inotify/max_queued_events").stdout;
    let keeper = b.pid();
    kill_process(keeper, Signal::STOP).unwrap();
    b.host_python3(&format!(
        "import os\nfor n in range(min({}, 500000) + 1): os.utime('ab'[n % 2])",
        room.trim()
    ));
    b.host("sed -i s/one/two/ a; rm b; mv src moved; mkdir src; echo new > src/new");
    kill_process(keeper, Signal::CONT).unwrap();
    expect_the_hosts_tree(b, "the burst");
}

for_each_user!(a_tree_with_more_directories_than_watches_is_followed_and_says_so);
fn a_tree_with_more_directories_than_watches_is_followed_and_says_so(world: &World) {
    world.host("for n in $(seq 30); do mkdir d$n; echo old > d$n/file; done");
    // The limit of a user namespace is its own, and not the machine's.
    let line = r#"echo 8 > /proc/sys/user/max_inotify_watches
        trap '$0 stop b' EXIT
        $0 run --box b -- sh -c 'cat d*/file > /dev/null'
        sed -i s/old/new/ d*/file
        $0 run --box b -- sh -c 'cat d*/file | uniq'
        $0 run --box b -- sh -c 'echo waiting; until ! grep -q new d*/file; do sleep 0.02; done; echo seen' |
            { read line; sed -i s/new/last/ d*/file; cat; }"#;
    let nested = world
        .program("unshare")
        .args(["--user", "--map-root-user", "sh", "-ec", line]);
    nested
        .args([crate::support::binary()])
        .run()
        .stdout_has("new\nseen\n")
        .stderr_has("inotify cannot watch");
}

in_each_box!(where_both_sides_changed_a_file_the_box_keeps_its_own_and_says_so);
fn where_both_sides_changed_a_file_the_box_keeps_its_own_and_says_so(b: &Boxed) {
    fill(b);
    // An edit that the box was shown before it made its own is no conflict.
    b.inside("cat a b").succeeds();
    b.host("echo earlier > a; echo earlier > b");
    b.inside("echo box >> a; echo box >> b")
        .succeeds()
        .never_shows("changed beneath");
    b.host("echo host > a");
    for _ in 0..2 {
        b.inside("cat a")
            .prints("earlier\nbox\n")
            .stderr_has("changed beneath the draft's copy of a\n");
    }
    b.cli(&["apply", "b", "--json"]).refusal("E_CONFLICT");
    b.stop();
    b.cli(&["apply", "b", "--json"]).refusal("E_CONFLICT");
    b.cli(&["apply", "b", "--", "b"]).succeeds();
    assert_eq!([b.read("a"), b.read("b")], ["host\n", "earlier\nbox\n"]);
}

in_each_box!(a_hidden_file_never_comes_in);
fn a_hidden_file_never_comes_in(b: &Boxed) {
    b.host("echo old > .env; mkdir keys; echo old > shown");
    b.start(&["--hide", ".env", "--hide", "**/*.key"]);
    b.host(&format!(
        "for name in next shown new.key keys/a.key; do echo {SECRET} > $name; done; mv next .env
        mkdir -p made/deep; echo {SECRET} > made/deep/b.key"
    ));
    b.inside(&format!("grep -rl {SECRET} .; ls made"))
        .prints("./shown\ndeep\n");
    b.inside("cat .env new.key keys/a.key made/deep/b.key")
        .fails()
        .never_shows(SECRET);
    assert_eq!(b.changes(), [""; 0]);
}

in_each_box!(a_planted_link_leads_no_mirrored_write_outside);
fn a_planted_link_leads_no_mirrored_write_outside(b: &Boxed) {
    fill(b);
    b.decoy(&b.in_outside("inner/file"));
    let (outside, before) = (&b.outside, b.fingerprint(&b.outside));
    let plant = format!(
        "rm -r src a; ln -s {outside} src; ln -s {outside}/inner/file a
        ln -s {outside} made; ln -s {outside}/inner/file .stockade-mirror"
    );
    b.inside(&plant).succeeds();
    b.host("echo host > a; echo host > b; echo host > src/inner/file; echo host > src/new; mkdir made; echo host > made/x");
    b.inside("cat b").prints("host\n");
    b.host("rm -r src a");
    b.inside("true").succeeds();
    b.stop();
    assert_eq!(b.fingerprint(outside), before);
}

in_each_box!(what_is_granted_for_reading_is_fresh_for_each_command);
fn what_is_granted_for_reading_is_fresh_for_each_command(b: &Boxed) {
    let (file, later) = (
        b.write(&b.in_outside("file"), "old\n"),
        b.in_outside("later"),
    );
    b.start(&["--read", &b.outside]);
    b.inside(&format!("cat {file} {later}")).fails();
    b.host(&format!("sed -i s/old/new/ {file}; echo later > {later}"));
    b.inside(&format!("cat {file} {later}"))
        .prints("new\nlater\n");
}

in_each_box!(a_long_run_by_itself_follows_too);
fn a_long_run_by_itself_follows_too(b: &Boxed) {
    fill(b);
    let line = "cat a; until grep -q two a && test -e made/new && test ! -e b; do sleep 0.05; done; echo own > own";
    let running = b.shell(&["--backend", b.backend], line).spawn();
    running.wait_for("one");
    b.host("sed -i s/one/two/ a; mkdir made; echo new > made/new; rm b");
    running.finish().succeeds().stderr_has(" 1 added in draft");
    b.cli(&["apply"]).succeeds();
    assert_eq!([b.read("own"), b.read("a")], ["own\n", "two\n"]);
}
