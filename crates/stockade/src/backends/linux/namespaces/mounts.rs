//! Turns a layout into the steps that build the sandbox's root.

use std::path::{Path, PathBuf};

use stockade_sys::wire::{Fd, NONE, Step};

use super::builder::{
    Backing, Builder, NO_EXECUTION, NO_SET_ID, ORDINARY, READ_ONLY, ROOT, STAGE, STAGE_PATH,
    beneath_root, clone, new_mount,
};
use super::identity::Identity;
use super::layout::Mount;
use super::purpose::Purpose;
use crate::backends::linux::steps::{list, text};

impl Builder<'_> {
    pub fn build(&mut self) {
        let options = &list(["mode", "0700"]);
        let stage = new_mount(STAGE, c"tmpfs", options, ORDINARY);
        self.tree.about(Purpose::Namespaces).push(stage);
        self.attach(STAGE, NONE, &text(STAGE_PATH));
        let (root, attributes) = self.other_root().unwrap_or_else(|| {
            let root = self.staged_directory(0o755);
            self.backings.insert("/".into(), (STAGE, root.clone()));
            (root, ORDINARY | READ_ONLY)
        });
        (self.tree).push(clone(ROOT, STAGE, &text(root), attributes, NONE));
        self.stage(ROOT);
        for (path, mount) in self.inputs.layout.mounts.beneath("/".as_ref()) {
            self.add(path, mount);
        }
    }

    fn add(&mut self, path: &Path, mount: &Mount) {
        self.tree.about(Purpose::Show(path.into()));
        let place = self.make_parents(path);
        let above = self.inputs.layout.mounts.above(path);
        let in_scratch = matches!(above, Some((_, Mount::Scratch(_))));
        let is_home = path == self.inputs.view.home;
        // Some things need no mount, if they can be made where they belong.
        match (mount, &place) {
            (Mount::Link(target), &Some((at, ref name))) => {
                let (path, target) = (&text(name), &text(target));
                return self.tree.push(Step::MakeLink { at, path, target });
            }
            (Mount::File(contents), Some((at, name))) => {
                return self.make_file(*at, name, 0o644, contents);
            }
            (&Mount::Scratch(mode), Some((at, name))) if in_scratch && !is_home => {
                self.backings.insert(path.into(), (*at, name.clone()));
                return self.make_directory(*at, name, mode);
            }
            (Mount::Link(_), None) => return,
            (_, Some((at, name))) => {
                self.make_point(*at, name, self.inputs.layout.source(path), mount)
            }
            (_, None) => {}
        }
        let mount = self.detached(path, mount);
        self.tree.about(Purpose::Show(path.into()));
        self.attach(mount, ROOT, &beneath_root(path));
    }

    /// Makes the mount for `path`, ready to be attached.
    fn detached(&mut self, path: &Path, mount: &Mount) -> Fd {
        let (host, directories) = (self.inputs.host, &self.inputs.directories);
        let access = |writable: bool| ORDINARY | if writable { 0 } else { READ_ONLY };
        let (kept, real) = (
            directories.kept_home.as_ref(),
            self.inputs.layout.source(path),
        );
        match mount {
            &Mount::Bind {
                writable,
                as_caller,
            } => {
                let owner = as_caller.then(|| host.owner_of(real));
                self.clone_host(real, access(writable), owner, writable)
            }
            Mount::Overlay {
                root,
                upper,
                as_caller,
            } => self.overlay(real, root, *upper, *as_caller),
            // Everything in a copy belongs to the caller.
            Mount::Copy => self.clone_host(&directories.copies[real], ORDINARY, Some((0, 0)), true),
            Mount::Alias(own) => self.clone_host(own, access(false) | NO_EXECUTION, None, false),
            &Mount::Pin { writable } => {
                self.clone_built(ROOT, &beneath_root(path), access(writable))
            }
            &Mount::Scratch(mode) => match kept.filter(|_| path == self.inputs.view.home) {
                Some(kept) => {
                    let fd = self.clone_host(kept, ORDINARY, Some((0, 0)), true);
                    self.backings.insert(path.into(), (fd, ".".into()));
                    self.unkept.push((path.into(), kept.clone()));
                    fd
                }
                None => {
                    let fd = self.empty_directory(path, mode, ORDINARY);
                    (self.unkept).push((path.into(), self.backings[path].1.clone()));
                    fd
                }
            },
            Mount::Mask if host.is_directory(real) => {
                self.empty_directory(path, 0o111, access(false))
            }
            Mount::File(contents) => self.file(0o644, contents),
            Mount::Mask | Mount::Link(_) => self.file(0, &[]),
            Mount::Device(device) => self.own_device(device).unwrap_or_else(|| {
                // Read-only stops a change of the host node's mode or times, and no use of it.
                let attributes = READ_ONLY | NO_SET_ID | NO_EXECUTION;
                let (fd, path) = (self.new_fd(), &text(device));
                let steps = self.sources.about(Purpose::Show("/dev".into()));
                steps.push(clone(fd, NONE, path, attributes, NONE));
                fd
            }),
            // Root's PID namespace belongs to the host's user namespace.
            Mount::Processes if *self.inputs.identity == Identity::Remapped => {
                let (fd, attributes) = (self.new_fd(), ORDINARY | NO_EXECUTION);
                let mount = new_mount(fd, c"proc", &[], attributes);
                self.as_root.about(Purpose::Identity).push(mount);
                fd
            }
            Mount::Processes => {
                // Many of its files answer to the host's uid 0, with no capability.
                let writable = !matches!(self.inputs.identity, Identity::Root(_));
                self.tree.about(Purpose::Namespaces);
                self.kernel_mount(c"proc", &[], access(writable) | NO_EXECUTION)
            }
            Mount::Terminals => {
                let options = ["ptmxmode", "0666", "mode", "0600", "max", "256"];
                self.kernel_mount(c"devpts", &options, NO_SET_ID | NO_EXECUTION)
            }
        }
    }

    /// Makes the directories that lead to `path`, and returns its place. There is none beneath a
    /// mount of the host's files, where the path exists already.
    fn make_parents(&mut self, path: &Path) -> Option<Backing> {
        let above = self.inputs.layout.mounts.above(path);
        let above = above.map_or(Path::new("/"), |(above, _)| above);
        let (at, base) = self.backings.get(above)?.clone();
        let relative = path.strip_prefix(above).ok()?;
        let mut parent = PathBuf::new();
        for name in relative.parent()? {
            parent.push(name);
            if self.made.insert(above.join(&parent)) {
                self.make_directory(at, &base.join(&parent), 0o755);
            }
        }
        Some((at, base.join(relative)))
    }

    fn empty_directory(&mut self, path: &Path, mode: u32, attributes: u64) -> Fd {
        let name = self.staged_directory(mode);
        let fd = self.clone_built(STAGE, &text(&name), attributes);
        self.backings.insert(path.into(), (STAGE, name));
        fd
    }

    fn file(&mut self, mode: u32, contents: &[u8]) -> Fd {
        let name = self.new_name();
        self.make_file(STAGE, &name, mode, contents);
        self.clone_built(STAGE, &text(name), ORDINARY | READ_ONLY)
    }
}
