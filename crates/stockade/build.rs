//! Compiles the doctor's probe program in `probe/`, which the library embeds.
//!
//! Cargo cannot yet build a program as a dependency.

use std::process::Command;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=probe");
    let variable = |name: &str| env::var(name).expect("Cargo sets it");
    let (target, output) = (variable("TARGET"), variable("OUT_DIR"));
    let is_cross = target != variable("HOST");
    let compile = |emit: &str| {
        let mut rustc = Command::new(variable("RUSTC"));
        rustc.args(["probe/main.rs", "--edition=2024", "--crate-name=probe"]);
        rustc.args(["-Cpanic=abort", "-Copt-level=s", "-Cstrip=symbols"]);
        rustc.args(["--target", &target, "--out-dir", &output]);
        rustc.arg(format!("--emit={emit}"));
        if let Ok(linker) = env::var("RUSTC_LINKER") {
            rustc.arg(format!("-Clinker={linker}"));
        }
        // A static Stockade goes to machines whose C library is another.
        if env::var("CARGO_CFG_TARGET_FEATURE").is_ok_and(|it| it.contains("crt-static")) {
            rustc.arg("-Ctarget-feature=+crt-static");
        }
        if is_cross {
            let flags = variable("CARGO_ENCODED_RUSTFLAGS");
            rustc.args(flags.split('\x1f').filter(|flag| !flag.is_empty()));
        }
        rustc.status().expect("rustc starts").success()
    };
    let program = format!("{output}/stockade-probe");
    if !compile(&format!("link={program}")) {
        // A type check for another system has no linker. With no probe, no probe is passed.
        assert!(is_cross && compile("metadata"), "the probe did not compile");
        println!("cargo::warning=the doctor's probe was checked for {target}, but not linked");
        fs::write(program, "").expect("OUT_DIR is writable");
    }
}
