//! What the guest Python costs beside the system's: a cold start, and a call through a
//! long-lived library value.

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
