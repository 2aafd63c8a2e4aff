//! Turns sightings into a result's programs and denials.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::net::{IpAddr, SocketAddr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};
use rustix::io::Errno;
use rustix::net::AddressFamily;
use stockade_policy::network::{Destination, Rules};
use stockade_policy::{Denial, Executed, Origin, Outcome};
use stockade_sys::seccomp::Watch;
use stockade_sys::wire::Intent;

use super::Sightings;
use crate::base::paths::is_socket;
use crate::observe::denials::recoveries::{to_connect, to_read, to_unguard, to_write};
use crate::view::{Entry, View};

pub(crate) struct Verdicts<'a> {
    pub watch: Watch,
    pub view: &'a View,
    pub rules: &'a Rules,
    /// The directories of the command's `PATH`.
    pub search_path: Vec<PathBuf>,
}

impl Verdicts<'_> {
    pub fn record(&self, seen: &Sightings, outcome: &mut Outcome) {
        let is_traced = self.watch == Watch::Everything;
        let mut found = Vec::new();
        let mut explained = HashSet::new();
        // What init saw replaces what was read from the command's complaints.
        if is_traced {
            outcome
                .denials
                .retain(|denial| !matches!(&*denial.kind, "read" | "write"));
        }
        // A run that succeeded did without whatever it looked for.
        if self.view.is_hermetic && (is_traced || !outcome.success()) {
            found.extend(self.missing_programs(seen, &mut explained));
            let is_explained = |subject: &str| explained.contains(Path::new(subject));
            outcome
                .denials
                .retain(|denial| !is_explained(&denial.subject));
        }
        if is_traced {
            outcome.programs = Some(self.programs(seen));
            let failures = seen
                .failures
                .iter()
                .filter(|(path, ..)| !explained.contains(path.as_path()));
            found.extend(
                failures.filter_map(|(path, intent, errno)| self.path(path, *intent, *errno)),
            );
            found.extend(
                seen.connections
                    .iter()
                    .filter_map(|address| self.connection(address)),
            );
        }
        if seen.is_incomplete {
            outcome
                .notes
                .push("the run did more than a trace can hold, so its lists are incomplete".into());
        }
        let key = |denial: &Denial| (denial.kind.clone(), denial.subject.clone());
        let mut known: HashSet<_> = outcome.denials.iter().map(key).collect();
        outcome
            .denials
            .extend(found.into_iter().filter(|denial| known.insert(key(denial))));
    }

    fn programs(&self, seen: &Sightings) -> Vec<Executed> {
        let mut listed = HashSet::new();
        let programs = seen.programs.iter().map(|(spelt, real)| {
            let origin = self.view.origin_of(real);
            // A link of the run's own says nothing of which host program it was.
            let is_alias =
                origin == Origin::Host && self.view.origin_of(spelt) == Origin::Workspace;
            let is_roundabout = spelt.starts_with("/proc") || spelt.iter().any(|name| name == "..");
            let path = if is_alias || is_roundabout {
                real
            } else {
                spelt
            };
            Executed::new(path.to_string_lossy(), origin)
        });
        programs
            .filter(|program| listed.insert(program.path.clone()))
            .collect()
    }

    /// A name that was looked for all along `PATH`, or a path outside the view that was executed.
    /// The host is not consulted, so this reveals nothing of it.
    fn missing_programs<'s>(
        &self,
        seen: &'s Sightings,
        explained: &mut HashSet<&'s Path>,
    ) -> Vec<Denial> {
        let absent = || {
            seen.failures
                .iter()
                .filter(|(.., errno)| *errno == Errno::NOENT)
        };
        let tried: HashSet<&Path> = absent().map(|(path, ..)| path.as_path()).collect();
        let ran: HashSet<&OsStr> = seen
            .programs
            .iter()
            .filter_map(|(spelt, _)| spelt.file_name())
            .collect();
        let missing = absent().filter_map(|(path, intent, _)| {
            let (directory, name) = (path.parent()?, path.file_name()?);
            let on_path = self.search_path.iter().any(|known| known == directory);
            let mut candidates = self
                .search_path
                .iter()
                .map(|directory| directory.join(name));
            let is_searched =
                on_path && candidates.all(|candidate| tried.contains(candidate.as_path()));
            let is_outside = || self.view.entries.covering(path).is_none();
            let subject = match (is_searched, *intent) {
                _ if on_path && ran.contains(name) => None,
                (true, _) => Some(name),
                (false, Intent::Execute) if is_outside() => Some(path.as_os_str()),
                _ => return None,
            };
            explained.insert(path);
            let subject = subject?.to_str()?;
            Some(Denial::new("program", subject, &["--tool", subject]))
        });
        missing.collect()
    }

    /// A failure is a denial if the caller could have done the same on the host.
    fn path(&self, path: &Path, intent: Intent, errno: Errno) -> Option<Denial> {
        let path = &self.view.follow("/".as_ref(), path)?;
        let subject = path.to_str()?;
        if ["/proc", "/dev", "/sys"]
            .iter()
            .any(|kernels| path.starts_with(kernels))
        {
            return None;
        }
        if let Some(why) = self.view.why_hidden(path) {
            return Some(Denial::new("hidden", subject, &[]).with_recovery(why));
        }
        let (root, entry) = self.view.entries.covering(path).unzip();
        if intent != Intent::Write {
            let is_closed =
                entry == Some(&Entry::System) && errno == Errno::ACCESS && intent == Intent::Read;
            let is_withheld = is_closed || (errno == Errno::NOENT && !self.view.shows(path));
            let is_plain = path.is_file() || path.is_dir();
            let is_denied = is_withheld && is_plain && access(path, Access::READ_OK).is_ok();
            return match is_closed {
                true => is_denied.then(|| Denial::new("read", subject, &["--read", subject])),
                false => is_denied.then(|| to_read(self.view, path)).flatten(),
            };
        }
        if let Some(denial) = to_unguard(self.view, path, errno == Errno::BUSY) {
            return Some(denial);
        }
        if matches!(entry, Some(Entry::Write | Entry::Copy | Entry::Toolchain)) {
            return None;
        }
        let target = if path.exists() { path } else { path.parent()? };
        access(target, Access::WRITE_OK).ok()?;
        Some(
            match root.is_some() && root == self.view.workspace.as_deref() {
                true => Denial::new("write", subject, &[]).with_recovery("drop --read-only"),
                false if target.parent().is_none() => {
                    Denial::new("write", subject, &[]).with_recovery("write it elsewhere")
                }
                false => to_write(self.view, path, target)?,
            },
        )
    }

    /// The gateway reports what reaches it through loopback. This is the rest.
    fn connection(&self, address: &[u8]) -> Option<Denial> {
        let (family, rest) = address.split_first_chunk()?;
        let ip: IpAddr = match AddressFamily::from_raw(u16::from_ne_bytes(*family)) {
            AddressFamily::UNIX => return self.socket(rest.split(|&byte| byte == 0).next()?),
            AddressFamily::INET => (*rest.get(2..)?.first_chunk::<4>()?).into(),
            AddressFamily::INET6 => (*rest.get(6..)?.first_chunk::<16>()?).into(),
            _ => return None,
        };
        let address = SocketAddr::new(ip.to_canonical(), u16::from_be_bytes(*rest.first_chunk()?));
        // A resolver connects to port 0 only to learn a route.
        if address.ip().is_loopback() || address.ip().is_unspecified() || address.port() == 0 {
            return None;
        }
        let (host, port) = (address.ip().into(), address.port());
        let destination = Destination { host, port };
        let stop = self.rules.check(&destination).err()?;
        Some(self.rules.denial(&destination, &stop))
    }

    fn socket(&self, name: &[u8]) -> Option<Denial> {
        let name = Some(Path::new(OsStr::from_bytes(name))).filter(|name| name.is_absolute())?;
        let path = name
            .canonicalize()
            .ok()
            .filter(|path| self.view.why_hidden(path).is_none())?;
        let is_granted = self.view.entries.at(&path) == Some(&Entry::Socket);
        let subject = name.to_str()?;
        (is_socket(&path) && !is_granted).then(|| to_connect(subject))
    }
}
