//! From openings to a Landlock ruleset.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{Dir, FileType, Mode, OFlags, fstat, open, openat};
use stockade_policy::SandboxError;
use stockade_sys::landlock::{CONNECT, READ, READ_DIR, READ_FILE, Ruleset, USE_FILE, WRITE};
use stockade_sys::seccomp::Guarded;

use super::private::{self, PrivateFiles};
use crate::backends::linux::cgroup::Cgroup;
use crate::backends::openings::{Access, Opening};
use crate::base::resolve::expect_at;
use crate::view::{USUAL_DEVICES, View};

const LOCATE: OFlags = OFlags::PATH.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

pub(super) fn build(
    guarded: &Guarded,
    openings: &[Opening],
    view: &View,
    own: &[&Path],
    mut private_files: PrivateFiles,
) -> Result<Ruleset, SandboxError> {
    let ruleset = Ruleset::new(guarded.landlock_abi, guarded.has_network)
        .map_err(cannot_open("a ruleset".as_ref()))?;
    let allow = |path: &Path, rights| {
        let allowed = locate(path).and_then(|place| ruleset.allow(place.as_fd(), rights));
        allowed.map_err(cannot_open(path))
    };
    own.iter().try_for_each(|path| allow(path, WRITE))?;
    // A rule cannot name each process's own directory, which many runtimes need.
    allow("/proc".as_ref(), READ_FILE | READ_DIR)?;
    // `/dev/tty` is the sandbox's own terminal or none, since it has a session of its own.
    for device in USUAL_DEVICES {
        let _ = fs::canonicalize(Path::new("/dev").join(device)).map(|it| allow(&it, USE_FILE));
    }
    (view.devices.iter()).try_for_each(|it| allow(it, USE_FILE))?;
    if guarded.has_network {
        let _ = fs::canonicalize("/etc/resolv.conf").map(|it| allow(&it, READ_FILE));
    }
    for Opening {
        path,
        access,
        holes,
    } in openings
    {
        let mut holes = holes.clone();
        if guarded.is_root && path == private::TOP && !view.is_granted(path) {
            holes.extend(private_files.take().map_err(cannot_open(path))?);
        }
        match access {
            Access::Write => allow(path, WRITE)?,
            Access::Connect => allow(path, CONNECT)?,
            _ if holes.is_empty() => allow(path, READ)?,
            _ => {
                // Programs must list the directories on the way to a hole, and that right runs on.
                if *access == Access::Read {
                    allow(path, READ_DIR)?;
                }
                let holes: Vec<&Path> = holes.iter().flat_map(|it| it.strip_prefix(path)).collect();
                let around = locate(path).and_then(|top| allow_around(&ruleset, &top, &holes));
                around.map_err(cannot_open(path))?;
            }
        }
    }
    Ok(ruleset)
}

/// Lets runtimes size their heaps and thread pools.
pub(super) fn show_cgroup(
    ruleset: &Ruleset,
    cgroup: &Cgroup,
    view: &View,
) -> Result<(), SandboxError> {
    let shown = cgroup.to_read().into_iter().map(|(_, own)| own);
    for own in shown.filter(|own| view.why_hidden(own).is_none()) {
        let allowed = locate(own).and_then(|place| ruleset.allow(place.as_fd(), READ_FILE));
        allowed.map_err(cannot_open(own))?;
    }
    Ok(())
}

/// Opens exactly this real path. Someone else may have put a link in its way since it was resolved.
fn locate(path: &Path) -> io::Result<OwnedFd> {
    let place = open(path, LOCATE, Mode::empty())?;
    expect_at(&place, path).map(|()| place)
}

/// Lets everything in `directory` be read but `holes`, which are relative to it.
fn allow_around(ruleset: &Ruleset, directory: &OwnedFd, holes: &[&Path]) -> io::Result<()> {
    let listing = OFlags::DIRECTORY | OFlags::CLOEXEC;
    let entries = match openat(directory, ".", listing, Mode::empty()).map_err(io::Error::from) {
        Err(error) if is_out_of_reach(&error) => return Ok(()),
        entries => Dir::new(entries?)?,
    };
    let mut by_name: HashMap<&OsStr, Vec<&Path>> = HashMap::new();
    for hole in holes {
        let mut names = hole.iter();
        let first = names.next().unwrap_or_default();
        by_name.entry(first).or_default().push(names.as_path());
    }
    for entry in entries {
        let entry = entry?;
        let name = OsStr::from_bytes(entry.file_name().to_bytes());
        let inside = by_name.remove(name).unwrap_or_default();
        if name == "." || name == ".." || inside.contains(&Path::new("")) {
            continue;
        }
        let child = match openat(directory, name, LOCATE, Mode::empty()).map_err(io::Error::from) {
            Err(error) if is_out_of_reach(&error) => continue,
            child => child?,
        };
        match FileType::from_raw_mode(fstat(&child)?.st_mode) {
            FileType::Directory if !inside.is_empty() => allow_around(ruleset, &child, &inside)?,
            FileType::Directory | FileType::RegularFile => ruleset.allow(child.as_fd(), READ)?,
            _ => {}
        }
    }
    Ok(())
}

fn is_out_of_reach(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::NotFound | ErrorKind::PermissionDenied | ErrorKind::NotADirectory
    )
}

fn cannot_open(path: &Path) -> impl FnOnce(io::Error) -> SandboxError {
    move |error| {
        let action = format!("put {} in the sandbox", path.display());
        let recovery = "check that you can reach it, and the limit on open files";
        SandboxError::setup(action, error.to_string(), recovery)
    }
}
