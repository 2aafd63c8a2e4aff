//! The workspace, and the paths granted for reading and writing.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Entry, View, git, resolve, system};
use crate::places::Places;
use crate::workspace::sensitive_paths;
use crate::{GrantSet, SandboxError};

/// How many paths may be granted. Each takes a descriptor while the sandbox is set up.
const MAX_GRANTS: usize = 256;

impl View {
    pub(super) fn add_grants(
        &mut self,
        grant: &GrantSet,
        places: &Places,
    ) -> Result<(), SandboxError> {
        let count = grant.read.len() + grant.write.len();
        if count > MAX_GRANTS {
            let subject = format!("the limit is {MAX_GRANTS}");
            let recovery = "grant a directory that holds several of them";
            let action = format!("grant {count} paths");
            return Err(SandboxError::invalid_args(action, subject, recovery));
        }
        if let Some(given) = &grant.workspace {
            self.workspace = Some(self.locate(given, "use the workspace", places)?);
        }
        for (paths, entry, action) in [
            (&grant.read, Entry::Read, "grant reading"),
            (&grant.write, Entry::Write, "grant writing"),
        ] {
            for given in paths {
                let path = self.locate(given, action, places)?;
                if entry == Entry::Write && path.starts_with("/sys") {
                    let subject = "it holds the kernel's settings";
                    return Err(unenforceable(action, given, subject, "use --read"));
                }
                self.grant(path, &entry);
            }
        }
        self.add_workspace(grant, places)
    }

    /// The real path of something that may be granted.
    fn locate(
        &mut self,
        given: &Path,
        action: &str,
        places: &Places,
    ) -> Result<PathBuf, SandboxError> {
        let invalid = |subject: String, recovery: String| {
            SandboxError::invalid_args(format!("{action} {}", given.display()), subject, recovery)
        };
        let unreachable = |error: std::io::Error| {
            let recovery = "name a file or directory that exists and that you can reach";
            invalid(error.to_string(), recovery.into())
        };
        let kind = fs::metadata(given).map_err(unreachable)?.file_type();
        let resolved = resolve(given).map_err(unreachable)?;
        let path = &resolved.path;
        if let Some(link) = (self.workspace.as_ref()).and_then(|tree| resolved.escape_from(tree)) {
            return Err(invalid(
                format!(
                    "{} is a link that leads out of the workspace",
                    link.display()
                ),
                format!("if you mean {}, name that", path.display()),
            ));
        }
        let is_devices = path.starts_with("/dev") && !path.starts_with("/dev/shm");
        let refusal = if path.starts_with("/proc") || is_devices {
            "the sandbox has its own /proc and /dev"
        } else if !kind.is_dir() && !kind.is_file() {
            "it is a socket, a pipe or a device"
        } else if path.starts_with(&places.state) || path.starts_with(&places.cache) {
            "Stockade's own directories are never shown to a command"
        } else {
            self.links.extend(resolved.links);
            return Ok(resolved.path);
        };
        let recovery = "name an ordinary file or directory elsewhere";
        Err(unenforceable(action, given, refusal, recovery))
    }

    fn grant(&mut self, path: PathBuf, entry: &Entry) {
        if path.parent().is_some() {
            self.entries.set(&path, entry.clone());
            self.granted.insert(path);
            return;
        }
        // The root is the sandbox's own, so a grant of it is a grant of what it holds.
        for child in fs::read_dir(&path).into_iter().flatten().flatten() {
            let path = child.path();
            let is_own = system::is_always_own(&path);
            let is_shown = *entry == Entry::Read && system::is_default(&path);
            match child.file_type() {
                _ if is_own || is_shown => {}
                Ok(kind) if kind.is_dir() || kind.is_file() => self.grant(path, entry),
                _ => (self.links).extend(path.read_link().map(|target| (path, target))),
            }
        }
    }

    fn add_workspace(&mut self, grant: &GrantSet, places: &Places) -> Result<(), SandboxError> {
        let Some(workspace) = self.workspace.clone() else {
            return Ok(());
        };
        let refuse = |subject: &str, recovery: &str| {
            let action = format!("use the workspace {}", workspace.display());
            Err(SandboxError::invalid_args(action, subject, recovery))
        };
        if !workspace.is_dir() {
            return refuse("it is not a directory", "name the directory that holds it");
        }
        if workspace.parent().is_none() && !grant.read_only {
            let recovery = "add --read-only, or name a directory beneath it";
            return refuse("other file systems are mounted inside it", recovery);
        }
        if grant.read_only && self.entries.0.get(&workspace) == Some(&Entry::Write) {
            let subject = "it is both read-only and granted for writing";
            return refuse(subject, "drop --read-only or --write");
        }
        let git_directory = git::outside_directory(&workspace)
            .filter(|path| !path.starts_with(&places.state) && !path.starts_with(&places.cache));
        for root in git_directory.into_iter().chain([workspace.clone()]) {
            let entry = match self.grant_over(&root) {
                _ if grant.read_only => Entry::Read,
                Some(Entry::Write) => Entry::Write,
                _ => Entry::Copy,
            };
            self.grant(root, &entry);
        }
        self.guard_sensitive_paths(&workspace);
        Ok(())
    }

    /// Files that the host would later run stay read-only, unless they are granted by name.
    fn guard_sensitive_paths(&mut self, workspace: &Path) {
        let writes = |(_, entry): (&Path, &Entry)| *entry == Entry::Write;
        if !self.writes_in_place() && !self.entries.beneath(workspace).any(writes) {
            return;
        }
        for path in sensitive_paths(workspace) {
            let writable = self.grant_over(&path) == Some(&Entry::Write);
            if writable && !self.granted.contains(&path) && (path.is_file() || path.is_dir()) {
                self.entries.set(path, Entry::Read);
            }
        }
    }
}

fn unenforceable(action: &str, given: &Path, subject: &str, recovery: &str) -> SandboxError {
    SandboxError::unenforceable(format!("{action} {}", given.display()), subject, recovery)
}
