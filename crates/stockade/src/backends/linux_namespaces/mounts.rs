//! Turns a layout into the steps that build the sandbox's root.
//!
//! Everything is put together on a stage: one tmpfs that holds the new root, the private
//! directories, masks and whiteouts, and that is left behind at the pivot.

use std::collections::{HashMap, HashSet};
use std::ffi::{CStr, CString};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use stockade_policy::SandboxError;
use stockade_sys::wire::{FIRST_MADE, Fd, NONE, Step};

use super::identity::{Identity, map_for};
use super::layout::{Layout, Mount};
use super::steps::{Purpose, Steps, list, text};
use crate::backends::kept_home;
use crate::drafts::{Copies, Staging};
use crate::view::{Entry, View};

pub(super) const ROOT: Fd = FIRST_MADE;
pub(super) const STAGE: Fd = FIRST_MADE + 1;
pub(super) const USER_NAMESPACE: Fd = FIRST_MADE + 2;
pub(super) const TERMINAL: Fd = FIRST_MADE + 3;
/// Something that only the next few steps need, such as a mount on its way to being attached.
pub(super) const SPARE: Fd = FIRST_MADE + 4;

/// Every machine has this directory, and the helper needs nothing more from it.
pub(super) const STAGE_PATH: &str = "/dev";

pub(super) const READ_ONLY: u64 = 1;
const NO_SET_ID: u64 = 2;
const NO_DEVICES: u64 = 4;
const NO_EXECUTION: u64 = 8;
pub(super) const ORDINARY: u64 = NO_SET_ID | NO_DEVICES;

/// A directory in which mount points can be made: a base, and a path beneath it.
type Backing = (Fd, PathBuf);

pub(super) struct Builder<'a> {
    pub view: &'a View,
    pub layout: &'a Layout,
    pub identity: &'a Identity,
    pub staging: &'a mut Staging,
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
    /// For a shared draft, the overlays that another run has mounted.
    pub lent: Option<HashMap<PathBuf, Fd>>,
    /// The overlays of which the helper sends a copy, in order.
    pub returned: Vec<PathBuf>,
    pub copies: Option<Copies>,
    /// Where the writes to each private directory and toolchain go. A relative path is on the stage.
    pub unkept: Vec<(PathBuf, PathBuf)>,
    id_maps: HashMap<(u32, u32), Fd>,
    backings: HashMap<PathBuf, Backing>,
    made: HashSet<PathBuf>,
    next_fd: Fd,
    next_name: u32,
}

/// An absolute path, as a step names it beneath the new root.
pub(super) fn beneath_root(path: &Path) -> CString {
    text(Path::new(".").join(path.strip_prefix("/").unwrap_or(path)))
}

impl<'a> Builder<'a> {
    pub fn new(
        view: &'a View,
        layout: &'a Layout,
        identity: &'a Identity,
        staging: &'a mut Staging,
    ) -> Self {
        Builder {
            view,
            layout,
            identity,
            staging,
            in_monitor: Steps::default(),
            as_root: Steps::default(),
            sources: Steps::default(),
            tree: Steps::default(),
            overlays: HashMap::new(),
            lent: None,
            returned: Vec::new(),
            copies: None,
            unkept: Vec::new(),
            id_maps: HashMap::from([((0, 0), USER_NAMESPACE)]),
            backings: HashMap::new(),
            made: HashSet::new(),
            next_fd: SPARE + 1,
            next_name: 0,
        }
    }

    pub fn build(&mut self) -> Result<(), SandboxError> {
        let options = &list(["mode", "0700"]);
        let stage = Step::NewMount {
            fd: STAGE,
            kind: c"tmpfs",
            options,
            attributes: ORDINARY,
        };
        self.tree.about(Purpose::Namespaces).push(stage);
        self.tree.push(Step::Attach {
            mount: STAGE,
            at: NONE,
            path: &text(STAGE_PATH),
        });
        let root = self.staged_directory(0o755);
        let (path, attributes) = (&text(&root), ORDINARY | READ_ONLY);
        self.tree.push(Step::CloneMount {
            fd: ROOT,
            at: STAGE,
            path,
            attributes,
            id_map: NONE,
        });
        self.stage(ROOT);
        self.backings.insert("/".into(), (STAGE, root));
        let layout = self.layout;
        layout
            .mounts
            .iter()
            .try_for_each(|(path, mount)| self.add(path, mount))
    }

