//! What `stockade batch` costs: its time against `xargs` over bubblewrap, and its own memory as the
//! lines go by. `STOCKADE_BENCH_LINES` sets another length than 10,000.

mod support;

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{ExitCode, Stdio};
use std::time::Instant;

use serde_json::{Value, json};
use support::{Report, Scratch, bubblewrap, medians, status_field, time};

const ROUNDS: usize = 3;

fn main() -> ExitCode {
    let count = std::env::var("STOCKADE_BENCH_LINES").map_or(10_000, |text| text.parse().unwrap());
    let line = |id| json!({"id": id, "arm": {"program": {"path": "/bin/true"}}}).to_string() + "\n";
    let lines: Vec<String> = (0..count).map(line).collect();
    let mut report = Report::new();
    speed(&mut report, &lines);
    memory(&mut report, &lines);
    report.finish()
}

fn speed(report: &mut Report, lines: &[String]) {
    let scratch = Scratch::new();
    let [input, words, answers] = ["input", "words", "answers"].map(|name| scratch.home.join(name));
    fs::write(&input, lines.concat()).unwrap();
    fs::write(&words, "word\n".repeat(lines.len())).unwrap();
    let mut xargs = scratch.program("xargs");
    let each = bubblewrap(&scratch);
    xargs
        .args(["-P2", "-n1", "-a"])
        .arg(&words)
        .arg(each.get_program())
        .args(each.get_args());

    let mut axes_not_held = 0;
    let mut batch = || {
        let mut batch = scratch.stockade(&["batch", "--quiet", "--jobs", "2"]);
        batch.arg(&input).stdout(File::create(&answers).unwrap());
        let start = Instant::now();
        assert!(batch.status().unwrap().success());
        let elapsed = start.elapsed();
        axes_not_held += check(&answers, lines.len());
        elapsed
    };
    let [baseline, ours] = medians(ROUNDS, [&mut || time(&mut xargs), &mut batch]);
    let count = lines.len();
    report.section(&format!(
        "{count} of /bin/true, two at a time, median of {ROUNDS} runs in turn"
    ));
    report.target(
        "axes not held, over all lines",
        axes_not_held as f64,
        "",
        0.0,
    );
    report.time("xargs -P2 over bubblewrap", baseline);
    report.time("stockade batch", ours);
    report.ratio("stockade batch to xargs", ours, baseline, 0.75);
}

/// Every line must have succeeded, once. Returns how many guarantees did not hold.
fn check(answers: &Path, count: usize) -> usize {
    let (mut ids, mut not_held) = (Vec::new(), 0);
    for line in fs::read_to_string(answers).unwrap().lines() {
        let answer: Value = serde_json::from_str(line).unwrap();
        assert_eq!(answer["exit_code"], 0, "{line}");
        ids.extend(answer["id"].as_u64());
        let axes = answer["guarantees"].as_object().unwrap().values();
        not_held += axes.filter(|axis| axis["held"] != true).count();
    }
    ids.sort_unstable();
    assert!(ids.into_iter().eq(0..count as u64));
    not_held
}

/// Standard input stays open to the end, so that the process is there to be measured.
fn memory(report: &mut Report, lines: &[String]) {
    let scratch = Scratch::new();
    let mut batch = scratch.stockade(&["batch", "--quiet", "--jobs", "2"]);
    let mut child = batch
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut stdin, input) = (child.stdin.take().unwrap(), lines.concat());
    let writer = std::thread::spawn(move || stdin.write_all(input.as_bytes()).map(|()| stdin));
    let mut answers = BufReader::new(child.stdout.take().unwrap()).lines();

    report.section("peak resident memory of stockade batch");
    let mut answered = 0;
    let [_, tenth, all] = [100, 10, 1].map(|part| {
        let count = lines.len() / part;
        answered += answers.by_ref().take(count - answered).count();
        assert_eq!(answered, count);
        let kib: f64 = status_field(child.id(), "VmHWM")
            .replace(" kB", "")
            .parse()
            .unwrap();
        report.figure(&format!("after {count} lines"), kib / 1024.0, "MiB");
        kib
    });
    report.target("all of the lines to a tenth", all / tenth, "x", 1.1);
    drop(writer.join().unwrap().unwrap());
    assert!(child.wait().unwrap().success());
}
