//! The machine's real toolchains, as the owner of a scratch home would have them.

use std::path::PathBuf;

use super::reachable::toolchain_home;
use super::{Invocation, World, skip};

/// What a login shell would have set.
pub struct Toolchain {
    first_on_path: String,
    home: (&'static str, PathBuf),
}

impl Toolchain {
    /// rustup in the world's `~/.cargo`, with the machine's crates cached there and none unpacked.
    #[track_caller]
    pub fn rust(world: &World) -> Option<Self> {
        let cargo_home = toolchain_home("CARGO_HOME", ".cargo");
        if !cargo_home.join("bin/rustup").exists() {
            skip("Rust was not installed by rustup");
            return None;
        }
        let line = r#"mkdir -p ~/.cargo/bin ~/.cargo/registry; cd ~/.cargo
            cp -r "$0/registry/index" "$0/registry/cache" registry
            cp "$0/bin/rustup" bin
            for proxy in cargo rustc rustdoc; do ln -s rustup "bin/$proxy"; done"#;
        let copy = world.program("sh").args(["-ec", line]).args([cargo_home]);
        copy.run().succeeds();
        Some(Self {
            first_on_path: world.in_home(".cargo/bin"),
            home: ("RUSTUP_HOME", toolchain_home("RUSTUP_HOME", ".rustup")),
        })
    }

    /// pyenv's shims, which name their root, so they are used where they are.
    #[track_caller]
    pub fn pyenv() -> Option<Self> {
        let root = toolchain_home("PYENV_ROOT", ".pyenv");
        if !root.join("shims/python3").exists() {
            skip("pyenv has no Python 3");
            return None;
        }
        Some(Self {
            first_on_path: format!("{0}/shims:{0}/bin", root.display()),
            home: ("PYENV_ROOT", root),
        })
    }

    /// Runs `invocation` with this toolchain, allowing the time that a build takes.
    pub fn equip(&self, invocation: Invocation) -> Invocation {
        let (variable, home) = &self.home;
        let invocation = invocation.path_first(&self.first_on_path);
        invocation.env(variable, home).slow()
    }
}
