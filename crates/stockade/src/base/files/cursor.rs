//! The directory that a `Tree` visited last. Callers mostly visit neighbours, so a walk costs the
//! same for each entry however deep it is, and holds one descriptor.

use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::directory::{Directory, open_directory};
use crate::base::os::from_bytes;
use crate::base::os::io::Errno;

/// Down to this depth, starting again from the root costs less than keeping the way back.
const SHALLOW: usize = 16;

#[derive(Debug)]
pub struct Cursor {
    path: PathBuf,
    handle: Arc<Directory>,
    /// For each name in the path, its inode if it is deep.
    inodes: Vec<Option<u64>>,
}

impl Cursor {
    pub fn at(root: &Arc<Directory>) -> Cursor {
        Cursor {
            path: PathBuf::new(),
            handle: root.clone(),
            inodes: Vec::new(),
        }
    }

    pub fn seek(&mut self, root: &Arc<Directory>, path: &Path) -> io::Result<Arc<Directory>> {
        let rest = loop {
            match self.way_down_to(path) {
                Some(rest) => break from_bytes(rest),
                None if self.climb().is_some() => {}
                None => *self = Cursor::at(root),
            }
        };
        for component in Path::new(&rest).components() {
            let Component::Normal(name) = component else {
                return Err(Errno::INVAL.into());
            };
            self.handle = Arc::new(Directory::on(open_directory(&*self.handle, name)?));
            let is_deep = self.inodes.len() >= SHALLOW;
            (self.inodes).push(is_deep.then(|| inode_of(&self.handle)).flatten());
            self.path.push(name);
        }
        Ok(self.handle.clone())
    }

    /// `Path::strip_prefix` would parse both paths, name by name.
    fn way_down_to<'a>(&self, path: &'a Path) -> Option<&'a [u8]> {
        let here = self.path.as_os_str().as_encoded_bytes();
        match path.as_os_str().as_encoded_bytes().strip_prefix(here)? {
            rest if rest.is_empty() || here.is_empty() => Some(rest),
            rest => rest.strip_prefix(b"/"),
        }
    }

    /// Fails if `..` is no longer the directory that the cursor came down through.
    fn climb(&mut self) -> Option<()> {
        self.inodes.pop();
        let expected = (*self.inodes.last()?)?;
        let parent = self.handle.child("..".as_ref()).ok()?;
        (inode_of(&parent)? == expected).then(|| {
            self.handle = Arc::new(parent);
            self.path.pop();
        })
    }
}

fn inode_of(directory: &Directory) -> Option<u64> {
    Some(directory.own_node().ok()?.inode)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::base::files::Tree;

    fn chain(levels: usize) -> PathBuf {
        std::iter::repeat_n("d", levels).collect()
    }

    #[test]
    fn the_way_up_from_a_deep_directory_does_not_pass_the_root() {
        let scratch = tempfile::tempdir().unwrap();
        fs::create_dir_all(scratch.path().join(chain(40))).unwrap();
        let tree = Tree::open(scratch.path()).unwrap();
        tree.directory(&chain(40)).unwrap();
        fs::rename(scratch.path().join("d"), scratch.path().join("e")).unwrap();
        assert!(tree.directory(&chain(30)).is_ok());
        assert!(tree.directory(&chain(3)).is_err());
    }

    #[test]
    fn a_directory_that_was_moved_does_not_lead_out_of_the_tree() {
        let (scratch, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        fs::create_dir_all(scratch.path().join(chain(40))).unwrap();
        fs::write(outside.path().join("decoy"), "").unwrap();
        let tree = Tree::open(scratch.path()).unwrap();
        tree.directory(&chain(40)).unwrap();
        fs::rename(scratch.path().join(chain(40)), outside.path().join("d")).unwrap();
        assert_eq!(tree.node(&chain(39).join("decoy")).unwrap(), None);
    }
}
