//! Declared tools, and the small base that a hermetic run has in place of the system.

use std::env::{self, consts::ARCH};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use stockade_policy::{Origin, SandboxError};

use super::{Entry, View, is_system};
use crate::base::os::RealPath;
use crate::base::paths::{children, is_program, name_of};
use crate::base::resolve::{Resolved, resolve};
use crate::request::environment::Environment;

const BASE_PROGRAMS: &[&str] = &[
    "/bin/sh",
    "/usr/bin/sh",
    "/usr/bin/env",
    "/lib64/ld-linux-x86-64.so.2",
    "/lib/ld-linux-aarch64.so.1",
];

/// What the system's libraries read.
const BASE_DATA: &[&str] = &[
    "/usr/include",
    "/usr/lib/locale",
    "/usr/lib/ssl",
    "/usr/share/ca-certificates",
    "/usr/share/terminfo",
    "/usr/share/zoneinfo",
    "/lib/terminfo",
    "/etc/group",
    "/etc/hosts",
    "/etc/ld.so.cache",
    "/etc/localtime",
    "/etc/nsswitch.conf",
    "/etc/passwd",
    "/etc/pki",
    "/etc/resolv.conf",
    "/etc/ssl/certs",
    "/sys/devices/system/cpu",
];

const BASE_PATH: [&str; 2] = ["/usr/bin", "/bin"];

/// Programs whose own files go by another name.
const ALIASES: &[(&str, &str)] = &[("g++", "gcc"), ("cpp", "gcc"), ("node", "nodejs")];

/// A declared tool: its absolute path as given, and where that leads.
pub(super) type Tool = (PathBuf, Resolved);

/// The path of a tool. A bare name is looked up on the caller's `PATH` first.
pub(super) fn find(given: &Path) -> Result<PathBuf, SandboxError> {
    if given.parent() != Some(Path::new("")) {
        return Ok(given.into());
    }
    let found = on_callers_path(given).or_else(|| given.exists().then(|| given.into()));
    found.ok_or_else(|| {
        let action = format!("use the tool {}", given.display());
        SandboxError::program_not_found(action, "it is not on PATH", "install it, or give its path")
    })
}

fn on_callers_path(name: &Path) -> Option<PathBuf> {
    let path = env::var_os("PATH").filter(|path| !path.is_empty())?;
    let mut environment = Environment::default();
    environment.set("PATH", path);
    let mut candidates = environment.candidates(name.as_ref()).into_iter();
    candidates.find(|path| path.is_absolute() && is_program(path))
}

impl View {
    pub(super) fn add_base(&mut self) {
        let multiarch = ["/usr/lib", "/lib"].map(|lib| format!("{lib}/{ARCH}-linux-gnu"));
        let mut libraries = vec![&multiarch[0], &multiarch[1], "/usr/lib64", "/lib64"];
        if !libraries.iter().any(|path| Path::new(path).is_dir()) {
            libraries = vec!["/usr/lib", "/lib"];
        }
        let all = libraries
            .iter()
            .chain(BASE_PROGRAMS)
            .chain(BASE_DATA)
            .map(Path::new);
        for resolved in all
            .filter(|path| path.exists())
            .filter_map(|path| resolve(path).ok())
        {
            self.links.extend(resolved.links);
            if !self.shows(&resolved.path) {
                self.entries.set(resolved.path, Entry::System);
            }
        }
    }

    pub(super) fn add_tools(&mut self, tools: Vec<Tool>) {
        for (given, resolved) in tools {
            let given = std::path::absolute(&given).unwrap_or(given);
            if resolved.path.is_dir() {
                let bin = given.join("bin");
                self.tool_directories
                    .push(if bin.is_dir() { bin } else { given });
            } else {
                self.tool_directories
                    .extend(given.parent().map(Path::to_owned));
                companions(&resolved)
                    .into_iter()
                    .for_each(|part| self.declare(part));
            }
            self.declare(resolved);
        }
    }

    fn declare(&mut self, Resolved { path, links }: Resolved) {
        self.links.extend(links);
        // The root is the sandbox's own, and no tool.
        if !self.shows(&path) && path.parent().is_some() {
            let entry = if is_system(&path) {
                Entry::System
            } else {
                Entry::Read
            };
            self.entries.set(&path, entry);
        }
        self.declared.push(path);
    }

    /// The `PATH` of a hermetic run: the tools' directories, and then the base's.
    pub fn hermetic_path(&self) -> OsString {
        let mut directories: Vec<&Path> = Vec::new();
        let tools = self.tool_directories.iter().map(PathBuf::as_path);
        for directory in tools.chain(BASE_PATH.map(Path::new)) {
            if !directories.contains(&directory) && env::join_paths([directory]).is_ok() {
                directories.push(directory);
            }
        }
        env::join_paths(directories).unwrap_or_default()
    }

    /// Where the program at this real path comes from.
    pub fn origin_of(&self, program: &Path) -> Origin {
        let is_base = |base: &&str| {
            Path::new(base)
                .real_path()
                .is_ok_and(|real| real == program)
        };

        match self.entries.covering(program) {
            _ if self.declared.iter().any(|tool| program.starts_with(tool)) => Origin::Declared,
            Some((_, Entry::Private(_))) => Origin::Workspace,
            _ if self.in_workspace(program) => Origin::Workspace,
            _ if BASE_PROGRAMS.iter().any(is_base) => Origin::Base,
            _ => Origin::Host,
        }
    }
}

/// What was installed with a program under its own name, such as `lib/python3.11` for `bin/python3`.
fn companions(program: &Resolved) -> Vec<Resolved> {
    let bin = program
        .path
        .parent()
        .filter(|bin| bin.ends_with("bin") || bin.ends_with("sbin"));
    let Some(prefix) = bin.and_then(Path::parent) else {
        return Vec::new();
    };
    let spellings = program.link_paths().chain([&*program.path]);
    let names = spellings
        .filter(|path| path.is_file())
        .filter_map(|path| path.file_name()?.to_str());
    let mut stems: Vec<&str> = names.map(stem).filter(|stem| stem.len() > 1).collect();
    let aliases = ALIASES.iter().filter(|(name, _)| stems.contains(name));
    stems.extend(aliases.map(|(_, alias)| *alias).collect::<Vec<_>>());

    let entries = ["lib", "libexec", "share"].map(|part| children(&prefix.join(part)));
    let own = entries.into_iter().flatten().filter(|entry| {
        let name = name_of(entry);
        stems.contains(&stem(&name)) || stems.contains(&stem(name.trim_start_matches("lib")))
    });
    let resolved = own.filter_map(|entry| resolve(&entry).ok());
    resolved
        .filter(|part| part.path.starts_with(prefix) && part.path != prefix && part.path.exists())
        .collect()
}

/// A name without its version or suffix.
fn stem(name: &str) -> &str {
    let end = name.find(|c: char| c.is_ascii_digit() || c == '-' || c == '.');
    &name[..end.unwrap_or(name.len())]
}
