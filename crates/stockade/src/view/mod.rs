//! What a command sees: the default view and the grant, as one table of real paths.

mod accounts;
mod agent_home;
mod concealed;
mod configuration;
#[cfg(target_os = "linux")]
mod devices;
mod differences;
mod git;
mod glob;
#[cfg(target_os = "linux")]
mod gpu;
mod grants;
mod guards;
mod hide;
mod located;
mod moved;
mod network;
mod own;
mod placed;
mod proxied;
mod rebase;
mod root;
pub(crate) mod sensitive;
#[cfg_attr(windows, path = "system_windows.rs")]
mod system;
mod toolchains;
mod tools;
#[cfg(unix)]
mod written;
#[cfg(any(target_os = "macos", all(unix, test)))]
mod xcode;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::path::{Component, Path, PathBuf};

use stockade_policy::{GrantSet, SandboxError};

use crate::base::places::Places;
use crate::base::resolve::{MAX_LINKS, Resolved};
pub use agent_home::agent_directory;
#[cfg(target_os = "linux")]
pub(crate) use configuration::Registry;
pub use configuration::is_credential;
#[cfg(target_os = "linux")]
pub(crate) use devices::USUAL_DEVICES;
pub use git::find_workspace;
#[cfg(target_os = "linux")]
pub(crate) use moved::lexical;
#[cfg(target_os = "linux")]
pub(crate) use proxied::{JAVA_OPTIONS, Proxied};
pub(crate) use rebase::with_workspace;
#[cfg(target_os = "linux")]
pub(crate) use root::Root;
pub(crate) use system::is_system;
#[cfg(target_os = "linux")]
pub(crate) use toolchains::selectors::is_version_variable;

/// What is at one path, and beneath it up to the next entry.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Entry {
    /// The host's public programs and configuration, read-only.
    System,
    /// Read-only, with the caller's own rights to read.
    Read,
    /// Writable in place.
    Write,
    /// Writable on a copy whose changes are counted.
    Copy,
    /// Writable on a copy that is never applied.
    Toolchain,
    /// A socket of the host's that may be connected to.
    Socket,
    /// An empty directory of the run's own, with this mode.
    Private(u32),
    /// A file made for the run.
    File(Vec<u8>),
    /// The same, for a large one that has been made at this path of the host's.
    Alias(PathBuf),
    /// A symbolic link to this target.
    Link(PathBuf),
}

impl Entry {
    /// Whether the host's files show through it.
    pub fn shows_host(&self) -> bool {
        !matches!(
            self,
            Entry::Private(_) | Entry::File(_) | Entry::Alias(_) | Entry::Link(_)
        )
    }
}

/// A table in which the most specific path wins. No key passes through a link.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Table<T>(pub BTreeMap<PathBuf, T>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Table(BTreeMap::new())
    }
}

impl<T> Table<T> {
    /// The entry that decides `path`.
    pub fn covering(&self, path: &Path) -> Option<(&Path, &T)> {
        let found = path.ancestors().find_map(|at| self.0.get_key_value(at));
        found.map(|(path, entry)| (path.as_path(), entry))
    }

    pub fn at(&self, path: &Path) -> Option<&T> {
        self.0.get(path)
    }

    /// The entry that an entry at `path` lies beneath.
    pub fn above(&self, path: &Path) -> Option<(&Path, &T)> {
        self.covering(path.parent()?)
    }

    /// The entries strictly beneath `path`.
    pub fn beneath<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = (&'a Path, &'a T)> {
        let after = (self.0).range::<Path, _>((Bound::Excluded(path), Bound::Unbounded));
        let after = after.map(|(path, entry)| (path.as_path(), entry));
        after.take_while(move |(other, _)| other.starts_with(path))
    }

    /// Every entry, ancestors first.
    pub fn iter(&self) -> impl Iterator<Item = (&Path, &T)> {
        self.0.iter().map(|(path, entry)| (path.as_path(), entry))
    }

