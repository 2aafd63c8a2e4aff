//! The memory of `stockade batch` as the lines go by. `STOCKADE_BENCH_LINES` sets another length than
//! 10,000.

mod support;

use std::io::{BufRead, BufReader, Write};
use std::process::{ExitCode, Stdio};

use serde_json::json;
use support::{Report, Scratch, status_field};

fn main() -> ExitCode {
    let count = std::env::var("STOCKADE_BENCH_LINES").map_or(10_000, |text| text.parse().unwrap());
    let line = |id| json!({"id": id, "arm": {"program": {"path": "/bin/true"}}}).to_string() + "\n";
    let lines: Vec<String> = (0..count).map(line).collect();
    let mut report = Report::new();
    memory(&mut report, &lines);
    report.finish()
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
