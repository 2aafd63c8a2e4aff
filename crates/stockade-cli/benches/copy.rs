//! A copied tree that is already up to date costs no more than `rsync` takes to find that out.

mod support;

use std::process::ExitCode;

use support::{Report, Scratch, medians, time};

const FILES: usize = 100_000;

fn main() -> ExitCode {
    let mut report = Report::new();
    let scratch = Scratch::new();
    scratch.fill(FILES);
    let stockade = |subcommand, command: &[&str]| {
        let mut stockade = scratch.stockade(&[subcommand, "--backend", "copied_tree"]);
        time(stockade.args(["--waive", "paths,network"]).args(command))
    };
    // `explain` sets the sandbox up, which syncs the copy, and runs nothing.
    let sync = || stockade("explain", &[]);
    let run = || stockade("run", &["--quiet", "--", "true"]);
    let rsync = || time(scratch.program("rsync").args(["-a", "./", "../mirror"]));
    let [first_sync, first_rsync] = [sync(), rsync()];
    time(&mut scratch.program("sync"));
    let [again, whole_run, baseline] = medians(11, [&mut { sync }, &mut { run }, &mut { rsync }]);

    report.section("the first copy of 100,000 files");
    report.time("stockade", first_sync);
    report.time("rsync -a", first_rsync);
    report.section("the same again, unchanged");
    report.time("stockade", again);
    report.time("rsync -a", baseline);
    report.ratio("stockade to rsync", again, baseline, 1.0);
    report.time(
        "a run of `true`, which then looks for changes too",
        whole_run,
    );
    report.finish()
}
