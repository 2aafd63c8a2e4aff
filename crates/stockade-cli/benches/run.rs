//! What `stockade run` costs: its start in a large tree, and its own memory
//! while output passes through.

mod support;

use std::fs;
use std::io::Read;
use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use support::{Report, Scratch, medians, status_field, time};

const ROUNDS: usize = 400;
const LARGE_TREE: usize = 200_000;
const GIB: u64 = 1 << 30;
const TRUE: [&str; 3] = ["run", "--", "/bin/true"];

fn main() -> ExitCode {
    let mut report = Report::new();
    start_up(&mut report);
    output(&mut report);
    report.finish()
}

fn start_up(report: &mut Report) {
    let (empty, large) = (Scratch::new(), Scratch::new());
    large.fill(LARGE_TREE);
    let mut starts = [&empty, &large].map(|it| move || time(&mut it.stockade(&TRUE)));
    let [in_empty, in_large] = medians(ROUNDS, starts.each_mut().map(|it| it as _));
    report.section(&format!("/bin/true, median of {ROUNDS} runs in turn"));
    report.target("axes not held", axes_not_held(&empty), "", 0.0);
    report.ratio(
        &format!("{LARGE_TREE} files to none"),
        in_large,
        in_empty,
        1.1,
    );
}

fn axes_not_held(scratch: &Scratch) -> f64 {
    let output = scratch.stockade(&["run", "--json", "/bin/true"]).output();
    let result: Value = serde_json::from_slice(&output.unwrap().stdout).unwrap();
    let axes = result["guarantees"].as_object().expect("a result").values();
    axes.filter(|axis| axis["held"] != true).count() as f64
}

fn output(report: &mut Report) {
    let scratch = Scratch::new();
    report.section("1 GiB of output");
    for (how, options) in [("streamed", "--quiet"), ("captured", "--json")] {
        let peak = peak_memory(&scratch, options) as f64 / f64::from(1 << 20);
        report.target(&format!("Stockade's own memory, {how}"), peak, "MiB", 20.0);
    }
    let head = ["head", "-c", &GIB.to_string(), "/dev/zero"];
    let [bare, ours] = medians(
        5,
        [
            &mut || drain(scratch.program(head[0]).args(&head[1..])),
            &mut || drain(scratch.stockade(&["run", "--"]).args(head)),
        ],
    );
    report.time("into a pipe, unconfined", bare);
    report.time("into a pipe, stockade run", ours);
}

fn drain(command: &mut Command) -> Duration {
    let start = Instant::now();
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    assert_eq!(count(child.stdout.take().unwrap()), GIB);
    assert!(child.wait().unwrap().success());
    start.elapsed()
}

fn count(mut stream: impl Read) -> u64 {
    let (mut chunk, mut total) = (vec![0; 1 << 16], 0);
    while let length @ 1.. = stream.read(&mut chunk).unwrap() {
        total += length as u64;
    }
    total
}

/// The sum of the peak resident sizes of Stockade's processes, read once the output has passed
/// and while the command still waits for its input to end.
fn peak_memory(scratch: &Scratch, option: &str) -> u64 {
    let line = format!("head -c {GIB} /dev/zero; exec cat");
    let mut command = scratch.stockade(&["run", option, "--", "sh", "-c", &line]);
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let stdout = child.stdout.take().unwrap();
    let reader = std::thread::spawn(|| count(stdout));
    let is_cat = |pid: &u32| status_field(*pid, "Name") == "cat";
    let own = loop {
        assert!(child.try_wait().unwrap().is_none(), "{command:?} ended");
        let (command, own): (Vec<_>, Vec<_>) = tree(child.id()).into_iter().partition(is_cat);
        if !command.is_empty() {
            break own;
        }
        std::thread::sleep(Duration::from_millis(50));
    };
    let kib = |pid| status_field(pid, "VmHWM").replace(" kB", "").parse::<u64>();
    let peak = own.into_iter().filter_map(|pid| kib(pid).ok()).sum::<u64>();
    assert!(child.wait().unwrap().success() && peak > 0);
    reader.join().unwrap();
    peak << 10
}

/// `pid` and its descendants.
fn tree(pid: u32) -> Vec<u32> {
    let entries = fs::read_dir("/proc").unwrap().flatten();
    let all = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let children = all.filter(|&other| status_field(other, "PPid") == pid.to_string());
    children.flat_map(tree).chain([pid]).collect()
}
