//! What a step is for: what to tell the user, or try next, when it fails.

use std::path::PathBuf;

use crate::backends::linux::steps;

pub(super) type Steps = steps::Steps<Purpose>;
pub(super) type Part<'a> = steps::Part<'a, Purpose>;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum Purpose {
    #[default]
    Namespaces,
    /// Starting init, which takes namespaces and a version 2 cgroup at once.
    NamespacesInCgroup,
    /// Giving root's command a host uid of its own.
    Identity,
    /// Giving root's command root's rights to a path.
    Map {
        path: PathBuf,
        writable: bool,
    },
    Overlay {
        root: PathBuf,
        upper: Upper,
    },
    Show(PathBuf),
    Cgroup,
    Terminal,
    /// Dropping privileges, and installing Landlock and seccomp.
    Restrict,
    Directory(PathBuf),
}

/// Where an overlay's writes go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Upper {
    None,
    Tree,
    Cache,
    Root,
    /// A cache's, where the state directory cannot hold one. It lasts only for the run.
    Memory,
}
