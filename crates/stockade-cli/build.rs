//! Links the release form so that a short run pages in little of it.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

/// `scripts/order-functions` writes it. A name that is out of date costs only time.
const HOT: &str = "hot-functions.txt";

fn main() {
    println!("cargo::rerun-if-changed={HOT}");
    let variable = |name| env::var(name).unwrap_or_default();
    let is_static = variable("CARGO_CFG_TARGET_FEATURE").contains("crt-static");
    if !is_static || !variable("TARGET").ends_with("-linux-gnu") {
        return;
    }
    let names = fs::read_to_string(HOT).expect("it is in the package");
    // A name ends in a hash, which another version changes. Without it, it still finds the function,
    // among others like it.
    let without_hash = |name: &'_ str| Some(format!("{}17h*", name.rsplit_once("17h")?.0));
    let mut script = String::from("SECTIONS { .text.hot : {\n");
    let exact = names.lines().map(String::from);
    for name in exact.chain(BTreeSet::from_iter(names.lines().filter_map(without_hash))) {
        _ = writeln!(script, "*(.text.{name} .text.unlikely.{name})");
    }
    script.push_str("} } INSERT BEFORE .text;\n");
    let path = Path::new(&variable("OUT_DIR")).join("hot.ld");
    fs::write(&path, script).expect("it is writable");
    println!("cargo::rustc-link-arg-bins=-T{}", path.display());
    if variable("TARGET") == variable("HOST") && glibc_version() >= vec![2, 36] {
        // An older C library would start without applying them.
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}

fn glibc_version() -> Vec<u32> {
    let said = Command::new("getconf").arg("GNU_LIBC_VERSION").output();
    let said = said.map_or(Vec::new(), |it| it.stdout);
    let said = String::from_utf8_lossy(&said);
    (said.trim().split([' ', '.']).flat_map(str::parse)).collect()
}
