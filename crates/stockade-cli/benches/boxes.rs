//! What a box in a large tree costs: a command, following an edit, and staying up.

mod support;

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;
use std::process::{Child, Command, ExitCode, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use support::{Report, Scratch, bubblewrap, spreads, status_field, time};

const FILES: usize = 100_000;
const IN_A_ROW: usize = 10_000;
const WARM_UP: usize = 200;
const EDITS: usize = 50;
const IDLE: Duration = Duration::from_secs(10);

/// Prints the file whenever inotify says that something was moved into its directory.
const WATCH: &str = r#"
import ctypes, os
libc = ctypes.CDLL(None)
events = libc.inotify_init()
libc.inotify_add_watch(events, b"d0", 0x80)
while True:
    print(open("d0/f0").read().strip(), flush=True)
    os.read(events, 65536)
"#;

fn main() -> ExitCode {
    let (scratch, mut report) = (Scratch::new(), Report::new());
    scratch.fill(FILES);
    scratch.commit_all();
    // While the kernel writes so many new files out, even the host's own saves stall.
    time(scratch.program("sync").args(["-f", "."]));
    let began = Instant::now();
    let boxed = Boxed::start(&scratch);
    report.section(&format!("A box in {FILES} files"));
    report.time("stockade start", began.elapsed());

    commands(&mut report, &boxed);
    following(&mut report, &boxed);
    idling(&mut report, &boxed);
    in_a_row(&mut report, &boxed);
    report.finish()
}

fn commands(report: &mut Report, boxed: &Boxed) {
    report.section("Commands, in turn with their baselines");
    let (mut ours, mut peer) = (boxed.run(&["/bin/true"]), bubblewrap(boxed.scratch));
    let [ours, peer] = spreads(1000, [&mut || time(&mut ours), &mut || time(&mut peer)]);
    report.row("/bin/true, to bubblewrap", ours, peer, 0.6);

    let mut overlay = bare_overlay(boxed.scratch);
    let (mut host, mut bare) = (
        boxed.scratch.program("git"),
        boxed.scratch.program("nsenter"),
    );
    host.arg("status");
    bare.arg(format!("--target={}", overlay.id()));
    bare.args(["-U", "-m", "-w", "--preserve-credentials", "git", "status"]);
    let mut ours = boxed.run(&["git", "status"]);
    let [ours, host, bare] = spreads(
        100,
        [
            &mut || time(&mut ours),
            &mut || time(&mut host),
            &mut || time(&mut bare),
        ],
    );
    overlay.wait().unwrap();
    report.row("a repeated git status, to the host", ours, host, 1.4);
    let floor = bare.median.div_duration_f64(host.median);
    report.figure("the same on an overlay with no sandbox", floor, "x");
}

/// A process that stays in an overlay of the workspace until its input is closed.
fn bare_overlay(scratch: &Scratch) -> Child {
    let line = "cd .. && mkdir upper work merged &&
        mount -t overlay -o lowerdir=project,upperdir=upper,workdir=work,userxattr overlay merged &&
        cd merged && echo && exec cat";
    let mut command = scratch.program("unshare");
    command.args(["-Urm", "sh", "-c", line]);
    let mut child = (command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()).unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    child
}

fn following(report: &mut Report, boxed: &Boxed) {
    report.section(&format!(
        "{EDITS} saves by rename, until a watcher reads each"
    ));
    let mut watch = boxed.run(&["/usr/bin/python3", "-c", WATCH]);
    let mut watcher = watch.stdout(Stdio::piped()).spawn().unwrap();
    let mut seen = BufReader::new(watcher.stdout.take().unwrap()).lines();
    seen.next();
    let [next, file] = ["d0/next", "d0/f0"].map(|it| boxed.scratch.workspace.join(it));
    let mut delays = Vec::from_iter((0..EDITS).map(|number| {
        sleep(Duration::from_millis(7 * number as u64 % 100));
        let text = format!("edit {number}");
        fs::write(&next, &text).unwrap();
        let began = Instant::now();
        fs::rename(&next, &file).unwrap();
        assert!(seen.any(|line| line.unwrap() == text));
        began.elapsed()
    }));
    watcher.kill().and_then(|()| watcher.wait()).unwrap();
    delays.sort();
    report.time("the median", delays[EDITS / 2]);
    let slowest = delays[EDITS - 1].as_secs_f64() * 1e3;
    report.target("the slowest", slowest, "ms", 200.0);
}

fn idling(report: &mut Report, boxed: &Boxed) {
    report.section(&format!("Idle for {IDLE:?}, over all of its processes"));
    sleep(Duration::from_secs(1));
    let before = boxed.nanos_run();
    sleep(IDLE);
    let spent = (boxed.nanos_run() - before) as f64 / 1e6;
    report.target("processor time", spent, "ms", 0.0);
    report.target("memory", boxed.resident_mib(), "MiB", 20.0);
}

fn in_a_row(report: &mut Report, boxed: &Boxed) {
    report.section(&format!("{IN_A_ROW} commands in a row"));
    let mut command = boxed.run(&["/bin/true"]);
    let mut after = |count| {
        (0..count).for_each(|_| _ = time(&mut command));
        sleep(Duration::from_secs(1));
        (boxed.listed("fd").len() as f64, boxed.resident_mib())
    };
    let (before, after) = (after(WARM_UP), after(IN_A_ROW));
    let gained = format!("descriptors gained, from {}", before.0);
    report.target(&gained, after.0 - before.0, "", 0.0);
    let memory = format!("memory, to that after {WARM_UP}");
    report.target(&memory, after.1 / before.1, "x", 1.1);
}

/// Dropping it stops the box.
struct Boxed<'a> {
    scratch: &'a Scratch,
    keeper: u32,
}

