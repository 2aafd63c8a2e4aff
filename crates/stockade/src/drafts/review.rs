//! A draft's changes as they stand now, classified and narrowed to the paths asked for. Both
//! `diff` and `apply` start here, so that they cannot disagree.

use std::io;
use std::path::{Component, Path, PathBuf};

use stockade_policy::SandboxError;

use super::classify::{Class, Repository, classify, judge};
use super::git::Sides;
use super::layer::{Depth, Layer, LayerEntry, beneath, position_of};
use super::store::StoredDraft;
use super::summary::shown_path;
use crate::base::files::Tree;
use crate::base::resolve::real_path_of;
use crate::base::text::some_paths;

/// Each of a root's two trees keeps its top and its last directory open.
const DESCRIPTORS_A_ROOT: usize = 4;
const SPARE_DESCRIPTORS: usize = 16;

#[derive(Debug)]
pub struct Review {
    pub draft: StoredDraft,
    pub parts: Vec<Part>,
    pub repositories: Vec<Repository>,
    /// Paths that were asked for and hold no change.
    pub unmatched: Vec<PathBuf>,
}

/// One root's entries. The lists run in step.
#[derive(Debug)]
pub struct Part {
    pub layer: Layer,
    pub entries: Vec<LayerEntry>,
    pub classes: Vec<Class>,
    pub choices: Vec<Choice>,
    workspace: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Choice {
    Unchosen,
    /// It lies within what was asked for.
    Within,
    /// A path that is itself ignored or in a git directory singled it out.
    Named,
    /// A path that is itself sensitive did.
    Demanded,
}

impl Review {
    /// `paths` are absolute or relative to the workspace. With none, everything is chosen.
    pub fn of(draft: StoredDraft, paths: &[PathBuf]) -> Result<Review, SandboxError> {
        require_descriptors(&draft).map_err(|error| draft.unreadable(&error))?;
        let unnamed = match paths {
            [] => Choice::Within,
            _ => Choice::Unchosen,
        };
        let read = |root: &PathBuf| Part::read(&draft, root, unnamed);
        let parts = draft
            .catch_up()
            .and_then(|_| draft.record.roots.iter().map(read).collect());
        draft.visit.iter().for_each(|visit| visit.release());
        let mut parts: Vec<Part> = parts.map_err(|error| draft.unreadable(&error))?;
        let roots = parts.iter_mut();
        let roots = roots.map(|part| (&part.layer, &part.entries[..], &mut part.classes[..]));
        let repositories = judge(&draft.record.workspace, &mut roots.collect::<Vec<_>>());
        let mut unmatched = Vec::new();
        for path in paths {
            let absolute = locate(&draft, path)?;
            let matches = parts.iter_mut().map(|part| part.choose(&absolute));
            if matches.sum::<usize>() == 0 {
                unmatched.push(shown_path(&draft.record.workspace, &absolute));
            }
        }
        Ok(Review {
            draft,
            parts,
            repositories,
            unmatched,
        })
    }

    /// The sensitive files that a repository's new state stages or commits, as they are shown.
    pub fn recorded(&self, repository: &Repository) -> Vec<PathBuf> {
        repository
            .recorded
            .iter()
            .map(|it| self.shown(it))
            .collect()
    }

    /// Refuses to `action` if a path that was asked for holds no change.
    pub fn expect_matched(&self, action: &str) -> Result<(), SandboxError> {
        if self.unmatched.is_empty() {
            return Ok(());
        }
        Err(SandboxError::invalid_args(
            action,
            format!("it changes nothing at {}", some_paths(&self.unmatched)),
            format!(
                "name a path that `stockade diff {} --stat` lists",
                self.draft.name
            ),
        ))
    }

    /// An absolute path as it is shown.
    pub fn shown(&self, path: &Path) -> PathBuf {
        shown_path(&self.draft.record.workspace, path)
    }

    pub fn sides(&self) -> Sides<'_> {
        Sides::of((self.parts.iter()).map(|part| (&part.layer, &part.entries[..])))
    }
}

/// A file that cannot be opened counts as changed, or as holding no rules. A shortage of
/// descriptors would so give a wrong answer, where this gives an error.
fn require_descriptors(draft: &StoredDraft) -> io::Result<()> {
    let needed = SPARE_DESCRIPTORS + DESCRIPTORS_A_ROOT * draft.record.roots.len();
    let opened = (0..needed).map(|_| Tree::open(&draft.directory));
    opened.collect::<io::Result<Vec<_>>>().map(drop)
}

impl Part {
    fn read(draft: &StoredDraft, root: &Path, choice: Choice) -> io::Result<Part> {
        let mut layer = draft.layer(root)?;
        let entries = layer.scan(Depth::Everything)?;
        let workspace = draft.record.workspace.clone();
        Ok(Part {
            classes: classify(&workspace, &layer, &entries),
            choices: vec![choice; entries.len()],
            layer,
            entries,
            workspace,
        })
    }

    pub fn shown(&self, position: usize) -> PathBuf {
        let path = self.layer.root.join(&self.entries[position].path);
        shown_path(&self.workspace, &path)
    }

    /// Whether an entry is in an ignored directory that is not itself sensitive, as a package's
    /// editor settings are in `node_modules`. Those are too many to list until they are asked for.
    pub fn is_buried(&self, position: usize) -> bool {
        self.classes[position]
            .ignored_from
            .is_some_and(|top| !self.classes[top].sensitive)
    }

    /// Chooses what is at or beneath a path, and returns how many changes that is.
    fn choose(&mut self, absolute: &Path) -> usize {
        let path = within(&self.layer.root, absolute);
        let Some((path, start)) = path.and_then(|it| Some((it, position_of(&self.entries, it)?)))
        else {
            return 0;
        };
        let choice = match self.classes[start] {
            class if class.sensitive => Choice::Demanded,
            class if class.ignored_from.or(class.git_directory).is_some() => Choice::Named,
            _ => Choice::Within,
        };
        let range = beneath(&self.entries, path);
        let mut changes = 0;
        for (entry, chosen) in self.entries[range].iter().zip(&mut self.choices[start..]) {
            *chosen = choice.max(*chosen);
            changes += usize::from(entry.differs);
        }
        changes
    }
}

/// The part of the tree at `root` that an absolute path names, if it names any.
pub fn within<'a>(root: &Path, absolute: &'a Path) -> Option<&'a Path> {
    let all = root.starts_with(absolute).then_some(Path::new(""));
    absolute.strip_prefix(root).ok().or(all)
}

/// Links are resolved only on the way to the workspace: within it, the draft may disagree on them.
pub fn locate(draft: &StoredDraft, path: &Path) -> Result<PathBuf, SandboxError> {
    let workspace = &draft.record.workspace;
    let mut roots = draft.record.roots.iter().chain([workspace]);
    let mut absolute = PathBuf::new();
    for component in workspace.join(path).components() {
        match component {
            Component::ParentDir => _ = absolute.pop(),
            name => absolute.push(name),
        }
        if path.is_absolute() && !roots.clone().any(|root| absolute.starts_with(root)) {
            absolute = real_path_of(&absolute);
        }
    }
    match roots.any(|root| absolute.starts_with(root)) {
        true => Ok(absolute),
        false => Err(SandboxError::invalid_args(
            format!("look for changes at {}", absolute.display()),
            format!("it is outside the workspace {}", workspace.display()),
            "name a path inside it",
        )),
    }
}
