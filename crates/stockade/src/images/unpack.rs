//! Laying an image's layers over each other. They are untrusted: every entry is made through a
//! handle, and a link is followed only as it would be inside the root.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use rustix::fs::fchmod;
use tar::{Entry, EntryType};

use super::archive::{
    Allowance, Counted, MOST_BYTES, copy_carefully, escapes, expect_room, inside, too_large,
};
use crate::base::files::{
    Directory, Kind, Nanos, SECOND, Tree, about, make_directory, permissions,
};
use crate::base::resolve::MAX_LINKS;

const MOST_ENTRIES: u64 = 4_000_000;
const LONGEST_PATH: usize = 4096;
const DEEPEST: usize = 256;
/// What may follow the end of a layer's entries.
const MOST_PADDING: u64 = 16 << 20;

const WHITEOUT: &[u8] = b".wh.";
const OPAQUE: &[u8] = b".wh..opq";

pub(super) struct Unpacker {
    pub tree: Tree,
    pub bytes: u64,
    read: u64,
    entries_left: u64,
    /// Hashes of the paths that this layer has made, which its whiteouts spare.
    own: HashSet<u64>,
    /// The same for the directories in which nothing of a lower layer's is left.
    emptied: HashSet<u64>,
    hasher: RandomState,
}

impl Unpacker {
    pub fn new(root: &Path) -> io::Result<Unpacker> {
        make_directory(root)?;
        let tree = Tree::open(root)?;
        fchmod(tree.root(), permissions(0o755))?;
        let (bytes, read, own, emptied, hasher) = Default::default();
        Ok(Unpacker {
            tree,
            bytes,
            entries_left: MOST_ENTRIES,
            read,
            own,
            emptied,
            hasher,
        })
    }

    /// Reads a layer's tar archive to its end.
    pub fn add(&mut self, mut layer: impl Read) -> io::Result<()> {
        self.own.clear();
        self.emptied.clear();
        let allowance = Allowance::default();
        // Headers are no file's bytes, and could go on for ever.
        let mut read = self.read;
        let counted = Counted(&mut layer, |count| {
            read += count;
            (read <= MOST_BYTES).then_some(()).ok_or_else(too_large)
        });
        let mut archive = tar::Archive::new(allowance.on(counted));
        let mut entries = archive.entries()?;
        while let Some(mut entry) = allowance.next(&mut entries)? {
            self.count(entry.size())?;
            let name = entry.path()?.into_owned();
            let added = inside(&name).and_then(|it| self.put(&it, &mut entry));
            added.map_err(|error| match error.kind() {
                io::ErrorKind::Other => error,
                _ => about(&name, error),
            })?;
        }
        drop(archive);
        self.read = read;
        io::copy(&mut layer.take(MOST_PADDING), &mut io::sink()).map(drop)
    }

    fn count(&mut self, bytes: u64) -> io::Result<()> {
        let too_many = || io::Error::other("it is past the limit of 4,000,000 entries");
        self.entries_left = self.entries_left.checked_sub(1).ok_or_else(too_many)?;
        self.bytes = self.bytes.saturating_add(bytes);
        if self.entries_left.is_multiple_of(1024) {
            expect_room(self.tree.root())?;
        }
        (self.bytes <= MOST_BYTES)
            .then_some(())
            .ok_or_else(too_large)
    }

    fn put(&mut self, path: &Path, entry: &mut Entry<'_, impl Read>) -> io::Result<()> {
        let (kind, mode) = (
            entry.header().entry_type(),
            entry.header().mode().unwrap_or(0o644),
        );
        let (Some(parent), Some(name), false) = (
            path.parent(),
            path.file_name(),
            kind.is_pax_global_extensions(),
        ) else {
            return Ok(());
        };
        let parent = self.resolve(parent, &mut { MAX_LINKS }, PathBuf::new())?;
        let (path, directory) = (parent.join(name), self.make_way(&parent)?);
        match name.as_bytes().strip_prefix(WHITEOUT) {
            Some(OPAQUE) => return self.empty(&parent),
            Some(b"" | b"." | b"..") => return Err(escapes(&path)),
            Some(name) => return self.white_out(&parent.join(OsStr::from_bytes(name))),
            None => self.own.insert(self.hasher.hash_one(&path)),
        };
        let target = entry.link_name()?.unwrap_or_default().into_owned();
        let is_directory = kind.is_dir() || entry.path_bytes().ends_with(b"/");
        let stays = is_directory && directory.node(name)?.is_some_and(|it| it.is_directory());
        if !stays {
            directory.remove_all(name)?;
        }
        // The command has no capability, so each file must be open to its owner. Set-id bits go.
        match kind {
            _ if is_directory => {
                (!stays)
                    .then(|| directory.make_directory(name))
                    .transpose()?;
                directory.set_mode(name, mode & 0o1777 | 0o700)?;
            }
            EntryType::Symlink => directory.make_link(name, &target)?,
            EntryType::Link => return self.link(&inside(&target)?, &directory, name),
            EntryType::Fifo => fchmod(directory.make_fifo(name)?, permissions(mode & 0o777))?,
            EntryType::Char | EntryType::Block => return Ok(()),
            _ => {
                let mut file = directory.create(name)?;
                if copy_carefully(&mut *entry, &mut file)? != entry.size() {
                    return Err(io::ErrorKind::UnexpectedEof.into());
                }
                // Some systems close /etc/shadow to everyone, and count on root's rights.
                let own = if mode & 0o700 == 0 { 0o600 } else { 0o400 };
                fchmod(file, permissions(mode & 0o777 | own))?;
            }
        }
        let seconds = entry.header().mtime().unwrap_or(0).min(u32::MAX.into());
        directory.set_modified(name, seconds as Nanos * SECOND)
    }

