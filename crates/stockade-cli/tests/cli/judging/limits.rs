//! Each probe stops by itself, so it is harmless if a limit fails.

use serde_json::{Value, json};

use crate::batch::{one, printed, refused};
use crate::support::{World, cgroups, eventually, installed, result};

const SPIN: &str = "import os, signal, time
def spin(seconds):
    while time.process_time() < seconds: pass
";

/// The run ended so, and the denial's recovery lets the same command succeed.
#[track_caller]
fn ends_and_recovers(
    world: &World,
    limit: [&str; 2],
    line: &str,
    status: &str,
    code: i32,
) -> Value {
    let base = ["--discard", "--json", "--waive", "resources"];
    let ended = world
        .sh(&[&base[..], &limit].concat(), line)
        .exits(code)
        .json();
    assert_eq!(ended["status"], status, "{line}: {ended:#}");
    let more = result::strings(&ended["denials"][0]["recovery_args"]);
    assert_eq!(more[0], limit[0]);
    world.sh(&[&base[..], &more].concat(), line).succeeds();
    ended
}

fn used(result: &Value, what: &str) -> u64 {
    (result["usage"][what].as_u64()).unwrap_or_else(|| panic!("no {what}: {result:#}"))
}

on_both_backends!(processor_time_is_that_of_the_whole_tree);
fn processor_time_is_that_of_the_whole_tree(world: &World) {
    if !installed(&["python3"]) {
        return;
    }
    // No child passes the limit alone, and nobody waits for the second kind.
    for start in ["pass", "signal.signal(signal.SIGCHLD, signal.SIG_IGN)"] {
        let children = "for _ in range(3):
    done, alive = os.pipe()
    if not os.fork(): spin(0.2); time.sleep(0.1); os._exit(0)
    os.close(alive); os.read(done, 1)";
        world.write("a.py", format!("{SPIN}{start}\n{children}"));
        let limit = ["--cpu-time", "500ms"];
        let ended = ends_and_recovers(world, limit, "python3 -S a.py", "cpu_time_exceeded", 124);
        assert!(used(&ended, "cpu_ms") >= 500);
        assert!(result::excepts(&ended, "resources", "--cpu-time"));
    }
    world.sh(&["--cpu-time", "200ms"], "sleep 0.4").succeeds();
}

on_both_backends!(usage_is_known_after_a_timeout);
fn usage_is_known_after_a_timeout(world: &World) {
    let ended = world.result(
        &["--timeout", "700ms"],
        "timeout 20 sh -c 'while :; do :; done'",
    );
    assert_eq!(ended["status"], "timed_out");
    assert!(used(&ended, "cpu_ms") > 0 && used(&ended, "peak_rss_bytes") > 0);
}

on_both_backends!(the_peak_leaves_out_file_cache_and_counts_shared_pages_once);
fn the_peak_leaves_out_file_cache_and_counts_shared_pages_once(world: &World) {
    if !installed(&["python3"]) {
        return;
    }
    let peak = |line: &str| used(&world.result(&["--discard"], line), "peak_rss_bytes") >> 20;
    assert!(peak("head -c 80M /dev/zero > big; cat big > /dev/null") < 20);
    let hold = "kept = b'x' * (40 << 20)";
    assert!((40..70).contains(&peak(&format!("python3 -c \"{hold}\""))));
    world.write(
        "forks.py",
        format!("{SPIN}{hold}; os.fork(); os.fork(); time.sleep(0.5)"),
    );
    assert!((40..100).contains(&peak("python3 forks.py")));
}

on_both_backends!(memory_is_watched_where_no_cgroup_keeps_it);
fn memory_is_watched_where_no_cgroup_keeps_it(world: &World) {
    if !installed(&["python3"]) {
        return;
    }
    world.write("brief.py", "b'x' * (80 << 20)");
    // Each says when it has its memory, and keeps it until both have.
    let hold = "kept = b'x' * (40 << 20); os.write(tell, b'.')";
    let pair = format!(
        "{SPIN}told, tell = os.pipe(); child = os.fork(); {hold}
if child: os.read(told, 1); os.read(told, 1); time.sleep(1)
else: time.sleep(20)"
    );
    world.write("pair.py", pair);
    for line in ["python3 brief.py", "python3 pair.py"] {
        let ended = ends_and_recovers(world, ["--memory", "64M"], line, "out_of_memory", 137);
        let is_watched = ended["guarantees"]["resources"]["reason"] == "watched";
        assert_eq!(is_watched, !cgroups::offered(world), "{ended:#}");
        assert_eq!(is_watched, !result::holds(&ended, "resources"));
    }
    if world.has_namespaces() {
        let line = "head -c 80M /dev/zero > /tmp/a";
        ends_and_recovers(world, ["--memory", "64M"], line, "out_of_memory", 137);
    }
    // What is held in turn does not add up, nor does a file with its mapping.
    let turns = "import mmap, tempfile, time
kept = b'x' * (36 << 20); time.sleep(0.1); del kept
file = tempfile.TemporaryFile(); file.truncate(36 << 20); kept = mmap.mmap(file.fileno(), 0)
for at in range(0, len(kept), 4096): kept[at] = 1
time.sleep(0.1)";
    let limit = ["--memory=64M", "--waive=resources"];
    world.python3(&limit, turns).succeeds();
}

for_each_user!(a_backend_that_is_not_watched_waits_idly);
fn a_backend_that_is_not_watched_waits_idly(world: &World) {
    let line = "sleep 1; cut -d ' ' -f 14,15 /proc/$PPID/stat";
    let ran = world
        .sh(&["--backend=copied_tree", "--waive=all"], line)
        .succeeds();
    let ticks = ran
        .stdout
        .split_whitespace()
        .map(|it| it.parse::<u64>().unwrap());
    assert!(ticks.sum::<u64>() < 20, "{ran}");
}

