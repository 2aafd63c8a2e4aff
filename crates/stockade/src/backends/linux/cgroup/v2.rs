//! Version 2: one cgroup beneath an empty, delegated parent.

use std::fs::File;
use std::io;
use std::path::Path;

use super::ceilings::{Ceilings, PERIOD};
use super::files::{Directories, controller, read, write};
use crate::base::os::is_shortage;

const CGROUP2_MAGIC: u64 = 0x6367_7270;

/// The weight of a process one step below the usual 100.
const LOWER_WEIGHT: u32 = 80;

pub(super) fn fill(own: &mut Directories, parent: &Path, ceilings: Ceilings) -> io::Result<()> {
    let parent = &parent.canonicalize()?;
    if rustix::fs::statfs(parent)?.f_type as u64 != CGROUP2_MAGIC {
        return Err(io::Error::other("it is not a version 2 cgroup"));
    }
    if !read(parent, "cgroup.procs")?.is_empty() {
        return Err(io::Error::other("it has processes of its own"));
    }
    let enabled = read(parent, "cgroup.subtree_control")?;
    let directory = &own.make_in(parent, |directory| File::open(directory))?;
    let enable = |name: &str| match enabled.split_whitespace().any(|known| known == name) {
        true => Ok(()),
        false => match write(parent, "cgroup.subtree_control", format!("+{name}")) {
            Err(error) if !is_shortage(&error) => Err(io::Error::other("it is not delegated")),
            result => result,
        },
    };
    let set = |name: &str, limit: &dyn Fn() -> io::Result<()>| {
        let limited = enable(name).and_then(|()| limit());
        controller(name, limited.map(|()| directory.clone()))
    };
    own.memory = set("memory", &|| {
        write(directory, "memory.max", ceilings.memory)?;
        write(directory, "memory.oom.group", 1)?;
        // Swap would be a way round the ceiling.
        let has_no_swap = || rustix::system::sysinfo().totalswap == 0;
        write(directory, "memory.swap.max", 0)
            .or_else(|error| has_no_swap().then_some(()).ok_or(error))
    })?;
    own.cpu = set("cpu", &|| {
        write(directory, "cpu.weight", LOWER_WEIGHT)?;
        write(
            directory,
            "cpu.max",
            format!("{} {PERIOD}", ceilings.quota()),
        )
    })?;
    own.pids = set("pids", &|| write(directory, "pids.max", ceilings.tasks()))?;
    own.accounting = Some(directory.clone());
    Ok(())
}
