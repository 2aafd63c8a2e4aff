//! What confinement costs real work: a clean build, a test suite, and `git status` in a large tree.

mod support;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;
use std::{env, fs};

use support::{Report, Scratch, medians, time};

const FILES: usize = 100_000;
const TEST_FILES: usize = 40;

/// Tests that compute, write temporary files and start programs, as most suites do.
const TESTS: &str = r#"
import json, subprocess, pytest

@pytest.mark.parametrize("size", range(24))
def test_round_trip(tmp_path, size):
    value = {str(key): [key] * size for key in range(400)}
    (tmp_path / "file").write_text(json.dumps(value))
    assert json.loads((tmp_path / "file").read_text()) == value

def test_program():
    assert subprocess.check_output(["echo", "a"]) == b"a\n"
"#;

fn main() -> ExitCode {
    let mut report = Report::new();
    cargo_build(&mut report);
    pytest(&mut report);
    git_status(&mut report);
    report.finish()
}

fn shell(scratch: &Scratch, line: &str) {
    time(scratch.program("sh").args(["-ec", line]));
}

/// Times `words` on the host and with no flags. What each wrote is removed off the clock.
fn compare(
    scratch: &Scratch,
    rounds: usize,
    words: &[&str],
    equip: impl Fn(&mut Command),
    clean: &str,
) -> [Duration; 2] {
    let measure = |mut command: Command| {
        equip(&mut command);
        let took = time(command.stderr(Stdio::null()));
        shell(scratch, clean);
        time(
            scratch
                .stockade(&["discard", "--all"])
                .stderr(Stdio::null()),
        );
        rustix::fs::syncfs(fs::File::open(&scratch.home).unwrap()).unwrap();
        took
    };
    let on_host = || {
        let mut command = scratch.program("env");
        command.args(words);
        command
    };
    let confined = || scratch.stockade(&[&["run", "--", "env"], words].concat());
    medians(
        rounds,
        [&mut || measure(on_host()), &mut || measure(confined())],
    )
}

fn state(report: &mut Report, title: &str, [host, ours]: [Duration; 2], at_most: f64) {
    report.section(title);
    report.time("on the host", host);
    report.time("stockade run", ours);
    report.ratio("confined to host", ours, host, at_most);
}

fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .ancestors()
        .nth(2)
        .unwrap()
}

fn cargo_build(report: &mut Report) {
    let scratch = Scratch::new();
    let mut copy = scratch.program("cp");
    let parts = ["Cargo.toml", "Cargo.lock", "crates"].map(|part| checkout().join(part));
    time(copy.arg("-r").args(parts).arg("."));
    let home = |variable, usual| {
        env::var_os(variable).map_or_else(|| env::home_dir().unwrap().join(usual), PathBuf::from)
    };
    let equip = |command: &mut Command| {
        command.env("CARGO_HOME", home("CARGO_HOME", ".cargo"));
        command.env("RUSTUP_HOME", home("RUSTUP_HOME", ".rustup"));
        command.env("PATH", env::var_os("PATH").unwrap());
    };
    let words = [
        "cargo",
        "build",
        "--offline",
        "--package",
        "stockade-policy",
    ];
    let times = compare(&scratch, 9, &words, equip, "rm -rf target");
    state(
        report,
        "a clean cargo build of stockade-policy, median of 9",
        times,
        1.05,
    );
}

fn pytest(report: &mut Report) {
    let scratch = Scratch::new();
    shell(&scratch, "python3 -m venv .venv");
    let mut install = Command::new(scratch.workspace.join(".venv/bin/pip"));
    time(install.args(["install", "--quiet", "pytest==8.3.5"]));
    for index in 0..TEST_FILES {
        fs::write(scratch.workspace.join(format!("test_{index}.py")), TESTS).unwrap();
    }
    // The host's temporary files go to memory too.
    let temporary = tempfile::tempdir_in("/dev/shm").unwrap();
    let equip = |command: &mut Command| _ = command.env("TMPDIR", temporary.path());
    let words = [".venv/bin/python", "-m", "pytest", "--quiet"];
    let clean = format!(
        "rm -rf __pycache__ .pytest_cache {}/*",
        temporary.path().display()
    );
    let times = compare(&scratch, 15, &words, equip, &clean);
    state(report, "1,000 tests with pytest, median of 15", times, 1.05);
}

fn git_status(report: &mut Report) {
    let scratch = Scratch::new();
    scratch.fill(FILES);
    scratch.commit_all();
    let times = compare(&scratch, 15, &["git", "status"], |_| (), "");
    state(
        report,
        &format!("git status in {FILES} files, median of 15"),
        times,
        2.0,
    );
}
