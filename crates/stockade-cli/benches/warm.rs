//! What a call costs a long-lived `Confined` or `ExecTool`, in a small process and in a large one.

mod support;

use std::hint::black_box;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, ExitCode, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use serde_json::json;
use stockade::{Confined, ExecTool, Guarantee, Sandbox, ToolCall, workspace_grant};
use support::{Report, Scratch, medians, time};

const ROUNDS: usize = 200;
const PAUSE: Duration = Duration::from_millis(20);
const ROLE: &str = "STOCKADE_BENCH_CALLER";

/// It has Landlock and seccomp, and no namespace, cgroup or copy. `scripts/bench` installs it.
const SANDLOCK: &str = "
import os, sys, time, sandlock
readable = filter(os.path.exists, ['/usr', '/lib', '/lib64', '/bin', '/etc'])
sandbox = sandlock.Sandbox(fs_readable=list(readable), fs_writable=[os.getcwd()])
for _ in sys.stdin:
    start = time.perf_counter_ns()
    assert sandbox.run(['/bin/true']).success
    print(time.perf_counter_ns() - start, flush=True)";

fn main() -> ExitCode {
    if let Ok(role) = env::var(ROLE) {
        serve(&role);
        return ExitCode::SUCCESS;
    }
    let [mut bare, mut small, mut large, mut tool, mut peer] =
        ["bare", "small", "large", "tool", "sandlock"].map(Caller::start);
    let [bare, small, large, tool, peer] = medians(
        ROUNDS,
        [
            &mut || bare.call(),
            &mut || small.call(),
            &mut || large.call(),
            &mut || tool.call(),
            &mut || peer.call(),
        ],
    );
    let mut report = Report::new();
    report.section(&format!(
        "/bin/true, median of {ROUNDS} calls, {PAUSE:?} apart"
    ));
    report.time("a bare spawn", bare);
    report.time("Confined::run", small);
    report.time("Confined::run, holding 4 GiB and 16 threads", large);
    report.time("ExecTool::call", tool);
    report.time("sandlock, from Python", peer);
    report.figure("warm call to sandlock's", small.div_duration_f64(peer), "x");
    report.ratio("warm call to a bare spawn", small, bare, 2.5);
    report.ratio("large caller to small caller", large, small, 1.5);
    report.finish()
}

/// A process that makes one call for each line that it reads, and prints how long that took.
struct Caller {
    process: Child,
    answers: BufReader<ChildStdout>,
    _scratch: Scratch,
}

impl Caller {
    fn start(role: &str) -> Caller {
        let scratch = Scratch::new();
        let mut command = scratch.program(env::current_exe().unwrap());
        if role == "sandlock" {
            let installed = concat!(env!("CARGO_TARGET_TMPDIR"), "/sandlock");
            command = scratch.program("unshare");
            command.args(["--map-current-user", "--net", "python3", "-c", SANDLOCK]);
            command.env("PYTHONPATH", installed);
        }
        command.env(ROLE, role).stdin(Stdio::piped());
        let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
        Caller {
            answers: BufReader::new(process.stdout.take().unwrap()),
            process,
            _scratch: scratch,
        }
    }

    fn call(&mut self) -> Duration {
        thread::sleep(PAUSE);
        writeln!(self.process.stdin.as_ref().unwrap()).unwrap();
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        Duration::from_nanos(line.trim().parse().unwrap())
    }
}

impl Drop for Caller {
    fn drop(&mut self) {
        self.process.stdin = None;
        self.process.wait().unwrap();
    }
}

fn serve(role: &str) {
    let _ballast = (role == "large").then(|| {
        for _ in 0..16 {
            thread::spawn(thread::park);
        }
        black_box(vec![1u8; 4 << 30])
    });
    let sandbox = Confined::detect().require(Guarantee::ALL.iter().copied());
    let grant = workspace_grant(env::current_dir().unwrap(), "/bin/true");
    let tool = (role == "tool").then(|| {
        ExecTool::builder(sandbox.clone(), grant.clone())
            .build()
            .unwrap()
    });
    let command = stockade::Command::new("/bin/true");
    let call = ToolCall::new("exec", json!({"arm": {"program": {"path": "/bin/true"}}}));
    for _ in io::stdin().lines() {
        let start = Instant::now();
        match &tool {
            Some(tool) => assert_eq!(tool.call(&call).structured["exit_code"], 0),
            None if role == "bare" => _ = time(&mut Command::new("/bin/true")),
            None => assert!(sandbox.run(&command, &grant).unwrap().success()),
        }
        println!("{}", start.elapsed().as_nanos());
    }
}
