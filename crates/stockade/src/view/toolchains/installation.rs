//! How much is shown around a program: itself, its `bin`, the usual parts of a prefix, or a whole
//! installation. The less a directory looks like an installation, the less of it shows.

use std::path::{Path, PathBuf};

use super::listing::{Listing, REPOSITORIES};
use super::search_path::Search;
use crate::view::Entry;

/// Each takes a mount and a descriptor.
const MAX_SHOWN: usize = 128;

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

/// Whether it looks like an unpacked release, such as `zig-0.13`.
fn is_release(listing: &Listing) -> bool {
    let name = listing.directory.file_name().unwrap_or_default();
    let is_version = |it: &[u8]| it[0].is_ascii_digit() && it[1] == b'.' && it[2].is_ascii_digit();
    name.as_encoded_bytes().windows(3).any(is_version) && (listing.has("bin") || listing.has("lib"))
}

impl Search<'_> {
    /// Shows the installation to which a real directory of programs belongs, if there is one.
    pub fn show_installation(&mut self, directory: &Path) {
        if !self.examined.insert(directory.into()) {
            return;
        }
        if let Some(packages) = (directory
            .ancestors()
            .filter(|at| at.ends_with("node_modules")))
        .last()
        {
            self.show(packages, true);
            return self.secrets.push((packages.into(), ".cache"));
        }
        let prefix = directory.parent().filter(|_| is_for_programs(directory));
        let prefix = prefix.unwrap_or(directory);
        let holds_workspace = (self.view.workspace.iter()).any(|tree| tree.starts_with(prefix));
        let listing =
            (!holds_workspace && !self.view.is_shared(prefix)).then(|| Listing::of(prefix));
        let Some(listing) = listing.flatten() else {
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
        // A row of the table may have chosen among its contents.
        let is_divided = |(_, entry): (&Path, &Entry)| matches!(entry, Entry::Private(_));
        let is_divided = self.view.entries.0.contains_key(prefix)
            || self.view.entries.beneath(prefix).any(is_divided);
        match (is_marked || is_add_on || is_release(&listing)) && !is_divided {
            true => self.show_whole(&listing),
            false => self.show_parts(&listing),
        }
    }

    fn show_whole(&mut self, listing: &Listing) {
        let prefix = &listing.directory;
        self.show(prefix, true);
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
        (self.secrets).extend(
            DATA.iter()
                .filter(is_own)
                .map(|name| (prefix.clone(), *name)),
        );
    }

    fn show_parts(&mut self, listing: &Listing) {
        for name in PARTS {
            let part = listing.directory.join(name);
            match listing.kind(name) {
                Some(kind) if kind.is_symlink() => {
                    let link = part.read_link().map(|target| (part, target));
                    self.view.links.extend(link);
                }
                Some(kind) if kind.is_dir() => {
                    if let Some(inside) = Listing::of(&part).filter(|it| !it.is_project()) {
                        self.show(&part, true);
                        if is_for_programs(&part) {
                            self.hide_credentials(&inside);
                        }
                    }
                }
                _ => {}
            }
        }
    }

    /// Shows a directory that is named for the programs in it.
    pub fn show_programs(&mut self, listing: &Listing) {
        if is_for_programs(&listing.directory) {
            self.show(&listing.directory, true);
            self.hide_credentials(listing);
        }
    }

    pub fn hide_credentials(&mut self, listing: &Listing) {
        (self.secrets).extend(listing.credentials().map(|path| (path, "")));
    }

    /// Shows one real path, unless too many are shown already.
    pub fn show(&mut self, path: &Path, is_directory: bool) {
        let is_own = self.view.entries.0.contains_key(path);
        if self.view.shows(path) || is_own || self.shown == MAX_SHOWN {
            return;
        }
        self.shown += 1;
        // Those in the home share one overlay.
        let entry = match is_directory && path.starts_with(&self.view.home) {
            true => Entry::Toolchain,
            false => Entry::Read,
        };
        self.view.entries.set(path, entry);
    }

    /// The work tree that holds this real directory. One that holds the home does not count.
    pub fn repository_of(&mut self, directory: &Path) -> Option<PathBuf> {
        let above = (directory.ancestors()).take_while(|at| !self.view.home.starts_with(at));
        let above: Vec<&Path> = above.collect();
        let is_top =
            |at: &Path| (REPOSITORIES.iter()).any(|it| at.join(it).symlink_metadata().is_ok());
        let found = (above.into_iter()).find(|at| {
            *self
                .repositories
                .entry(at.into())
                .or_insert_with(|| is_top(at))
        });
        found.map(Into::into)
    }
}
