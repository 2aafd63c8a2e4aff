//! Memory, CPU and process ceilings on the whole tree.

mod ceilings;
mod scope;
mod v1;
mod v2;

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};

use stockade_policy::{Assurance, Denial, Limits, SandboxError, Usage, format_size, human_size};

use super::mount_table::MountTable;
use crate::base::os::{is_shortage, shortage};
use crate::confined::Confined;
use crate::drafts::Staging;
use ceilings::Ceilings;

/// A controller's directory with its ceiling set, or why there is none.
type Controller = Result<PathBuf, String>;

pub(crate) struct Cgroup {
    is_v1: bool,
    ceilings: Ceilings,
    memory: Controller,
    cpu: Controller,
    pids: Controller,
    /// Where processor time is counted.
    accounting: Option<PathBuf>,
    /// The caller's own version 1 cpuset.
    cpuset: Option<PathBuf>,
    /// The caller's own cgroup for each version 1 controller.
    v1_parents: Vec<(&'static str, PathBuf)>,
    /// Every directory that is or may be made.
    directories: Vec<PathBuf>,
    /// Each directory that was made, with the file by which init joins it.
    made: Vec<(PathBuf, File)>,
}

/// Whether a ceiling was asked for, which the command is then shown. The mounts take time.
pub(crate) fn names_a_ceiling(limits: &Limits) -> bool {
    limits.memory.is_some() || limits.cpus.is_some() || limits.pids.is_some()
}

fn name_for(run: &str) -> String {
    format!("stockade-{run}")
}

impl Cgroup {
    /// Decides where the cgroup goes. On version 2 init starts inside it, so it is made at once.
    pub fn locate(
        confined: &Confined,
        host: &MountTable,
        staging: &Staging,
        limits: &Limits,
        helper: u32,
    ) -> Result<Cgroup, SandboxError> {
        let absent = || Err("no writable cgroup".to_owned());
        let mut cgroup = Cgroup {
            is_v1: false,
            ceilings: Ceilings::new(limits)?,
            memory: absent(),
            cpu: absent(),
            pids: absent(),
            accounting: None,
            cpuset: None,
            v1_parents: Vec::new(),
            directories: Vec::new(),
            made: Vec::new(),
        };
        match &confined.cgroup_parent {
            Some(parent) => cgroup.fill_v2(parent, staging).map_err(|error| {
                if is_shortage(&error) {
                    return shortage(&error);
                }
                SandboxError::invalid_args(
                    format!("make a cgroup in {}", parent.display()),
                    error.to_string(),
                    "give --cgroup-parent an empty version 2 cgroup that is delegated to you",
                )
            })?,
            None if v1::is_mounted(host) => {
                (cgroup.locate_v1(host, staging)).map_err(|error| shortage(&error))?;
            }
            None => {
                let scope = scope::enter(host, staging.id(), helper);
                let filled = scope.and_then(|scope| cgroup.fill_v2(&scope, staging));
                // With no scope to be had, the controllers stay absent and the result says so.
                if let Some(error) = filled.err().filter(is_shortage) {
                    return Err(shortage(&error));
                }
            }
        }
        Ok(cgroup)
    }

    /// Sets every ceiling that the machine can enforce. One that was asked for must be among them.
    pub fn complete(&mut self, staging: &Staging, limits: &Limits) -> Result<(), SandboxError> {
        if !self.v1_parents.is_empty() {
            self.fill_v1(staging).map_err(|error| shortage(&error))?;
        }
        #[rustfmt::skip]
        let ceilings = [
            (limits.memory.is_some(), &self.memory, "memory", "--memory"),
            (limits.cpus.is_some(), &self.cpu, "processor time", "--cpus"),
            (limits.pids.is_some(), &self.pids, "processes", "--pids"),
        ];
        for (asked, controller, what, flag) in ceilings {
            if let (true, Err(why)) = (asked, controller) {
                let remedy = match self.is_v1 {
                    true => "run in a cgroup that you can write to",
                    false => {
                        "run in a systemd session, or name a delegated cgroup with --cgroup-parent"
                    }
                };
                let (action, recovery) =
                    (format!("limit {what}"), format!("drop {flag}, or {remedy}"));
                return Err(SandboxError::unenforceable(action, why, recovery));
            }
        }
        Ok(())
    }

    /// Makes the run's cgroup in `parent`, once, and removes those of runs that died.
    fn make_in(&mut self, parent: &Path, staging: &Staging) -> io::Result<PathBuf> {
        let directory = parent.join(name_for(staging.id()));
        if self.made.iter().all(|(made, _)| *made != directory) {
            for dead in staging.swept() {
                let _ = fs::remove_dir(parent.join(name_for(dead)));
            }
            fs::create_dir(&directory)?;
            let door = match self.is_v1 {
                true => File::options().write(true).open(directory.join("tasks")),
                false => File::open(&directory),
            };
            let door = door.inspect_err(|_| drop(fs::remove_dir(&directory)))?;
            self.made.push((directory.clone(), door));
        }
        Ok(directory)
    }

    pub fn directories(&self) -> &[PathBuf] {
        &self.directories
    }

