//! `stockade mcp` under load: many calls at once, then many in a row with nothing piling up.

mod support;

use std::collections::BTreeSet;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, ExitCode, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use support::{Report, Scratch, medians, time};

const AT_ONCE: usize = 64;
const IN_A_ROW: usize = 10_000;
const WARM_UP: usize = 200;

fn main() -> ExitCode {
    let (scratch, mut report) = (Scratch::new(), Report::new());
    let meeting = scratch.home.join("meeting");
    let meeting = meeting.to_str().unwrap();
    fs::create_dir(meeting).unwrap();
    let mut server = Server::start(&scratch, &["--write", meeting, "--background-after", "5m"]);
    at_once(&mut report, &mut server, meeting.as_ref());
    in_a_row(&mut report, &mut server, &scratch, "a fresh copy each");

    report.section("One call of /bin/true");
    let mut server = Server::start(&scratch, &[]);
    let mut run = scratch.stockade(&["run", "--", "/bin/true"]);
    let [call, run] = medians(300, [&mut || server.run_true(), &mut || time(&mut run)]);
    report.time("exec, from request to response", call);
    report.ratio("to stockade run", call, run, 1.1);

    let mut server = Server::start(&scratch, &["--draft", "held", "--background-after", "2s"]);
    server.exec(json!({"arm": {"shell": {"text": "sleep 3600"}}, "timeout_ms": 3_600_000}));
    assert_eq!(server.result()["status"], "backgrounded");
    in_a_row(
        &mut report,
        &mut server,
        &scratch,
        "in a draft that a job holds",
    );
    report.finish()
}

/// No command can end until all have started.
fn at_once(report: &mut Report, server: &mut Server, meeting: &Path) {
    report.section(&format!("{AT_ONCE} calls at once"));
    let began = Instant::now();
    for n in 0..AT_ONCE {
        let text = format!("touch {n}; until test -e go; do sleep 0.5; done; echo {n}");
        server
            .exec(json!({"arm": {"shell": {"text": text}}, "cwd": meeting, "timeout_ms": 60_000}));
    }
    while entries(meeting).len() < AT_ONCE && began.elapsed() < Duration::from_secs(60) {
        sleep(Duration::from_millis(5));
    }
    report.time("until all are running", began.elapsed());
    report.figure("descriptors then", server.count("fd") as f64, "");
    report.figure("memory then", server.resident_mib(), "MiB");
    fs::write(meeting.join("go"), "").unwrap();
    let number = |result: Value| result["stdout"].as_str()?.trim().parse::<usize>().ok();
    let answered: BTreeSet<_> = (0..AT_ONCE)
        .filter_map(|_| number(server.result()))
        .collect();
    report.target(
        "calls that failed",
        (AT_ONCE - answered.len()) as f64,
        "",
        0.0,
    );
}

fn in_a_row(report: &mut Report, server: &mut Server, scratch: &Scratch, how: &str) {
    report.section(&format!("{IN_A_ROW} calls in a row, {how}"));
    let mut calls = |count| {
        let took: Duration = (0..count).map(|_| server.run_true()).sum();
        (
            took / count as u32,
            server.holdings(scratch),
            server.resident_mib(),
        )
    };
    let (_, before, memory_before) = calls(WARM_UP);
    let (each, after, memory_after) = calls(IN_A_ROW);
    report.time("each, on average", each);
    for ((what, before), (_, after)) in before.into_iter().zip(after) {
        report.target(
            &format!("{what} gained, from {before}"),
            after as f64 - before as f64,
            "",
            0.0,
        );
    }
    report.figure("memory", memory_after, "MiB");
    report.target(
        &format!("to that after {WARM_UP} calls"),
        memory_after / memory_before,
        "x",
        1.1,
    );
}

struct Server {
    process: Child,
    output: BufReader<ChildStdout>,
    sent: u64,
}

impl Server {
    fn start(scratch: &Scratch, options: &[&str]) -> Server {
        let mut command = scratch.stockade(&[&["mcp"], options].concat());
        let mut process = (command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()).unwrap();
        let output = BufReader::new(process.stdout.take().unwrap());
        let mut server = Server {
            process,
            output,
            sent: 0,
        };
        let us = json!({"name": "bench", "version": "0"});
        server.request(
            "initialize",
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": us}),
        );
        server.result();
        server.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        server
    }

    fn send(&mut self, message: Value) {
        let input = self.process.stdin.as_mut().unwrap();
        input.write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    fn request(&mut self, method: &str, params: Value) {
        self.sent += 1;
        self.send(json!({"jsonrpc": "2.0", "id": self.sent, "method": method, "params": params}));
    }

    fn exec(&mut self, arguments: Value) {
        self.request(
            "tools/call",
            json!({"name": "exec", "arguments": arguments}),
        );
    }

    fn result(&mut self) -> Value {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        serde_json::from_str::<Value>(&line).unwrap()["result"]["structuredContent"].take()
    }

    fn run_true(&mut self) -> Duration {
        let began = Instant::now();
        self.exec(json!({"arm": {"program": {"path": "/bin/true"}}}));
        let result = self.result();
        assert_eq!(result["exit_code"], 0, "{result}");
        began.elapsed()
    }

    fn own(&self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.process.id()).into()
    }

    fn count(&self, directory: &str) -> usize {
        entries(&self.own(directory)).len()
    }

    fn resident_mib(&self) -> f64 {
        let status = fs::read_to_string(self.own("status")).unwrap();
        let line = status.lines().find(|line| line.starts_with("VmRSS:"));
        let kib = line.unwrap().split_whitespace().nth(1).unwrap();
        kib.parse::<f64>().unwrap() / 1024.0
    }

    /// A sandbox's own mounts last only as long as a process or a descriptor holds them.
    fn holdings(&self, scratch: &Scratch) -> [(&'static str, usize); 5] {
        // A sandbox is taken down after its result is out.
        let idle_before = idle_cgroups("/sys/fs/cgroup".as_ref());
        sleep(Duration::from_secs(1));
        let idle = idle_cgroups("/sys/fs/cgroup".as_ref());
        let mounts = fs::read_to_string(self.own("mountinfo")).unwrap();
        let processes = entries("/proc".as_ref());
        let is_child = |process: &&PathBuf| {
            let status = fs::read_to_string(process.join("status")).unwrap_or_default();
            status.contains(&format!("\nPPid:\t{}\n", self.process.id()))
        };
        let runs = scratch.home.join(".local/state/stockade/runs");
        assert!(runs.is_dir());
        [
            ("descriptors", self.count("fd")),
            ("mounts", mounts.lines().count()),
            ("child processes", processes.iter().filter(is_child).count()),
            ("idle cgroups", idle.intersection(&idle_before).count()),
            ("copies on disk", entries(&runs).len()),
        ]
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        drop(self.process.stdin.take());
        let _ = self.process.wait();
    }
}

fn entries(directory: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).collect()
}

/// Stockade's cgroups beneath `directory` that hold no process.
fn idle_cgroups(directory: &Path) -> BTreeSet<PathBuf> {
    let children = entries(directory).into_iter();
    let children = children.filter(|path| path.is_dir() && !path.is_symlink());
    let mut found: BTreeSet<_> = children.flat_map(|child| idle_cgroups(&child)).collect();
    let name = directory.file_name().unwrap_or_default().to_string_lossy();
    let is_idle = || fs::read(directory.join("cgroup.procs")).is_ok_and(|pids| pids.is_empty());
    found.extend((name.starts_with("stockade-") && is_idle()).then(|| directory.into()));
    found
}
