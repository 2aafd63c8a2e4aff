//! Ceilings on the whole tree. Where the user has no cgroup, each must be refused instead. Every
//! probe stops by itself, so it is harmless if a ceiling fails.

use serde_json::Value;

use crate::support::{Sleeper, World, cgroups, installed, result};

for_each_user!(the_result_says_whether_there_is_a_cgroup);
fn the_result_says_whether_there_is_a_cgroup(world: &World) {
    let result = world.result(&[], "true");
    let (resources, usage) = (&result["guarantees"]["resources"], &result["usage"]);
    if cgroups::offered(world) {
        assert_eq!(resources["held"], true, "{resources}");
        assert!(usage["peak_memory_bytes"].as_u64().unwrap() > 0);
    } else {
        assert_eq!(resources["held"], false);
        assert_eq!(resources["reason"], "no_cgroup");
        let statement = result["statement"].as_str().unwrap();
        assert!(statement.contains("does not guarantee that CPU, memory"));
    }
}

for_each_user!(waiving_the_axis_does_not_waive_an_explicit_ceiling);
fn waiving_the_axis_does_not_waive_an_explicit_ceiling(world: &World) {
    let options = ["--waive", "resources", "--memory", "64M"];
    world.python3(&options, "b'x' * (200 << 20)").exits(137);
    cgroups::enforced_or_refused(world, &["--waive", "resources", "--pids", "64"]);
}

for_each_user!(allocating_past_the_ceiling_is_out_of_memory);
fn allocating_past_the_ceiling_is_out_of_memory(world: &World) {
    if !cgroups::enforced_or_refused(world, &["--memory", "64M"]) {
        return;
    }
    let allocate = |size| world.python3(&["--json", "--memory", size], "b'x' * (200 << 20)");
    let result = allocate("64M").exits(137).json();
    assert_eq!(result["status"], "out_of_memory");
    assert_eq!(result.get("exit_code"), None);
    let peak = allocate("1G").succeeds().json()["usage"]["peak_memory_bytes"].as_u64();
    assert!((200 << 20..1 << 30).contains(&peak.unwrap()), "{peak:?}");

    let said = world.python3(&["--memory", "64M"], "b'x' * (200 << 20)");
    said.exits(137).stderr_has("--memory");
}

/// The run was ended for memory, or at least names the kill that it survived.
#[track_caller]
fn hit_the_memory_ceiling(result: &Value) {
    if result["status"] != "out_of_memory" {
        result::denial(result, "memory");
    }
}

for_each_user!(the_memory_ceiling_is_on_the_whole_tree);
fn the_memory_ceiling_is_on_the_whole_tree(world: &World) {
    if !cgroups::enforced_or_refused(world, &["--memory", "128M"]) {
        return;
    }
    // Each holds its share until the next has ended.
    let source = "import subprocess, sys
held = b'x' * (50 << 20)
if len(sys.argv) < 4: subprocess.run([sys.executable, *sys.argv, 'more'], check=True)";
    world.write("chain.py", source);
    let chain = |size| world.result(&["--memory", size], "python3 chain.py");
    hit_the_memory_ceiling(&chain("128M"));
    assert_eq!(chain("1G")["exit_code"], 0);
}

for_each_user!(files_in_memory_count_against_the_ceiling);
fn files_in_memory_count_against_the_ceiling(world: &World) {
    if !cgroups::enforced_or_refused(world, &["--memory", "32M"]) {
        return;
    }
    let fill = |size| world.result(&["--memory", size], "head -c 48M /dev/zero > /dev/shm/f");
    assert_ne!(fill("32M")["exit_code"], 0);
    assert_eq!(fill("1G")["exit_code"], 0);
}

for_each_user!(the_memory_ceiling_is_not_on_address_space_or_files_on_disk);
fn the_memory_ceiling_is_not_on_address_space_or_files_on_disk(world: &World) {
    let options = ["--memory", "64M", "--discard"];
    if cgroups::enforced_or_refused(world, &options) {
        let reserve = "import mmap; mmap.mmap(-1, 16 << 30, mmap.MAP_PRIVATE, prot=0)";
        world.python3(&options, reserve).succeeds();
        world
            .sh(&options, "head -c 100M /dev/zero > file")
            .succeeds();
    }
}

