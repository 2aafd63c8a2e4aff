//! How far a run passes its processor time, and what a draft, an input and an interactor cost.

mod support;

use std::fs::{self, File};
use std::process::{ExitCode, Stdio};
use std::time::Duration;

use serde_json::{Value, json};
use support::{Report, Scratch, medians, time};

const LINES: usize = 1000;
const ROUND_TRIPS: &str = "20000";

/// With no argument it doubles a number. With one it spins, asks or answers.
const PROGRAM: &str = r#"
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(int count, char **words) {
    long n = 0;
    if (count == 1) return scanf("%ld", &n) != 1 || printf("%ld\n", 2 * n) < 0;
    if (*words[1] == 's') for (alarm(5), fork(), alarm(5);;) {}
    for (long left = atol(words[2]); left--;) {
        if (*words[1] == 'a' && write(1, &n, 8) != 8) return 1;
        if (read(0, &n, 8) != 8) return 1;
        if (*words[1] != 'a' && write(1, &n, 8) != 8) return 1;
    }
}
"#;

fn main() -> ExitCode {
    let (scratch, mut report) = (Scratch::new(), Report::new());
    fs::write(scratch.workspace.join("main.c"), PROGRAM).unwrap();
    let compile = ["-O2", "main.c", "-o"];
    time(
        scratch
            .stockade(&["run", "-q", "--draft", "build", "cc"])
            .args(compile)
            .arg("main"),
    );
    time(scratch.program("cc").args(compile).arg("../main"));
    overshoot(&mut report, &scratch);
    many_inputs(&mut report, &scratch);
    round_trips(&mut report, &scratch);
    report.finish()
}

fn line(arguments: &[&str]) -> Value {
    json!({"id": 1, "from": "build", "arm": {"program": {"path": "./main", "args": arguments}}})
}

/// How long the batch took, and its answers.
fn batch(
    scratch: &Scratch,
    jobs: &str,
    lines: impl Iterator<Item = Value>,
) -> (Duration, Vec<Value>) {
    let [input, output] = ["input", "output"].map(|name| scratch.home.join(name));
    fs::write(&input, String::from_iter(lines.map(|it| format!("{it}\n")))).unwrap();
    let mut batch = scratch.stockade(&["batch", "--quiet", "--jobs", jobs]);
    batch.arg(&input).stdout(File::create(&output).unwrap());
    let start = std::time::Instant::now();
    assert!(batch.status().unwrap().success());
    let (elapsed, text) = (start.elapsed(), fs::read_to_string(output).unwrap());
    (
        elapsed,
        text.lines().map(|it| it.parse().unwrap()).collect(),
    )
}

fn overshoot(report: &mut Report, scratch: &Scratch) {
    let mut spin = line(&["spin"]);
    spin["cpu_time_ms"] = json!(300);
    for (jobs, title) in [("1", "alone"), ("4", "four at a time")] {
        let answers = batch(scratch, jobs, std::iter::repeat_n(spin.clone(), 40)).1;
        assert!(answers.iter().all(|it| it["status"] == "cpu_time_exceeded"));
        let mut past = Vec::from_iter(
            answers
                .iter()
                .map(|it| it["usage"]["cpu_ms"].as_u64().unwrap() - 300),
        );
        past.sort_unstable();
        report.section(&format!(
            "40 runs of two spinning processes under --cpu-time 300ms, {title}"
        ));
        report.figure("time past the limit, the median", past[20] as f64, "ms");
        report.target("the most", past[39] as f64, "ms", 50.0);
    }
}

fn many_inputs(report: &mut Report, scratch: &Scratch) {
    let empty = json!({"id": 1, "arm": {"program": {"path": "/bin/true"}}});
    let mut of_nothing = || batch(scratch, "2", std::iter::repeat_n(empty.clone(), LINES)).0;
    let mut of_inputs = || {
        let with_input = |n: usize| {
            let mut line = line(&[]);
            (line["id"], line["stdin"]) = (json!(n), json!(n.to_string()));
            line
        };
        let (elapsed, answers) = batch(scratch, "2", (0..LINES).map(with_input));
        let is_right =
            |it: &&Value| it["stdout"] == format!("{}\n", 2 * it["id"].as_u64().unwrap());
        assert_eq!(answers.iter().filter(is_right).count(), LINES);
        elapsed
    };
    let [baseline, ours] = medians(5, [&mut of_nothing, &mut of_inputs]);
    report.section(&format!(
        "{LINES} lines, two at a time, median of 5 runs in turn"
    ));
    report.time("/bin/true", baseline);
    report.time("an input each, for a program in a draft", ours);
    report.ratio("inputs to /bin/true", ours, baseline, 1.15);
}

fn round_trips(report: &mut Report, scratch: &Scratch) {
    let mut on_host = || {
        let start = std::time::Instant::now();
        let side = |word| {
            let mut side = scratch.program(scratch.home.join("main"));
            side.args([word, ROUND_TRIPS]);
            side
        };
        let mut first = side("ask")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut second = side("reply");
        second
            .stdin(first.stdout.take().unwrap())
            .stdout(first.stdin.take().unwrap());
        assert!(second.status().unwrap().success() && first.wait().unwrap().success());
        start.elapsed()
    };
    let mut talk = line(&["ask", ROUND_TRIPS]);
    talk["interactor"] = json!({"from": "build", "arm": line(&["reply", ROUND_TRIPS])["arm"]});
    let mut confined = || {
        let (elapsed, answers) = batch(scratch, "1", [talk.clone()].into_iter());
        assert!(answers[0]["exit_code"] == 0 && answers[0]["interactor"]["exit_code"] == 0);
        elapsed
    };
    let [baseline, ours] = medians(31, [&mut on_host, &mut confined]);
    report.section(&format!(
        "{ROUND_TRIPS} round trips, median of 31 runs in turn"
    ));
    report.time("two processes on the host", baseline);
    report.time("a batch of one line with an interactor", ours);
    report.ratio("to the host", ours, baseline, 1.3);
}
