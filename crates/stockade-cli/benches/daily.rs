//! The runs that people make most, each against its baseline. Started by root, it measures them as an
//! ordinary user too. `STOCKADE_BENCH_ROWS` picks some of `starts,trees,batch,guest`.

mod support;

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use support::{BINARY, COPY, Report, Scratch, bubblewrap, spreads, time};

const ROUNDS: usize = 300;
const LINES: usize = 500;
const RUNTIME: &str = "STOCKADE_WASI";
const LANDLOCK: &str = "--backend=linux_landlock";

const LOOP: &str = "
def main():
    counts = {}
    for i in range(3_000_000):
        counts[i % 1000] = counts.get(i % 1000, 0) + i % 7
main()";

fn main() -> ExitCode {
    let (mut report, wanted) = (Report::new(), std::env::var("STOCKADE_BENCH_ROWS").ok());
    let parts: [(_, fn(&mut Report)); 4] = [
        ("starts", starts),
        ("trees", trees),
        ("batch", batch),
        ("guest", guest),
    ];
    for (name, measure) in parts {
        if wanted.as_ref().is_none_or(|it| it.contains(name)) {
            measure(&mut report);
        }
    }
    match rustix::process::geteuid().is_root() && !as_ordinary_user() {
        true => ExitCode::FAILURE,
        false => report.finish(),
    }
}

fn runtime() -> String {
    std::env::var(RUNTIME).unwrap_or(concat!(env!("CARGO_BIN_EXE_stockade"), "-wasi").into())
}

/// Says whether every target was met.
fn as_ordinary_user() -> bool {
    let (copies, own) = (Scratch::new(), std::env::current_exe().unwrap());
    let [own, binary, runtime] = [own, BINARY.into(), runtime().into()].map(|from| {
        let to = copies.home.join(from.file_name().unwrap());
        fs::copy(from, &to).map(|_| to).unwrap()
    });
    time(Command::new("chmod").arg("755").arg(&copies.home));
    println!();
    let mut user = Command::new("setpriv");
    user.args(["--reuid=61234", "--regid=61235", "--clear-groups"])
        .arg(own);
    user.current_dir("/")
        .env(COPY, binary)
        .env(RUNTIME, runtime);
    user.status().unwrap().success()
}

fn run(scratch: &Scratch, words: &[&str]) -> Command {
    scratch.stockade(&[&["run", "--quiet"], words].concat())
}

/// Dropping it stops its boxes.
struct Boxes(Scratch);

impl Drop for Boxes {
    fn drop(&mut self) {
        let _ = self.0.stockade(&["stop", "--all"]).output();
    }
}

/// Each of `rows` has its name, its command and its target.
fn against_bubblewrap<const N: usize>(report: &mut Report, rows: [(&str, Command, f64); N]) {
    let scratch = Scratch::new();
    for (name, mut ours, at_most) in rows {
        let mut theirs = bubblewrap(&scratch);
        let [ours, theirs] = spreads(ROUNDS, [&mut || time(&mut ours), &mut || time(&mut theirs)]);
        report.row(name, ours, theirs, at_most);
    }
}

fn starts(report: &mut Report) {
    let [empty, equipped, written, tiny] = [(); 4].map(|()| Scratch::new());
    let boxes = Boxes(Scratch::new());
    equip(&equipped);
    tiny.fill(10);
    report.section(&format!("Against bubblewrap, {ROUNDS} runs in turn"));
    against_bubblewrap(
        report,
        [
            ("cold /bin/true", run(&empty, &["/bin/true"]), 0.8),
            ("with four toolchains", run(&equipped, &["/bin/true"]), 0.9),
            (
                "one file written, and its draft kept",
                run(&written, &["/bin/sh", "-c", ": > new"]),
                1.2,
            ),
            (
                "in a named draft",
                run(&empty, &["--draft=d", "/bin/true"]),
                1.1,
            ),
            (
                "linux_landlock, 10 files",
                run(&tiny, &[LANDLOCK, "/bin/true"]),
                1.2,
            ),
            ("in a box", run(&boxes.0, &["--box=b", "/bin/true"]), 0.45),
        ],
    );
}

