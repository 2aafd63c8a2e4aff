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

/// Deeper in an installation, these names that start with a dot are credentials or hold them.
#[rustfmt::skip]
const PRIVATE: &[&str] = &[".env", ".ssh", ".gnupg", ".aws", ".kube", ".docker", ".git", ".pypirc"];

/// Code may have any name: `tokenizer.js`.
#[rustfmt::skip]
const CODE: &[&str] = &[
    "a", "c", "class", "cjs", "go", "h", "hpp", "jar", "js", "lua", "mjs", "php", "pl", "pm", "py",
    "pyc", "rb", "rs", "sh", "so", "ts", "zig",
];

/// Directories in which a package manager keeps other people's code.
const PACKAGES: &[&str] = &["node_modules", "python", "pkgconfig", "perl5", "ruby"];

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

    /// Whether it holds compiled libraries, or a language's packages.
    pub fn has_libraries(&self) -> bool {
        self.entries.iter().any(|(name, kind)| {
            let name = name.to_string_lossy();
            let is_library = [".so", ".a", ".jar", ".dylib"]
                .iter()
                .any(|it| name.ends_with(it));
            is_library || name.contains(".so.") || (kind.is_dir() && is_for_packages(&name))
        })
    }

    /// The directories in it, but for packages, headers and manuals.
    pub fn own_directories(&self) -> impl Iterator<Item = PathBuf> {
        let own = self.entries.iter().filter(|(name, kind)| {
            let name = name.to_string_lossy();
            let is_public = is_for_packages(&name) || name == "include" || name == "man";
            kind.is_dir() && !is_public && !PRIVATE.contains(&&*name)
        });
        own.map(|(name, _)| self.directory.join(name))
    }

    /// As `credentials`, where hiding by any odd name would break a program.
    pub fn credentials_among_code(&self) -> impl Iterator<Item = PathBuf> {
        let entries = self.iter().filter(|(path, kind)| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let is_code = (path.extension()).is_some_and(|end| CODE.iter().any(|it| end == *it));
            let is_public = is_code || name.contains(".so.") || name == "cacert.pem";
            let is_private = PRIVATE.contains(&&*name) || name.starts_with(".env.");
            let is_secret = || is_credential(&name) && !is_public && Program::at(path).is_none();
            !kind.is_symlink() && (is_private || (kind.is_file() && is_secret()))
        });
        entries.map(|(path, _)| path)
    }

    /// The entries whose names say that they are not for others to read.
    pub fn credentials(&self) -> impl Iterator<Item = PathBuf> {
        // What a link leads to is judged where it lies.
        let entries = self.entries.iter().filter(|(_, kind)| !kind.is_symlink());
        entries.filter_map(|(name, _)| {
            let path = || self.directory.join(name);
            let name = name.to_string_lossy();
            let is_secret = match name.starts_with('.') {
                true => !HARMLESS.contains(&&*name),
                // Not `git-credential-manager`.
                false => is_credential(&name) && Program::at(&path()).is_none(),
            };
            is_secret.then(path)
        })
    }
}

fn is_credential(name: &str) -> bool {
    let name = name.to_lowercase();
    CREDENTIAL_WORDS.iter().any(|word| name.contains(word))
        || CREDENTIAL_ENDINGS.iter().any(|end| name.ends_with(end))
}

fn is_for_packages(name: &str) -> bool {
    let without_version = name.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.');
    PACKAGES.contains(&name) || PACKAGES.contains(&without_version)
}
