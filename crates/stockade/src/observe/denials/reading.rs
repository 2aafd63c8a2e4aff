//! The flags that let a path be read, with all that it needs to be of use.

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};

use super::breadth::is_personal;
use super::package::package_of;
use super::references::MANIFESTS;
use super::{dotfiles, references};
use crate::base::paths::is_program;
use crate::base::resolve::real_path_of;
use crate::view::View;

/// Where a package keeps credentials. Those that are there stay hidden when it is granted.
#[rustfmt::skip]
const SECRETS: &[&str] = &[
    ".env", ".env.local", ".env.production", ".envrc", ".npmrc", "etc/npmrc", ".netrc", ".pypirc",
    "pip.conf", ".condarc", ".git-credentials", "credentials", "credentials.toml",
    "credentials.json", "auth.json", ".ssh", ".aws", "id_rsa", "id_ed25519",
];

const MOST_GRANTS: usize = 24;
const MOST_VISITS: usize = 512;

/// Empty if all is in view already, or if nothing narrow enough would do.
pub(crate) fn flags_to_read(view: &View, wanted: &Path) -> Vec<String> {
    let mut search = Search {
        view,
        pending: [wanted.into()].into(),
        grants: Vec::new(),
    };
    // A build stops at the first dependency that it misses, and would stop again at the next.
    for name in MANIFESTS {
        let manifest = if wanted.ends_with(name) {
            wanted.into()
        } else {
            wanted.join(name)
        };
        let tree = view.workspace.iter().filter(|_| manifest.is_file());
        let own = tree.flat_map(|tree| references::manifests_in(tree, name.as_ref()));
        let own = own.filter(|manifest| view.shows(manifest));
        let needed = Vec::from_iter(own.flat_map(|it| references::of_manifest(&it)));
        if needed.contains(&manifest) {
            search.pending.extend(needed);
        }
    }
    let mut seen = BTreeSet::new();
    while let Some(path) = search.pending.pop_front() {
        if seen.len() < MOST_VISITS && seen.insert(path.clone()) {
            search.visit(&path);
        }
    }
    let grants = &search.grants;
    let secrets = (grants.iter()).flat_map(|top| SECRETS.iter().map(|name| top.join(name)));
    let secrets = secrets.filter(|it| it.exists() && !it.is_symlink() && !wanted.starts_with(it));
    let mut secrets: Vec<PathBuf> = secrets.collect();
    let mut linked = dotfiles::credentials_in(view, grants, wanted);
    linked.retain(|path| !secrets.iter().any(|it| path.starts_with(real_path_of(it))));
    secrets.extend(linked);
    let reads = grants.iter().map(|path| ("--read", path.clone()));
    let flags = reads.chain(secrets.into_iter().map(|path| ("--hide", path)));
    let words = flags.filter_map(|(flag, path)| Some([flag.into(), path.to_str()?.into()]));
    words.flatten().collect()
}

struct Search<'a> {
    view: &'a View,
    pending: VecDeque<PathBuf>,
    grants: Vec<PathBuf>,
}

impl Search<'_> {
    fn visit(&mut self, path: &Path) -> Option<()> {
        let view = self.view;
        let path = view.follow(Path::new(""), path)?;
        let real = real_path_of(&path);
        if view.why_hidden(&path).or(view.why_hidden(&real)).is_some() {
            return None;
        }
        self.pending.extend(references::interpreter_of(&path));
        if view.shows(&path) {
            return None;
        }
        let package = package_of(view, &path);
        // A grant of a link brings its target. One that is merely inside a grant does not.
        let is_inside = |top: &PathBuf| real.starts_with(real_path_of(top));
        let is_alone = package == [path.clone()] && !is_program(&path);
        if real != path && !is_alone && (package == [path] || !package.iter().any(is_inside)) {
            self.pending.push_back(real);
        }
        for top in package {
            let is_covered = self.grants.iter().any(|other| top.starts_with(other));
            if !is_covered && !is_personal(view, &top) && self.grants.len() < MOST_GRANTS {
                self.pending.extend(references::of_package(&top));
                self.grants.retain(|other| !other.starts_with(&top));
                self.grants.push(top);
            }
        }
        Some(())
    }
}
