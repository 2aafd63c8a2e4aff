//! Taking paths out of the view.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use globset::{GlobBuilder, GlobMatcher};

use super::toolchains::Secrets;
use super::{Entry, View, resolve};
use crate::SandboxError;
use crate::places::Places;

/// How many directory entries one glob may examine.
const MAX_EXAMINED: usize = 2_000_000;

impl View {
    pub(super) fn hide(
        &mut self,
        patterns: &[PathBuf],
        secrets: Secrets,
        places: &Places,
    ) -> Result<(), SandboxError> {
        let mut paths = vec![places.state.clone(), places.cache.clone()];
        for pattern in patterns {
            let found = std::path::absolute(".").and_then(|base| expand(&base, pattern));
            paths.extend(found.map_err(|error| cannot_hide(pattern, error.to_string()))?);
        }
        for (root, pattern) in secrets {
            let found = expand(&root, pattern.as_ref()).unwrap_or_default();
            // A grant over one of these is the user's decision to show it.
            let present = found.into_iter().filter(|path| path.exists());
            paths.extend(present.filter(|path| self.grant_over(path).is_none()));
        }
        // Ancestors come first, so that what is already hidden is not listed again.
        paths.sort();
        paths.into_iter().try_for_each(|path| self.hide_path(path))
    }

    fn hide_path(&mut self, path: PathBuf) -> Result<(), SandboxError> {
        if self.workspace.as_ref() == Some(&path) {
            return Err(cannot_hide(&path, "it is the workspace".into()));
        }
        let granted = &self.granted;
        self.entries.0.retain(|at, entry| {
            let more_specific = *at != path && granted.contains(at);
            !at.starts_with(&path) || more_specific || matches!(entry, Entry::Private(_))
        });
        if self.shows(&path) {
            self.hidden.insert(path);
        }
        Ok(())
    }
}

fn cannot_hide(pattern: &Path, subject: String) -> SandboxError {
    let action = format!("hide {}", pattern.display());
    SandboxError::invalid_args(action, subject, "give a narrower path or a valid glob")
}

/// The real paths that `pattern` names: itself, and what it matches if it is a glob.
fn expand(base: &Path, pattern: &Path) -> io::Result<Vec<PathBuf>> {
    let is_wild = |path: &Path| path.to_string_lossy().contains(['*', '?', '[', '{']);
    let literal = base.join(pattern);
    let mut found = Vec::new();
    if !is_wild(pattern) || literal.symlink_metadata().is_ok() {
        found.push(literal);
    }
    if is_wild(pattern) {
        let plain = pattern.ancestors().find(|at| !is_wild(at));
        let plain = plain.unwrap_or(Path::new(""));
        let wild = pattern.strip_prefix(plain).unwrap_or(pattern);
        let text = wild.to_string_lossy();
        let depth = match text.contains("**") {
            true => usize::MAX,
            false => wild.components().count(),
        };
        match GlobBuilder::new(&text).literal_separator(true).build() {
            Ok(glob) => search(
                &base.join(plain),
                &glob.compile_matcher(),
                depth,
                &mut found,
            )?,
            Err(error) if found.is_empty() => {
                return Err(io::Error::other(error.kind().to_string()));
            }
            Err(_) => {}
        }
    }
    found.iter().map(|path| Ok(resolve(path)?.path)).collect()
}

fn search(
    root: &Path,
    glob: &GlobMatcher,
    depth: usize,
    found: &mut Vec<PathBuf>,
) -> io::Result<()> {
    let mut pending = vec![(PathBuf::new(), depth)];
    let mut examined = 0;
    while let Some((directory, depth)) = pending.pop() {
        for entry in list(&root.join(&directory))?.into_iter().flatten() {
            let entry = entry?;
            let relative = directory.join(entry.file_name());
            examined += 1;
            if examined > MAX_EXAMINED {
                let subject = format!("it would search over {MAX_EXAMINED} entries");
                return Err(io::Error::other(subject));
            }
            let kind = entry.file_type()?;
            // Only a bounded depth makes it safe to go through links.
            let linked = kind.is_symlink() && depth < usize::MAX / 2 && entry.path().is_dir();
            if glob.is_match(&relative) {
                found.push(entry.path());
            } else if depth > 1 && (kind.is_dir() || linked) {
                pending.push((relative, depth - 1));
            }
        }
    }
    Ok(())
}

/// A directory that the caller cannot list is closed to the command too, unless it is the caller's
/// own: the command could change its mode.
fn list(directory: &Path) -> io::Result<Option<fs::ReadDir>> {
    let caller = rustix::process::geteuid().as_raw();
    let is_own = |found: fs::Metadata| found.is_dir() && found.uid() == caller;
    match fs::read_dir(directory) {
        Ok(entries) => Ok(Some(entries)),
        Err(error) if directory.metadata().is_ok_and(is_own) => {
            let subject = format!("{}: {error}", directory.display());
            Err(io::Error::other(subject))
        }
        Err(_) => Ok(None),
    }
}
