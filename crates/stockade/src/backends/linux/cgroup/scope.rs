//! A delegated cgroup from systemd, as a transient scope that lasts as long as the helper.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, io, thread};

use super::files::{read, write};
use crate::backends::linux::mount_table::MountTable;

/// By full path, because the caller's `PATH` may lead into the workspace.
const BUSCTL: &[&str] = &[
    "/usr/bin/busctl",
    "/bin/busctl",
    "/run/current-system/sw/bin/busctl",
];
const PATIENCE: Duration = Duration::from_secs(2);

/// Moves the helper into a new scope, and returns the scope as an empty parent for the run.
pub(super) fn enter(host: &MountTable, name: &str, helper: u32) -> io::Result<PathBuf> {
    let unit = format!("{name}.scope");
    let mount = host.0.iter().find(|mount| mount.kind == "cgroup2");
    let mount = mount.ok_or(io::ErrorKind::NotFound)?;
    ask_for(&unit, helper)?;
    // The call only queues a job.
    let began = Instant::now();
    let scope = loop {
        let memberships = read(format!("/proc/{helper}").as_ref(), "cgroup")?;
        let path = memberships
            .lines()
            .find_map(|line| line.strip_prefix("0::"));
        match path.and_then(|path| Path::new(path).strip_prefix(&mount.root).ok()) {
            Some(path) if path.ends_with(&unit) => break mount.point.join(path),
            _ if began.elapsed() > PATIENCE => return Err(io::ErrorKind::TimedOut.into()),
            _ => thread::sleep(Duration::from_micros(200)),
        }
    };
    let leaf = scope.join("monitor");
    fs::create_dir(&leaf)?;
    write(&leaf, "cgroup.procs", helper)?;
    Ok(scope)
}

fn ask_for(unit: &str, helper: u32) -> io::Result<()> {
    let user = rustix::process::geteuid();
    // Some clients start their MCP servers without this variable.
    let usual = || format!("/run/user/{}", user.as_raw()).into();
    let runtime = PathBuf::from(env::var_os("XDG_RUNTIME_DIR").unwrap_or_else(usual));
    let (manager, sign_of_life) = match user.is_root() {
        true => ("--system", "/run/systemd/system".into()),
        false => ("--user", runtime.join("systemd")),
    };
    let program = BUSCTL.iter().find(|path| Path::new(path).is_file());
    let program = program.filter(|_| sign_of_life.is_dir());
    #[rustfmt::skip]
    let status = Command::new(program.ok_or(io::ErrorKind::NotFound)?)
        .args([manager, &format!("--timeout={}", PATIENCE.as_secs()), "call"])
        .args(["org.freedesktop.systemd1", "/org/freedesktop/systemd1"])
        .args(["org.freedesktop.systemd1.Manager", "StartTransientUnit", "ssa(sv)a(sa(sv))"])
        .args([unit, "fail", "3"])
        .args(["PIDs", "au", "1", &helper.to_string()])
        .args(["Delegate", "b", "true"])
        .args(["CollectMode", "s", "inactive-or-failed"])
        .arg("0")
        .env("XDG_RUNTIME_DIR", &runtime)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .status()?;
    status
        .success()
        .then_some(())
        .ok_or(io::ErrorKind::Unsupported.into())
}
