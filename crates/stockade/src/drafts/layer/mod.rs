//! One copy-on-write root: a real tree, and an upper directory of what a command wrote over it.
//!
//! The upper directory follows overlayfs: a device stands for a deletion, and a directory marked
//! opaque replaces the real one instead of merging with it.

mod compare;
mod handover;
mod ledger;
mod marks;
#[cfg(target_os = "linux")]
mod renames;
mod revert;
mod scan;
mod settle;

use std::collections::{HashMap, HashSet};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet};
use stockade_policy::ChangeKind;

pub use handover::Handover;
pub use ledger::{Base, LEDGER, Ledger, Stamp};
pub use marks::{MIRRORING, Mark, Marks};
#[cfg(target_os = "linux")]
pub use revert::is_replaced;
pub use scan::{Depth, LONGEST_PATH};
pub use settle::Settling;

use crate::base::files::{Interruption, Nanos, Node, Tree, about, set_directory_mode};
use crate::base::fingerprint::key_of;
use crate::base::os::fs::{CWD, fgetxattr, stat};

pub const UPPER: &str = "upper";
pub const WORK: &str = "work";
pub const TREE_PREFIX: &str = "tree-";
const OPAQUE: &str = "user.overlay.opaque";

#[derive(Debug)]
pub struct Layer {
    pub root: PathBuf,
    pub real: Tree,
    pub upper: Tree,
    pub ledger: Ledger,
    /// Copies that Stockade itself put in the upper directory, as it left them.
    pub seeded: HashMap<PathBuf, Node>,
    /// While it is in use, what following the host has put there.
    pub marks: Marks,
    /// Hidden paths at which the last scan found something that the command wrote.
    pub written_hidden: Vec<PathBuf>,
    pub interruption: Interruption,
    hidden: HashSet<PathBuf>,
    hidden_globs: GlobSet,
    /// Commands are writing to it, so it is only read, and entries may vanish meanwhile.
    is_in_use: bool,
}

/// One path that the upper directory has something to say about. A list of entries is sorted, with
/// the root first and each directory before its contents.
#[derive(Clone, Debug, Default)]
pub struct LayerEntry {
    pub path: PathBuf,
    /// The position of its directory in the list.
    pub parent: usize,
    /// What is in the real tree now.
    pub old: Option<Node>,
    /// What the command sees there.
    pub new: Option<Node>,
    /// For a git index, a fingerprint of what the real one stages.
    pub staged: Option<Box<str>>,
    pub differs: bool,
    /// Nothing real shows through its directory, so its copy matters even when it is identical.
    pub covered: bool,
    /// Something beneath it differs.
    pub holds_changes: bool,
    /// The real directory holds something that the command could not see.
    pub holds_hidden: bool,
    /// Its contents could not be listed, so what changed in it is unknown.
    pub unexplored: bool,
}

impl LayerEntry {
    /// The version of the real entry.
    pub fn stamp(&self) -> Option<Stamp> {
        let stamp = Stamp::of(self.old?);
        Some(self.staged.iter().cloned().fold(stamp, Stamp::staging))
    }

    pub fn was_directory(&self) -> bool {
        self.old.is_some_and(|node| node.is_directory())
    }

    pub fn is_directory(&self) -> bool {
        self.new.is_some_and(|node| node.is_directory())
    }

    /// How it is listed. A directory that comes or goes with its contents is implied by them.
    pub fn listed_as(&self) -> Option<ChangeKind> {
        match (self.old, self.new) {
            _ if !self.differs => None,
            (Some(_), Some(_)) => Some(ChangeKind::Modified),
            _ if self.holds_changes => None,
            (None, _) => Some(ChangeKind::Added),
            (_, None) => Some(ChangeKind::Deleted),
        }
    }
}

/// The positions of the entry at a path and of all beneath it.
pub fn beneath(entries: &[LayerEntry], path: &Path) -> Range<usize> {
    let start = entries.partition_point(|entry| entry.path.as_path() < path);
    start..start + entries[start..].partition_point(|entry| entry.path.starts_with(path))
}

/// The position of the entry at a path.
pub fn position_of(entries: &[LayerEntry], path: &Path) -> Option<usize> {
    entries
        .binary_search_by(|it| it.path.as_path().cmp(path))
        .ok()
}

/// The directory, within the draft or run `base`, of a root whose changes count.
pub fn layer_directory(base: &Path, root: &Path) -> PathBuf {
    base.join(format!("{TREE_PREFIX}{}", key_of(root)))
}

impl Layer {
    /// `directory` holds the upper directory, and `hidden` lists absolute paths.
    pub fn open(
        root: &Path,
        directory: &Path,
        hidden: &[PathBuf],
        ledger: Ledger,
    ) -> io::Result<Layer> {
        Layer::open_over(open_tree(root)?, root, directory, hidden, ledger)
    }

    /// The same, over a tree that may no longer be at `root`.
    pub fn open_over(
        real: Tree,
        root: &Path,
        directory: &Path,
        hidden: &[PathBuf],
        mut ledger: Ledger,
    ) -> io::Result<Layer> {
        let upper = directory.join(UPPER);
        let found = stat(&upper).map_err(|error| about(&upper, error.into()))?;
        let mode = Node::from(found).mode;
        if mode & 0o700 != 0o700 {
            ledger.modes.insert(PathBuf::new(), mode);
            set_directory_mode(CWD, upper.as_os_str(), mode | 0o700)?;
        }
        let mut layer = Layer::over(real, root, &upper, hidden, ledger)?;
        let marks = Marks::read(directory)?;
        if !marks.is_empty() {
            layer.unfold(marks)?;
        }
        Ok(layer)
    }