    fn link(&self, target: &Path, directory: &Directory, name: &OsStr) -> io::Result<()> {
        let (parent, old) =
            (target.parent().zip(target.file_name())).ok_or_else(|| escapes(target))?;
        let parent = self.resolve(parent, &mut { MAX_LINKS }, PathBuf::new())?;
        self.tree.directory(&parent)?.link_to(old, directory, name)
    }

    /// The path with no link in it to which `path` leads from `at`. Its end need not exist.
    fn resolve(&self, path: &Path, links: &mut usize, mut at: PathBuf) -> io::Result<PathBuf> {
        let is_fit = |it: &Path| it.as_os_str().len() < LONGEST_PATH && it.iter().count() < DEEPEST;
        if at == Path::new("") && is_fit(path) && self.tree.directory(path).is_ok() {
            return Ok(path.into());
        }
        for component in path.components() {
            match component {
                Component::RootDir => at.clear(),
                Component::ParentDir if !at.pop() => return Err(escapes(path)),
                Component::Normal(name) => {
                    at.push(name);
                    if !is_fit(&at) {
                        return Err(io::Error::other(
                            "a path in it is past 4,096 bytes or 256 levels",
                        ));
                    }
                    if self
                        .tree
                        .node(&at)?
                        .is_some_and(|it| it.kind == Kind::Symlink)
                    {
                        *links = links.checked_sub(1).ok_or(rustix::io::Errno::LOOP)?;
                        let target = self.tree.link_target(&at)?;
                        at.pop();
                        at = self.resolve(target.as_ref(), links, at)?;
                    }
                }
                _ => {}
            }
        }
        Ok(at)
    }

    /// An archive need not list the directories that its files are in.
    fn make_way(&mut self, path: &Path) -> io::Result<std::sync::Arc<Directory>> {
        let is_new = |it: &&Path| *it != Path::new("") && self.own.insert(self.hasher.hash_one(it));
        let new = Vec::from_iter(path.ancestors().take_while(is_new));
        for at in new.into_iter().rev() {
            let (parent, name) = self.tree.locate(at)?;
            if parent.node(name)?.is_none() {
                self.count(0)?;
                parent.make_directory(name)?;
                parent.set_mode(name, 0o755)?;
            }
        }
        self.tree.directory(path)
    }

    /// Removes what the lower layers have at `path`.
    fn white_out(&mut self, path: &Path) -> io::Result<()> {
        match self.tree.node(path)? {
            _ if !self.own.contains(&self.hasher.hash_one(path)) => self.tree.remove_all(path),
            Some(node) if node.is_directory() => self.empty(path),
            _ => Ok(()),
        }
    }

    fn empty(&mut self, directory: &Path) -> io::Result<()> {
        if !self.emptied.insert(self.hasher.hash_one(directory)) {
            return Ok(());
        }
        (self.tree.names(directory)?.iter()).try_for_each(|it| self.white_out(&directory.join(it)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn directories_that_are_only_implied_count_as_entries() {
        let unpack = |allowed| {
            let (scratch, mut layer) =
                (tempfile::tempdir().unwrap(), tar::Builder::new(Vec::new()));
            let mut header = tar::Header::new_gnu();
            header.set_size(0);
            layer
                .append_data(&mut header, "a/b/c", io::empty())
                .unwrap();
            let mut unpacker = Unpacker::new(&scratch.path().join("root")).unwrap();
            unpacker.entries_left = allowed;
            unpacker
                .add(&*layer.into_inner().unwrap())
                .map_err(|it| it.to_string())
        };
        assert_eq!(unpack(3), Ok(()));
        assert!(unpack(2).unwrap_err().contains("limit"));
    }
}