for_each_user!(a_command_killed_for_another_reason_is_not_out_of_memory);
fn a_command_killed_for_another_reason_is_not_out_of_memory(world: &World) {
    let options = ["--memory", "64M"];
    if cgroups::enforced_or_refused(world, &options) {
        assert_eq!(world.result(&options, "kill -9 $$")["status"], "signalled");
        assert_eq!(world.result(&options, "exit 137")["status"], "exited");
    }
}

const FORK_FORTY: &str = "
import os, time
alive = 1
try:
    while alive < 40:
        if os.fork() == 0:
            time.sleep(30)
            os._exit(0)
        alive += 1
except BlockingIOError:
    pass
print(alive)
";

for_each_user!(forking_past_the_ceiling_is_a_named_denial);
fn forking_past_the_ceiling_is_a_named_denial(world: &World) {
    if !cgroups::enforced_or_refused(world, &["--pids", "10"]) {
        return;
    }
    let fork = |count| {
        world
            .python3(&["--json", "--pids", count], FORK_FORTY)
            .json()
    };
    let result = fork("10");
    assert_eq!(result["stdout"], "10\n");
    let denial = result::denial(&result, "pids");
    assert_eq!(result::strings(&denial["recovery_args"])[0], "--pids");

    let roomy = fork("100");
    assert_eq!(roomy["stdout"], "40\n");
    assert_eq!(roomy["denials"], serde_json::json!([]));
    world
        .python3(&["--pids", "10"], FORK_FORTY)
        .stderr_has("--pids");
}

for_each_user!(spinning_under_half_a_core_gets_no_more);
fn spinning_under_half_a_core_gets_no_more(world: &World) {
    if !cgroups::enforced_or_refused(world, &["--cpus", "0.5"]) {
        return;
    }
    // A fixed amount of work, so a busy machine can only make the share smaller.
    let spin = "python3 -c 'import time\nwhile time.process_time() < 0.6: pass'";
    let result = world.result(&["--cpus", "0.5"], &format!("{spin} & {spin}; wait"));
    let [cpu, wall] = ["cpu_ms", "wall_ms"].map(|name| result["usage"][name].as_f64().unwrap());
    assert!(cpu >= 1100.0 && cpu / wall < 0.58, "{cpu} ms in {wall} ms");
}

for_each_user!(the_kernel_is_given_the_ceilings_that_were_asked_for);
fn the_kernel_is_given_the_ceilings_that_were_asked_for(world: &World) {
    let options = ["--memory", "96M", "--cpus", "0.5"];
    if !cgroups::enforced_or_refused(world, &options) {
        return;
    }
    let [memory, cores, _] = ceilings(world, &options);
    assert_eq!((memory, cores), (f64::from(96 << 20), 0.5));
    let defaults = ceilings(world, &[]);
    assert!(
        defaults.iter().all(|n| (1.0..1e15).contains(n)),
        "{defaults:?}"
    );
}

/// Bytes, cores and processes, as the cgroups of a live run have them.
fn ceilings(world: &World, options: &[&str]) -> [f64; 3] {
    let sleeper = Sleeper::new();
    let running = world
        .shell(options, &format!("{sleeper} & read go; true"))
        .spawn();
    let dirs = cgroups::made_for(sleeper.started(1));
    let numbers = |files: &[&str]| -> Vec<f64> {
        let paths = dirs
            .iter()
            .flat_map(|dir| files.iter().map(|file| dir.join(file)));
        let text: String = paths.flat_map(std::fs::read_to_string).collect();
        let words = text.split_whitespace();
        words
            .map(|word| word.parse().unwrap_or(f64::INFINITY))
            .collect()
    };
    let memory = numbers(&["memory.max", "memory.limit_in_bytes"]);
    let cpu = numbers(&["cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"]);
    let found = [memory[0], cpu[0] / cpu[1], numbers(&["pids.max"])[0]];
    for own in cgroups::own_v1() {
        let beneath = dirs.iter().any(|dir| dir.starts_with(&own));
        assert!(beneath, "none of {dirs:?} is beneath {own:?}");
    }
    running.finish().succeeds();
    found
}

