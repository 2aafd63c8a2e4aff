//! How much is shown around a program: itself, what it names, the parts of a prefix, or a whole
//! installation. The less evidence there is of an installation, the less of a directory shows.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use super::listing::{Listing, REPOSITORIES};
use super::search::Search;
use crate::view::Entry;

/// Each takes a mount and a descriptor.
const MAX_SHOWN: usize = 128;

/// How many directories of each are searched for credentials, nearest first.
const MAX_SEARCHED: usize = 24;

const PROGRAM_DIRECTORIES: &[&str] = &["bin", "sbin", "libexec", "shims", "exe"];

#[rustfmt::skip]
const PARTS: &[&str] = &["bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "share"];

/// An installation is known by one of these: a venv, a conda environment, Go, a JDK.
const MARKERS: &[&str] = &["pyvenv.cfg", "conda-meta", "pkg/tool", "lib/jrt-fs.jar"];

/// Where an installation keeps its settings, and what its servers have written.
const SETTINGS: &[&str] = &["etc", "conf", "config"];
const DATA: &[&str] = &["var", "data", "log", "logs", "conda-meta/state"];

pub(super) fn is_for_programs(directory: &Path) -> bool {
    (PROGRAM_DIRECTORIES.iter()).any(|name| directory.ends_with(name))
}

/// The directory whose parts a program in `directory` would use.
pub(super) fn prefix_of(directory: &Path) -> &Path {
    let above = directory.parent().filter(|_| is_for_programs(directory));
    above.unwrap_or(directory)
}

/// Whether it holds what only an installer leaves: libraries, or manual pages.
fn is_prefix(listing: &Listing) -> bool {
    let inside = |name: &str| Listing::of(&listing.directory.join(name));
    let libraries = ["lib", "lib64"].into_iter().filter(|it| listing.has(it));
    libraries.filter_map(inside).any(|it| it.has_libraries())
        || (listing.has("share") && listing.directory.join("share/man").is_dir())
}

fn has_version(directory: &Path) -> bool {
    let name = directory.file_name().unwrap_or_default().as_encoded_bytes();
    let is_version = |it: &[u8]| it[0].is_ascii_digit() && it[1] == b'.' && it[2].is_ascii_digit();
    name.windows(3).any(is_version)
}

impl Search<'_> {
    /// Shows the installation to which a real directory of programs belongs, if there is one.
    pub fn show_installation(&mut self, directory: &Path) {
        if !self.examined.insert(directory.into()) {
            return;
        }
        let above = directory.ancestors();
        if let Some(packages) = above.filter(|at| at.ends_with("node_modules")).last() {
            self.show(packages);
            return self.secrets.push((packages.into(), ".cache"));
        }
        let prefix = prefix_of(directory);
        let holds_workspace = (self.view.workspace.iter()).any(|tree| tree.starts_with(prefix));
        let is_own = !holds_workspace && !self.view.is_shared(prefix);
        let Some(listing) = is_own.then(|| Listing::of(prefix)).flatten() else {
            return;
        };
        let has = |marker: &&str| {
            listing.has(marker.split('/').next().unwrap_or(marker)) && prefix.join(marker).exists()
        };
        let is_marked = MARKERS.iter().any(has);
        // What is installed in an `opt` may bring its manifest along.
        let is_add_on = prefix.parent().is_some_and(|it| it.ends_with("opt"));
        if (listing.is_project() && (is_marked || !is_add_on))
            || (!is_marked && self.repository_of(prefix).is_some())
        {
            return;
        }
        if !is_marked && !is_add_on && !is_prefix(&listing) {
            self.unproven.insert(prefix.into(), listing);
            return;
        }
        // A row of the table may have chosen among its contents.
        let is_divided = |(_, entry): (&Path, &Entry)| matches!(entry, Entry::Private(_));
        let is_divided = self.view.entries.0.contains_key(prefix)
            || self.view.entries.beneath(prefix).any(is_divided);
        if is_divided || !(is_marked || is_add_on || has_version(prefix)) {
            return (PARTS.iter()).for_each(|name| self.show_part(&listing, name));
        }
        self.show_whole(&listing);
        if !is_marked {
            self.search_for_credentials(prefix);
        }
    }

    fn show_whole(&mut self, listing: &Listing) {
        let prefix = &listing.directory;
        self.show(prefix);
        self.hide_credentials(listing);
        let settings = SETTINGS.iter().filter(|name| listing.has(name));
        for settings in settings.filter_map(|name| Listing::of(&prefix.join(name))) {
            self.hide_credentials(&settings);
        }
        // Hiding follows a link, and would take away what that leads to.
        let is_own = |name: &&&str| {
            let top = listing.kind(name.split('/').next().unwrap_or(name));
            top.is_some_and(|kind| kind.is_dir())
        };
        let data = DATA.iter().filter(is_own);
        (self.secrets).extend(data.map(|name| (prefix.clone(), *name)));
    }

    /// Shows one entry of a prefix, unless it is a project or a credential.
    pub fn show_part(&mut self, listing: &Listing, name: &str) {
        let part = listing.directory.join(name);
        match listing.kind(name) {
            _ if self.view.shows(&part) || listing.credentials().any(|it| it == part) => {}
            Some(kind) if kind.is_symlink() => {
                let link = part.read_link().map(|target| (part, target));
                self.view.add_way(&Vec::from_iter(link));
            }
            Some(kind) if kind.is_file() => self.show(&part),
            Some(kind) if kind.is_dir() => {
                if let Some(inside) = Listing::of(&part).filter(|it| !it.is_project()) {
                    self.show(&part);
                    self.search_for_credentials(&part);
                    if is_for_programs(&part) {
                        self.hide_credentials(&inside);
                    }
                }
            }
            _ => {}
        }
    }

    pub fn hide_credentials(&mut self, listing: &Listing) {
        (self.secrets).extend(listing.credentials().map(|path| (path, "")));
    }

    pub fn search_for_credentials(&mut self, top: &Path) {
        let mut waiting = VecDeque::from([top.to_owned()]);
        for _ in 0..MAX_SEARCHED {
            let Some(directory) = waiting.pop_front() else {
                return;
            };
            if let Some(listing) = Listing::of(&directory) {
                (self.secrets).extend(listing.credentials_among_code().map(|path| (path, "")));
                waiting.extend(listing.own_directories());
            }
        }
    }

    /// Shows one real path, unless too many are shown already. It is read-only, since a write to a
    /// copy would be lost.
    pub fn show(&mut self, path: &Path) {
        let is_own = self.view.entries.0.contains_key(path);
        if !self.view.shows(path) && !is_own && self.shown < MAX_SHOWN {
            self.shown += 1;
            self.view.entries.set(path, Entry::Read);
        }
    }

    /// The work tree that holds this real directory. One that holds the home does not count.
    pub fn repository_of(&mut self, directory: &Path) -> Option<PathBuf> {
        let above = (directory.ancestors()).take_while(|at| !self.view.home.starts_with(at));
        let above: Vec<&Path> = above.collect();
        let is_top =
            |at: &Path| (REPOSITORIES.iter()).any(|it| at.join(it).symlink_metadata().is_ok());
        let known = &mut self.repositories;
        let found =
            (above.into_iter()).find(|at| *known.entry(at.into()).or_insert_with(|| is_top(at)));
        found.map(Into::into)
    }
}