/// A developer's home costs more than an empty one: each toolchain in it gets a copy.
fn equip(scratch: &Scratch) {
    for dir in [
        ".cargo/bin",
        ".cargo/registry",
        ".rustup/toolchains",
        ".pyenv/versions",
        ".npm/_cacache",
    ] {
        fs::create_dir_all(scratch.home.join(dir)).unwrap();
    }
    symlink("/bin/true", scratch.home.join(".cargo/bin/cargo")).unwrap();
    fs::write(scratch.home.join(".gitconfig"), "[user]\nname = A\n").unwrap();
}

fn trees(report: &mut Report) {
    let (written, boxes) = (Scratch::new(), Boxes(Scratch::new()));
    let large = &boxes.0;
    written.fill(20_000);
    large.fill(50_000);
    large.commit_all();
    report.section(&format!(
        "In large trees, against bubblewrap, {ROUNDS} runs in turn"
    ));
    against_bubblewrap(
        report,
        [
            (
                "--write . in 20,000 files",
                run(&written, &["--write=.", "/bin/true"]),
                1.5,
            ),
            (
                "linux_landlock, a box in 50,000",
                run(large, &[LANDLOCK, "--box=l", "/bin/true"]),
                1.0,
            ),
        ],
    );
    report.section("Against the host, 50 runs in turn");
    let (mut ours, mut host) = (
        run(large, &["--box=b", "git", "status"]),
        large.program("git"),
    );
    host.arg("status");
    let [ours, host] = spreads(50, [&mut || time(&mut ours), &mut || time(&mut host)]);
    report.row("git status, a box in 50,000", ours, host, 1.3);
}

fn batch(report: &mut Report) {
    let scratch = Scratch::new();
    let [input, words, answers] = ["input", "words", "answers"].map(|name| scratch.home.join(name));
    let line = |id| json!({"id": id, "arm": {"program": {"path": "/bin/true"}}}).to_string() + "\n";
    fs::write(&input, String::from_iter((0..LINES).map(line))).unwrap();
    fs::write(&words, "word\n".repeat(LINES)).unwrap();
    let (mut xargs, each) = (scratch.program("xargs"), bubblewrap(&scratch));
    xargs.args(["-P2", "-n1", "-a"]).arg(&words);
    xargs.arg(each.get_program()).args(each.get_args());
    let mut batch = || -> Duration {
        let mut batch = scratch.stockade(&["batch", "--quiet", "--jobs=2"]);
        batch.arg(&input).stdout(File::create(&answers).unwrap());
        let start = Instant::now();
        assert!(batch.status().unwrap().success());
        let (elapsed, text) = (start.elapsed(), fs::read_to_string(&answers).unwrap());
        let succeeded =
            |line: &&str| serde_json::from_str::<Value>(line).unwrap()["exit_code"] == 0;
        assert_eq!(text.lines().filter(succeeded).count(), LINES);
        elapsed
    };
    let [ours, theirs] = spreads(5, [&mut batch, &mut || time(&mut xargs)]);
    report.section("Against xargs -P2 over bubblewrap, 5 runs in turn");
    report.row(
        &format!("a batch of {LINES}, two at a time"),
        ours,
        theirs,
        0.7,
    );
}

fn guest(report: &mut Report) {
    let scratch = Scratch::new();
    let (mut ours, mut host) = (
        scratch.stockade(&["python", "-q", "-c", LOOP]),
        scratch.program("python3"),
    );
    host.args(["-c", LOOP]);
    // The first run compiles the interpreter.
    time(ours.env(RUNTIME, runtime()));
    let [ours, host] = spreads(5, [&mut || time(&mut ours), &mut || time(&mut host)]);
    report.section("Against python3, 5 runs in turn");
    report.row("the Python guest on a loop", ours, host, 2.5);
}
