//! Lets the unprivileged user reach the checkout and the toolchains, which are often beneath
//! root's private home. Everything here happens in the test's own mount namespace.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{binary, checkout};

/// Where the developer keeps a toolchain: in `$variable`, or else at `default` in their real home.
pub fn toolchain_home(variable: &str, default: &str) -> PathBuf {
    let in_home = || std::env::home_dir().unwrap_or_default().join(default);
    std::env::var_os(variable).map_or_else(in_home, PathBuf::from)
}

/// Covers each closed directory on the way with an open one that holds only what tests need.
pub fn open_the_way() {
    let mut behind: BTreeMap<PathBuf, BTreeSet<PathBuf>> = BTreeMap::new();
    for path in needed().iter().filter_map(|path| path.canonicalize().ok()) {
        if let Some(closed) = path.ancestors().filter(|dir| is_closed(dir)).last() {
            let rest = path.strip_prefix(closed).unwrap();
            behind.entry(closed.into()).or_default().insert(rest.into());
        }
    }
    for (closed, wanted) in behind {
        let covered = File::open(&closed).unwrap();
        let beneath = format!("/proc/{}/fd/{}", std::process::id(), covered.as_raw_fd());
        mount(
            &["-t", "tmpfs", "-o", "mode=755"],
            "tmpfs".as_ref(),
            &closed,
        );
        for rest in wanted {
            let target = closed.join(&rest);
            // Parents sort first, and bring their children with them.
            if !target.exists() {
                fs::create_dir_all(&target).unwrap();
                mount(&["--rbind"], &Path::new(&beneath).join(&rest), &target);
            }
        }
    }
}

fn needed() -> Vec<PathBuf> {
    let test_program = std::env::current_exe().unwrap();
    vec![
        checkout().into(),
        env!("CARGO_TARGET_TMPDIR").into(),
        test_program.parent().unwrap().into(),
        Path::new(binary()).parent().unwrap().into(),
        toolchain_home("CARGO_HOME", ".cargo").join("bin"),
        toolchain_home("CARGO_HOME", ".cargo").join("registry"),
        toolchain_home("RUSTUP_HOME", ".rustup"),
        toolchain_home("PYENV_ROOT", ".pyenv"),
        toolchain_home("NVM_DIR", ".nvm"),
    ]
}

fn is_closed(dir: &Path) -> bool {
    fs::metadata(dir).unwrap().permissions().mode() & 0o001 == 0
}

fn mount(options: &[&str], source: &Path, target: &Path) {
    let mut mount = Command::new("mount");
    mount.args(["--no-mtab", "--no-canonicalize"]).args(options);
    let status = mount.arg(source).arg(target).status().unwrap();
    assert!(status.success(), "{mount:?} failed");
}
