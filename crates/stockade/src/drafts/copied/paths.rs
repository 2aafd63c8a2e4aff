//! Where each copy is.
//!
//! The trees of one run lie to each other as the real ones do, so that a relative path from one to
//! another still leads there.

use std::ffi::OsString;
use std::io;
use std::path::{Component, Path, PathBuf};

use crate::base::files::CHANGE;
use crate::base::files::Directory;

/// Where a command finds its copy.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Placement {
    /// At the path where it is stored.
    #[default]
    Elsewhere,
    /// Mounted over the real tree.
    AtRealPath,
}

#[derive(Clone, Debug, Default)]
pub struct Copies {
    top: PathBuf,
    /// Each real root and its copy, outermost first.
    roots: Vec<(PathBuf, PathBuf)>,
    pub(in crate::drafts) placement: Placement,
}

impl Copies {
    pub(super) fn new(top: &Path, roots: &[PathBuf], placement: Placement) -> Copies {
        let holds_all = |above: &&Path| roots.iter().all(|root| root.starts_with(above));
        let above_first = roots.iter().take(1).flat_map(|it| it.ancestors().skip(1));
        let shared = { above_first }.find(holds_all);
        let place = |(position, root): (usize, &PathBuf)| {
            let copy = match shared.and_then(|shared| root.strip_prefix(shared).ok()) {
                Some(beneath) if beneath.file_name().is_some() => top.join(beneath),
                // They are on different drives, or one is a whole drive.
                _ => top.join(position.to_string()),
            };
            (root.clone(), copy)
        };
        Copies {
            top: top.into(),
            roots: roots.iter().enumerate().map(place).collect(),
            placement,
        }
    }

    /// Each real root, and where its copy is stored.
    pub fn roots(&self) -> impl Iterator<Item = (&Path, &Path)> {
        self.roots.iter().map(|(real, copy)| (&**real, &**copy))
    }

    /// Where the copy of a real path is stored. A path outside the trees stays as it is.
    pub fn translate(&self, path: &Path) -> PathBuf {
        // The state directory may lie within a tree.
        match path.starts_with(&self.top) {
            true => path.into(),
            false => exchange(path, self.roots()),
        }
    }

    /// The reverse.
    pub fn to_real(&self, path: &Path) -> PathBuf {
        exchange(path, self.roots().map(|(real, copy)| (copy, real)))
    }

    /// The directory that holds the copy of `root`, and its name there.
    pub(super) fn locate(&self, root: &Path) -> io::Result<(Directory, OsString)> {
        let copy = self.translate(root);
        let mut names = self.names_to(&copy);
        let name = names.pop().ok_or(io::ErrorKind::InvalidInput)?;
        let descend = |directory: Directory, name: &OsString| directory.child(name);
        let parent = names
            .iter()
            .try_fold(Directory::open(&self.top)?, descend)?;
        Ok((parent, name))
    }

    /// Makes the directories above the copies, and removes whatever else a command left in them.
    pub(super) fn clear_the_way(&self) -> io::Result<()> {
        let ways: Vec<_> = self.roots().map(|(_, it)| self.names_to(it)).collect();
        let ways: Vec<_> = ways.iter().map(Vec::as_slice).collect();
        clear(&Directory::open(&self.top)?, &ways)
    }

    fn names_to(&self, copy: &Path) -> Vec<OsString> {
        let beneath = copy.strip_prefix(&self.top).into_iter();
        let components = beneath.flat_map(Path::components);
        let names = components.filter(|it| matches!(it, Component::Normal(_)));
        names.map(|name| name.as_os_str().into()).collect()
    }
}

fn exchange<'a>(path: &Path, mut pairs: impl Iterator<Item = (&'a Path, &'a Path)>) -> PathBuf {
    let found = pairs.find_map(|(from, to)| Some((to, path.strip_prefix(from).ok()?)));
    match found {
        Some((to, rest)) if rest.as_os_str().is_empty() => to.into(),
        Some((to, rest)) => to.join(rest),
        None => path.into(),
    }
}

fn clear(directory: &Directory, ways: &[&[OsString]]) -> io::Result<()> {
    let onward = |name: &OsString| -> Vec<&[OsString]> {
        let rests = ways.iter().map(|way| way.split_first());
        let rests = rests.flatten().filter(|(first, _)| *first == name);
        rests.map(|(_, rest)| rest).collect()
    };
    for name in directory.names()? {
        if onward(&name).is_empty() {
            directory.remove_all(&name)?;
        }
    }
    for name in ways.iter().filter_map(|way| way.first()) {
        let rests = onward(name);
        if rests.iter().any(|rest| rest.is_empty()) {
            continue;
        }
        if !(directory.node(name)?).is_some_and(|node| node.is_directory()) {
            directory.remove_all(name)?;
            directory.make_directory(name)?;
        }
        directory.set_mode(name, CHANGE)?;
        clear(&directory.child(name)?, &rests)?;
    }
    Ok(())
}