    pub fn set(&mut self, path: impl Into<PathBuf>, entry: T) {
        self.0.insert(path.into(), entry);
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct View {
    pub entries: Table<Entry>,
    /// Paths that an entry would show but must not. None is itself an entry.
    pub hidden: BTreeSet<PathBuf>,
    pub workspace: Option<PathBuf>,
    /// The real path of the home directory.
    pub home: PathBuf,
    /// Variables that locate something in this view.
    pub variables: Vec<&'static str>,
    pub is_hermetic: bool,
    pub proxied: Option<proxied::Proxied>,
    /// What is there where no entry is, in place of nothing.
    pub root: Option<root::Root>,
    /// Where the workspace and the entries in it appear, if not at their real paths.
    pub workspace_at: Option<PathBuf>,
    /// Read-only paths of the host's, by the places at which they appear.
    pub mounts: Table<PathBuf>,
    /// The character devices that were granted.
    pub devices: BTreeSet<PathBuf>,
    /// Directories to add to the lists in these variables.
    pub searched: Vec<(&'static str, PathBuf)>,
    pub listings: sensitive::Listings,
    agent_home: Option<PathBuf>,
    /// The real paths of the declared tools, and the directories in which they are found.
    declared: Vec<PathBuf>,
    tool_directories: Vec<PathBuf>,
    /// The entries that were asked for by name, which no default replaces.
    granted: BTreeSet<PathBuf>,
    /// Those of them that were named through a link.
    linked_grants: Vec<Resolved>,
    /// The workspace's git directory, if that is outside it.
    git_directory: Option<PathBuf>,
    /// The real paths that `--hide` names and Stockade's own, whether or not an entry shows them.
    withheld: BTreeSet<PathBuf>,
    /// What is hidden, as it was named.
    concealed: Vec<concealed::Concealed>,
    /// Links on the way to an entry, by which the command may know it.
    links: Vec<(PathBuf, PathBuf)>,
    settings: configuration::Settings,
    differences: Vec<differences::Difference>,
}

impl View {
    /// As `stockade ps` lists it, and as `stockade allow` looks for it.
    #[cfg(target_os = "linux")]
    pub fn workspace_text(&self) -> String {
        (self.workspace.as_ref()).map_or_else(String::new, |it| it.display().to_string())
    }

    /// The view for `grant`. `own_files` are read-only paths that Stockade itself needs inside.
    /// A `bare` view has no toolchains and no identity files.
    pub fn new(
        grant: &GrantSet,
        places: &Places,
        own_files: &[PathBuf],
        bare: bool,
    ) -> Result<View, SandboxError> {
        // Each stage yields to those before it, and hiding has the last word.
        let mut view = View {
            is_hermetic: grant.hermetic,
            ..View::default()
        };
        let tools = view.add_grants(grant, places)?;
        (grant.sockets.iter()).try_for_each(|path| view.add_socket(path))?;
        let named = view.find_hidden(&grant.hide, places)?;
        if grant.has_other_root() {
            view.add_root(grant, places)?;
        } else {
            view.add_system();
            view.add_home(places);
        }
        #[cfg(target_os = "linux")]
        view.add_devices(grant)?;
        let mut secrets = Vec::new();
        if !bare && !grant.hermetic && view.root.is_none() {
            secrets = view.add_toolchains();
            view.add_settings();
            view.pin_pnpm_store();
            view.add_accounts();
        }
        view.add_tools(tools);
        view.hide(&named, secrets)?;
        for path in own_files {
            view.entries.set(path, Entry::Read);
        }
        (grant.agent_home.iter()).try_for_each(|name| view.add_agent_home(name))?;
        view.add_links();
        view.admit_files(grant)?;
        view.add_moves(grant, places)?;
        Ok(view)
    }

    /// Whether the host's file at this real path can be seen.
    pub fn shows(&self, path: &Path) -> bool {
        self.entries.covering(path).is_some_and(|(root, entry)| {
            let mut between = path.ancestors().take_while(|at| *at != root);
            entry.shows_host() && !between.any(|at| self.hidden.contains(at))
        })
    }

    /// Resolves a path from `start` as the command would, through only the links that it can see.
    pub fn follow(&self, start: &Path, path: &Path) -> Option<PathBuf> {
        self.follow_within(start.into(), path, &mut { MAX_LINKS })
    }

    fn follow_within(&self, mut at: PathBuf, path: &Path, links: &mut usize) -> Option<PathBuf> {
        for component in path.components() {
            match component {
                Component::CurDir => continue,
                Component::ParentDir => drop(at.pop()),
                other => at.push(other),
            }
            let target = match self.entries.at(&at) {
                Some(Entry::Link(target)) => Some(target.clone()),
                _ => self.shows(&at).then(|| at.read_link().ok()).flatten(),
            };
            if let Some(target) = target {
                *links = links.checked_sub(1)?;
                at = self.follow_within(at.parent()?.into(), &target, links)?;
            }
        }
        Some(at)
    }

    /// The paths that have this entry, ancestors first.
    pub fn paths_with(&self, wanted: Entry) -> impl Iterator<Item = &Path> {
        (self.entries.iter()).filter_map(move |(path, entry)| (*entry == wanted).then_some(path))
    }

    /// The real paths that are hidden by name, whether or not an entry would show them.
    #[cfg(target_os = "linux")]
    pub fn all_hidden(&self) -> impl Iterator<Item = &Path> {
        self.hidden.union(&self.withheld).map(PathBuf::as_path)
    }

    pub fn in_workspace(&self, path: &Path) -> bool {
        self.workspace.iter().any(|tree| path.starts_with(tree))
    }

    /// Whether the entry at `path` was asked for by name.
    pub fn is_granted(&self, path: &Path) -> bool {
        self.granted.contains(path)
    }

    /// Whether the workspace is written in place.
    pub fn writes_in_place(&self) -> bool {
        let workspace = self.workspace.as_deref();
        workspace.and_then(|path| self.entries.at(path)) == Some(&Entry::Write)
    }

    /// The grant that decides `path`, if one does.
    fn grant_over(&self, path: &Path) -> Option<&Entry> {
        let granted = path.ancestors().find(|at| self.granted.contains(*at));
        self.entries.at(granted?)
    }

    /// Adds a part of the default view, unless a grant covers it.
    fn add_default(&mut self, path: impl AsRef<Path>, entry: Entry) {
        if self.grant_over(path.as_ref()).is_none() {
            self.entries.set(path.as_ref(), entry);
        }
    }

    fn add_links(&mut self) {
        for (path, target) in std::mem::take(&mut self.links) {
            let covering = self.entries.covering(&path);
            let vacant = covering.is_none_or(|(at, entry)| at != path && !entry.shows_host());
            if vacant && self.entries.beneath(&path).next().is_none() {
                self.entries.set(path, Entry::Link(target));
            }
        }
    }
}