    fn add(&mut self, path: &Path, mount: &Mount) -> Result<(), SandboxError> {
        self.tree.about(Purpose::Show(path.into()));
        let place = self.make_parents(path);
        let above = self.layout.mounts.above(path);
        let in_scratch = matches!(above, Some((_, Mount::Scratch(_))));
        // Some things need no mount, if they can be made where they belong.
        match (mount, &place) {
            (Mount::Link(target), Some((at, name))) => {
                self.tree.push(Step::MakeLink {
                    at: *at,
                    path: &text(name),
                    target: &text(target),
                });
                return Ok(());
            }
            (Mount::File(contents), Some((at, name))) => {
                self.tree.push(Step::MakeFile {
                    at: *at,
                    path: &text(name),
                    mode: 0o644,
                    contents,
                });
                return Ok(());
            }
            (&Mount::Scratch(mode), Some((at, name))) if in_scratch && path != self.view.home => {
                self.tree.push(Step::MakeDirectory {
                    at: *at,
                    path: &text(name),
                    mode,
                });
                self.backings.insert(path.into(), (*at, name.clone()));
                return Ok(());
            }
            (Mount::Link(_), None) => return Ok(()),
            (_, Some((at, name))) => self.make_point(*at, name, path, mount),
            (_, None) => {}
        }
        let mount = self.detached(path, mount)?;
        let attach = Step::Attach {
            mount,
            at: ROOT,
            path: &beneath_root(path),
        };
        self.tree.about(Purpose::Show(path.into())).push(attach);
        Ok(())
    }

    /// Makes the mount for `path`, ready to be attached.
    fn detached(&mut self, path: &Path, mount: &Mount) -> Result<Fd, SandboxError> {
        let access = |writable| {
            if writable {
                ORDINARY
            } else {
                ORDINARY | READ_ONLY
            }
        };
        Ok(match mount {
            &Mount::Bind {
                writable,
                as_caller,
            } => {
                let owner = as_caller.then(|| owner_of(path));
                self.clone_host(path, access(writable), owner, writable)
            }
            Mount::Overlay {
                root,
                upper,
                as_caller,
            } => self.overlay(path, root, *upper, *as_caller)?,
            Mount::Copy => self.copied_tree(path)?,
            Mount::Cgroup(own) => self.clone_host(own, access(false) | NO_EXECUTION, None, false),
            &Mount::Pin { writable } => {
                self.clone_built(ROOT, &beneath_root(path), access(writable))
            }
            &Mount::Scratch(mode) => match self.kept_directory(path)? {
                Some(kept) => {
                    let fd = self.clone_host(&kept, ORDINARY, Some((0, 0)), true);
                    self.backings.insert(path.into(), (fd, ".".into()));
                    self.unkept.push((path.into(), kept));
                    fd
                }
                None => {
                    let fd = self.empty_directory(path, mode, ORDINARY);
                    (self.unkept).push((path.into(), self.backings[path].1.clone()));
                    fd
                }
            },
            Mount::Mask if path.is_dir() => self.empty_directory(path, 0o111, access(false)),
            Mount::File(contents) => self.file(0o644, contents),
            Mount::Mask | Mount::Link(_) => self.file(0, &[]),
            Mount::Device(name) => {
                // Read-only stops a change of the host node's mode or times, and no use of it.
                let attributes = READ_ONLY | NO_SET_ID | NO_EXECUTION;
                let (fd, path) = (self.new_fd(), &text(Path::new("/dev").join(name)));
                let clone = Step::CloneMount {
                    fd,
                    at: NONE,
                    path,
                    attributes,
                    id_map: NONE,
                };
                self.sources.about(Purpose::Show("/dev".into())).push(clone);
                fd
            }
            // Root's PID namespace belongs to the host's user namespace.
            Mount::Processes if *self.identity == Identity::Remapped => {
                let (fd, attributes) = (self.new_fd(), ORDINARY | NO_EXECUTION);
                let mount = Step::NewMount {
                    fd,
                    kind: c"proc",
                    options: &[],
                    attributes,
                };
                self.as_root.about(Purpose::Identity).push(mount);
                fd
            }
            Mount::Processes => {
                // Many of its files answer to the host's uid 0, with no capability.
                let writable = !matches!(self.identity, Identity::Root(_));
                self.tree.about(Purpose::Namespaces);
                self.kernel_mount(c"proc", &[], access(writable) | NO_EXECUTION)
            }
            Mount::Terminals => {
                let options = ["ptmxmode", "0666", "mode", "0600", "max", "256"];
                self.kernel_mount(c"devpts", &options, NO_SET_ID | NO_EXECUTION)
            }
        })
    }

