//! The directories that a backend without mounts gives a command in place of the view's.

use std::path::PathBuf;

#[cfg_attr(not(unix), allow(dead_code))]
pub(crate) struct StandIns {
    /// Each real tree, and its copy.
    pub copies: Vec<(PathBuf, PathBuf)>,
    pub home: PathBuf,
    pub temporary: PathBuf,
}
