//! Overlays, and the whiteouts that hide paths in them.
//!
//! Mount options name layers by descriptor or by a number on the stage, so no character of a user's
//! path is ever read as a separator.

use std::path::{Path, PathBuf};

use stockade_sys::wire::{Fd, NONE, Step};

use super::builder::{Builder, ORDINARY, READ_ONLY, SPARE, STAGE, STAGE_PATH};
use super::identity::Identity;
use super::layout::Mount;
use super::purpose::{Purpose, Upper};
use crate::backends::linux::steps::{list, text};

impl Builder<'_> {
    /// The part at `path` of the overlay on `root`.
    pub fn overlay(&mut self, path: &Path, root: &Path, upper: Upper, as_caller: bool) -> Fd {
        let Some(part) = path.strip_prefix(root).ok().filter(|_| path != root) else {
            return self.whole_overlay(root, upper, as_caller);
        };
        if !self.overlays.contains_key(root) {
            let whole = self.whole_overlay(root, upper, as_caller);
            let name = self.stage(whole);
            self.overlays.insert(root.into(), name);
        }
        let part = text(self.overlays[root].join(part));
        let root = root.into();
        self.tree.about(Purpose::Overlay { root, upper });
        self.clone_built(STAGE, &part, ORDINARY)
    }

    /// The overlay on `root`. For a shared draft it may be lent, and a copy always goes back.
    fn whole_overlay(&mut self, root: &Path, upper: Upper, as_caller: bool) -> Fd {
        let Some(lent) = self.inputs.lent.as_ref().filter(|_| upper != Upper::None) else {
            return self.new_overlay(root, upper, as_caller);
        };
        let whole = match lent.get(root) {
            Some(&whole) => whole,
            None => self.new_overlay(root, upper, as_caller),
        };
        self.tree.about(Purpose::Show(root.into()));
        let name = text(self.stage(whole));
        let mount = self.clone_built(STAGE, &name, ORDINARY);
        self.tree.push(Step::SendMount { mount });
        self.returned.push(root.into());
        self.clone_built(STAGE, &name, ORDINARY)
    }

    fn new_overlay(&mut self, root: &Path, upper: Upper, as_caller: bool) -> Fd {
        let owner = as_caller.then(|| self.inputs.host.owner_of(root));
        let mut lower = match upper {
            Upper::Root => vec![on_stage(&self.make_ways())],
            _ => self.hiding_layers(root, upper),
        };
        let origin = self.inputs.directories.origins.get(&(root.into(), upper));
        lower.extend(origin.map(|it| self.layer(it, owner, false)));
        if upper == Upper::Root {
            // What the draft wrote covers the files that Stockade gives.
            lower.reverse();
        }
        lower.push(self.layer(root, owner, upper != Upper::None));
        let layer = match upper {
            Upper::Tree | Upper::Cache | Upper::Root => {
                let directory = &self.inputs.directories.layers[&(root.into(), upper)];
                if upper != Upper::Tree {
                    let at = Some(root).filter(|_| upper == Upper::Cache);
                    (self.unkept)
                        .push((at.unwrap_or("/".as_ref()).into(), directory.join("upper")));
                }
                self.layer(directory, owner, true)
            }
            Upper::Memory => self.layer_in_memory(root),
            Upper::None => {
                // With no upper layer, an overlay needs two lower ones.
                if lower.len() == 1 {
                    lower.push(on_stage(&self.staged_directory(0o755)));
                }
                let options = ["lowerdir", &lower.join(":"), "userxattr", ""];
                return self.mount_overlay(root, upper, &options, ORDINARY | READ_ONLY);
            }
        };
        #[rustfmt::skip]
        let options = [
            "lowerdir", &lower.join(":"),
            "upperdir", &format!("{layer}/upper"),
            "workdir", &format!("{layer}/work"),
            "userxattr", "",
            // A draft is made durable when it is kept, and not before.
            "volatile", "",
        ];
        self.mount_overlay(root, upper, &options, ORDINARY)
    }

    fn layer_in_memory(&mut self, root: &Path) -> String {
        let layer = self.staged_directory(0o700);
        self.make_directory(STAGE, &layer.join("upper"), self.inputs.host.mode_of(root));
        self.make_directory(STAGE, &layer.join("work"), 0o700);
        self.unkept.push((root.into(), layer.join("upper")));
        on_stage(&layer)
    }

    fn mount_overlay(&mut self, at: &Path, upper: Upper, options: &[&str], attributes: u64) -> Fd {
        let root = at.to_owned();
        self.tree.about(Purpose::Overlay { root, upper });
        if !(self.inputs.followed)(upper) {
            return self.kernel_mount(c"overlay", options, attributes);
        }
        let (counts, is_read_only) = (upper == Upper::Tree, upper == Upper::None);
        self.followed.push((at.into(), counts, is_read_only));
        let (fd, options) = (SPARE, &list(options));
        self.tree.push(Step::NewOverlay {
            fd,
            options,
            attributes,
        });
        fd
    }

    /// How a mount option names a host directory.
    fn layer(&mut self, path: &Path, owner: Option<(u32, u32)>, writable: bool) -> String {
        if *self.inputs.identity == Identity::Remapped {
            let mount = self.clone_host(path, ORDINARY, owner, writable);
            return on_stage(&self.stage(mount));
        }
        let (fd, at, name) = (self.new_fd(), NONE, &text(path));
        let open = Step::Open { fd, at, path: name };
        self.sources.about(Purpose::Show(path.into())).push(open);
        format!("/proc/self/fd/{fd}")
    }

    /// The layers that go over `root`: one with the whiteouts, and above it one with the way to
    /// each mount beneath a whiteout. Unlike a mask, a whiteout outlasts the file that it hides.
    fn hiding_layers(&mut self, root: &Path, upper: Upper) -> Vec<String> {
        let (view, layout) = (self.inputs.view, self.inputs.layout);
        let is_ours = |found: Option<(&Path, &Mount)>| matches!(found, Some((_, Mount::Overlay { root: on, upper: kind, .. })) if on == root && *kind == upper);
        let mounts = &layout.mounts;
        let hidden = view.hidden.iter().map(|it| (it, view.inside(it)));
        let hidden = Vec::from_iter(hidden.filter(|it| is_ours(mounts.covering(&it.1))));
        if hidden.is_empty() {
            return Vec::new();
        }
        let whiteouts = self.staged_directory(self.inputs.host.mode_of(root));
        for (path, _) in &hidden {
            if let Some(name) = self.mirror_parents(root, path, &whiteouts) {
                let (at, path) = (STAGE, &text(name));
                self.tree.push(Step::MakeWhiteout { at, path });
            }
        }
        let mut layers = vec![on_stage(&whiteouts)];
        let beneath = hidden.iter().flat_map(|it| mounts.beneath(&it.1));
        let shown: Vec<_> = beneath
            .filter(|(path, _)| is_ours(mounts.above(path)))
            .collect();
        if !shown.is_empty() {
            let ways = self.staged_directory(self.inputs.host.mode_of(root));
            for (path, mount) in shown.into_iter().map(|it| (layout.source(it.0), it.1)) {
                if let Some(name) = self.mirror_parents(root, path, &ways) {
                    self.make_point(STAGE, &name, path, mount);
                }
            }
            layers.insert(0, on_stage(&ways));
        }
        layers
    }

    /// Copies into `layer` the directories from `root` down to `path`, and returns the name there
    /// of the first thing that is missing on the host, or else of `path`.
    fn mirror_parents(&mut self, root: &Path, path: &Path, layer: &Path) -> Option<PathBuf> {
        let (mut real, mut name) = (root.to_owned(), layer.to_owned());
        for part in path.strip_prefix(root).ok()? {
            real.push(part);
            name.push(part);
            match self.inputs.host.stat(&real).filter(|_| real != path) {
                Some(found) if found.is_directory => self.make_directory(STAGE, &name, found.mode),
                // Nothing can lie beneath a file.
                Some(_) => return None,
                None => break,
            }
        }
        Some(name)
    }
}

fn on_stage(name: &Path) -> String {
    format!("{STAGE_PATH}/{}", name.display())
}