    fn kept_directory(&self, path: &Path) -> Result<Option<PathBuf>, SandboxError> {
        let is_home = path == self.view.home;
        let kept = is_home
            .then(|| self.staging.kept_home())
            .transpose()?
            .flatten();
        if let Some(kept) = &kept {
            let files = self
                .view
                .entries
                .beneath(path)
                .filter_map(|(at, entry)| match entry {
                    Entry::File(contents) => {
                        Some((at.strip_prefix(path).ok()?.into(), &contents[..]))
                    }
                    _ => None,
                });
            kept_home::remove_stale(kept, files)?;
        }
        Ok(kept)
    }

    /// Makes the directories that lead to `path`, and returns its place. There is none beneath a
    /// mount of the host's files, where the path exists already.
    fn make_parents(&mut self, path: &Path) -> Option<Backing> {
        let above = self.layout.mounts.above(path);
        let above = above.map_or(Path::new("/"), |(above, _)| above);
        let (at, base) = self.backings.get(above)?.clone();
        let relative = path.strip_prefix(above).ok()?;
        let mut parent = PathBuf::new();
        for name in relative.parent()? {
            parent.push(name);
            if self.made.insert(above.join(&parent)) {
                let path = &text(base.join(&parent));
                self.tree.push(Step::MakeDirectory {
                    at,
                    path,
                    mode: 0o755,
                });
            }
        }
        Some((at, base.join(relative)))
    }

    pub fn make_point(&mut self, at: Fd, name: &Path, path: &Path, mount: &Mount) {
        let is_directory = match mount {
            Mount::Bind { .. } | Mount::Pin { .. } | Mount::Mask => path.is_dir(),
            Mount::File(_) | Mount::Link(_) | Mount::Device(_) => false,
            _ => true,
        };
        let path = &text(name);
        self.tree.push(match is_directory {
            true => Step::MakeDirectory {
                at,
                path,
                mode: 0o755,
            },
            false => Step::MakeFile {
                at,
                path,
                mode: 0o444,
                contents: &[],
            },
        });
    }

    fn empty_directory(&mut self, path: &Path, mode: u32, attributes: u64) -> Fd {
        let name = self.staged_directory(mode);
        let fd = self.clone_built(STAGE, &text(&name), attributes);
        self.backings.insert(path.into(), (STAGE, name));
        fd
    }

    fn file(&mut self, mode: u32, contents: &[u8]) -> Fd {
        let path = &text(self.new_name());
        self.tree.push(Step::MakeFile {
            at: STAGE,
            path,
            mode,
            contents,
        });
        self.clone_built(STAGE, path, ORDINARY | READ_ONLY)
    }

    pub fn kernel_mount(&mut self, kind: &CStr, options: &[&str], attributes: u64) -> Fd {
        let options = &list(options);
        self.tree.push(Step::NewMount {
            fd: SPARE,
            kind,
            options,
            attributes,
        });
        SPARE
    }

    pub fn clone_built(&mut self, at: Fd, path: &CStr, attributes: u64) -> Fd {
        self.tree.push(Step::CloneMount {
            fd: SPARE,
            at,
            path,
            attributes,
            id_map: NONE,
        });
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
        let remapped = *self.identity == Identity::Remapped;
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
        steps.push(Step::CloneMount {
            fd,
            at: NONE,
            path: &text(path),
            attributes,
            id_map,
        });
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
        self.tree.push(Step::Attach {
            mount,
            at: STAGE,
            path: &text(&name),
        });
        name
    }

    pub fn staged_directory(&mut self, mode: u32) -> PathBuf {
        let name = self.new_name();
        self.tree.push(Step::MakeDirectory {
            at: STAGE,
            path: &text(&name),
            mode,
        });
        name
    }

    fn new_name(&mut self) -> PathBuf {
        self.next_name += 1;
        self.next_name.to_string().into()
    }

    pub fn new_fd(&mut self) -> Fd {
        self.next_fd += 1;
        self.next_fd - 1
    }
}

pub(super) fn owner_of(path: &Path) -> (u32, u32) {
    path.metadata()
        .map_or((0, 0), |found| (found.uid(), found.gid()))
}
