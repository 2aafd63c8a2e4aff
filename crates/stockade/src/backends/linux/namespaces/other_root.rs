//! What another root, a moved workspace, `--mount` and granted devices add to a set-up.
//!
//! The layout is first made by real paths, with its guards and masks, and only then moved as a
//! whole. Nothing is made in the root itself: the mount points lie in a layer above it.

use std::path::{Path, PathBuf};

use stockade_policy::SandboxError;
use stockade_sys::wire::{Fd, Step};

use super::builder::{Builder, NO_EXECUTION, NO_SET_ID, ORDINARY, READ_ONLY, STAGE, new_mount};
use super::fallbacks::Fallbacks;
use super::host::{Host, Stat};
use super::identity::Identity;
use super::layout::{Layout, Mount};
use super::purpose::{Purpose, Upper};
use crate::backends::linux::steps::text;
use crate::view::{Root, View, is_system};

impl Layout {
    pub fn rearrange(
        &mut self,
        view: &View,
        host: &mut Host,
        fallbacks: &Fallbacks,
    ) -> Result<(), SandboxError> {
        let root = view.root.iter().map(|it| &it.path);
        for path in view.mounts.0.values().chain(root).chain(&view.devices) {
            host.files.insert(path.into(), Stat::of(path));
        }
        if view.workspace_at.is_some() {
            for (real, mount) in std::mem::take(&mut self.mounts.0) {
                self.put(view.inside(&real), &real, mount);
            }
        }
        for (at, source) in view.mounts.iter() {
            expect_no_mount_inside(source, host)?;
            let as_caller = !is_system(source) && !fallbacks.not_mapped.contains(source);
            let declined = fallbacks.no_overlays || fallbacks.not_overlaid.contains(source);
            let mount = match host.is_directory(source) && !declined && !source.starts_with("/sys")
            {
                true => Mount::Overlay {
                    root: source.clone(),
                    upper: Upper::None,
                    as_caller,
                },
                false => Mount::Bind {
                    writable: false,
                    as_caller,
                },
            };
            self.put(at.into(), source, mount);
        }
        for device in &view.devices {
            self.mounts.set(device, Mount::Device(device.clone()));
        }
        view.root
            .iter()
            .try_for_each(|root| self.add_root(root, host))
    }

    fn put(&mut self, at: PathBuf, real: &Path, mount: Mount) {
        self.sources.set(&at, real.into());
        self.mounts.set(at, mount);
    }

    fn add_root(&mut self, root: &Root, host: &Host) -> Result<(), SandboxError> {
        expect_no_mount_inside(&root.path, host)?;
        if let Some(why) = host.why_no_uppers {
            let recovery = "set XDG_STATE_HOME to a directory on a local file system or a volume";
            return Err(SandboxError::unenforceable("copy the root", why, recovery));
        }
        let tops = self
            .mounts
            .0
            .keys()
            .filter(|it| self.mounts.above(it).is_none());
        let parents = tops
            .chain(root.files.iter().map(|it| &it.0))
            .flat_map(|it| it.parent());
        let needed = root.needed.iter().map(|it| it.0.as_path());
        self.ways.0.extend(root.needed.iter().cloned());
        for way in parents.chain(needed).flat_map(Path::ancestors) {
            self.ways.0.entry(way.into()).or_insert_with(|| {
                let own = root.node(way).filter(|it| it.is_directory());
                own.map_or(0o755, |it| it.mode & 0o7777)
            });
        }
        let (upper, as_caller) = (Upper::Root, true);
        let mount = Mount::Overlay {
            root: root.path.clone(),
            upper,
            as_caller,
        };
        self.put("/".into(), &root.path, mount);
        Ok(())
    }
}

/// An overlay would leave it out, and a bind would bring it along, whatever it is.
fn expect_no_mount_inside(path: &Path, host: &Host) -> Result<(), SandboxError> {
    host.mount_inside(path).map_or(Ok(()), |point| {
        Err(SandboxError::unenforceable(
            format!("put {} in the sandbox", path.display()),
            format!("a file system is mounted at {}", point.display()),
            "unmount that, or name the directories beside it",
        ))
    })
}

impl Builder<'_> {
    /// Where on the stage the other root is, and the attributes of its mount.
    pub fn other_root(&mut self) -> Option<(PathBuf, u64)> {
        let root = &self.inputs.view.root.as_ref()?.path;
        let overlay = self.overlay(root, root, Upper::Root, true);
        Some((self.stage(overlay), ORDINARY))
    }

    /// The layer that goes over another root. What it has covers a link of the root's.
    pub fn make_ways(&mut self) -> PathBuf {
        let (layer, layout) = (self.new_name(), self.inputs.layout);
        let name = |path: &Path| PathBuf::from_iter(layer.iter().chain(path.iter().skip(1)));
        let is_on_root = |path: &Path| layout.mounts.above(path).is_none_or(|it| it.0 == "/");
        let is_way =
            |path: &Path| is_on_root(path) && (path == "/" || layout.mounts.at(path).is_none());
        for (path, &mode) in layout.ways.iter().filter(|it| is_way(it.0)) {
            self.make_directory(STAGE, &name(path), mode);
        }
        let on_root = layout
            .mounts
            .beneath("/".as_ref())
            .filter(|it| is_on_root(it.0));
        for (path, mount) in on_root {
            // The cgroup's place was not known when the ways were.
            let mut unknown = Vec::from_iter(path.ancestors().skip(1));
            unknown.retain(|it| layout.ways.at(it).is_none());
            (unknown.iter().rev()).for_each(|it| self.make_directory(STAGE, &name(it), 0o755));
            match mount {
                Mount::Link(target) => {
                    let (at, path, target) = (STAGE, &text(name(path)), &text(target));
                    self.tree.push(Step::MakeLink { at, path, target });
                }
                _ => self.make_point(STAGE, &name(path), layout.source(path), mount),
            }
        }
        let files = self.inputs.view.root.iter().flat_map(|it| &it.files);
        for (path, contents) in files.filter(|it| is_on_root(&it.0)) {
            self.make_file(STAGE, &name(path), 0o644, contents);
        }
        layer
    }

    /// For root's command, which has a stranger's rights to the host's node, a node of its own.
    pub fn own_device(&mut self, path: &Path) -> Option<Fd> {
        let is_granted = self.inputs.view.devices.contains(path);
        let is_wanted = is_granted && *self.inputs.identity == Identity::Remapped;
        let found = is_wanted.then(|| self.inputs.host.stat(path))?;
        let (major, minor) = found.filter(|it| it.mode & 0o006 != 0o006)?.device;
        let (fd, attributes) = (self.new_fd(), NO_SET_ID | NO_EXECUTION);
        let steps = self.in_monitor.about(Purpose::Identity);
        steps.push(new_mount(fd, c"tmpfs", &[], attributes));
        let (at, path, number) = (fd, c"node", rustix::fs::makedev(major, minor) as u32);
        steps.push(Step::MakeDevice { at, path, number });
        let node = text(self.stage(fd).join("node"));
        Some(self.clone_built(STAGE, &node, attributes | READ_ONLY))
    }
}
