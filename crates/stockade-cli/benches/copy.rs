//! A copied tree that is already up to date costs no more than `rsync` takes to find that out.

mod support;

use std::process::ExitCode;

use support::{Report, Scratch, medians, time};

const FILES: usize = 100_000;

fn main() -> ExitCode {
    let mut report = Report::new();
    let scratch = Scratch::new();
    scratch.fill(FILES);
    let run = || {
        let mut run = scratch.stockade(&["run", "--quiet", "--backend", "copied_tree"]);
        time(run.args(["--waive", "paths,network", "--", "true"]))
    };
    let rsync = || time(scratch.program("rsync").args(["-a", "./", "../mirror"]));
    let [first_run, first_rsync] = [run(), rsync()];
    time(&mut scratch.program("sync"));
    let [again, baseline] = medians(11, [&mut || run(), &mut || rsync()]);

    report.section("the first copy of 100,000 files");
    report.time("a run of `true`", first_run);
    report.time("rsync -a", first_rsync);
    report.section("the same again, unchanged");
    report.time(
        "a run of `true`: the sync and the search for changes",
        again,
    );
    report.time("rsync -a", baseline);
    report.ratio("the run to rsync", again, baseline, 1.0);
    report.finish()
}
