//! The package that a file belongs to: a grant of the file alone seldom lets it work.

use std::path::{Path, PathBuf};

use super::breadth::{is_a_programs_own, is_among_credentials, is_shared};
use super::references::{MANIFESTS, text_of};
use crate::base::paths::is_program;
use crate::view::{View, is_system};

/// The files that stand beside the `bin` of one whole installation.
const INSTALLED: &[&str] = &["VERSION", "pyvenv.cfg", "release", "conda-meta"];

/// The parts of an installation. The first five hold nothing but code.
const PARTS: &[&str] = &[
    "bin", "sbin", "lib", "lib64", "libexec", "include", "pkg", "share",
];

/// Packages in these use each other.
const LIBRARIES: &[&str] = &["node_modules", "site-packages", "dist-packages"];

/// Code of these kinds loads what lies beside it.
const SOURCES: &[&str] = &[
    "py", "js", "mjs", "cjs", "ts", "rb", "pl", "pm", "php", "sh", "h", "hpp", "jar",
];

/// What to grant so that `path` is of use: its package, or else the path itself.
pub(super) fn package_of(view: &View, path: &Path) -> Vec<PathBuf> {
    let is_alone = is_system(path) || is_among_credentials(view, path);
    let found = (!is_alone).then(|| find(view, path)).flatten();
    found.unwrap_or_else(|| vec![path.into()])
}

fn find(view: &View, path: &Path) -> Option<Vec<PathBuf>> {
    let near: Vec<&Path> = (path.ancestors())
        .take_while(|at| !is_shared(view, at))
        .collect();
    let may_be_whole = |at: &&Path| near.contains(at) && !is_a_programs_own(view, at);
    if let Some(top) = (near.iter().copied().filter(may_be_whole)).find(|at| is_repository(at)) {
        return Some(vec![top.into()]);
    }
    let library = (near.iter().copied()).rfind(|at| is_named(at, LIBRARIES));
    // The first shared directory may be a prefix too, as the home is for `~/bin`.
    let above = path.ancestors().take(near.len() + 1);
    for at in above.filter(|at| library.is_none_or(|library| library.starts_with(at))) {
        let is_manifest = |name: &&str| at.join(name) == path || at.join(name).is_file();
        let is_prefix = at.join("bin").is_dir() && PARTS.iter().any(|it| leads(at, it, path));
        if (is_installation(at) && near.contains(&at))
            || (may_be_whole(&at) && (is_prefix || MANIFESTS.iter().any(is_manifest)))
        {
            return Some(vec![at.into()]);
        }
        let code = PARTS[..5].iter().map(|part| at.join(part));
        let code: Vec<PathBuf> = code.filter(|it| is_prefix && it.is_dir()).collect();
        if code.iter().any(|part| path.starts_with(part)) {
            return Some(code.into_iter().filter(|it| !is_shared(view, it)).collect());
        }
    }
    let python = (near.iter().copied().skip(1)).take_while(|at| at.join("__init__.py").is_file());
    let is_source = (path.extension()).is_some_and(|end| SOURCES.iter().any(|it| end == *it));
    let beside = path.parent().filter(|_| is_source || is_program(path));
    let found = library.or(python.last()).or(beside).filter(may_be_whole);
    found.map(|top| vec![top.into()])
}

pub(super) fn is_installation(directory: &Path) -> bool {
    directory.join("bin").is_dir() && has_any(directory, INSTALLED)
}

/// A member of one takes settings from its top, and names its fellows by relative paths.
fn is_repository(directory: &Path) -> bool {
    has_any(
        directory,
        &[".git", ".hg", "go.work", "pnpm-workspace.yaml"],
    ) || text_of(&directory.join("Cargo.toml")).contains("[workspace")
}

fn has_any(directory: &Path, names: &[&str]) -> bool {
    names.iter().any(|name| directory.join(name).exists())
}

fn leads(prefix: &Path, part: &str, path: &Path) -> bool {
    path.starts_with(prefix.join(part))
}

fn is_named(path: &Path, names: &[&str]) -> bool {
    (path.file_name()).is_some_and(|own| names.iter().any(|name| own == *name))
}
