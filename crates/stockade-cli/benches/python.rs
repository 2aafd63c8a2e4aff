//! What the guest Python costs beside the system's: a cold start, a call through a long-lived
//! library value, and a loop that only computes.

mod support;

use std::process::ExitCode;
use std::time::{Duration, Instant};
use std::{env, thread};

use stockade::{Command, Confined, Sandbox, workspace_grant};
use support::{Report, Scratch, medians, time};

const PYTHON: &str = "/usr/bin/python3";
const ROUNDS: usize = 200;

/// Set for the second start of this program, which has the scratch home's environment.
const IN_SCRATCH: &str = "STOCKADE_BENCH_IN_SCRATCH";

/// The time between an agent's calls, in which the next sandbox is started. Every contender gets
/// it, so that none of them shares the machine with that start.
const PAUSE: Duration = Duration::from_millis(25);

const SCRIPTS: [&str; 2] = [
    "print(1)",
    "import pathlib, difflib, re, itertools, collections",
];

const LOOP: &str = "
def main():
    counts = {}
    for i in range(3_000_000):
        counts[i % 1000] = counts.get(i % 1000, 0) + i % 7
main()";

fn main() -> ExitCode {
    if env::var_os(IN_SCRATCH).is_none() {
        let scratch = Scratch::new();
        let mut again = scratch.program(env::current_exe().unwrap());
        let runtime = concat!(env!("CARGO_BIN_EXE_stockade"), "-wasi");
        let status = again
            .env(IN_SCRATCH, "1")
            .env("STOCKADE_WASI", runtime)
            .status();
        return ExitCode::from(u8::from(!status.unwrap().success()));
    }
    let mut report = Report::new();
    report.section("The first run, which compiles the interpreter");
    report.figure("stockade python", cold("pass").as_secs_f64(), "s");
    for script in SCRIPTS {
        start_up(&mut report, script);
    }
    computing(&mut report);
    report.finish()
}

fn system(code: &str) -> Duration {
    time(std::process::Command::new(PYTHON).args(["-c", code]))
}

fn cold(code: &str) -> Duration {
    time(std::process::Command::new(support::BINARY).args(["python", "-q", "-c", code]))
}

fn start_up(report: &mut Report, code: &str) {
    let (sandbox, grant) = (Confined::detect(), workspace_grant(".", "python"));
    let call = |code: &str| {
        let start = Instant::now();
        let outcome = sandbox.run(&Command::python(code), &grant).unwrap();
        assert!(outcome.success(), "{outcome:?}");
        start.elapsed()
    };
    let after_a_pause = |contender: &dyn Fn(&str) -> Duration| {
        thread::sleep(PAUSE);
        contender(code)
    };
    let [system, cold, warm] = medians(
        ROUNDS,
        [
            &mut || after_a_pause(&system),
            &mut || after_a_pause(&cold),
            &mut || after_a_pause(&call),
        ],
    );
    let [unpaused] = medians(ROUNDS, [&mut || call(code)]);
    report.section(&format!("{code}, median of {ROUNDS} runs in turn"));
    report.time(PYTHON, system);
    report.time("stockade python", cold);
    report.time("a library call", warm);
    report.time("a library call, with no pause between calls", unpaused);
    report.ratio("stockade python to python3", cold, system, 1.25);
    report.ratio("a library call to python3", warm, system, 0.35);
}

fn computing(report: &mut Report) {
    let [system, guest] = medians(5, [&mut || system(LOOP), &mut || cold(LOOP)]);
    let grant = workspace_grant(".", "python");
    let outcome = Confined::detect().run(&Command::python(LOOP), &grant);
    let billions = outcome.unwrap().usage.fuel.unwrap() as f64 / 1e9;
    report.section("A loop over integers and a dictionary, median of 5 runs in turn");
    report.time(PYTHON, system);
    report.time("stockade python", guest);
    report.figure(
        "stockade python to python3",
        guest.div_duration_f64(system),
        "x",
    );
    report.figure("fuel a second", billions / guest.as_secs_f64(), "billion");
}
