//! Version 2: one cgroup beneath an empty, delegated parent.

use std::io;
use std::path::Path;

use super::ceilings::PERIOD;
use super::{Cgroup, controller, has_no_swap, read, write};
use crate::base::os::is_shortage;
use crate::drafts::Staging;

const CGROUP2_MAGIC: u64 = 0x6367_7270;

/// The weight of a process one step below the usual 100.
const LOWER_WEIGHT: u32 = 80;

impl Cgroup {
    pub(super) fn fill_v2(&mut self, parent: &Path, staging: &Staging) -> io::Result<()> {
        let parent = &parent.canonicalize()?;
        if rustix::fs::statfs(parent)?.f_type as u64 != CGROUP2_MAGIC {
            return Err(io::Error::other("it is not a version 2 cgroup"));
        }
        if !read(parent, "cgroup.procs")?.is_empty() {
            return Err(io::Error::other("it has processes of its own"));
        }
        let ceilings = self.ceilings;
        let enabled = read(parent, "cgroup.subtree_control")?;
        let directory = &self.make_in(parent, staging)?;
        let set = |name: &str, limit: &dyn Fn() -> io::Result<()>| {
            let enable =
                || match enabled.split_whitespace().any(|known| known == name) {
                    true => Ok(()),
                    false => write(parent, "cgroup.subtree_control", format!("+{name}")).map_err(
                        |error| match is_shortage(&error) {
                            true => error,
                            false => io::Error::other("it is not delegated"),
                        },
                    ),
                };
            controller(
                name,
                enable().and_then(|()| limit()).map(|()| directory.clone()),
            )
        };
        self.memory = set("memory", &|| {
            write(directory, "memory.max", ceilings.memory)?;
            write(directory, "memory.oom.group", 1)?;
            write(directory, "memory.swap.max", 0)
                .or_else(|error| has_no_swap().then_some(()).ok_or(error))
        })?;
        self.cpu = set("cpu", &|| {
            write(directory, "cpu.weight", LOWER_WEIGHT)?;
            write(
                directory,
                "cpu.max",
                format!("{} {PERIOD}", ceilings.quota()),
            )
        })?;
        self.pids = set("pids", &|| write(directory, "pids.max", ceilings.tasks()))?;
        self.accounting = Some(directory.clone());
        self.directories = vec![directory.clone()];
        Ok(())
    }
}
