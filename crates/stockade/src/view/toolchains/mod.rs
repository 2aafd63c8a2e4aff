//! The toolchains and caches that the default view holds: those of a table, and what `PATH` names.

#[cfg(unix)]
mod installation;
#[cfg(unix)]
mod listing;
mod mise;
#[cfg(unix)]
mod named;
mod pnpm;
mod private;
#[cfg(unix)]
mod program;
#[cfg(unix)]
mod search;
#[cfg(unix)]
mod search_path;
pub(super) mod selectors;
mod table;

use std::path::{Path, PathBuf};

use super::{Entry, View, glob, system};
use crate::base::paths::{name_of, path_variable};
use crate::base::resolve::{Resolved, real_path_of, resolve_from};
use table::{BASES, Shown, TOOLCHAINS, Toolchain};

/// Credential files inside a toolchain: its root, and a glob beneath that.
pub(super) type Secrets = Vec<(PathBuf, &'static str)>;

/// pre-commit never removes its patches, and hiding each takes time. With more entries than this,
/// its store is shown only to a workspace that has its configuration.
const MAX_IDLE_HOOK_STORE: usize = 100;

impl View {
    pub(super) fn add_toolchains(&mut self) -> Secrets {
        let mut secrets = Secrets::new();
        for toolchain in TOOLCHAINS {
            if let Some(root) = path_variable(toolchain.variable) {
                self.variables.push(toolchain.variable);
                self.add_toolchain(toolchain, &root, &mut secrets);
                continue;
            }
            for place in toolchain.places {
                if let Some(root) = self.place(place) {
                    self.add_toolchain(toolchain, &root, &mut secrets);
                }
            }
        }
        #[cfg(unix)]
        search_path::add(self, &mut secrets);
        self.add_selectors();
        self.add_mise_files();
        secrets
    }

    /// Where a place of the table is, unless it is known to be absent.
    fn place(&mut self, place: &str) -> Option<PathBuf> {
        for (variable, usual) in BASES {
            let rest = Path::new(place).strip_prefix(usual).ok();
            if let Some((rest, base)) = rest.and_then(|rest| Some((rest, path_variable(variable)?)))
            {
                let root = Some(base.join(rest)).filter(|root| root.is_dir())?;
                if !self.variables.contains(variable)
                    && let Some(base) = self.admit(&base)
                {
                    self.variables.push(variable);
                    self.make_private(&base);
                }
                return Some(root);
            }
        }
        Some(self.home.join(place))
    }

    fn add_toolchain(&mut self, toolchain: &Toolchain, root: &Path, secrets: &mut Secrets) {
        let Some(root) = self.admit(root) else {
            return;
        };
        if toolchain.variable == "PRE_COMMIT_HOME" && self.is_idle_hook_store(&root) {
            return;
        }
        match toolchain.shown {
            Shown::All | Shown::Installed if self.is_shared(&root) => return,
            Shown::Installed if self.shows(&root) => {}
            Shown::Installed => self.entries.set(&root, Entry::Read),
            Shown::All => self.copy_toolchain(root.clone()),
            Shown::Only(parts) => {
                self.make_private(&root);
                parts.iter().for_each(|part| self.add_part(&root, part));
            }
        }
        secrets.extend((toolchain.secrets.iter()).map(|&pattern| (root.clone(), pattern)));
    }

    fn add_part(&mut self, root: &Path, part: &str) {
        let paths = match glob::is_wild(part) {
            true => glob::matches(root, part.as_ref()).unwrap_or_default(),
            false => vec![root.join(part)],
        };
        for path in paths {
            match path.symlink_metadata() {
                Ok(found) if found.is_file() => self.add_default(path, Entry::Read),
                Ok(_) => {
                    if let Some(part) = self.admit(&path).filter(|part| !self.is_shared(part)) {
                        self.copy_toolchain(part);
                    }
                }
                Err(_) => {}
            }
        }
    }

    fn is_idle_hook_store(&self, store: &Path) -> bool {
        let is_crowded = |mut entries: std::fs::ReadDir| entries.nth(MAX_IDLE_HOOK_STORE).is_some();
        !self.workspace_has(".pre-commit-config.yaml") && store.read_dir().is_ok_and(is_crowded)
    }

    fn workspace_has(&self, name: &str) -> bool {
        (self.workspace.iter()).any(|tree| tree.join(name).exists())
    }

    /// The real path of a directory that may be shown as a toolchain. A variable or a link must not
    /// turn the home directory, the system or the far end of a workspace's link into one.
    fn admit(&mut self, path: &Path) -> Option<PathBuf> {
        let resolved = path.is_dir().then(|| self.resolve(path)).flatten()?;
        let real = &resolved.path;
        let is_system = self.entries.at(real) == Some(&Entry::System);
        let too_wide = self.home.starts_with(real) || system::is_default(real);
        let too_wide = too_wide || is_system || real == "/usr/local";
        let decided = self.granted.contains(real)
            || matches!(self.grant_over(real), Some(Entry::Write | Entry::Copy))
            || self.in_workspace(real);
        if too_wide || self.is_off_limits(real) {
            return None;
        }
        let is_believed = !self.is_redirected(&resolved) && !self.may_be_planted(path, &resolved);
        // A link to what is shown already, such as a Nix profile, opens nothing.
        if is_believed || self.shows(real) {
            self.links.extend(resolved.links);
        }
        (is_believed && !decided).then_some(resolved.path)
    }

    fn resolve(&self, path: &Path) -> Option<Resolved> {
        resolve_from(&self.home, path).ok()
    }

    /// Whether a command, of this run or an earlier one, could have chosen where this way leads.
    fn is_redirected(&self, way: &Resolved) -> bool {
        #[cfg(unix)]
        if !way.links.is_empty() {
            let written = super::written::Written::load();
            if way
                .link_paths()
                .any(|link| written.can_redirect(link, &way.path))
            {
                return true;
            }
        }
        way.link_paths()
            .any(|link| self.can_redirect(link, &way.path))
    }

    /// Whether `link` lies where this run's commands can write, and `target` does not.
    fn can_redirect(&self, link: &Path, target: &Path) -> bool {
        let written = (link.ancestors()).filter(|at| self.entries.at(at) == Some(&Entry::Write));
        let mut trees = written.chain(self.workspace.as_deref());
        trees.any(|tree| link.starts_with(tree) && !target.starts_with(tree))
    }

    /// A run that could write to a cache could leave a link there that leads to a secret. So a link
    /// is believed only at the top of the home directory, in what a variable names outside it, or
    /// where it moves a directory out of the home under its own name.
    fn may_be_planted(&self, path: &Path, resolved: &Resolved) -> bool {
        let is_named = |variable: &&str| path_variable(variable).is_some_and(|named| named == path);
        let is_suspect = |(link, _): &(PathBuf, PathBuf)| match link.strip_prefix(&self.home) {
            Ok(inside) => inside.components().count() > 1,
            Err(_) => link.file_name() == path.file_name() && !self.variables.iter().any(is_named),
        };

        resolved.links.iter().any(is_suspect)
            && (resolved.path.starts_with(&self.home) || !keeps_name(path, &resolved.path))
    }

    fn copy_toolchain(&mut self, path: PathBuf) {
        if !matches!(self.entries.covering(&path), Some((_, Entry::Toolchain))) {
            self.entries.set(path, Entry::Toolchain);
        }
    }

    /// Puts a file of the run's own where the host's does not show.
    fn add_file(&mut self, place: &Path, contents: Vec<u8>) {
        // An entry beneath a link would displace the link.
        let place = match self.links.iter().any(|(link, _)| place.starts_with(link)) {
            true => real_path_of(place),
            false => place.into(),
        };
        if !self.shows(&place) {
            self.add_default(place, Entry::File(contents));
        }
    }

    /// Adds the links on the way to something, but for those that are hidden.
    fn add_way(&mut self, links: &[(PathBuf, PathBuf)]) {
        let shown = links.iter().filter(|(link, _)| !self.withholds(link));
        let shown: Vec<_> = shown.cloned().collect();
        self.links.extend(shown);
    }

    /// Gives a tool somewhere to keep its lock files, in place of the host's directory.
    fn make_private(&mut self, path: &Path) {
        if !self.entries.0.contains_key(path) {
            self.add_default(path, Entry::Private(0o755));
        }
    }
}

/// Whether a link leads to something of its own name, with or without the leading dot.
fn keeps_name(link: &Path, real: &Path) -> bool {
    name_of(real).contains(name_of(link).trim_start_matches('.'))
}
