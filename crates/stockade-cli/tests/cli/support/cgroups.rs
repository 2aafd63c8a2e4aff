//! What the machine offers for ceilings, found without asking Stockade where that is possible.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use rustix::fs::{Access, access};

use super::{World, result};

/// `$STOCKADE_TEST_CGROUP_PARENT`: an empty delegated cgroup v2, for every run's `--cgroup-parent`.
pub fn parent() -> Option<&'static str> {
    static PARENT: LazyLock<Option<String>> =
        LazyLock::new(|| std::env::var("STOCKADE_TEST_CGROUP_PARENT").ok());
    PARENT.as_deref()
}

/// Whether a run by this user must have a cgroup.
pub fn offered(world: &World) -> bool {
    let own = own_v1();
    if parent().is_some() {
        true
    } else if own.is_empty() {
        // It depends on systemd's user manager, which only a try can tell.
        result::holds(&world.result(&[], "true"), "resources")
    } else {
        own.iter().all(|dir| access(dir, Access::WRITE_OK).is_ok())
    }
}

/// Whether `ceiling` can be tried. Where it cannot, checks that it is refused and nothing runs.
#[track_caller]
pub fn enforced_or_refused(world: &World, ceiling: &[&str]) -> bool {
    if offered(world) {
        return true;
    }
    let options = [&["--json", "--write", &world.outside], ceiling].concat();
    let ran = world.sh(&options, &format!("touch {}/ran", world.outside));
    ran.exits(125).refusal("E_UNENFORCEABLE");
    assert!(!world.exists(&world.in_outside("ran")));
    false
}

/// The directories of the cgroups that Stockade made for the process `pid`.
pub fn made_for(pid: u32) -> Vec<PathBuf> {
    let is_ours = |dir: &&Path| {
        let name = dir.file_name().unwrap_or_default();
        name.to_string_lossy().starts_with("stockade-")
    };
    let all = memberships(&pid.to_string()).into_iter();
    all.filter_map(|(_, dir)| dir.ancestors().find(is_ours).map(PathBuf::from))
        .collect()
}

/// This process's cgroups in the v1 hierarchies that ceilings need.
pub fn own_v1() -> Vec<PathBuf> {
    let needed = |controller: &str| ["memory", "cpu", "pids"].contains(&controller);
    let all = memberships("self").into_iter();
    all.filter(|(controllers, _)| controllers.split(',').any(needed))
        .map(|(_, dir)| dir)
        .collect()
}

fn memberships(pid: &str) -> Vec<(String, PathBuf)> {
    let table = fs::read_to_string(format!("/proc/{pid}/cgroup")).unwrap();
    let rows = table.lines().filter_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        let dir = format!("/sys/fs/cgroup/{controllers}{path}");
        Some((controllers.to_owned(), dir.into()))
    });
    rows.collect()
}
