//! Runs a submission's tests and gives a verdict. The submission's directory is left as it was.
//!
//!     cargo run --example test_checker -- DIRECTORY PROGRAM [ARG...]

use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use stockade::{Command, Confined, Sandbox, SandboxError, Status, workspace_grant};

/// It knows only the `Sandbox` trait. A refusal is the machine's fault, and so is not a verdict.
fn grade(
    sandbox: &dyn Sandbox,
    submission: &Path,
    tests: &Command,
) -> Result<&'static str, SandboxError> {
    let outcome = sandbox.run(tests, &workspace_grant(submission, tests.get_program()))?;
    eprintln!("{}", outcome.statement());
    Ok(match outcome.status {
        Status::Exited { exit_code: 0 } => "passed",
        Status::Exited { .. } => "failed",
        Status::TimedOut => "too slow",
        Status::OutOfMemory | Status::DiskFull => "too large",
        _ => "crashed",
    })
}

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [submission, program, rest @ ..] = &arguments[..] else {
        eprintln!("usage: test_checker DIRECTORY PROGRAM [ARG...]");
        return ExitCode::from(2);
    };
    let tests = Command::new(program)
        .args(rest)
        .timeout(Duration::from_secs(60));
    match grade(&Confined::detect(), submission.as_ref(), &tests) {
        Ok(verdict) => {
            println!("{verdict}");
            ExitCode::from(u8::from(verdict != "passed"))
        }
        Err(refusal) => {
            eprintln!("{refusal}");
            ExitCode::from(2)
        }
    }
}
