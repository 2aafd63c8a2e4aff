//! Links, git's files and those of installed packages that name a place in a tree by its absolute path.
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
    /// A path anywhere in a line, in what an installer wrote.
    Installed,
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
            (_, name) if is_installed(directory, real, name) => Syntax::Installed,
            _ => return Ok(None),
        };
        let contents = read_at_most(directory.file(name)?, SMALL_FILE)?;
        let is_program = syntax == Syntax::Installed && contents.contains(&0);
        Ok((!is_program).then_some(Pointer::File(syntax, contents)))
    }

    pub fn write(&self, directory: &Directory, name: &OsStr, mode: u32) -> io::Result<()> {
        match self {
            Pointer::Link(target) => directory.make_link(name, target),
            Pointer::File(_, contents) => directory.write_file(name, contents, mode),
        }
    }

    pub fn for_copy(&self, copies: &Copies) -> Pointer {
        self.redirected(copies, |path| match self {
            Pointer::Link(_) | Pointer::File(Syntax::Installed, _) => copies.translate(path),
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
            Pointer::File(Syntax::Installed, contents) => {
                let tops = copies.roots().flat_map(<[&Path; 2]>::from);
                let moves = Vec::from_iter(tops.filter_map(|top| Some((top, redirect(top)?))));
                Pointer::File(Syntax::Installed, with_moves(contents, &moves))
            }
            Pointer::File(syntax, contents) => {
                let lines = contents.split_inclusive(|byte| *byte == b'\n');
                let rewritten = |line| syntax.rewrite(line, redirect).unwrap_or(line.to_vec());
                Pointer::File(*syntax, lines.flat_map(rewritten).collect())
            }
        }
    }
}

/// Whether a file is one in which pip, uv, Poetry, venv or pnpm record where they put things.
fn is_installed(directory: &Directory, real: &Path, name: &[u8]) -> bool {
    // A draft may hold the mark of a virtual environment, or only a script that was added to one.
    const MARK: &str = "../pyvenv.cfg";
    let is_in_environment =
        || matches!(directory.node(MARK.as_ref()), Ok(Some(_))) || real.join(MARK).exists();
    let is_record = |end: &&str| name.ends_with(end.as_bytes());
    match real.file_name().unwrap_or_default().as_encoded_bytes() {
        _ if name == b"pyvenv.cfg" => true,
        b"site-packages" => {
            name.starts_with(b"__editable__")
                || name.starts_with(b"_editable_impl_")
                || [".pth", ".egg-link"].iter().any(is_record)
        }
        b"bin" => is_in_environment(),
        b".bin" => real.ends_with("node_modules/.bin"),
        other => other.ends_with(b".dist-info") && name == b"direct_url.json",
    }
}

/// `text`, with the second of a pair for each whole mention of the first.
fn with_moves(mut text: &[u8], moves: &[(&Path, PathBuf)]) -> Vec<u8> {
    let is_in_name =
        |byte: &u8| byte.is_ascii_alphanumeric() || b"_-.+@~".contains(byte) || *byte > 127;
    let mut moved = Vec::with_capacity(text.len());
    while let Some((first, others)) = text.split_first() {
        let may_start = *first == b'/' && !moved.last().is_some_and(is_in_name);
        let mention = |(from, to): &(&Path, PathBuf)| {
            let rest = text.strip_prefix(from.as_os_str().as_encoded_bytes())?;
            (!rest.first().is_some_and(is_in_name)).then(|| (to.clone(), rest))
        };
        // The innermost tree comes last.
        match may_start
            .then(|| moves.iter().rev().find_map(mention))
            .flatten()
        {
            Some((to, rest)) => {
                moved.extend(to.as_os_str().as_encoded_bytes());
                text = rest;
            }
            None => {
                moved.push(*first);
                text = others;
            }
        }
    }
    moved
}

impl Syntax {
    fn rewrite(self, line: &[u8], redirect: impl Fn(&Path) -> Option<PathBuf>) -> Option<Vec<u8>> {
        let (text, ending) = line.split_at(named_by_pointer(line).len());
        let value = match self {
            Syntax::Marker => named_by_marker(text)?,
            Syntax::Bare => text,
            Syntax::Installed => return None,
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
