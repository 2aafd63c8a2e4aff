//! Puts a grant's files in the copy of the workspace, before anything runs there.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};

use stockade_policy::{PlacedFile, SandboxError};

use super::Staging;
use crate::base::files::{Kind, Node, Tree, copy_owner, permissions, shortage};
use crate::base::os::fs::fchmod;

impl Staging {
    /// `copy` is the upper directory of `root`, before it is mounted or laid over a copied tree.
    pub(super) fn place_files(&mut self, root: &Path, copy: &Path) -> Result<(), SandboxError> {
        if self.unplaced.is_empty() || root != self.record.workspace {
            return Ok(());
        }
        let unusable = |error| self.places.unusable_state(&error);
        let mut placer = Placer::open(root, copy).map_err(unusable)?;
        for file in std::mem::take(&mut self.unplaced) {
            // The command of a run that is cancelled by now never starts.
            if (file.path.iter()).any(|_| self.interruption.check().is_err()) {
                break;
            }
            placer
                .place(&file)
                .map_err(|error| match shortage(&error) {
                    Some(_) => unusable(error),
                    None => SandboxError::invalid_args(
                        format!("place the file '{}'", file.path.display()),
                        error.to_string(),
                        "give a path that leads through directories only, and is not one itself",
                    ),
                })?;
        }
        placer.close().map_err(unusable)
    }

    /// A result must never pass for that of a run with the files.
    pub(super) fn expect_files_placed(&self) -> Result<(), SandboxError> {
        match self.unplaced.is_empty() {
            true => Ok(()),
            false => Err(SandboxError::setup(
                "place files",
                "the run had no copy of the workspace to take them",
                "put them in the workspace itself",
            )),
        }
    }
}

/// Both trees are walked by handle, so no link is followed in either.
struct Placer {
    real: Tree,
    copy: Tree,
    /// The top of the real tree, whose owner gets what is new.
    top: Node,
    /// The directories that are open for writing, with the modes that they are to have.
    opened: BTreeMap<PathBuf, u32>,
}

impl Placer {
    fn open(root: &Path, copy: &Path) -> io::Result<Placer> {
        let (real, copy) = (Tree::open(root)?, Tree::open(copy)?);
        let top = real.root().own_node()?;
        let mode = copy.root().own_node()?.mode;
        copy.set_mode("".as_ref(), Kind::Directory, mode | 0o700)?;
        let opened = [(PathBuf::new(), mode)].into();
        Ok(Placer {
            real,
            copy,
            top,
            opened,
        })
    }

    fn place(&mut self, file: &PlacedFile) -> io::Result<()> {
        let mut path = PathBuf::new();
        let parts = file.path.components();
        for part in parts.filter(|part| *part != Component::CurDir) {
            self.open_directory(&path)?;
            path.push(part);
        }
        let real = self.real.node(&path)?;
        if real.is_some_and(|real| real.is_directory()) || self.opened.contains_key(&path) {
            return Err(io::Error::other("it is a directory"));
        }
        let replaced = real.filter(|real| real.kind == Kind::File);
        let mode = replaced.map_or(0o644, |real| real.safe_mode());

        // What is there may be a link, or may share its contents with the real file.
        self.copy.remove_all(&path)?;
        let (parent, name) = self.copy.locate(&path)?;
        let mut made = parent.create(name)?;
        made.write_all(&file.contents)?;
        self.set_owner(&made, replaced);
        let execute = if file.executable { 0o111 } else { 0 };
        Ok(fchmod(&made, permissions(mode | execute))?)
    }

    fn open_directory(&mut self, path: &Path) -> io::Result<()> {
        if self.opened.contains_key(path) {
            return Ok(());
        }
        let real = self.real.node(path)?;
        let mut present = real.into_iter().chain(self.copy.node(path)?);
        if let Some(other) = present.find(|node| !node.is_directory()) {
            let kind = if other.kind == Kind::Symlink {
                "link"
            } else {
                "file"
            };
            return Err(io::Error::other(format!("{} is a {kind}", path.display())));
        }
        if self.copy.node(path)?.is_none() {
            let (parent, name) = self.copy.locate(path)?;
            parent.make_directory(name)?;
            self.set_owner(&*self.copy.directory(path)?, real);
        }
        let mode = real.map_or(0o755, |real| real.mode);
        self.copy.set_mode(path, Kind::Directory, mode | 0o700)?;
        self.opened.insert(path.into(), mode);
        Ok(())
    }

    /// Root's commands act as the workspace's owner. Anyone else's act as the caller.
    fn set_owner(&self, made: impl crate::base::os::fd::AsFd, like: Option<Node>) {
        if crate::base::os::process::geteuid().is_root() {
            // Where this fails, the entry is only not writable.
            copy_owner(made, like.unwrap_or(self.top));
        }
    }

    fn close(self) -> io::Result<()> {
        let mut deepest_first = self.opened.iter().rev();
        deepest_first.try_for_each(|(path, mode)| self.copy.set_mode(path, Kind::Directory, *mode))
    }
}