    /// The directories in which a runtime reads its ceilings, each with its usual mount point.
    pub fn to_read(&self) -> Vec<(PathBuf, &Path)> {
        let top = Path::new("/sys/fs/cgroup");
        if !self.is_v1 {
            return Vec::from_iter(self.accounting.as_deref().map(|own| (top.into(), own)));
        }
        // Java takes itself for unconfined unless it finds all of the first four.
        let controllers = [
            ("memory", self.memory.as_deref().ok()),
            ("cpu", self.cpu.as_deref().ok()),
            ("cpuacct", self.accounting.as_deref()),
            ("cpuset", self.cpuset.as_deref()),
            ("pids", self.pids.as_deref().ok()),
        ];
        let present = controllers.into_iter();
        (present.filter_map(|(name, own)| Some((top.join(name), own?)))).collect()
    }

    /// The version 2 cgroup in which init must start.
    pub fn birthplace(&self) -> Option<BorrowedFd<'_>> {
        self.made
            .first()
            .filter(|_| !self.is_v1)
            .map(|(_, door)| door.as_fd())
    }

    /// The version 1 task lists that init must join.
    pub fn task_lists(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.made
            .iter()
            .filter(|_| self.is_v1)
            .map(|(_, door)| door.as_fd())
    }

    /// With no controller for it, a resource limit still keeps a fork bomb in bounds.
    pub fn process_limit_to_set(&self) -> Option<u64> {
        self.pids.is_err().then_some(self.ceilings.pids)
    }

    pub fn assurance(&self) -> Assurance {
        let mut controllers = [&self.memory, &self.cpu, &self.pids].into_iter();
        match controllers.find_map(|controller| controller.as_ref().err()) {
            Some(why) => Assurance::not_held("no_cgroup", why),
            None if self.is_v1 => Assurance::held("cgroup v1"),
            None => Assurance::held("cgroup v2"),
        }
    }

    pub fn enforced(&self) -> Limits {
        let mut limits = Limits::default();
        limits.memory = self.memory.is_ok().then_some(self.ceilings.memory);
        limits.cpus = self.cpu.is_ok().then_some(self.ceilings.cpus);
        limits.pids = self.pids.is_ok().then_some(self.ceilings.pids);
        limits
    }

    /// Reads a counter that the two versions keep in different files.
    fn counter(&self, directory: Option<&PathBuf>, [v1, v2]: [(&str, &str); 2]) -> Option<u64> {
        let (file, key) = if self.is_v1 { v1 } else { v2 };
        let text = read(directory?, file).ok()?;
        text.lines()
            .find_map(|line| line.strip_prefix(key)?.parse().ok())
    }

    pub fn ran_out_of_memory(&self) -> bool {
        let files = [
            ("memory.oom_control", "oom_kill "),
            ("memory.events", "oom_kill "),
        ];
        self.counter(self.memory.as_ref().ok(), files) > Some(0)
    }

    /// `reaped_micros` is the processor time that init saw, which a cgroup knows better.
    pub fn usage(&self, reaped_micros: Option<u64>) -> Usage {
        let time = [("cpuacct.usage", ""), ("cpu.stat", "usage_usec ")];
        let peak = [("memory.max_usage_in_bytes", ""), ("memory.peak", "")];
        let counted = self.counter(self.accounting.as_ref(), time);
        let micros = counted.map(|count| if self.is_v1 { count / 1000 } else { count });
        let mut usage = Usage::default();
        usage.cpu_ms = micros.or(reaped_micros).map(|micros| micros / 1000);
        usage.peak_memory_bytes = self.counter(self.memory.as_ref().ok(), peak);
        usage
    }

    pub fn denials(&self, out_of_memory: bool) -> Vec<Denial> {
        let Ceilings { memory, pids, .. } = self.ceilings;
        let mut denials = Vec::new();
        if out_of_memory {
            let more = format_size(memory.saturating_mul(2));
            let size = match self.ceilings.memory_was_named {
                true => format_size(memory),
                false => human_size(memory),
            };
            denials.push(Denial::new("memory", size, &["--memory", &more]));
        }
        if self.counter(self.pids.as_ref().ok(), [("pids.events", "max "); 2]) > Some(0) {
            let (subject, more) = (format!("{pids} processes"), (pids * 2).to_string());
            denials.push(Denial::new("pids", subject, &["--pids", &more]));
        }
        denials
    }

    /// The monitor removes the directories once init has left them.
    pub fn leave_to_monitor(&mut self) {
        self.made.clear();
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        for (directory, _) in &self.made {
            let _ = fs::remove_dir(directory);
        }
    }
}

fn read(directory: &Path, file: &str) -> io::Result<String> {
    let mut bytes = [0; 4096];
    let length = File::open(directory.join(file))?.read(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes[..length]).into_owned())
}

fn write(directory: &Path, file: &str, value: impl ToString) -> io::Result<()> {
    let mut file = File::options().write(true).open(directory.join(file))?;
    file.write_all(value.to_string().as_bytes())
}

/// Whether the machine has no swap to escape a memory ceiling into.
fn has_no_swap() -> bool {
    rustix::system::sysinfo().totalswap == 0
}

/// Words a failure to set up one controller. A shortage is no reason to go without it.
fn controller(name: &str, set: io::Result<PathBuf>) -> io::Result<Controller> {
    let error = match set {
        Ok(directory) => return Ok(Ok(directory)),
        Err(error) if is_shortage(&error) => return Err(error),
        Err(error) => error,
    };
    Ok(Err(match error.kind() {
        io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => {
            "no writable cgroup".into()
        }
        _ => format!("the {name} controller cannot be used: {error}"),
    }))
}
