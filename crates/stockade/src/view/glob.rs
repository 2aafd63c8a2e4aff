//! Finds what a glob matches, one name at a time. `*` matches names that start with a dot too.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, DirEntry};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use globset::Glob;

use crate::base::os::fs::{Access, access};
use crate::base::os::{MetadataExt, is_shortage};

/// How many directory entries one glob may examine.
const MAX_EXAMINED: usize = 2_000_000;

pub(super) fn is_wild(pattern: impl AsRef<OsStr>) -> bool {
    (pattern.as_ref().as_encoded_bytes().iter()).any(|byte| b"*?[{".contains(byte))
}

/// Every path that exists and matches. A name that exists as it is written matches too.
pub(super) fn matches(base: &Path, pattern: &Path) -> io::Result<Vec<PathBuf>> {
    let mut search = Search { examined: 0 };
    let mut found = vec![base.to_owned()];
    let mut names: Vec<&OsStr> = pattern.iter().collect();
    names.dedup_by(|name, before| *name == "**" && *before == "**");
    for name in names {
        let mut next: Vec<PathBuf> = found.iter().map(|directory| directory.join(name)).collect();
        next.retain(|path| !is_absent(path));
        match name.to_str().filter(|name| is_wild(name)) {
            Some("**") => next.extend(search.directories_from(found)?),
            Some("*") => next.extend(search.children(&found, |_| true)?),
            Some(text) => match Glob::new(text).map(|glob| glob.compile_matcher()) {
                Ok(glob) => next.extend(search.children(&found, |name| glob.is_match(name))?),
                Err(error) if next.is_empty() => {
                    return Err(io::Error::other(error.kind().to_string()));
                }
                Err(_) => {}
            },
            None => {}
        }
        // There may be many ways to one path, and each would multiply the work that follows.
        next.sort();
        next.dedup();
        found = next;
    }
    if pattern.ends_with("**") {
        return search.children(&found, |_| true);
    }
    Ok(found)
}

/// What cannot be looked at is absent only if the command could not open the way to it either.
fn is_absent(path: &Path) -> bool {
    path.symlink_metadata().is_err_and(|error| {
        error.kind() != ErrorKind::PermissionDenied || !path.parent().is_some_and(is_own)
    })
}

fn is_own(directory: &Path) -> bool {
    let caller = crate::base::os::process::geteuid().as_raw();
    (directory.metadata()).is_ok_and(|found| found.is_dir() && found.uid() == caller)
}

struct Search {
    examined: usize,
}

impl Search {
    fn children(
        &mut self,
        directories: &[PathBuf],
        wanted: impl Fn(&OsStr) -> bool,
    ) -> io::Result<Vec<PathBuf>> {
        let mut found = Vec::new();
        for directory in directories {
            let entries = self.list(directory)?.into_iter();
            found.extend(
                entries
                    .filter(|entry| wanted(&entry.file_name()))
                    .map(|entry| entry.path()),
            );
        }
        Ok(found)
    }

    /// The directories themselves and all beneath them, without following links.
    fn directories_from(&mut self, mut found: Vec<PathBuf>) -> io::Result<Vec<PathBuf>> {
        let mut known: HashSet<PathBuf> = found.iter().cloned().collect();
        let mut next = 0;
        while let Some(directory) = found.get(next) {
            let entries = self.list(directory)?.into_iter();
            let inner = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
            let inner = inner.map(|entry| entry.path());
            found.extend(inner.filter(|path| known.insert(path.clone())));
            next += 1;
        }
        Ok(found)
    }

    /// A directory that cannot be listed is an error if the command could still reach into it: by
    /// guessing a name, or by changing the mode of one that is the caller's.
    fn list(&mut self, directory: &Path) -> io::Result<Vec<DirEntry>> {
        let is_open = || directory.is_dir() && access(directory, Access::EXEC_OK).is_ok();
        let entries: Vec<DirEntry> = match fs::read_dir(directory) {
            Ok(entries) => entries.take(MAX_EXAMINED + 1).collect::<Result<_, _>>()?,
            Err(error) if is_shortage(&error) => return Err(error),
            Err(error) if is_own(directory) || is_open() => {
                return Err(io::Error::other(format!(
                    "{}: {error}",
                    directory.display()
                )));
            }
            Err(_) => Vec::new(),
        };
        self.examined += entries.len();
        match self.examined <= MAX_EXAMINED {
            true => Ok(entries),
            false => Err(io::Error::other(format!(
                "it would search over {MAX_EXAMINED} entries"
            ))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_by_name_and_at_any_depth() {
        let scratch = tempfile::tempdir().unwrap();
        let base = scratch.path();
        fs::create_dir_all(base.join("[id]/deep")).unwrap();
        for file in [".env", "[id]/a.env", "[id]/deep/b.env", "[id]/c.txt"] {
            fs::write(base.join(file), "").unwrap();
        }
        for (pattern, expected) in [
            ("*.env", &[".env"][..]),
            ("[id]/*.env", &["[id]/a.env"]),
            ("*/c.{txt,md}", &["[id]/c.txt"]),
            ("**/*.env", &[".env", "[id]/a.env", "[id]/deep/b.env"]),
            ("*/deep/**", &["[id]/deep/b.env"]),
            ("*/absent", &[]),
        ] {
            let mut found = matches(base, pattern.as_ref()).unwrap();
            found.sort();
            let expected: Vec<_> = expected.iter().map(|path| base.join(path)).collect();
            assert_eq!(found, expected, "{pattern}");
        }
        assert!(matches(base, "[".as_ref()).is_err());
    }

    #[test]
    fn many_ways_to_one_path_stay_within_the_limit() {
        let scratch = tempfile::tempdir().unwrap();
        let deepest = scratch.path().join("d/".repeat(40));
        fs::create_dir_all(&deepest).unwrap();
        fs::write(deepest.join("key"), "").unwrap();
        for step in ["**/", "**/*/", "**/d/"] {
            let found = matches(scratch.path(), (step.repeat(30) + "key").as_ref());
            assert_eq!(found.unwrap(), [deepest.join("key")], "{step}");
        }
    }
}
