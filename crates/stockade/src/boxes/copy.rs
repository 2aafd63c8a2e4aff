//! Copying files into and out of a box. On its side no link is followed, since a command may have
//! planted any.

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::messages::Located;
use crate::base::files::{Duplicator, Kind, Node, Tree, about, read_at_most};
use crate::base::id::new_id;
use crate::base::paths::directories_above;
use crate::base::resolve::real_path_of;
use crate::drafts::glob_set;

/// More is not read into memory.
const LARGEST_READ: u64 = 1 << 30;

/// A path in a box, from a directory that its keeper has sent.
pub struct Inside {
    pub tree: Tree,
    pub located: Located,
}

impl Inside {
    fn path(&self) -> &Path {
        &self.located.path.0
    }

    pub fn read(&self) -> io::Result<Vec<u8>> {
        let bytes = read_at_most(
            self.tree.file(self.path()).map_err(no_link)?,
            LARGEST_READ + 1,
        )?;
        let too_large = || io::Error::new(ErrorKind::FileTooLarge, "it is over 1 GiB");
        (bytes.len() as u64 <= LARGEST_READ)
            .then_some(bytes)
            .ok_or_else(too_large)
    }

    /// Makes the directories above it. A file that is there keeps its mode.
    pub fn write(&self, contents: &[u8]) -> io::Result<()> {
        let owner = self.located.owner;
        for directory in directories_above(self.path()) {
            let (parent, name) = self.tree.locate(directory).map_err(no_link)?;
            if parent.node(name)?.is_none() {
                stockade_sys::as_owner(owner, || parent.make_directory(name))?;
                parent.set_mode(name, 0o755)?;
            }
        }
        let (parent, name) = self.tree.locate(self.path()).map_err(no_link)?;
        let replaced = parent.node(name)?.filter(|it| it.kind == Kind::File);
        let temporary = OsString::from(format!(".stockade-{}", new_id()));
        let written = stockade_sys::as_owner(owner, || {
            parent.write_file(
                &temporary,
                contents,
                replaced.map_or(0o644, |it| it.safe_mode()),
            )?;
            parent.move_to(&temporary, &parent, name)
        });
        written.inspect_err(|_| _ = parent.remove_all(&temporary))
    }

    /// Returns the hidden paths that it left out.
    pub fn copy_from(&self, host: &Path) -> io::Result<Vec<PathBuf>> {
        let real = real_path_of(&std::path::absolute(host)?);
        let (above, name) = split(&real)?;
        let (from, globs) = (Tree::open(above)?, glob_set(&self.located.hidden_globs)?);
        from.node(name.as_ref())?
            .ok_or_else(|| about(host, ErrorKind::NotFound.into()))?;
        let is_hidden = |path: &Path| {
            path.ancestors()
                .any(|at| self.located.hidden.iter().any(|it| it == at) || globs.is_match(at))
        };
        if is_hidden(&real) {
            return Err(about(host, io::Error::other("it is hidden from the box")));
        }
        let target = within(&self.tree, self.path(), last_name(host))?;
        let (mut duplicator, mut left_out) = (Duplicator::new(&from, &self.tree), Vec::new());
        duplicator.maker = self.located.owner;
        let copied = duplicator.all(name.as_ref(), &target, |path, _| {
            let hidden = Some(above.join(path)).filter(|it| is_hidden(it));
            hidden.map(|it| left_out.push(it)).is_none()
        });
        copied.and(duplicator.finish()).map(|()| left_out)
    }

    /// `named` is how the caller spelt the path in the box.
    pub fn copy_to(&self, host: &Path, named: &Path) -> io::Result<()> {
        self.tree.locate(self.path()).map_err(no_link)?;
        self.tree.node(self.path())?.ok_or(ErrorKind::NotFound)?;
        // A link in the last place may have come from an earlier copy, so it is replaced.
        let absolute = std::path::absolute(host)?;
        let (above, name) = match last_name(host) {
            Some(name) if !host.as_os_str().as_encoded_bytes().ends_with(b"/") => {
                (split(&absolute)?.0, name)
            }
            _ => (&*absolute, OsStr::new("")),
        };
        let to = Tree::open(&real_path_of(above)).map_err(|error| about(above, error))?;
        let target = within(
            &to,
            name.as_ref(),
            last_name(named).and(self.path().file_name()),
        )?;
        let mut duplicator = Duplicator::new(&self.tree, &to);
        let copied = duplicator.all(self.path(), &target, |_, _| true);
        copied.and(duplicator.finish())
    }
}

/// As with `cp -r`, a source goes into a directory that is there, under its own name if it has one.
fn within(tree: &Tree, target: &Path, name: Option<&OsStr>) -> io::Result<PathBuf> {
    tree.locate(target).map_err(no_link)?;
    Ok(
        match (
            tree.node(target)?.as_ref().is_some_and(Node::is_directory),
            name,
        ) {
            (true, Some(name)) => target.join(name),
            _ => target.into(),
        },
    )
}

/// None for a path that ends in `.` or `..`, which stands for a directory's contents.
fn last_name(path: &Path) -> Option<&OsStr> {
    let bytes = path.as_os_str().as_encoded_bytes();
    path.file_name()
        .filter(|_| !bytes.ends_with(b"/.") && !bytes.ends_with(b"/./"))
}

fn split(path: &Path) -> io::Result<(&Path, &OsStr)> {
    let parts = path.parent().zip(path.file_name());
    parts.ok_or_else(|| io::Error::other("the root directory cannot be copied"))
}

fn no_link(error: io::Error) -> io::Error {
    match error.kind() {
        ErrorKind::NotADirectory => io::Error::new(
            error.kind(),
            "a file or a link is in a directory's place, and no link in a box is followed",
        ),
        _ => error,
    }
}
