//! Version 1: a cgroup beneath the caller's own, in each controller's hierarchy.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::ceilings::Ceilings;
use super::files::{Directories, controller, read, write};
use crate::backends::linux::mount_table::{HostMount, MountTable};
use crate::base::os::is_shortage;

/// The weight of a process one step below the usual 1024.
const LOWER_SHARES: u32 = 820;

fn hierarchies<'a>(host: &'a MountTable, name: &'a str) -> impl Iterator<Item = &'a HostMount> {
    let has = move |mount: &&HostMount| mount.options.split(',').any(|option| option == name);
    host.0
        .iter()
        .filter(|mount| mount.kind == "cgroup")
        .filter(has)
}

pub(super) fn is_mounted(host: &MountTable) -> bool {
    hierarchies(host, "memory").next().is_some()
}

/// The caller's own cgroup for one controller.
fn own(host: &MountTable, memberships: &str, name: &str) -> Option<PathBuf> {
    let path = memberships.lines().find_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        controllers
            .split(',')
            .any(|known| known == name)
            .then_some(Path::new(path))
    });
    hierarchies(host, name)
        .find_map(|mount| Some(mount.point.join(path?.strip_prefix(&mount.root).ok()?)))
}

/// The caller's own cgroups, beneath which the run's go.
pub(super) struct Parents {
    by_controller: Vec<(&'static str, PathBuf)>,
    pub cpuset: Option<PathBuf>,
}

impl Parents {
    pub fn locate(host: &MountTable) -> io::Result<Parents> {
        let memberships = match read("/proc/self".as_ref(), "cgroup") {
            Err(error) if is_shortage(&error) => return Err(error),
            memberships => memberships.unwrap_or_default(),
        };
        let names = ["memory", "cpu", "pids", "cpuacct"].into_iter();
        let found = names.filter_map(|name| Some((name, own(host, &memberships, name)?)));
        Ok(Parents {
            by_controller: found.collect(),
            cpuset: own(host, &memberships, "cpuset"),
        })
    }

    pub fn iter(&self) -> impl Iterator<Item = &PathBuf> {
        self.by_controller.iter().map(|(_, parent)| parent)
    }

    /// An error is a shortage.
    pub fn fill(&self, own: &mut Directories, ceilings: Ceilings) -> io::Result<()> {
        if self.by_controller.is_empty() {
            return Ok(());
        }
        let tasks = |directory: &Path| File::options().write(true).open(directory.join("tasks"));
        let mut set = |name: &str, limit: &dyn Fn(&Path) -> io::Result<()>| {
            let made = match self.by_controller.iter().find(|(known, _)| *known == name) {
                Some((_, parent)) => own.make_in(parent, tasks),
                None => Err(io::Error::other("it is not mounted")),
            };
            controller(
                name,
                made.and_then(|directory| limit(&directory).map(|()| directory)),
            )
        };
        let memory = set("memory", &|directory| {
            write(directory, "memory.limit_in_bytes", ceilings.memory)?;
            // TCP buffers are counted apart. Starting that count is slow, and the machine's own
            // bound on them is already far below the default ceiling.
            if ceilings.memory_was_named {
                write(directory, "memory.kmem.tcp.limit_in_bytes", ceilings.memory)?;
            }
            write(directory, "memory.memsw.limit_in_bytes", ceilings.memory)
                .or_else(|_| write(directory, "memory.swappiness", 0))
        })?;
        let cpu = set("cpu", &|directory| {
            write(directory, "cpu.shares", LOWER_SHARES)?;
            match write(directory, "cpu.cfs_quota_us", ceilings.quota()) {
                // The quota is in range, so this means that an ancestor has a lower one.
                Err(error) if error.kind() == ErrorKind::InvalidInput => Ok(()),
                result => result,
            }
        })?;
        let pids = set("pids", &|directory| {
            write(directory, "pids.max", ceilings.tasks())
        })?;
        let accounting = set("cpuacct", &|_| Ok(()))?.ok();
        (own.memory, own.cpu, own.pids, own.accounting) = (memory, cpu, pids, accounting);
        Ok(())
    }
}