    /// Opens a layer that commands are writing to.
    pub fn mounted(
        root: &Path,
        directory: &Path,
        hidden: &[PathBuf],
        ledger: Ledger,
    ) -> io::Result<Layer> {
        let mut layer = Layer::over(
            open_tree(root)?,
            root,
            &directory.join(UPPER),
            hidden,
            ledger,
        )?;
        (layer.is_in_use, layer.marks) = (true, Marks::read(directory)?);
        Ok(layer)
    }

    /// Marks the copies that Stockade made before the run.
    #[cfg(target_os = "linux")]
    pub fn mark_seeds(&mut self, seeded: &HashMap<PathBuf, Node>) -> io::Result<()> {
        let mut files = seeded.iter().filter(|(_, node)| !node.is_directory());
        files.try_for_each(|(path, it)| self.marks.set(path, Some(Mark::Copy(Stamp::of(*it)))))
    }

    /// Opens a layer that has been mounted since `began`, with its ledger settled in memory alone.
    pub fn in_use(
        root: &Path,
        directory: &Path,
        hidden: &[PathBuf],
        ledger: Ledger,
        began: Nanos,
    ) -> io::Result<Layer> {
        let mut layer = Layer::mounted(root, directory, hidden, ledger)?;
        layer.settle(Settling {
            run_began: Some(began),
            keep_times: true,
            depth: Depth::Shared,
        })?;
        Ok(layer)
    }

    fn over(
        real: Tree,
        root: &Path,
        upper: &Path,
        hidden: &[PathBuf],
        ledger: Ledger,
    ) -> io::Result<Layer> {
        let beneath = |path: &PathBuf| Some(path.strip_prefix(root).ok()?.to_owned());
        Ok(Layer {
            root: root.to_owned(),
            real,
            upper: open_tree(upper)?,
            interruption: Interruption::default(),
            ledger,
            seeded: HashMap::new(),
            marks: Marks::default(),
            written_hidden: Vec::new(),
            is_in_use: false,
            hidden: hidden.iter().filter_map(beneath).collect(),
            hidden_globs: GlobSet::empty(),
        })
    }

    /// Also passes over each real entry that one of these absolute globs matches.
    pub fn hiding(mut self, globs: &[String]) -> io::Result<Layer> {
        self.hidden_globs = glob_set(globs)?;
        Ok(self)
    }

    /// Whether the real entry is a directory with a `.git`.
    pub fn is_work_tree(&self, entry: &LayerEntry) -> bool {
        entry.was_directory() && self.real.has(&entry.path.join(".git"))
    }

    /// It asks the file systems, which may ignore case.
    pub fn either_has(&self, path: &Path) -> bool {
        self.upper.has(path) || self.real.has(path)
    }

    pub fn is_hidden(&self, path: &Path) -> bool {
        !self.hidden.is_empty() && path.ancestors().any(|path| self.hidden.contains(path))
    }

    /// The same, or a hidden glob matches it.
    pub fn hides(&self, path: &Path) -> bool {
        let matches = |at: &Path| at != "" && self.hidden_globs.is_match(self.root.join(at));
        self.is_hidden(path) || (!self.hidden_globs.is_empty() && path.ancestors().any(matches))
    }

    /// Whether the upper directory has anything in place of the real entry, or of one above it.
    pub fn shadows(&self, path: &Path) -> io::Result<bool> {
        for above in path.ancestors().filter(|above| *above != "") {
            match self.upper.node(above)? {
                Some(node) if above == path || !node.is_directory() || self.is_opaque(above)? => {
                    return Ok(true);
                }
                _ => {}
            }
        }
        Ok(false)
    }

    pub fn is_opaque(&self, directory: &Path) -> io::Result<bool> {
        is_opaque(&self.upper, directory)
    }
}

pub fn is_opaque(upper: &Tree, directory: &Path) -> io::Result<bool> {
    let (directory, mut value) = (upper.directory(directory)?, [0; 1]);
    let read = fgetxattr(&*directory, OPAQUE, &mut value[..]);
    Ok(read.is_ok() && value == *b"y")
}

/// Makes a directory opaque in one upper tree if it is in another. Only an overlay has such.
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
pub fn copy_opacity(from: &Tree, to: &Tree, directory: &Path) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    if is_opaque(from, directory)? {
        let flags = rustix::fs::XattrFlags::empty();
        rustix::fs::fsetxattr(&*to.directory(directory)?, OPAQUE, b"y", flags)?;
    }
    Ok(())
}

pub fn glob_set(globs: &[String]) -> io::Result<GlobSet> {
    let compile = |glob: &String| GlobBuilder::new(glob).literal_separator(true).build();
    // One that is malformed matched nothing but itself.
    GlobSet::new(globs.iter().filter_map(|glob| compile(glob).ok())).map_err(io::Error::other)
}

fn open_tree(root: &Path) -> io::Result<Tree> {
    Tree::open(root).map_err(|error| about(root, error))
}