for_each_user!(a_runtime_reads_its_ceilings_and_cannot_lift_them);
fn a_runtime_reads_its_ceilings_and_cannot_lift_them(world: &World) {
    let ceilings = ["--memory", "256M", "--cpus", "1"];
    if !installed(&["java", "javac"]) || !cgroups::enforced_or_refused(world, &ceilings) {
        return;
    }
    // It keeps 30 MB alive, and leaves a gigabyte of garbage.
    let source = "class Churn { public static void main(String[] none) {
        byte[][] live = new byte[300][];
        for (int made = 0; made < 10000; made++) live[made % 300] = new byte[100000];
        Runtime own = Runtime.getRuntime();
        System.out.println(own.availableProcessors() + \" \" + (own.maxMemory() < 256 << 20));
    } }";
    world.write("Churn.java", source);
    world.host("javac Churn.java");
    let lift =
        "for file in $(find /sys/fs/cgroup -name 'memory.max' -o -name 'memory.limit_in_bytes')
        do true 2> /dev/null >> $file && echo $file; done; true";
    for backend in super::BACKENDS {
        let options = [&backend[..], &ceilings].concat();
        let java = world.shell(&options, "java -XX:-UsePerfData Churn").slow();
        java.run().prints("1 true\n");
        world.sh(&options, lift).prints("");
    }
}

for_each_user!(the_command_cannot_reach_its_own_ceilings);
fn the_command_cannot_reach_its_own_ceilings(world: &World) {
    let find = "find /sys/fs/cgroup -type f -writable 2> /dev/null | wc -l";
    world.sh(&[], find).prints("0\n");
    if cgroups::offered(world) {
        assert_ne!(world.host(find).stdout, "0\n");
    }
}

for_each_user!(the_command_runs_below_the_callers_priority);
fn the_command_runs_below_the_callers_priority(world: &World) {
    let niceness = |line| world.host(line).stdout.trim().parse::<i32>().unwrap();
    let caller = niceness("nice");
    assert_eq!(niceness("$STOCKADE run nice"), (caller + 1).min(19));
}

as_root!(a_real_time_caller_has_an_ordinary_command);
fn a_real_time_caller_has_an_ordinary_command(world: &World) {
    let in_real_time = |line: &str| {
        let line = format!("chrt --fifo 1 {line} sh -c 'chrt --pid $$'");
        world.program("sh").args(["-c", &line]).run()
    };
    // Where the cgroup of the tests has no real-time share, no caller can be one.
    let control = in_real_time("");
    if control.status.success() {
        control.stdout_has("SCHED_FIFO");
        let stockade = format!("'{}' run --", crate::support::binary());
        in_real_time(&stockade).stdout_has("SCHED_OTHER");
    } else {
        control.stderr_has("Operation not permitted");
    }
}

for_each_user!(a_gibibyte_of_captured_output_takes_no_more_memory_than_a_little);
fn a_gibibyte_of_captured_output_takes_no_more_memory_than_a_little(world: &World) {
    let peak_kib = |bytes: u64| {
        let sleeper = Sleeper::new();
        let line = format!("head -c {bytes} /dev/zero; {sleeper} & read go; true");
        let running = world.shell(&["--json"], &line).slow().spawn();
        sleeper.started(1);
        let status = world.read(&format!("/proc/{}/status", running.id()));
        let result = running.finish().succeeds().json();
        assert_eq!(result["truncated"]["stdout"], bytes - (1 << 20));
        let mut words = status.split("VmHWM:").nth(1).unwrap().split_whitespace();
        words.next().unwrap().parse::<u64>().unwrap()
    };
    let (little, much) = (peak_kib(4 << 20), peak_kib(1 << 30));
    assert!(much < 2 * little, "{much} KiB against {little} KiB");
}
