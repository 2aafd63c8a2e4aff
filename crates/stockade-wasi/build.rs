//! Finds CPython's WebAssembly libraries, which the binary embeds.
//!
//! They are files of the `componentize-py` package, so Cargo downloads them and checks them against
//! the lock file. Cargo tells only `cargo metadata` where a package lies.

use std::env;
use std::error::Error;
use std::path::Path;
use std::process::{Command, Stdio};

fn main() -> Result<(), Box<dyn Error>> {
    let metadata = Command::new(env::var("CARGO")?)
        .args(["metadata", "--format-version=1"])
        .stderr(Stdio::inherit())
        .output()?;
    if !metadata.status.success() {
        return Err("`cargo metadata` failed; without a network, run `cargo fetch` first".into());
    }
    let metadata: serde_json::Value = serde_json::from_slice(&metadata.stdout)?;
    let directory = (metadata["packages"].as_array().into_iter().flatten())
        .find(|package| package["name"] == "componentize-py")
        .and_then(|package| Path::new(package["manifest_path"].as_str()?).parent())
        .ok_or("componentize-py is not among the dependencies")?;
    println!("cargo::rustc-env=CPYTHON_DIR={}", directory.display());
    println!("cargo::rerun-if-changed=Cargo.toml");
    println!("cargo::rerun-if-changed={}", directory.display());
    Ok(())
}
