//! Checks that a submitted C file compiles, without trusting it.
//!
//! A compiler reads whatever `#include` names, so even this needs a sandbox.
//!
//!     cargo run --example compile_checker -- DIRECTORY FILE.c

use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use stockade::{Command, Confined, Sandbox, SandboxError, workspace_grant};

/// Returns the compiler's complaints, if it had any. It knows only the `Sandbox` trait.
fn check(
    sandbox: &dyn Sandbox,
    submission: &Path,
    file: &Path,
) -> Result<Option<String>, SandboxError> {
    // With `./` in front, a name cannot be read as an option.
    let command = Command::new("cc")
        .args(["-Wall", "-c", "-o", "/dev/null"])
        .arg(Path::new(".").join(file))
        .timeout(Duration::from_secs(30));
    let outcome = sandbox.run(&command, &workspace_grant(submission, "cc"))?;
    Ok((!outcome.success()).then(|| outcome.stderr_text()))
}

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [submission, file] = &arguments[..] else {
        eprintln!("usage: compile_checker DIRECTORY FILE.c");
        return ExitCode::from(2);
    };
    match check(&Confined::detect(), submission.as_ref(), file.as_ref()) {
        Ok(None) => {
            println!("compiles");
            ExitCode::SUCCESS
        }
        Ok(Some(complaints)) => {
            println!("does not compile");
            complaints
                .lines()
                .for_each(|line| println!("  {}", line.escape_debug()));
            ExitCode::FAILURE
        }
        Err(refusal) => {
            eprintln!("{refusal}");
            ExitCode::from(2)
        }
    }
}
