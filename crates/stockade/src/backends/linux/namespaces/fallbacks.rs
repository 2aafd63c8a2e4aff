//! What follows a failed set-up step: a weaker way to try, or a refusal.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use rustix::io::Errno;
use stockade_policy::SandboxError;

use super::identity::Identity;
use super::purpose::{Purpose, Upper};
use crate::backends::linux::helper::no_helper;
use crate::base::os::{is_shortage, shortage};
use crate::base::refusals::no_streams;

/// What earlier attempts showed that this machine cannot do.
#[derive(Clone, Debug, Default)]
pub(super) struct Fallbacks {
    /// Why root's command must keep root's host uid.
    pub shared_identity: Option<String>,
    /// Read-only paths that root's command sees with a stranger's rights.
    pub not_mapped: BTreeSet<PathBuf>,
    /// Directories that are bound instead of overlaid.
    pub not_overlaid: BTreeSet<PathBuf>,
    /// Why the workspace is copied instead.
    pub trees_not_overlaid: Option<String>,
    /// No upper layer can be in the state directory, and no overlay can be mounted at all.
    pub no_uppers: bool,
    pub no_overlays: bool,
    /// The one thing that is asked for and not found out: no tree may be copied.
    pub needs_overlay: bool,
}

impl Fallbacks {
    pub fn identity(&self) -> Identity {
        match &self.shared_identity {
            _ if !rustix::process::geteuid().is_root() => Identity::Caller,
            None => Identity::Remapped,
            Some(why) => Identity::Root(why.clone()),
        }
    }

    /// Gives up one more thing, or refuses if nothing is left to give up.
    pub fn downgrade(&mut self, purpose: &Purpose, errno: Errno) -> Result<(), SandboxError> {
        let cause = io::Error::from(errno);
        let remapped = self.identity() == Identity::Remapped;
        // A shortage or a path that changed says nothing of what the machine can do.
        let lasting = matches!(
            errno,
            Errno::INVAL
                | Errno::PERM
                | Errno::ACCESS
                | Errno::NOSYS
                | Errno::OPNOTSUPP
                | Errno::OVERFLOW
        );
        let cannot_map = |path: &Path| format!("{} cannot be id-mapped: {cause}", path.display());
        let unmountable = lasting || matches!(errno, Errno::LOOP | Errno::NODEV);
        let why_shared = match purpose {
            // Root first tries the workspace's overlay without an id map.
            Purpose::Overlay {
                root,
                upper: Upper::Tree,
            } if lasting && remapped => Some(cannot_map(root)),
            Purpose::Overlay { root, upper } if unmountable && self.forgo(root, *upper, errno) => {
                return Ok(());
            }
            _ if !lasting || !remapped => None,
            Purpose::Map {
                path,
                writable: false,
            } if self.not_mapped.insert(path.clone()) => {
                return Ok(());
            }
            Purpose::Identity => Some(format!("root cannot take another host uid here: {cause}")),
            Purpose::Map { path, .. } | Purpose::Overlay { root: path, .. } => {
                Some(cannot_map(path))
            }
            _ => None,
        };
        let shared_identity = Some(why_shared.ok_or_else(|| refusal(purpose, errno))?);
        self.shared_identity = shared_identity;
        self.not_mapped.clear();
        self.not_overlaid.clear();
        Ok(())
    }

    /// Does without an overlay that could not be mounted, unless that was already given up.
    ///
    /// Each further attempt syncs a copied tree again, so from then on a failure is taken for the
    /// machine's where it can be.
    fn forgo(&mut self, root: &Path, upper: Upper, errno: Errno) -> bool {
        let is_copying = self.trees_not_overlaid.is_some();
        match upper {
            Upper::Tree => {
                let cause = io::Error::from(errno);
                *self = Fallbacks {
                    trees_not_overlaid: Some(format!("an overlay cannot be mounted: {cause}")),
                    no_overlays: errno == Errno::NODEV,
                    needs_overlay: self.needs_overlay,
                    ..Fallbacks::default()
                };
                !is_copying
            }
            _ if errno == Errno::NODEV => !std::mem::replace(&mut self.no_overlays, true),
            Upper::Cache if is_copying => !std::mem::replace(&mut self.no_uppers, true),
            _ => self.not_overlaid.insert(root.into()),
        }
    }
}

pub(super) fn refusal(purpose: &Purpose, errno: Errno) -> SandboxError {
    let cause = io::Error::from(errno).to_string();
    let of_cgroup = matches!(
        errno,
        Errno::ACCESS | Errno::BUSY | Errno::NOENT | Errno::OPNOTSUPP
    );
    match purpose {
        _ if is_shortage(&errno.into()) => shortage(&errno.into()),
        Purpose::Namespaces | Purpose::NamespacesInCgroup | Purpose::Identity
            if errno == Errno::NOSPC && namespaces_are_counted() =>
        {
            SandboxError::setup(
                "set up the sandbox",
                "as many namespaces are in use as /proc/sys/user allows",
                "run it again when others have ended, or raise the limits there",
            )
        }
        Purpose::Cgroup => cannot_join(cause),
        Purpose::NamespacesInCgroup if of_cgroup => cannot_join(cause),
        Purpose::Namespaces | Purpose::NamespacesInCgroup | Purpose::Identity => {
            let mut machine = stockade_policy::Offerings::default();
            machine.namespaces = stockade_policy::Offer::Absent(cause.clone());
            let chosen = machine.choose(Some(stockade_policy::Backend::LinuxNamespaces));
            chosen
                .err()
                .unwrap_or_else(|| no_helper(io::Error::other(cause)))
        }
        Purpose::Overlay { root, .. } => {
            no_overlay(root, format!("an overlay cannot be mounted: {cause}"))
        }
        Purpose::Map { path, .. } | Purpose::Show(path) => SandboxError::setup(
            format!("put {} in the sandbox", path.display()),
            cause,
            "check that you can reach it, and that no --draft in use has removed or replaced it",
        ),
        Purpose::Terminal => no_streams(errno.into()),
        Purpose::Restrict => SandboxError::unenforceable(
            "restrict the command's system calls",
            cause,
            "use a kernel with seccomp filters, outside any sandbox that forbids them",
        ),
        Purpose::Directory(path) => SandboxError::invalid_args(
            format!("start in {}", path.display()),
            cause,
            "start in a directory of the workspace, or grant that one with --read",
        ),
    }
}

/// Whether limits were set here that leave room for namespaces. A limit of zero forbids them, and
/// so may one in an outer user namespace, where those here read as the largest number.
fn namespaces_are_counted() -> bool {
    let limit = |kind| {
        let text = std::fs::read_to_string(format!("/proc/sys/user/max_{kind}_namespaces"));
        text.ok()?.trim().parse::<i32>().ok()
    };
    let limits = ["user", "mnt", "pid", "net", "ipc", "uts", "cgroup"].map(limit);
    limits.iter().all(|limit| *limit > Some(0)) && limits != [Some(i32::MAX); 7]
}

pub(super) fn no_overlay(root: &Path, why: String) -> SandboxError {
    SandboxError::unenforceable(
        format!("make a copy-on-write view of {}", root.display()),
        why,
        "set XDG_STATE_HOME to a directory on a local file system that is not itself an overlay, \
         or add --read-only",
    )
}

fn cannot_join(cause: String) -> SandboxError {
    let recovery = "start Stockade from inside the delegated tree that holds --cgroup-parent";
    SandboxError::setup("join the run's cgroup", cause, recovery)
}
