//! What an image costs: a run's start on one, and a fork of a box that has changed it.

#[path = "../tests/cli/roots/layout.rs"]
mod layout;
mod support;

use std::process::ExitCode;

use support::{Report, Scratch, medians, time};

const ROUNDS: usize = 400;
const CHANGED: usize = 1000;

fn main() -> ExitCode {
    let (scratch, mut report) = (Scratch::new(), Report::new());
    let source = scratch.home.join("layout");
    layout::write(&source, &[layout::Layer::busybox()], serde_json::json!({}));
    time(&mut scratch.stockade(&["image", "import", source.to_str().unwrap(), "i"]));
    starting(&mut report, &scratch);
    forking(&mut report, &scratch);
    report.finish()
}

fn starting(report: &mut Report, scratch: &Scratch) {
    report.section(&format!("busybox true, median of {ROUNDS} runs in turn"));
    let mut plain = scratch.stockade(&["run", "-q", "--", "busybox", "true"]);
    let mut ours = scratch.stockade(&["run", "-q", "--image=i", "--", "busybox", "true"]);
    let [plain, ours] = medians(ROUNDS, [&mut || time(&mut plain), &mut || time(&mut ours)]);
    report.time("on the host's system", plain);
    report.ratio("on an image to that", ours, plain, 1.2);
}

fn forking(report: &mut Report, scratch: &Scratch) {
    report.section(&format!(
        "A box with {CHANGED} new files in its root, median of 20"
    ));
    let fill = format!(
        "for i in $(seq {CHANGED}); do d=$0/d$((i % 50)); mkdir -p $d; head -c 8000 /dev/urandom > $d/f$i; done"
    );
    time(&mut scratch.stockade(&[
        "run",
        "--box=b",
        "--image=i",
        "--",
        "sh",
        "-c",
        &fill,
        "/opt",
    ]));
    time(
        scratch
            .program("sh")
            .args(["-c", &format!("{fill}; sync -f ."), "../files"]),
    );
    // Each starts with nothing left for the disk to write.
    let settle = || time(scratch.program("sync").args(["-f", "."]));
    let count = std::cell::Cell::new(0);
    let name = || format!("copy{}", count.replace(count.get() + 1));
    let copy = |line: &str| {
        settle();
        time(
            scratch
                .program("sh")
                .args(["-c", line, &format!("../{}", name())]),
        )
    };
    let mut fork = || {
        settle();
        time(&mut scratch.stockade(&["fork", "b", &name()]))
    };
    let [ours, copied, synced] = medians(
        20,
        [
            &mut fork,
            &mut || copy("exec cp -a ../files $0"),
            &mut || copy("cp -a ../files $0; exec sync -f $0"),
        ],
    );
    time(&mut scratch.stockade(&["stop", "b"]));
    report.time("cp -a", copied);
    report.ratio("stockade fork to that", ours, copied, 1.5);
    report.figure("to cp -a and sync", ours.div_duration_f64(synced), "x");
}
