//! A run's staging, as a backend may use it.

#[cfg(target_os = "linux")]
use std::path::{Path, PathBuf};

#[cfg(target_os = "linux")]
use stockade_policy::SandboxError;

use crate::backends::contract::{Request, Storage};
use crate::base::places::Places;
use crate::drafts::{Attachment, Staging, StagingRequest};
use crate::request::Command;
#[cfg(target_os = "linux")]
use crate::view::Root;
use crate::view::{Entry, View};

pub(super) fn staging_request(request: &Request<'_>, view: &View) -> StagingRequest {
    StagingRequest {
        workspace: view.workspace.clone(),
        keep: request.grant.keep.clone(),
        root: view.root.as_ref().map(|it| it.key.clone()),
        from: request.grant.from.clone(),
        command: request.command.map(Command::words).unwrap_or_default(),
        hidden: view.hidden.iter().cloned().collect(),
        hidden_globs: view.hidden_globs(),
        in_place: view.writes_in_place(),
        has_copy: (view.workspace.iter()).any(|it| view.entries.at(it) == Some(&Entry::Copy)),
        files: request.grant.files.clone(),
        cancellation: request.command.and_then(|it| it.cancellation.clone()),
    }
}

pub(super) struct RunStorage<'a> {
    pub places: &'a Places,
    pub own: &'a mut Staging,
    /// With a share in a draft, that holds the layers and `own` has none.
    pub shared: Option<(&'a mut Staging, &'a mut Attachment)>,
}

impl RunStorage<'_> {
    fn layers(&mut self) -> &mut Staging {
        self.shared.as_mut().map_or(self.own, |(draft, _)| draft)
    }
}

#[cfg(not(target_os = "linux"))]
impl Storage for RunStorage<'_> {}

#[cfg(target_os = "linux")]
impl Storage for RunStorage<'_> {
    fn places(&self) -> &Places {
        self.places
    }

    fn id(&self) -> &str {
        self.own.id()
    }

    fn dead_runs(&self) -> &[String] {
        self.own.swept()
    }

    fn watched_by(&self, monitor: u32) {
        self.own.watched_by(monitor);
    }

    fn tree_layer(&mut self, root: &Path) -> Result<PathBuf, SandboxError> {
        self.layers().tree_layer(root)
    }

    fn origin_layer(&self, root: &Path) -> Option<PathBuf> {
        self.own.origin_layer(root)
    }

    fn cache_layer(&mut self, root: &Path) -> Result<PathBuf, SandboxError> {
        self.layers().cache_layer(root)
    }

    fn root_layer(&mut self, root: &Root) -> Result<(PathBuf, Option<PathBuf>), SandboxError> {
        self.layers().root_layer(root)
    }

    fn copies(&mut self, view: &View) -> Result<Vec<(PathBuf, PathBuf)>, SandboxError> {
        let copies = self.layers().copy_trees_to_mount(view)?;
        Ok(Vec::from_iter(
            copies
                .roots()
                .map(|(real, copy)| (real.into(), copy.into())),
        ))
    }

    fn kept_home(&mut self, view: &View) -> Result<Option<PathBuf>, SandboxError> {
        let kept = self.layers().kept_home()?;
        let inside = |path: &Path| path.strip_prefix(&view.home).ok().map(Into::into);
        if let Some(home) = &kept {
            super::kept_home::remove_stand_ins(home, view, &self.places.state);
            super::kept_home::remove_stale(home, view, inside)?;
        }
        Ok(kept)
    }

    fn skeleton(&mut self) -> Vec<PathBuf> {
        self.layers().skeleton()
    }

    fn is_copied(&mut self) -> Option<bool> {
        self.layers().is_copied()
    }

    fn attachment(&mut self) -> Option<&mut Attachment> {
        Some(self.shared.as_mut()?.1)
    }
}
