//! Taking paths out of the view.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use stockade_policy::SandboxError;

use super::concealed::{Cause, Concealed};
use super::toolchains::Secrets;
use super::{Entry, View, git, glob};
use crate::base::os::{RealPath, is_shortage, shortage};
use crate::base::places::Places;
use crate::base::resolve::{Resolved, resolve};

impl View {
    /// Works out what is withheld, and returns the part of it that `patterns` name.
    pub(super) fn find_hidden(
        &mut self,
        patterns: &[PathBuf],
        places: &Places,
    ) -> Result<Vec<Resolved>, SandboxError> {
        for own in self.own_paths(places)? {
            self.conceal(Path::new("/"), &own, Cause::Own);
            self.withheld.insert(own);
        }
        let mut named = Vec::new();
        for pattern in patterns {
            let found = self.named_by(pattern, places);
            named.extend(found.map_err(|error| cannot_hide(pattern, &error.to_string()))?);
        }
        (self.withheld).extend(named.iter().map(|resolved| resolved.path.clone()));
        Ok(named)
    }

    /// Whether this real path must not be shown in any form: it is hidden, and no more specific
    /// grant shows it.
    pub(super) fn withholds(&self, path: &Path) -> bool {
        let mut above = path.ancestors();
        let deciding = above.find(|at| self.withheld.contains(*at) || self.granted.contains(*at));
        deciding.is_some_and(|at| self.withheld.contains(at))
    }

    pub(super) fn hide(
        &mut self,
        named: &[Resolved],
        secrets: Secrets,
    ) -> Result<(), SandboxError> {
        self.check_links_against(named)?;
        let mut paths = Vec::from_iter(self.withheld.iter().cloned());
        for (root, pattern) in secrets {
            self.conceal(&root, pattern.as_ref(), Cause::Credential);
            let found = match glob::matches(&root, pattern.as_ref()) {
                Err(error) if is_shortage(&error) => return Err(shortage(&error)),
                found => found.unwrap_or_default(),
            };
            let real = found.into_iter().filter_map(|path| path.real_path().ok());
            // A grant over one of these is the user's decision to show it.
            paths.extend(real.filter(|path| self.grant_over(path).is_none()));
        }
        let others = self
            .git_directory
            .iter()
            .flat_map(|common| git::work_trees_in(common));
        paths.extend(others.filter(|tree| !self.granted.contains(tree)));
        // Ancestors come first, so that what is already hidden is not listed again.
        paths.sort();
        paths.into_iter().try_for_each(|path| self.hide_path(path))
    }

    /// A link that a command can change must not decide what is hidden, nor open a way into it.
    fn check_links_against(&self, hidden: &[Resolved]) -> Result<(), SandboxError> {
        let can_be_changed = |(link, _): &&(PathBuf, PathBuf)| {
            self.in_workspace(link) || self.grant_over(link) == Some(&Entry::Write)
        };
        let doubtful_link = |way: &Resolved| way.links.iter().find(can_be_changed).cloned();
        let (doubtful, firm): (Vec<_>, Vec<_>) =
            (hidden.iter()).partition(|way| doubtful_link(way).is_some());
        let firm: HashSet<&Path> = firm.iter().map(|way| way.path.as_path()).collect();
        let lapsing = doubtful.into_iter().filter(|way| {
            self.shows(&way.path) && !way.path.ancestors().any(|at| firm.contains(at))
        });
        let is_inside_hidden = |way: &&Resolved| {
            (hidden.iter()).any(|it| way.path.starts_with(&it.path) && way.path != it.path)
        };
        let opening = self.linked_grants.iter().filter(is_inside_hidden);
        let mut suspects =
            (lapsing.map(|way| ("hide", way))).chain(opening.map(|way| ("grant", way)));
        let found = suspects.find_map(|(verb, way)| Some((verb, way, doubtful_link(way)?.0)));
        found.map_or(Ok(()), |(verb, way, link)| {
            let (path, link) = (way.path.display(), link.display());
            Err(SandboxError::invalid_args(
                format!("{verb} {path}"),
                format!("the way to it is {link}, a link that someone else may make or remove"),
                format!("if you mean {path}, {verb} it by that name"),
            ))
        })
    }

    fn conceal(&mut self, base: &Path, pattern: &Path, cause: Cause) {
        let (base, pattern) = (base.into(), pattern.into());
        self.concealed.push(Concealed {
            base,
            pattern,
            cause,
        });
    }

    /// The real paths that a pattern names. One that is no glob need not exist.
    pub(super) fn named_by(
        &mut self,
        pattern: &Path,
        places: &Places,
    ) -> io::Result<Vec<Resolved>> {
        let mut bases = vec![(std::path::absolute(".")?, pattern)];
        // A glob has to be quoted, which keeps the shell from expanding its tilde.
        bases.extend(
            pattern
                .strip_prefix("~")
                .map(|rest| (places.home.clone(), rest)),
        );
        if pattern.starts_with("**") {
            bases.extend(self.workspace.clone().map(|workspace| (workspace, pattern)));
        }
        let mut found = Vec::new();
        for (base, pattern) in bases {
            self.conceal(&base, pattern, Cause::Flag);
            match glob::is_wild(pattern) {
                true => found.extend(glob::matches(&base, pattern)?),
                false if pattern.starts_with("~") && !base.join("~").exists() => {}
                false => found.push(base.join(pattern)),
            }
        }
        found.iter().map(|path| resolve(path)).collect()
    }

    fn hide_path(&mut self, path: PathBuf) -> Result<(), SandboxError> {
        if self.workspace.as_ref() == Some(&path) {
            return Err(cannot_hide(&path, "it is the workspace"));
        }
        if path.starts_with("/proc") || (path.starts_with("/dev") && !path.starts_with("/dev/shm"))
        {
            return Err(cannot_hide(&path, "the sandbox has its own /proc and /dev"));
        }
        // The git directory was not named, so it counts as more specific only with its work tree.
        let holds_workspace = self.workspace.iter().any(|tree| tree.starts_with(&path));
        let unnamed = self.git_directory.as_ref().filter(|_| !holds_workspace);
        let is_shown_again = |at: &Path| {
            let mut inside = at.ancestors().take_while(|above| *above != path);
            // What narrows a grant stays with it, or hiding would lift a guard.
            inside.any(|it| self.granted.contains(it) && unnamed.is_none_or(|git| git != it))
        };
        let covered = (self.entries.beneath(&path))
            .chain(self.entries.at(&path).map(|entry| (&*path, entry)))
            .filter(|(at, entry)| !matches!(entry, Entry::Private(_)) && !is_shown_again(at));
        for at in Vec::from_iter(covered.map(|(at, _)| at.to_owned())) {
            self.entries.0.remove(&at);
        }
        if self.shows(&path) {
            self.hidden.insert(path);
        }
        Ok(())
    }
}

fn cannot_hide(pattern: &Path, subject: &str) -> SandboxError {
    let action = format!("hide {}", pattern.display());
    SandboxError::invalid_args(action, subject, "give another path, or a narrower glob")
}
