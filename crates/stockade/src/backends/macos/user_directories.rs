//! A run's own part of the directories in `/var/folders`.
//!
//! `mktemp`, `xcrun`, clang and Foundation ask the system for these, whatever `TMPDIR` says. The
//! user's own must stay closed: `xcrun`'s cache there decides which program the host's `git` is.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use crate::base::files::{read_small, remove_all};
use crate::base::id::new_id;

const XCRUN_CACHE: &str = "xcrun_db";

/// Dropping it removes them.
#[derive(Default)]
pub(super) struct UserDirectories {
    pub paths: Vec<PathBuf>,
    pub variables: Vec<(&'static str, String)>,
}

impl UserDirectories {
    /// `temporary` is the system's answer to the caller. Where that is not the usual `T`, there are
    /// no such directories, and the tools fall back on `TMPDIR`.
    pub fn make(temporary: &Path) -> io::Result<UserDirectories> {
        let mut made = UserDirectories::default();
        // The caller may have a suffix of its own.
        let Some(temporary) = temporary.ancestors().find(|it| it.ends_with("T")) else {
            return Ok(made);
        };
        let (temporary, suffix) = (temporary.canonicalize()?, format!("stockade-{}", new_id()));
        let caches = Some(temporary.with_file_name("C")).filter(|it| it.is_dir());
        for parent in [&temporary].into_iter().chain(&caches) {
            DirBuilder::new().mode(0o700).create(parent.join(&suffix))?;
            made.paths.push(parent.join(&suffix));
        }
        let own = temporary.join(&suffix);
        // With an empty cache, `xcrun` starts `xcodebuild` to find each tool.
        if let Some(cache) = read_small(&temporary.join(XCRUN_CACHE)) {
            fs::write(own.join(XCRUN_CACHE), cache)?;
        }
        let within = |name| own.join(name).display().to_string();
        made.variables = vec![
            ("DIRHELPER_USER_DIR_SUFFIX", suffix),
            ("xcrun_db", within(XCRUN_CACHE)),
            // zsh keeps here-documents at this prefix, which is otherwise in /tmp.
            ("TMPPREFIX", within("zsh")),
        ];
        Ok(made)
    }
}

impl Drop for UserDirectories {
    fn drop(&mut self) {
        self.paths.iter().for_each(|path| _ = remove_all(path));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_run_has_its_own_with_a_copy_of_the_cache_until_it_ends() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        let [temporary, caches] = ["T", "C"].map(|name| root.join(name));
        fs::create_dir(&temporary).unwrap();
        fs::create_dir(&caches).unwrap();
        fs::write(temporary.join(XCRUN_CACHE), "host").unwrap();

        let run = UserDirectories::make(&temporary).unwrap();
        let [(_, suffix), (_, cache), (_, prefix)] = &run.variables[..] else {
            panic!("{:?}", run.variables);
        };
        assert_eq!(run.paths, [temporary.join(suffix), caches.join(suffix)]);
        assert!(Path::new(prefix).starts_with(&run.paths[0]));
        assert_eq!(fs::read(cache).unwrap(), b"host");
        fs::write(cache, "run").unwrap();

        let inner = UserDirectories::make(&run.paths[0]).unwrap();
        assert_eq!(inner.paths[0].parent(), Some(&*temporary));
        drop((run, inner));
        let count = |directory: &Path| fs::read_dir(directory).unwrap().count();
        assert_eq!((count(&temporary), count(&caches)), (1, 0));
        assert_eq!(fs::read(temporary.join(XCRUN_CACHE)).unwrap(), b"host");
        assert!(UserDirectories::make(&caches).unwrap().paths.is_empty());
    }
}
