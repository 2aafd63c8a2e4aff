//! The directories that one run writes to, from before it starts until its changes are counted.

mod copies;
mod count;
pub mod cut_off;
pub mod disk;
mod fetch;
mod finish;
#[cfg(target_os = "linux")]
mod following;
#[cfg(target_os = "linux")]
mod holds;
mod in_use;
#[cfg(target_os = "linux")]
pub mod live;
mod named;
mod origin;
#[cfg(target_os = "linux")]
mod overlaid;
mod place;
mod postpone;
#[cfg(target_os = "linux")]
mod seed;
pub mod shared;
#[cfg(target_os = "linux")]
mod unmapped;
#[cfg(target_os = "linux")]
mod waiting;

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use stockade_policy::{Keep, PlacedFile, SandboxError};

use super::apply::recover;
use super::layer::{UPPER, WORK, layer_directory};
use super::store::{DraftStore, FORMAT, Holds, Record, RunDirectory, StoredDraft, sweep};
use crate::base::files::{
    Directory, Interruption, Nanos, Node, failed, make_directory, now, permissions, remove_all,
    set_modified,
};
use crate::base::os::fs::{fchmod, stat};
use crate::base::places::Places;
use crate::request::Cancellation;
use disk::Reserve;

#[derive(Clone, Debug, Default)]
pub struct StagingRequest {
    /// A canonical path.
    pub workspace: Option<PathBuf>,
    pub keep: Keep,
    pub from: Option<String>,
    /// The key of the other root that it runs on.
    pub root: Option<PathBuf>,
    pub command: Vec<String>,
    /// Absolute paths that the command cannot see.
    pub hidden: Vec<PathBuf>,
    pub hidden_globs: Vec<String>,
    /// Whether the command writes straight to the real workspace.
    pub in_place: bool,
    /// Whether it writes to a copy of it.
    pub has_copy: bool,
    pub files: Vec<PlacedFile>,
    pub cancellation: Option<Cancellation>,
}

pub struct Staging {
    places: Places,
    run: RunDirectory,
    swept: Vec<String>,
    reserve: Reserve,
    record: Record,
    copied: Mutex<Option<copies::Copied>>,
    store: Option<DraftStore>,
    destination: Destination,
    origin: Option<origin::Origin>,
    interruption: Interruption,
    trees: Vec<TreeLayer>,
    caches: Vec<PathBuf>,
    #[cfg(target_os = "linux")]
    renewals: Vec<unmapped::Renewal>,
    pub notes: Vec<String>,
    /// What the host changed before this, a box has followed. It is no conflict.
    followed_until: Option<Nanos>,
    /// The files that have yet to be put in the copy of the workspace.
    unplaced: Vec<PlacedFile>,
}

enum Destination {
    Nowhere,
    Unnamed(DraftStore),
    Named {
        draft: Box<StoredDraft>,
        is_new: bool,
    },
}

struct TreeLayer {
    root: PathBuf,
    /// The real tree, wherever it is moved to.
    real: Directory,
    /// What was in the upper directory before the command began, its top included.
    seeded: HashMap<PathBuf, Node>,
}

impl Staging {
    pub fn begin(places: &Places, request: &StagingRequest) -> Result<Staging, SandboxError> {
        let store = (request.workspace.as_ref()).map(|it| DraftStore::of(&places.state, it));
        if let (Keep::Named(name), true) = (&request.keep, store.is_none() || request.in_place) {
            return Err(SandboxError::invalid_args(
                format!("keep draft {name}"),
                "this run has no copy of a workspace to write to",
                "drop --draft, or the --write that covers the workspace",
            ));
        }
        places.ensure_state()?;
        let swept = sweep(&places.state);
        let recovered = store.as_ref().map(recover).transpose()?.flatten();
        let notes = recovered.iter().map(ToString::to_string).collect();
        let origin = origin::Origin::open(store.as_ref(), request)?;
        let run =
            RunDirectory::create(&places.state).map_err(|error| places.unusable_state(&error))?;
        let began = now();
        let record = Record {
            version: FORMAT,
            named: matches!(request.keep, Keep::Named(_)),
            workspace: request.workspace.clone().unwrap_or_default(),
            roots: Vec::new(),
            hidden: request.hidden.clone(),
            hidden_globs: request.hidden_globs.clone(),
            command: request.command.clone(),
            began,
            finished: began,
            holds: Holds::Edits,
            cut_off: false,
        };
        let mut staging = Staging {
            places: places.clone(),
            reserve: Reserve::on(&run),
            copied: Mutex::default(),
            store: store.clone(),
            destination: Destination::Nowhere,
            origin,
            interruption: Interruption::default(),
            trees: Vec::new(),
            caches: Vec::new(),
            #[cfg(target_os = "linux")]
            renewals: Vec::new(),
            unplaced: request.files.clone(),
            run,
            swept,
            record,
            notes,
            followed_until: None,
        };
        if !request.files.is_empty() {
            staging.heed(request.cancellation.as_ref());
        }
        match (&request.keep, store) {
            (Keep::Unnamed, Some(store)) => staging.destination = Destination::Unnamed(store),
            (Keep::Named(name), Some(store)) => staging.start_from(&store, name)?,
            _ => {}
        }
        let start = staging
            .origin
            .as_ref()
            .map(|it| &it.draft)
            .or(staging.named_draft());
        let note = start.and_then(|it| named::note_on_roots(it, request.root.as_deref()));
        staging.notes.extend(note);
        Ok(staging)
    }

    fn start_from(&mut self, store: &DraftStore, name: &str) -> Result<(), SandboxError> {
        let (mut draft, is_new) = named::hold_or_create(store, name, &self.run, &self.record)?;
        self.notes.extend(named::resume(&mut draft, &self.record)?);
        self.destination = Destination::Named {
            draft: Box::new(draft),
            is_new,
        };
        Ok(())
    }

