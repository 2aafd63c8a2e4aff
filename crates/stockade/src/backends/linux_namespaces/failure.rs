//! What follows a failed set-up step: a weaker way to try, or a refusal.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;

use rustix::io::Errno;

use super::identity::Identity;
use super::steps::Purpose;
pub(super) use crate::backends::linux::{no_helper, too_little_memory};
pub(super) use crate::backends::no_streams;
use crate::{Confined, SandboxError};

pub(super) enum Setback {
    Refused(SandboxError),
    Step(Purpose, Errno),
}

impl From<SandboxError> for Setback {
    fn from(error: SandboxError) -> Self {
        Setback::Refused(error)
    }
}

/// What earlier attempts showed that this machine cannot do.
#[derive(Clone, Debug, Default)]
pub(super) struct Concessions {
    /// Why root's command must keep root's host uid.
    pub shared_identity: Option<String>,
    /// Read-only paths that root's command sees with a stranger's rights.
    pub not_mapped: BTreeSet<PathBuf>,
    /// Directories that are bound instead of overlaid.
    pub not_overlaid: BTreeSet<PathBuf>,
}

impl Concessions {
    /// Gives up one more thing, or refuses if nothing is left to give up.
    pub fn make(
        &mut self,
        purpose: &Purpose,
        errno: Errno,
        confined: &Confined,
    ) -> Result<(), SandboxError> {
        let cause = io::Error::from(errno);
        let remapped = Identity::choose(self) == Identity::Remapped;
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
        let why_shared = match purpose {
            Purpose::Overlay {
                root,
                is_tree: false,
            } if (lasting || errno == Errno::LOOP) && self.not_overlaid.insert(root.clone()) => {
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
                Some(format!("{} cannot be id-mapped: {cause}", path.display()))
            }
            _ => None,
        };
        let shared_identity = Some(why_shared.ok_or_else(|| refusal(purpose, errno, confined))?);
        *self = Concessions {
            shared_identity,
            ..Concessions::default()
        };
        Ok(())
    }
}

pub(super) fn refusal(purpose: &Purpose, errno: Errno, _: &Confined) -> SandboxError {
    let cause = io::Error::from(errno).to_string();
    let scarce = matches!(
        errno,
        Errno::NOMEM | Errno::MFILE | Errno::NFILE | Errno::AGAIN
    );
    let of_cgroup = matches!(
        errno,
        Errno::ACCESS | Errno::BUSY | Errno::NOENT | Errno::OPNOTSUPP
    );
    match purpose {
        _ if scarce => SandboxError::setup(
            "set up the sandbox",
            cause,
            "raise the limit on memory, processes or open files, or grant fewer paths",
        ),
        Purpose::Cgroup => cannot_join(cause),
        Purpose::NamespacesInCgroup if of_cgroup => cannot_join(cause),
        Purpose::Namespaces | Purpose::NamespacesInCgroup | Purpose::Identity => {
            let mut machine = crate::Offerings::default();
            machine.namespaces = crate::Offer::Absent(cause.clone());
            let chosen = machine.choose(Some(crate::Backend::LinuxNamespaces));
            chosen
                .err()
                .unwrap_or_else(|| no_helper(io::Error::other(cause)))
        }
        Purpose::Overlay { root, .. } => SandboxError::unenforceable(
            format!("make a copy-on-write view of {}", root.display()),
            format!("an overlay cannot be mounted: {cause}"),
            "set XDG_STATE_HOME to a directory on a local file system that is not itself an \
             overlay, or add --read-only",
        ),
        Purpose::Map { path, .. } | Purpose::Show(path) => SandboxError::setup(
            format!("put {} in the sandbox", path.display()),
            cause,
            "check that you can reach it, and that no --draft in use has removed or replaced it",
        ),
        Purpose::Terminal => no_streams(errno.into()),
        Purpose::Walls => SandboxError::unenforceable(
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

fn cannot_join(cause: String) -> SandboxError {
    let recovery = "start Stockade from inside the delegated tree that holds --cgroup-parent";
    SandboxError::setup("join the run's cgroup", cause, recovery)
}
