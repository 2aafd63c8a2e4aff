//! Compiles the helper in `init/`, which the library embeds.
//!
//! It is a program with no C library, which Cargo cannot yet build as a dependency.

use std::hash::{DefaultHasher, Hasher};
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=init");
    println!("cargo::rerun-if-changed=src/wire.rs");
    let variable = |name: &str| env::var(name).expect("Cargo sets it");
    if variable("CARGO_CFG_TARGET_OS") != "linux" {
        return;
    }
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args([
        "init/main.rs",
        "--edition=2024",
        "--crate-name=stockade_init",
    ]);
    rustc.args(["--target", &variable("TARGET")]);
    rustc.args(["-o", &format!("{}/stockade-init", variable("OUT_DIR"))]);
    for option in [
        "panic=abort",
        "opt-level=s",
        "lto",
        "strip=symbols",
        "relocation-model=static",
        "link-arg=-nostdlib",
        "link-arg=-static",
    ] {
        rustc.args(["-C", option]);
    }
    if variable("CARGO_CFG_TARGET_ENV") == "musl" {
        rustc.args(["-C", "link-self-contained=no"]);
    }
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    let status = rustc.status().expect("rustc starts");
    assert!(status.success(), "the helper did not compile");

    // `src/helper_file.rs` reads this frame.
    let out = PathBuf::from(variable("OUT_DIR"));
    let helper = fs::read(out.join("stockade-init")).expect("rustc wrote it");
    let mut hasher = DefaultHasher::new();
    hasher.write(&helper);
    let header = format!(
        "stockade-helper:{:016x}{:08x}",
        hasher.finish(),
        helper.len()
    );
    fs::write(out.join("framed"), [header.as_bytes(), &helper].concat()).expect("it is writable");
}
