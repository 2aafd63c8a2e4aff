//! Lists what a copy must hold, and refuses a tree that is too large before anything is copied.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use stockade_policy::SandboxError;

use super::Placement;
use super::fan_out::fan_out;
use super::manifest::{MOST_LEVELS, Origin};
use crate::base::files::{Directory, Kind, Nanos, Node, now, shortage};
use crate::base::sync::{lock, unpoisoned};
use crate::drafts::layer;
use crate::view::{Entry, View};

/// For all the trees of a run together.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub entries: u64,
    pub bytes: u64,
}

impl Default for Bounds {
    fn default() -> Bounds {
        Bounds {
            entries: 500_000,
            bytes: 8 << 30,
        }
    }
}

/// One tree to copy, and where its copy is to differ from it.
pub struct Outline {
    root: PathBuf,
    layer: PathBuf,
    /// By the real path of a directory, and the name in it.
    exceptions: HashMap<PathBuf, BTreeMap<OsString, Exception>>,
    /// The host may make a file that one matches after the view was worked out.
    hidden_globs: globset::GlobSet,
}

#[derive(Clone, Copy)]
enum Exception {
    Absent,
    /// A hidden directory, which holds only the way to something that is granted.
    Way,
    Draft(Node),
    StandIn(Kind),
    Root,
}

pub struct Surveyed {
    pub root: PathBuf,
    /// Holds the upper directory that its draft's entries are in.
    pub layer: PathBuf,
    pub top: Wanted,
    pub began: Nanos,
    pub bytes: u64,
    pub unreadable: Vec<PathBuf>,
}

pub struct Wanted {
    pub origin: Origin,
    pub node: Node,
    pub children: BTreeMap<OsString, Wanted>,
}

impl Outline {
    /// `drafted` is a scan of the upper directory in `layer`.
    pub fn new(
        view: &View,
        placement: Placement,
        root: &Path,
        layer: &Path,
        drafted: &[layer::LayerEntry],
    ) -> io::Result<Outline> {
        let mut outline = Outline {
            root: root.into(),
            layer: layer.into(),
            exceptions: HashMap::new(),
            hidden_globs: layer::glob_set(&view.hidden_globs())?,
        };
        for entry in drafted {
            let exception = entry.new.map_or(Exception::Absent, Exception::Draft);
            outline.except(&root.join(&entry.path), exception);
        }
        for path in &view.hidden {
            outline.except(path, Exception::Absent);
        }
        let is_next = |path: &Path| view.entries.above(path).is_some_and(|(at, _)| at == root);
        for (path, entry) in view.entries.beneath(root).filter(|(it, _)| is_next(it)) {
            let stand_in = match (entry, placement) {
                (Entry::Copy, _) => Exception::Root,
                (_, Placement::Elsewhere) if entry.shows_host() => {
                    Exception::StandIn(Kind::Symlink)
                }
                (_, Placement::Elsewhere) => Exception::Absent,
                _ if path.is_dir() => Exception::StandIn(Kind::Directory),
                _ => Exception::StandIn(Kind::File),
            };
            outline.except(path, stand_in);
            let above = || path.ancestors().skip(1).take_while(|at| *at != root);
            for way in above().filter(|way| way.ancestors().any(|at| is_hidden(view, root, at))) {
                outline.except(way, Exception::Way);
            }
        }
        Ok(outline)
    }

    fn except(&mut self, path: &Path, exception: Exception) {
        if let (Some(directory), Some(name)) = (path.parent(), path.file_name()) {
            let in_directory = self.exceptions.entry(directory.into()).or_default();
            in_directory.insert(name.into(), exception);
        }
    }

    fn exception(&self, directory: &Path, name: &OsStr) -> Option<Exception> {
        self.exceptions.get(directory)?.get(name).copied()
    }
}

fn is_hidden(view: &View, root: &Path, path: &Path) -> bool {
    path.starts_with(root) && view.hidden.contains(path)
}

pub fn survey(outlines: &[Outline], bounds: Bounds) -> Result<Vec<Surveyed>, SandboxError> {
    let (entries, bytes) = (AtomicU64::new(0), AtomicU64::new(0));
    let one = |outline: &Outline| {
        let (root, began, before) = (&outline.root, now(), bytes.load(Relaxed));
        let surveyor = Surveyor {
            outline,
            bounds,
            entries: &entries,
            bytes: &bytes,
            unreadable: Mutex::default(),
        };
        let unreadable = |error| surveyor.cannot_read(root, &error);
        let real = Directory::open(root).map_err(unreadable)?;
        let own = root.parent().zip(root.file_name());
        let (origin, node) = match own.and_then(|(above, name)| outline.exception(above, name)) {
            Some(Exception::Draft(node)) => (Origin::Draft, node),
            _ => (Origin::Real, real.own_node().map_err(unreadable)?),
        };
        let children = surveyor.children(root, Some(&real), true, 1)?;

        Ok(Surveyed {
            root: root.clone(),
            layer: outline.layer.clone(),
            top: Wanted {
                origin,
                node,
                children,
            },
            began,
            bytes: bytes.load(Relaxed) - before,
            unreadable: unpoisoned(surveyor.unreadable.into_inner()),
        })
    };
    outlines.iter().map(one).collect()
}

