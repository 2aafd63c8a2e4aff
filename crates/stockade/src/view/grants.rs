//! The workspace, and the paths granted for reading and writing.

use std::fs;
use std::path::{Path, PathBuf};

use stockade_policy::{GrantSet, Keep, SandboxError};

use super::located::Located;
use super::tools::{self, Tool};
use super::{Entry, View, git, system};
use crate::base::os::shortage;
use crate::base::places::Places;

/// How many paths may be granted. Each takes a descriptor while the sandbox is set up.
const MAX_GRANTS: usize = 256;

impl View {
    /// Returns the tools, which are shown later, where nothing else does.
    pub(super) fn add_grants(
        &mut self,
        grant: &GrantSet,
        places: &Places,
    ) -> Result<Vec<Tool>, SandboxError> {
        let count = grant.read.len() + grant.write.len() + grant.tools.len();
        let count = count + grant.mounts.len() + grant.devices.len();
        if count > MAX_GRANTS {
            let subject = format!("the limit is {MAX_GRANTS}");
            let recovery = "grant a directory that holds several of them";
            let action = format!("grant {count} paths");
            return Err(SandboxError::invalid_args(action, subject, recovery));
        }
        let workspace = grant.workspace.iter().map(|path| (path, Entry::Copy));
        let read = grant.read.iter().map(|path| (path, Entry::Read));
        let write = grant.write.iter().map(|path| (path, Entry::Write));
        let located = workspace.chain(read).chain(write);
        let located = located.map(|(given, entry)| Located::new(given, entry, places));
        let located: Vec<Located> = located.collect::<Result<_, _>>()?;
        for path in &located {
            path.check_links(&located, places)?;
        }
        let tools = grant.tools.iter().map(|tool| {
            let path = tools::find(tool)?;
            let tool = Located::new(&path, Entry::Read, places)?;
            tool.check_links(&located, places)?;
            let resolved = tool.resolved;
            Ok((path, resolved))
        });
        let tools = tools.collect::<Result<_, SandboxError>>()?;
        for Located {
            resolved, entry, ..
        } in located
        {
            if !resolved.links.is_empty() {
                self.linked_grants.push(resolved.clone());
            }
            self.links.extend(resolved.links);
            match entry {
                Entry::Copy => self.workspace = Some(resolved.path),
                _ => self.grant(resolved.path, &entry),
            }
        }
        self.add_workspace(grant, places)?;
        (self.guard_sensitive_paths(&places.cache)).map_err(|error| shortage(&error))?;
        Ok(tools)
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
        if grant.read_only && self.entries.at(&workspace) == Some(&Entry::Write) {
            let subject = "it is both read-only and granted for writing";
            return refuse(subject, "drop --read-only or --write");
        }
        let reads = |(_, entry): (&Path, &Entry)| *entry == Entry::Read;
        if matches!(grant.keep, Keep::Named(_))
            && (grant.read_only || self.entries.beneath(&workspace).any(reads))
        {
            let subject = "what is read-only shows the real tree, and not the draft";
            return refuse(
                subject,
                "drop --draft, or --read-only and any --read inside it",
            );
        }
        let git_directory = git::outside_directory(&workspace).filter(|path| !places.is_own(path));
        self.git_directory.clone_from(&git_directory);
        for root in git_directory.into_iter().chain([workspace.clone()]) {
            let entry = match self.grant_over(&root) {
                _ if grant.read_only => Entry::Read,
                Some(Entry::Write) => Entry::Write,
                _ => Entry::Copy,
            };
            self.grant(root, &entry);
        }
        Ok(())
    }
}
