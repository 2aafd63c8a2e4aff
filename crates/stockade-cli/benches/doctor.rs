//! How long `stockade doctor` takes. Most of it is waiting for a throttled probe.

mod support;

use std::process::ExitCode;

use support::{Report, Scratch, medians, time};

const ROUNDS: usize = 11;

fn main() -> ExitCode {
    let scratch = Scratch::new();
    let doctor = &mut || time(&mut scratch.stockade(&["doctor"]));
    let first = doctor();
    let run = &mut || time(&mut scratch.stockade(&["run", "--quiet", "/bin/true"]));
    let [later, run] = medians(ROUNDS, [doctor, run]);

    let mut report = Report::new();
    report.section(&format!("every backend, median of {ROUNDS} runs in turn"));
    report.time("stockade run /bin/true", run);
    report.target("stockade doctor", later.as_secs_f64(), "s", 2.0);
    report.target(
        "the same with an empty cache",
        first.as_secs_f64(),
        "s",
        2.0,
    );
    report.finish()
}