impl Boxed<'_> {
    fn start(scratch: &Scratch) -> Boxed<'_> {
        let started = scratch
            .stockade(&["start", "b", "--json"])
            .output()
            .unwrap();
        let info: serde_json::Value = serde_json::from_slice(&started.stdout).unwrap();
        let keeper = info["pid"].as_u64().unwrap_or_else(|| panic!("{info}")) as u32;
        Boxed { scratch, keeper }
    }

    fn run(&self, words: &[&str]) -> Command {
        self.scratch
            .stockade(&[&["run", "--box", "b", "--"], words].concat())
    }

    /// The keeper and all beneath it.
    fn processes(&self) -> Vec<u32> {
        let (mut all, mut next) = (vec![self.keeper], 0);
        while let Some(&pid) = all.get(next) {
            let lists = entries(pid, "task").map(|it| fs::read_to_string(it.join("children")));
            for list in lists.flatten() {
                all.extend(list.split_whitespace().flat_map(str::parse::<u32>));
            }
            next += 1;
        }
        all
    }

    fn listed(&self, directory: &str) -> Vec<PathBuf> {
        let all = self.processes().into_iter();
        all.flat_map(|pid| entries(pid, directory)).collect()
    }

    fn nanos_run(&self) -> u64 {
        let of_thread =
            |task: &PathBuf| first_number(&fs::read_to_string(task.join("schedstat")).unwrap());
        self.listed("task").iter().map(of_thread).sum()
    }

    fn resident_mib(&self) -> f64 {
        let all = self.processes().into_iter();
        let kib: u64 = all
            .map(|pid| first_number(&status_field(pid, "VmRSS")))
            .sum();
        kib as f64 / 1024.0
    }
}

impl Drop for Boxed<'_> {
    fn drop(&mut self) {
        let _ = self.scratch.stockade(&["stop", "b"]).output();
    }
}

fn entries(pid: u32, directory: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let listing = fs::read_dir(format!("/proc/{pid}/{directory}")).unwrap();
    listing.map(|entry| entry.unwrap().path())
}

fn first_number(text: &str) -> u64 {
    text.split_whitespace().next().unwrap().parse().unwrap()
}
