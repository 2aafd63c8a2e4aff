//! From a path as it is spelt to the real one.

use std::io;
use std::path::{Component, Path, PathBuf};

pub use stockade_sys::paths::real_path_of;

use super::os::io::Errno;

pub const MAX_LINKS: usize = 40;

/// A real path, and how it was reached.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Resolved {
    pub path: PathBuf,
    /// Each link that was followed, with its target.
    pub links: Vec<(PathBuf, PathBuf)>,
}

impl Resolved {
    /// The subject and the recovery for refusing this path because of one of its links.
    pub fn distrust(&self, link: &Path) -> (String, String) {
        let (link, path) = (link.display(), self.path.display());
        let subject = format!("{link} is a link that someone else may have made");
        (subject, format!("if you mean {path}, name that"))
    }

    pub fn link_paths(&self) -> impl Iterator<Item = &Path> + Clone {
        self.links.iter().map(|(link, _)| link.as_path())
    }

    /// A link inside `tree` that took this path out of it.
    pub fn escape_from(&self, tree: &Path) -> Option<&Path> {
        (self.link_paths()).find(|link| link.starts_with(tree) && !self.path.starts_with(tree))
    }
}

/// Follows every link in `path`. A tail that does not exist is kept as written.
pub(crate) fn resolve(path: &Path) -> io::Result<Resolved> {
    resolve_from(Path::new(""), path)
}

/// Fails unless what was opened is at this real path, and so was reached through no link.
#[cfg(target_os = "linux")]
pub fn expect_at(opened: impl std::os::fd::AsFd, path: &Path) -> io::Result<()> {
    use std::os::fd::AsRawFd;

    match std::fs::read_link(format!("/proc/self/fd/{}", opened.as_fd().as_raw_fd()))? == path {
        true => Ok(()),
        false => Err(io::Error::other("it was moved or replaced")),
    }
}

/// The same as [`resolve`], without looking again at `real`, a real path with which `path` may start.
pub fn resolve_from(real: &Path, path: &Path) -> io::Result<Resolved> {
    let path = std::path::absolute(path)?;
    let mut resolved = Resolved {
        path: real.into(),
        links: Vec::new(),
    };
    follow(path.strip_prefix(real).unwrap_or(&path), &mut resolved)?;
    // A name has one spelling: neither its short form, nor another case.
    #[cfg(not(target_os = "linux"))]
    {
        resolved.path = real_path_of(&resolved.path);
    }
    Ok(resolved)
}

fn follow(path: &Path, resolved: &mut Resolved) -> io::Result<()> {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(resolved.path.pop()),
            Component::RootDir | Component::Prefix(_) => resolved.path.push(component),
            Component::Normal(name) => {
                resolved.path.push(name);
                let Some(target) = link_target(&resolved.path)? else {
                    continue;
                };
                if resolved.links.len() == MAX_LINKS {
                    return Err(Errno::LOOP.into());
                }
                resolved.links.push((resolved.path.clone(), target.clone()));
                resolved.path.pop();
                follow(&target, resolved)?;
            }
        }
    }
    Ok(())
}

fn link_target(path: &Path) -> io::Result<Option<PathBuf>> {
    if cfg!(windows) && !path.is_symlink() {
        return Ok(None);
    }
    match path.read_link() {
        Ok(target) => Ok(Some(stockade_sys::paths::plain(target))),
        Err(error) => match Errno::from_io_error(&error) {
            Some(Errno::INVAL | Errno::NOENT | Errno::NOTDIR) => Ok(None),
            _ => Err(error),
        },
    }
}

/// The same as [`real_path_of`] of a real path joined with plain names, in fewer system calls.
pub(super) fn resolve_beneath(mut real: PathBuf, names: &Path) -> PathBuf {
    let mut exists = true;
    for name in names {
        real.push(name);
        match exists.then(|| real.symlink_metadata()) {
            // Elsewhere a name may also have another spelling.
            Some(Ok(found)) if found.is_symlink() || !cfg!(target_os = "linux") => {
                real = real_path_of(&real);
            }
            found => exists = found.is_some_and(|found| found.is_ok()),
        }
    }
    real
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn follows_links_as_the_kernel_does() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        std::fs::create_dir_all(root.join("a/b")).unwrap();
        symlink("a/b", root.join("link")).unwrap();
        symlink("loop", root.join("loop")).unwrap();

        let resolved = resolve(&root.join("link/../missing")).unwrap();
        assert_eq!(resolved.path, root.join("a/missing"));
        assert_eq!(resolved.links, [(root.join("link"), "a/b".into())]);
        assert_eq!(resolved.escape_from(&root), None);
        assert!(resolve(&root.join("loop")).is_err());
    }
}