on_both_backends!(output_past_the_limit_ends_the_run);
fn output_past_the_limit_ends_the_run(world: &World) {
    let (limit, line) = (
        ["--output-limit", "2M"],
        "yes | head -c 1500K; yes | head -c 1500K >&2",
    );
    ends_and_recovers(world, limit, line, "output_exceeded", 137);
    let flood = world.sh(&limit, "timeout 20 yes; sleep 20").exits(137);
    assert_eq!(flood.stderr_has("--output-limit 4M").stdout.len(), 2 << 20);
    let cut = world.result(&limit, "timeout 20 yes");
    assert_eq!(cut["truncated"]["stdout"], 1 << 20);

    let whole = world.result(&limit, "yes | head -c 2M");
    assert_eq!(
        (&whole["exit_code"], &whole["truncated"]["stdout"]),
        (&json!(0), &json!(0))
    );
    assert_eq!(
        world.result(&["--output-limit", "2"], "echo hi")["status"],
        "output_exceeded"
    );
}

on_both_backends!(the_disk_limit_counts_every_place);
fn the_disk_limit_counts_every_place(world: &World) {
    world.write("old", vec![1; 8 << 20]);
    let fill = |file: &str| format!("head -c 6M /dev/zero > {file}");
    for line in [
        fill("a"),
        fill("$TMPDIR/a"),
        fill("~/a"),
        "for d in . ~ $TMPDIR; do head -c 2M /dev/zero > $d/a; done".into(),
        format!(
            "exec 3> a; rm a; {}; sleep 1",
            fill("&3").replace("> &", ">&")
        ),
    ] {
        let ended = ends_and_recovers(world, ["--disk", "4M"], &line, "disk_full", 137);
        assert!(result::excepts(&ended, "resources", "--disk"));
    }
    let closed = format!(
        "mkdir -p d/e; cd d/e; chmod 0 ..; {}",
        fill("a").replace('6', "60")
    );
    // Only the file system's own count shows this, and other tests free space there.
    eventually("the disk is quiet enough to show it", || {
        world.result(&["--disk", "4M"], &closed)["status"] == "disk_full"
    });

    // Only growth counts.
    let log = world.write(&world.in_outside("log"), vec![1; 8 << 20]);
    let options = ["--disk", "4M", "--write", &world.outside];
    world.sh(&options, &format!("echo >> {log}")).succeeds();
    world
        .sh(&options, &fill(&format!("> {log}")).replace("> >", ">>"))
        .exits(137);
}

on_both_backends!(the_stack_is_as_large_as_asked);
fn the_stack_is_as_large_as_asked(world: &World) {
    let line = "ulimit -s; ulimit -s 300000 2> /dev/null || echo fixed";
    world
        .sh(&["--stack", "256M"], line)
        .prints("262144\nfixed\n");
    world
        .sh(&["--json", "--stack", "1K"], "true")
        .refusal("E_INVALID_ARGS");
    let line = "ulimit -s 8192; $STOCKADE run --stack 9M true 2>&1 || true";
    world.host(line).stdout_has("your own hard limit is 8M");
}

for_each_user!(a_line_lowers_the_limits_and_cannot_raise_them);
fn a_line_lowers_the_limits_and_cannot_raise_them(world: &World) {
    let options = [
        "--cpu-time=9s",
        "--output-limit=9M",
        "--disk=9M",
        "--stack=9M",
    ];
    for (field, low, line, status) in [
        (
            "cpu_time_ms",
            50,
            "timeout 20 sh -c 'while :; do :; done'",
            "cpu_time_exceeded",
        ),
        ("output_limit", 50, "seq 100", "output_exceeded"),
        ("disk", 1 << 20, "head -c 2M /dev/zero > a", "disk_full"),
        (
            "stack",
            1 << 20,
            "[ $(ulimit -s) = 1024 ] && kill $$",
            "signalled",
        ),
    ] {
        assert_eq!(
            one(world, &options, line, json!({field: low}))["status"],
            status
        );
        refused(
            &one(world, &options, line, json!({field: 10 << 20})),
            "E_SANDBOX_DENIED",
            "allows",
        );
    }
    let answer = one(world, &options, "yes | head -c 2M", json!({}));
    printed(&answer, &"y\n".repeat(1 << 20));
}

for_each_user!(what_cannot_be_kept_is_refused_by_name);
fn what_cannot_be_kept_is_refused_by_name(world: &World) {
    let _stopper = crate::boxes::Boxed::with_namespaces(world);
    for flag in ["--cpu-time=1s", "--disk=1M", "--from=a"] {
        let error = world
            .sh(&["--json", "--box=b", flag], "true")
            .refusal("E_UNENFORCEABLE");
        assert!(error["recovery"].as_str().unwrap().contains("--no-box"));
    }
    for flag in ["--cpu-time=1s", "--disk=1M", "--stack=1M"] {
        let options = ["--json", "--backend=copied_tree", "--waive=all", flag];
        world.sh(&options, "true").refusal("E_UNENFORCEABLE");
    }
    let boxed = ["--box=b", "--stack=1M", "--output-limit=5"];
    world.sh(&boxed, "ulimit -s").prints("1024\n");
    let ended = world.result(&boxed, "timeout 20 yes");
    assert_eq!(ended["status"], "output_exceeded");
    result::denial(&ended, "output");
    world.sh(&["--box=b"], "seq 3").prints("1\n2\n3\n");
}
