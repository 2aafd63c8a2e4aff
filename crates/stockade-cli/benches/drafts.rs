//! `diff` and `apply` cost what changed, not the size of the tree.

mod support;

use std::process::ExitCode;
use std::time::Duration;

use support::{Report, Scratch, medians, time};

const TEN_CHANGES: &str = "for n in 0 1 2 3 4 5 6 7 8 9; do echo $n >> d0/f$n; done";

fn main() -> ExitCode {
    let mut report = Report::new();
    few_changes(&mut report);
    many_new_files(&mut report);
    report.finish()
}

fn few_changes(report: &mut Report) {
    let (small, large) = (Scratch::new(), Scratch::new());
    small.fill(100);
    large.fill(200_000);
    let after_a_run = |scratch: &Scratch, subcommand| {
        time(&mut scratch.stockade(&["run", "--quiet", "--", "sh", "-c", TEN_CHANGES]));
        time(&mut scratch.stockade(&[subcommand]))
    };
    for subcommand in ["diff", "apply"] {
        let [in_small, in_large] = medians(
            41,
            [&mut || after_a_run(&small, subcommand), &mut || {
                after_a_run(&large, subcommand)
            }],
        );
        report.section(&format!("{subcommand} of 10 changes"));
        report.time("in 100 files", in_small);
        report.time("in 200,000 files", in_large);
        report.ratio("the large tree to the small", in_large, in_small, 2.0);
    }
}

fn many_new_files(report: &mut Report) {
    let source = Scratch::new();
    source.fill(50_000);
    let from = source.workspace.to_str().unwrap();
    let shell = |scratch: &Scratch, line| time(scratch.program("sh").args(["-ec", line, from]));
    // Every tree stays until the end, because ext4 is slow to reuse inodes that were just freed.
    let (mut applied, mut copied) = (Vec::new(), Vec::new());
    let [apply, copy]: [Duration; 2] = medians(
        3,
        [
            &mut || {
                let target = applied.push_mut(Scratch::new());
                time(&mut target.stockade(&[
                    "run",
                    "--quiet",
                    "--read",
                    from,
                    "--",
                    "cp",
                    "-r",
                    &format!("{from}/."),
                    ".",
                ]));
                shell(target, "sync");
                let elapsed = time(&mut target.stockade(&["apply"]));
                assert!(target.workspace.join("d499/f99").exists());
                elapsed
            },
            &mut || {
                let target = copied.push_mut(Scratch::new());
                shell(target, "sync");
                shell(target, "cp -a \"$0/.\" .; sync")
            },
        ],
    );
    report.section("50,000 new files");
    report.time("stockade apply", apply);
    report.time("cp -a and sync", copy);
    report.ratio("apply to the copy", apply, copy, 1.5);
}
