//! What a directory holds, and what its names say of it.

use std::ffi::OsString;
use std::fs::FileType;
use std::path::{Path, PathBuf};

use super::program::Program;

/// No directory of programs is larger. The rest of one that is goes unexamined.
const MAX_ENTRIES: usize = 10_000;

pub(super) const REPOSITORIES: &[&str] = &[".git", ".hg", ".jj"];

#[rustfmt::skip]
const MANIFESTS: &[&str] = &[
    "Cargo.toml", "package.json", "pyproject.toml", "setup.py", "go.mod", "Gemfile", "pom.xml",
    "build.gradle", "build.gradle.kts", "CMakeLists.txt", "Makefile", "composer.json", "mix.exs",
];

#[rustfmt::skip]
const CREDENTIAL_WORDS: &[&str] = &[
    "auth.", "credential", "password", "passwd", "secret", "token", "id_rsa", "id_ed25519",
    "id_ecdsa", "npmrc", "gemrc", "netrc", "condarc", "pip.conf", "settings.xml",
];

const CREDENTIAL_ENDINGS: &[&str] = &[".env", ".key", ".pem", ".p12", ".pfx", ".keystore"];

/// Other names that start with a dot are someone's settings or history.
const HARMLESS: &[&str] = &[".gitignore", ".gitkeep", ".keep", ".lock", ".DS_Store"];

pub(super) struct Listing {
    pub directory: PathBuf,
    entries: Vec<(OsString, FileType)>,
}

impl Listing {
    /// `None` unless all of it can be read.
    pub fn of(directory: &Path) -> Option<Listing> {
        let entries = directory.read_dir().ok()?.take(MAX_ENTRIES).flatten();
        let entries = entries.filter_map(|it| Some((it.file_name(), it.file_type().ok()?)));
        let mut entries: Vec<_> = entries.collect();
        entries.sort_by(|one, other| one.0.cmp(&other.0));
        let directory = directory.into();
        Some(Listing { directory, entries })
    }

    pub fn iter(&self) -> impl Iterator<Item = (PathBuf, FileType)> {
        (self.entries.iter()).map(|(name, kind)| (self.directory.join(name), *kind))
    }

    pub fn kind(&self, name: &str) -> Option<FileType> {
        let found = self.entries.iter().find(|(it, _)| it == name);
        found.map(|(_, kind)| *kind)
    }

    pub fn has(&self, name: &str) -> bool {
        self.kind(name).is_some()
    }

    /// Whether it is the top of someone's source tree.
    pub fn is_project(&self) -> bool {
        (REPOSITORIES.iter().chain(MANIFESTS)).any(|name| self.has(name))
    }

    /// The entries whose names say that they are not for others to read.
    pub fn credentials(&self) -> impl Iterator<Item = PathBuf> {
        // What a link leads to is judged where it lies.
        let entries = self.entries.iter().filter(|(_, kind)| !kind.is_symlink());
        entries.filter_map(|(name, _)| {
            let path = || self.directory.join(name);
            let name = name.to_string_lossy();
            let lower = name.to_lowercase();
            let is_named_so = CREDENTIAL_WORDS.iter().any(|word| lower.contains(word))
                || CREDENTIAL_ENDINGS.iter().any(|end| lower.ends_with(end));
            let is_secret = match name.starts_with('.') {
                true => !HARMLESS.contains(&&*name),
                // Not `git-credential-manager`.
                false => is_named_so && Program::at(&path()).is_none(),
            };
            is_secret.then(path)
        })
    }
}