    /// Lower-case letters and digits, unique among runs.
    pub fn id(&self) -> &str {
        &self.run.id
    }

    /// `seed` puts copies in the new layer, and says which. With `may_stack`, a draft that the run
    /// starts from can be mounted beneath the layer, and need not be copied into it.
    fn add_tree(
        &mut self,
        root: &Path,
        may_stack: bool,
        seed: impl FnOnce(&mut Staging, &Path) -> io::Result<HashMap<PathBuf, Node>>,
    ) -> Result<PathBuf, SandboxError> {
        let real = Directory::open(root).map_err(|error| {
            let recovery = "check that it is a directory that you can read";
            failed(format!("open {}", root.display()), &error, recovery)
        })?;
        let directory = self.layer_of(root);
        let prepared = prepare(&directory, root).and_then(|top| {
            if let Destination::Named { draft, .. } = &mut self.destination {
                named::add_root(draft, root)?;
            }
            self.take_from_origin(root, may_stack)?;
            let mut seeded = seed(self, &directory)?;
            seeded.extend(top.map(|top| (PathBuf::new(), top)));
            Ok(seeded)
        });
        let seeded = prepared.map_err(|error| self.places.unusable_state(&error))?;
        self.place_files(root, &directory.join(UPPER))?;
        self.trees.push(TreeLayer {
            root: root.to_owned(),
            real,
            seeded,
        });
        Ok(directory)
    }

    /// Leaves the record with which a later command can make a draft of this run's directory.
    pub fn provide_for_a_kill(&mut self) -> Result<(), SandboxError> {
        // A dry run and a sandbox that waits for its command have nothing to lose.
        let has_command = self.record.command.iter().any(|word| !word.is_empty());
        let is_unnamed = matches!(self.destination, Destination::Unnamed(_));
        if !has_command || !is_unnamed || self.trees.is_empty() {
            return Ok(());
        }
        let record = Record {
            cut_off: true,
            ..self.record_of_every_root()
        };
        (self.run.write_record(&record)).map_err(|error| self.places.unusable_state(&error))
    }

    fn record_of_every_root(&self) -> Record {
        Record {
            roots: self.trees.iter().map(|tree| tree.root.clone()).collect(),
            ..self.record.clone()
        }
    }

    /// Names the process that ends after all of the run's others, for whoever clears up after a kill.
    #[cfg(target_os = "linux")]
    pub fn watched_by(&self, monitor: u32) {
        self.run.name_monitor(monitor);
    }

    /// Lets a cancellation put off the counting and clearing of the changes, if that takes long.
    pub fn heed(&mut self, cancellation: Option<&Cancellation>) {
        let by = |it: Cancellation| Interruption::by(move || it.is_cancelled());
        self.interruption = cancellation.cloned().map(by).unwrap_or_default();
        self.run.interruption = self.interruption.clone();
    }

    /// The home directory that a named draft keeps from run to run.
    pub fn kept_home(&self) -> Result<Option<PathBuf>, SandboxError> {
        let Some(draft) = self.named_draft() else {
            return Ok(None);
        };
        let home = draft.directory.join("home");
        make_directory(&home).map_err(|error| self.places.unusable_state(&error))?;
        Ok(Some(home))
    }

    pub fn keep_no_unnamed_draft(&mut self) {
        if let Destination::Unnamed(_) = self.destination {
            self.destination = Destination::Nowhere;
            self.run.remove_record();
        }
    }

    /// Where in the state directory the command's writes go.
    pub fn written_directories(&self) -> Vec<PathBuf> {
        let of_tree = |root| {
            self.copy_of(root)
                .unwrap_or(self.layer_of(root).join(UPPER))
        };
        let trees = self.trees.iter().map(|tree| of_tree(&tree.root));
        let caches = self.caches.iter().map(|cache| cache.join(UPPER));
        let home = self.named_draft().map(|it| it.directory.join("home"));
        trees.chain(caches).chain(home).collect()
    }

    pub fn disk_is_filling(&self) -> bool {
        self.reserve.is_breached(&self.run)
    }

    fn named_draft(&self) -> Option<&StoredDraft> {
        match &self.destination {
            Destination::Named { draft, .. } => Some(draft),
            _ => None,
        }
    }

    /// Since when a change of the host's may have crossed one of a command's.
    fn at_risk_since(&self) -> Nanos {
        self.followed_until.unwrap_or(self.record.began)
    }

    fn is_kept(&self) -> bool {
        !matches!(self.destination, Destination::Nowhere)
    }

    /// The directory that holds the layers.
    fn base(&self) -> &Path {
        self.named_draft()
            .map_or(&self.run.path, |it| &it.directory)
    }

    fn layer_of(&self, root: &Path) -> PathBuf {
        layer_directory(self.base(), root)
    }
}

/// Makes a layer's directories ready to mount, and returns the upper one if it is new.
fn prepare(directory: &Path, root: &Path) -> io::Result<Option<Node>> {
    let (upper, work) = (directory.join(UPPER), directory.join(WORK));
    if !make_directory(directory)? {
        // A volatile mount leaves a mark there that forbids the next mount.
        remove_all(&work)?;
    }
    make_directory(&work)?;
    if !make_directory(&upper)? {
        return Ok(None);
    }
    let (real, upper) = (Node::from(stat(root)?), Directory::open(&upper)?);
    fchmod(&upper, permissions(real.mode))?;
    set_modified(&upper, real.modified)?;
    upper.own_node().map(Some)
}

#[cfg(test)]
mod tests;