struct Surveyor<'a> {
    outline: &'a Outline,
    bounds: Bounds,
    entries: &'a AtomicU64,
    bytes: &'a AtomicU64,
    unreadable: Mutex<Vec<PathBuf>>,
}

impl Surveyor<'_> {
    fn children(
        &self,
        path: &Path,
        real: Option<&Directory>,
        shows_real: bool,
        level: usize,
    ) -> Result<BTreeMap<OsString, Wanted>, SandboxError> {
        let none = BTreeMap::new();
        let exceptions = self.outline.exceptions.get(path).unwrap_or(&none);
        let listed = real.filter(|real| shows_real && !real.is_kernels());
        let names = listed.and_then(|real| self.if_readable(path, real.names()).transpose());
        let mut names = names.transpose()?.unwrap_or_default();
        let globs = &self.outline.hidden_globs;
        let is_hidden = |name: &OsString| !globs.is_empty() && globs.is_match(path.join(name));
        names.retain(|name| !exceptions.contains_key(name) && !is_hidden(name));
        let present = |(_, it): &(_, &Exception)| !matches!(it, Exception::Absent);
        names.extend(exceptions.iter().filter(present).map(|it| it.0.clone()));
        self.count(path, &names, level)?;

        let mut found = Vec::with_capacity(names.len());
        for name in names {
            let exception = exceptions.get(&name).copied();
            let real_node = || match real.map(|real| real.node(&name)) {
                Some(Err(error)) => self.if_readable(&path.join(&name), Err(error)),
                node => Ok(node.and_then(Result::ok).flatten()),
            };
            let (origin, node) = match exception {
                Some(Exception::Draft(node)) => (Origin::Draft, Some(node)),
                Some(Exception::StandIn(kind)) => {
                    (Origin::StandIn, real_node()?.map(|it| Node { kind, ..it }))
                }
                Some(Exception::Root) => (Origin::Root, real_node()?),
                _ => (Origin::Real, real_node()?),
            };
            let node = node.filter(|node| !matches!(node.kind, Kind::Fifo | Kind::Special));
            let shows_real = !matches!(exception, Some(Exception::Way));
            found.extend(node.map(|node| (name, origin, node, shows_real)));
        }
        let is_content = |origin| matches!(origin, Origin::Real | Origin::Draft);
        let files = found
            .iter()
            .filter(|it| it.2.kind == Kind::File && is_content(it.1));
        self.weigh(files.fold(0, |sum, file| file.2.size.saturating_add(sum)))?;

        let descend = |(name, origin, node, shows_real): (OsString, Origin, Node, bool)| {
            let mut children = BTreeMap::new();
            if node.is_directory() && is_content(origin) {
                let path = path.join(&name);
                let real =
                    real.and_then(|real| self.if_readable(&path, real.child(&name)).transpose());
                children =
                    self.children(&path, real.transpose()?.as_ref(), shows_real, level + 1)?;
            }
            let wanted = Wanted {
                origin,
                node,
                children,
            };
            Ok(Some((name, wanted)))
        };
        fan_out(found, |it| it.2.is_directory(), descend).map(BTreeMap::from_iter)
    }

    /// None for what has gone or is closed to this user. Any other failure would leave a gap unseen.
    fn if_readable<T>(&self, path: &Path, tried: io::Result<T>) -> Result<Option<T>, SandboxError> {
        match tried {
            Ok(value) => return Ok(Some(value)),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                lock(&self.unreadable).push(path.into());
            }
            Err(error) if super::is_gone(&error) => {}
            Err(error) => return Err(self.cannot_read(path, &error)),
        }
        Ok(None)
    }

    fn count(&self, path: &Path, names: &[OsString], level: usize) -> Result<(), SandboxError> {
        let (count, most) = (names.len() as u64, self.bounds.entries);
        if count > 0 && level > MOST_LEVELS {
            let beneath = path.strip_prefix(&self.outline.root).unwrap_or(path);
            let first = beneath.iter().next().unwrap_or_default().display();
            return Err(self.too_large(format!(
                "its depth is over {MOST_LEVELS} levels, beneath {first}"
            )));
        }
        match self.entries.fetch_add(count, Relaxed) + count > most {
            true => Err(self.too_large(format!("it has over {} entries", grouped(most)))),
            false => Ok(()),
        }
    }

    fn weigh(&self, bytes: u64) -> Result<(), SandboxError> {
        let most = self.bounds.bytes;
        match bytes > most || self.bytes.fetch_add(bytes, Relaxed) + bytes > most {
            true => Err(self.too_large(format!(
                "its size is over {} GiB ({} bytes)",
                most >> 30,
                grouped(most)
            ))),
            false => Ok(()),
        }
    }

    fn too_large(&self, subject: String) -> SandboxError {
        SandboxError::unenforceable(
            format!("copy {}", self.outline.root.display()),
            subject,
            "leave some of it out with --hide, name a smaller --workspace, or add --read-only",
        )
    }

    fn cannot_read(&self, path: &Path, error: &io::Error) -> SandboxError {
        SandboxError::setup(
            format!("copy {}", self.outline.root.display()),
            format!("{}: {error}", path.display()),
            shortage(error).unwrap_or("put that right, or leave it out with --hide"),
        )
    }
}

/// With a comma between thousands.
fn grouped(number: u64) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", grouped(thousands), number % 1000),
    }
}
