//! A directory's rename is all or nothing, whatever ends the run.

use std::fs;

use rustix::process::Signal;

use super::Snapshot;
use crate::support::{SECRET, Sleeper, World, eventually, installed};

const NAMED: &[&str] = &["--draft", "work"];

const TREE: &str = "mkdir -p big/closed big/sub/empty; echo a > big/a; echo x > big/closed/x
    touch big/gone big/sub/gone; chmod 555 big/closed; chmod 750 big/sub";
const EARLIER: &str = "rm big/gone big/sub/gone; mkdir big/made; echo n > big/made/n
    chmod 500 big/made; chmod 511 big/closed";

/// Has strace do `what` to init at each of its calls that changes anything, one run for each.
fn at_each_step(world: &World, what: &str, calls: &[&str]) {
    if !installed(&["strace"]) {
        return;
    }
    world.host(TREE);
    let undone = world.directly(EARLIER);
    let done = world.directly(&format!("{EARLIER}; mv big moved"));
    for call in calls {
        let mut failures = 0;
        for number in 1.. {
            world.host(&format!("rm -r ./*; {TREE}"));
            let name = format!("{call}-{number}");
            let named = ["--draft", name.as_str()];
            let (options, draft) = match number % 2 {
                0 => (&named[..], &named[1..]),
                _ => (&[][..], &[][..]),
            };
            let sleeper = Sleeper::new();
            let line = format!("{EARLIER}; ({sleeper} &); echo ready; read go; mv big moved");
            let mut run = world.shell(options, &line).spawn();
            run.wait_for("ready");
            let init = parent_of(sleeper.started(1));
            let strace = format!(
                "exec strace -p {init} -e trace={call} -e inject={call}:{what}:when={number} 2>&1"
            );
            let strace = world.program("sh").args(["-c", &strace]).spawn();
            strace.wait_for("attached");
            run.send("go\n");
            let succeeded = run.finish().status.success();
            let log = strace.finish().stdout;
            world.apply(draft).succeeds();
            (world.snapshot()).assert_is(if succeeded { &done } else { &undone });
            failures += usize::from(!succeeded);
            if !log.contains("INJECTED") && !log.contains("killed by SIGKILL") {
                break;
            }
        }
        assert!(failures > 0, "no {call} was disturbed");
    }
}

fn parent_of(pid: u32) -> String {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let parent = status.lines().find_map(|line| line.strip_prefix("PPid:"));
    parent.unwrap().trim().into()
}

as_root!(a_rename_is_undone_wherever_init_is_killed);
fn a_rename_is_undone_wherever_init_is_killed(world: &World) {
    let calls = ["renameat2", "unlinkat", "fchmodat", "symlinkat", "mkdirat"];
    at_each_step(world, "signal=KILL", &calls);
}

as_root!(a_rename_fails_whole_wherever_the_disk_fills);
fn a_rename_fails_whole_wherever_the_disk_fills(world: &World) {
    at_each_step(
        world,
        "error=ENOSPC",
        &["renameat2", "symlinkat", "mkdirat"],
    );
}

/// Sends Stockade a signal once init has begun to move a large directory.
fn signal_in_mid_rename(world: &World, options: &[&str], signal: Signal) {
    let run = world.shell(options, "touch edit; mv big moved; echo done; cat");
    let run = run.spawn();
    let look = r#"cd $XDG_STATE_HOME/stockade && for path in runs/*/*/upper drafts/*/*/*/upper; do
        test -e $path/moved -o -e $path/.stockade-rename-*.name && exit 0; done; exit 1"#;
    eventually("the move begins", || {
        let look = world.program("sh").args(["-c", look]);
        look.run().status.success()
    });
    run.signal(signal);
    run.wait();
}

#[track_caller]
fn is_one_of(world: &World, whole: &[Snapshot; 2]) {
    let found = world.snapshot();
    assert!(whole.contains(&found), "{}", world.host("ls -A").stdout);
    world.host("rm edit; test -e big || mv moved big");
}

for_each_user!(a_large_rename_is_whole_after_a_kill_or_a_time_limit);
fn a_large_rename_is_whole_after_a_kill_or_a_time_limit(world: &World) {
    world.host("mkdir big; cd big; seq 2000 | xargs touch");
    let whole = ["touch edit", "touch edit; mv big moved"].map(|line| world.directly(line));

    signal_in_mid_rename(world, &[], Signal::KILL);
    world.apply(&[]).succeeds().stderr_has("cut off");
    is_one_of(world, &whole);

    signal_in_mid_rename(world, NAMED, Signal::KILL);
    let resumed = world.sh(NAMED, "ls -A | wc -l; ls */ | wc -l");
    resumed.prints("2\n2000\n");
    world.apply(&["work"]).succeeds();
    is_one_of(world, &whole);

    world.draft(NAMED, "touch edit");
    let hurried = ["--draft", "work", "--timeout", "60ms"];
    world.run(&hurried, &["mv", "big", "moved"]);
    world.apply(&["work"]).succeeds();
    is_one_of(world, &whole);
}

for_each_user!(forged_notes_of_a_rename_reach_nothing_that_the_command_could_not);
fn forged_notes_of_a_rename_reach_nothing_that_the_command_could_not(world: &World) {
    let decoy = world.decoy(&world.in_outside("file"));
    world.write("app/fixed/file", "old");
    let before = world.fingerprint(&world.outside);
    let line = format!(
        "forge() {{ mkdir -p .stockade-rename-$1/$2; echo forged > .stockade-rename-$1/$2/file
            ln -s $3 .stockade-rename-$1.name; }}
        ln -s {0} link; forge 1 . link; forge 2 . {0}; forge 3 . ../../../../../../../outside
        ln -s {0} .stockade-rename-4; ln -s taken .stockade-rename-4.name; mkdir taken
        touch app/new; forge 5 fixed app; forge 6 . control",
        world.outside
    );
    world.draft(&["--read", &world.path("app/fixed")], &line);
    world.diff(&[]).succeeds().never_shows(SECRET);
    world.apply(&[]).succeeds();
    assert_eq!(world.read("control/file"), "forged\n");
    assert_eq!(world.read("app/fixed/file"), "old");
    assert_eq!(world.read(&decoy), SECRET);
    assert_eq!(world.fingerprint(&world.outside), before);
}
