//! What watching a run costs, on a C build with make.

mod support;

use std::fs;
use std::process::ExitCode;

use support::{Report, Scratch, medians, time};

const ROUNDS: usize = 9;
const SOURCES: usize = 40;

const MAKEFILE: &str = "program: $(patsubst %.c,%.o,$(wildcard *.c))\n\t$(CC) -o $@ $^\n";
const HEADERS: &str =
    "#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n#include <unistd.h>\n";

fn main() -> ExitCode {
    let scratch = Scratch::new();
    let write = |name: &str, text: &str| fs::write(scratch.workspace.join(name), text).unwrap();
    write("Makefile", MAKEFILE);
    write("main.c", "int main(void) { return 0; }\n");
    // Small files with many headers are the worst case: little work, and many paths.
    for index in 0..SOURCES {
        let source = format!("{HEADERS}int f{index}(const char *s) {{ return puts(s); }}\n");
        write(&format!("f{index}.c"), &source);
    }
    let build = |words: &[&str]| {
        time(&mut scratch.stockade(&[words, &["--discard", "--quiet", "make", "-s"]].concat()))
    };
    let hermetic = [
        "run",
        "--hermetic",
        "--tool=make",
        "--tool=cc",
        "--tool=as",
        "--tool=ld",
    ];
    let [untraced, traced, hermetic] = medians(
        ROUNDS,
        [
            &mut || build(&["run"]),
            &mut || build(&["trace"]),
            &mut || build(&hermetic),
        ],
    );

    let mut report = Report::new();
    report.section(&format!(
        "make over {SOURCES} C files, median of {ROUNDS} runs in turn"
    ));
    report.time("stockade run", untraced);
    report.time("stockade trace", traced);
    report.time("stockade run --hermetic", hermetic);
    report.ratio("traced to untraced", traced, untraced, 2.0);
    report.finish()
}
