//! The lists of steps that make the mounts, and the smallest things that can be added to them.
//!
//! Everything is put together on a stage: one tmpfs that holds the new root, the private
//! directories, masks and whiteouts, and that is left behind at the pivot.

use std::collections::{HashMap, HashSet};
use std::ffi::{CStr, CString};
use std::path::{Path, PathBuf};

use stockade_sys::wire::{FIRST_MADE, Fd, NONE, Step};

use super::identity::{Identity, map_for};
use super::inputs::Inputs;
use super::layout::Mount;
use super::purpose::{Purpose, Steps};
use crate::backends::linux::steps::{list, text};

pub(super) const ROOT: Fd = FIRST_MADE;
pub(super) const STAGE: Fd = FIRST_MADE + 1;
pub(super) const USER_NAMESPACE: Fd = FIRST_MADE + 2;
pub(super) const TERMINAL: Fd = FIRST_MADE + 3;
/// Something that only the next few steps need, such as a mount on its way to being attached.
pub(super) const SPARE: Fd = FIRST_MADE + 4;

/// Every machine has this directory, and the helper needs nothing more from it.
pub(super) const STAGE_PATH: &str = "/dev";

pub(super) const READ_ONLY: u64 = 1;
pub(super) const NO_SET_ID: u64 = 2;
const NO_DEVICES: u64 = 4;
pub(super) const NO_EXECUTION: u64 = 8;
pub(super) const ORDINARY: u64 = NO_SET_ID | NO_DEVICES;

/// A directory in which mount points can be made: a base, and a path beneath it.
pub(super) type Backing = (Fd, PathBuf);

pub(super) struct Builder<'a> {
    pub inputs: &'a Inputs<'a>,
    /// Steps for root's monitor, which alone can id-map a mount.
    pub in_monitor: Steps,
    /// Steps for root's init, before it enters the user namespace.
    pub as_root: Steps,
    /// Steps that open the host's files.
    pub sources: Steps,
    /// Steps that build the new root.
    pub tree: Steps,
    /// Where on the stage each shared overlay is.
    pub overlays: HashMap<PathBuf, PathBuf>,
    /// The overlays of which the helper sends a copy, in order.
    pub returned: Vec<PathBuf>,
    /// Where the writes to each private directory and toolchain go. A relative path is on the stage.
    pub unkept: Vec<(PathBuf, PathBuf)>,
    /// The overlays that are followed, in the order in which the helper sends them.
    pub followed: Vec<crate::base::overlay::Expected>,
    pub backings: HashMap<PathBuf, Backing>,
    pub made: HashSet<PathBuf>,
    id_maps: HashMap<(u32, u32), Fd>,
    next_fd: Fd,
    next_name: u32,
}

/// An absolute path, as a step names it beneath the new root.
pub(super) fn beneath_root(path: &Path) -> CString {
    text(Path::new(".").join(path.strip_prefix("/").unwrap_or(path)))
}

pub(super) fn clone(fd: Fd, at: Fd, path: &CStr, attributes: u64, id_map: Fd) -> Step<'_> {
    Step::CloneMount {
        fd,
        at,
        path,
        attributes,
        id_map,
    }
}

pub(super) fn new_mount<'a>(fd: Fd, kind: &'a CStr, options: &'a [u8], flags: u64) -> Step<'a> {
    Step::NewMount {
        fd,
        kind,
        options,
        attributes: flags,
    }
}

impl<'a> Builder<'a> {
    pub fn new(inputs: &'a Inputs<'a>) -> Self {
        Builder {
            inputs,
            in_monitor: Steps::default(),
            as_root: Steps::default(),
            sources: Steps::default(),
            tree: Steps::default(),
            overlays: HashMap::new(),
            returned: Vec::new(),
            unkept: Vec::new(),
            followed: Vec::new(),
            backings: HashMap::new(),
            made: HashSet::new(),
            id_maps: HashMap::from([((0, 0), USER_NAMESPACE)]),
            next_fd: SPARE + 1,
            next_name: 0,
        }
    }

    pub fn make_directory(&mut self, at: Fd, name: &Path, mode: u32) {
        let path = &text(name);
        self.tree.push(Step::MakeDirectory { at, path, mode });
    }

    pub fn make_file(&mut self, at: Fd, name: &Path, mode: u32, contents: &[u8]) {
        let path = &text(name);
        self.tree.push(Step::MakeFile {
            at,
            path,
            mode,
            contents,
        });
    }

    pub fn attach(&mut self, mount: Fd, at: Fd, path: &CStr) {
        self.tree.push(Step::Attach { mount, at, path });
    }

    /// Makes something on which the mount for `path` can be attached.
    pub fn make_point(&mut self, at: Fd, name: &Path, path: &Path, mount: &Mount) {
        let is_directory = match mount {
            Mount::Bind { .. } | Mount::Pin { .. } | Mount::Mask => {
                self.inputs.host.is_directory(path)
            }
            Mount::File(_) | Mount::Link(_) | Mount::Device(_) => false,
            _ => true,
        };
        match is_directory {
            true => self.make_directory(at, name, 0o755),
            false => self.make_file(at, name, 0o444, &[]),
        }
    }

    pub fn kernel_mount(&mut self, kind: &CStr, options: &[&str], attributes: u64) -> Fd {
        (self.tree).push(new_mount(SPARE, kind, &list(options), attributes));
        SPARE
    }

    pub fn clone_built(&mut self, at: Fd, path: &CStr, attributes: u64) -> Fd {
        self.tree.push(clone(SPARE, at, path, attributes, NONE));
        SPARE
    }

    /// Clones a host path. For root's command, the files of `owner` become its own.
    pub fn clone_host(
        &mut self,
        path: &Path,
        attributes: u64,
        owner: Option<(u32, u32)>,
        writable: bool,
    ) -> Fd {
        let remapped = *self.inputs.identity == Identity::Remapped;
        let owner = owner.filter(|_| remapped);
        let id_map = owner.map_or(NONE, |owner| self.id_map(owner));
        let fd = self.new_fd();
        // Init, with its new uid, might not be let through the directories above.
        let steps = if remapped {
            &mut self.in_monitor
        } else {
            &mut self.sources
        };
        steps.about(match owner {
            Some(_) => Purpose::Map {
                path: path.into(),
                writable,
            },
            None if remapped => Purpose::Identity,
            None => Purpose::Show(path.into()),
        });
        steps.push(clone(fd, NONE, &text(path), attributes, id_map));
        fd
    }

    fn id_map(&mut self, owner: (u32, u32)) -> Fd {
        if let Some(&fd) = self.id_maps.get(&owner) {
            return fd;
        }
        let fd = self.new_fd();
        let [uid_map, gid_map] = &[owner.0, owner.1].map(|id| map_for(id).into_bytes());
        self.in_monitor
            .about(Purpose::Identity)
            .push(Step::NewUserNamespace {
                fd,
                uid_map,
                gid_map,
            });
        self.id_maps.insert(owner, fd);
        fd
    }

    /// Attaches a mount on the stage, and returns its name there.
    pub fn stage(&mut self, mount: Fd) -> PathBuf {
        let name = self.staged_directory(0o700);
        self.attach(mount, STAGE, &text(&name));
        name
    }

    pub fn staged_directory(&mut self, mode: u32) -> PathBuf {
        let name = self.new_name();
        self.make_directory(STAGE, &name, mode);
        name
    }

    pub fn new_name(&mut self) -> PathBuf {
        self.next_name += 1;
        self.next_name.to_string().into()
    }

    pub fn new_fd(&mut self) -> Fd {
        self.next_fd += 1;
        self.next_fd - 1
    }
}
