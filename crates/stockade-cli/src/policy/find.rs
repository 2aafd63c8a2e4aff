//! Which policy applies when none is named.

use std::path::{Path, PathBuf};

use stockade::find_workspace;
use stockade_sys::paths::RealPath;

use super::FILE_NAME;

/// The nearest one from where a run starts up to the top of its workspace. Where there is none,
/// this costs one `stat` for each directory.
pub(super) fn nearest(workspace: Option<&Path>) -> Option<PathBuf> {
    let here = std::env::current_dir().ok();
    let named = workspace.map(Path::real_path).transpose().ok()?;
    let inside = here.filter(|here| named.as_ref().is_none_or(|top| here.starts_with(top)));
    let start = inside.or(named.clone())?;
    let mut paths = start.ancestors().map(|directory| directory.join(FILE_NAME));
    let found = paths.find(|path| path.symlink_metadata().is_ok())?;
    let top = named.or_else(|| find_workspace(&start).ok())?;
    found.starts_with(top).then_some(found)
}
