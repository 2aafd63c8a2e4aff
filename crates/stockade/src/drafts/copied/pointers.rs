//! Links and git files that name a place in a tree by its absolute path.
//!
//! Left as they are in a copy at another path, they would lead a command to the real tree.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use super::{Copies, Placement};
use crate::base::files::{Directory, Kind, Node, SMALL_FILE, read_at_most};
use crate::base::git::{config, named_by_marker, named_by_pointer};
use crate::base::os::from_bytes;
use crate::base::resolve::real_path_of;

/// The target of a link, or the contents of a file.
#[derive(Clone, PartialEq)]
pub enum Pointer {
    Link(PathBuf),
    File(Syntax, Vec<u8>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    /// `gitdir: PATH`, in a work tree's `.git`.
    Marker,
    /// A path alone, in a git directory's record of a work tree or of where it borrows objects.
    Bare,
    /// `worktree = PATH`, or the `url` of a remote or submodule, among other settings.
    Setting,
}

impl Pointer {
    /// None unless the entry could be one. `real` is the real path of its directory.
    pub fn read(
        directory: &Directory,
        real: &Path,
        name: &OsStr,
        node: Node,
    ) -> io::Result<Option<Pointer>> {
        let in_git = || {
            let is_git = |part: &OsStr| part.as_encoded_bytes().ends_with(b".git");
            real.iter().any(is_git) || real.parent().is_some_and(|it| it.ends_with("worktrees"))
        };
        let syntax = match (node.kind, name.as_encoded_bytes()) {
            (Kind::Symlink, _) => return Ok(Some(Pointer::Link(directory.link_target(name)?))),
            _ if node.kind != Kind::File || node.size > SMALL_FILE => return Ok(None),
            (_, b".git") => Syntax::Marker,
            (_, b"gitdir" | b"commondir" | b"alternates") if in_git() => Syntax::Bare,
            (_, b"config" | b"config.worktree") if in_git() => Syntax::Setting,
            _ => return Ok(None),
        };
        let contents = read_at_most(directory.file(name)?, SMALL_FILE)?;
        Ok(Some(Pointer::File(syntax, contents)))
    }

    pub fn write(&self, directory: &Directory, name: &OsStr, mode: u32) -> io::Result<()> {
        match self {
            Pointer::Link(target) => directory.make_link(name, target),
            Pointer::File(_, contents) => directory.write_file(name, contents, mode),
        }
    }

    pub fn for_copy(&self, copies: &Copies) -> Pointer {
        self.redirected(copies, |path| match self {
            Pointer::Link(_) => copies.translate(path),
            // Git may know the tree by a path that goes through a link.
            Pointer::File(..) => {
                match (real_path_of(path), copies.translate(&real_path_of(path))) {
                    (real, copy) if real == copy => path.into(),
                    (_, copy) => copy,
                }
            }
        })
    }

    pub fn for_real_tree(&self, copies: &Copies) -> Pointer {
        self.redirected(copies, |path| copies.to_real(path))
    }

    fn redirected(&self, copies: &Copies, redirect: impl Fn(&Path) -> PathBuf) -> Pointer {
        let redirect = |path: &Path| {
            let moves = copies.placement == Placement::Elsewhere && path.is_absolute();
            moves.then(|| redirect(path)).filter(|new| new != path)
        };
        match self {
            Pointer::Link(target) => Pointer::Link(redirect(target).unwrap_or(target.clone())),
            Pointer::File(syntax, contents) => {
                let lines = contents.split_inclusive(|byte| *byte == b'\n');
                let rewritten = |line| syntax.rewrite(line, redirect).unwrap_or(line.to_vec());
                Pointer::File(*syntax, lines.flat_map(rewritten).collect())
            }
        }
    }
}

impl Syntax {
    fn rewrite(self, line: &[u8], redirect: impl Fn(&Path) -> Option<PathBuf>) -> Option<Vec<u8>> {
        let (text, ending) = line.split_at(named_by_pointer(line).len());
        let value = match self {
            Syntax::Marker => named_by_marker(text)?,
            Syntax::Bare => text,
            Syntax::Setting => {
                let after = |key: &&str| text.trim_ascii_start().strip_prefix(key.as_bytes());
                let rest = ["worktree", "url", "pushurl"].iter().find_map(after)?;
                let rest = rest.trim_ascii_start().strip_prefix(b"=")?;
                rest.trim_ascii_start()
            }
        };
        let path = match self {
            Syntax::Setting => config::parse_value(value)?,
            _ => value.to_vec(),
        };
        let new = redirect(Path::new(&from_bytes(&path)))?;
        let new = new.as_os_str().as_encoded_bytes();
        let new = match self {
            Syntax::Setting => config::render_value(new),
            _ => new.to_vec(),
        };
        Some([&text[..text.len() - value.len()], &new, ending].concat())
    }
}
