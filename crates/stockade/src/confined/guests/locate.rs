//! Finds the `stockade-wasi` binary.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, io};

use stockade_policy::SandboxError;

const NAME: &str = "stockade-wasi";
const VARIABLE: &str = "STOCKADE_WASI";

pub(super) const INSTALL: &str =
    "install it with the wheel's `wasi` extra, or `scripts/install` in Stockade's source tree";

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Runtime {
    /// The real path.
    pub path: PathBuf,
    /// Differs for each build, and so for each engine and its settings.
    pub build: String,
}

impl Runtime {
    /// Takes the configured file, or else looks beside the running program and on `PATH`.
    pub fn locate(
        configured: Option<&Path>,
        workspace: Option<&Path>,
    ) -> Result<Self, SandboxError> {
        let from_variable = env::var_os(VARIABLE).filter(|path| !path.is_empty());
        if let Some(path) = configured.or(from_variable.as_deref().map(Path::new)) {
            let describe = |error| format!("{NAME} is not at {}: {error}", path.display());
            return Runtime::at(path).map_err(|error| missing(describe(error)));
        }
        let beside = env::current_exe().and_then(|own| Runtime::at(&own.with_file_name(NAME)));
        beside.ok().or_else(|| on_path(workspace)).ok_or_else(|| {
            missing(format!(
                "{NAME} is not beside this program, on PATH or named by {VARIABLE}"
            ))
        })
    }

    fn at(path: &Path) -> io::Result<Self> {
        let file = path.metadata()?;
        if !file.is_file() || file.mode() & 0o111 == 0 {
            return Err(io::Error::other("that is not a program"));
        }
        Ok(Runtime {
            path: path.canonicalize()?,
            build: format!(
                "{:x}-{:x}.{:x}",
                file.len(),
                file.mtime(),
                file.mtime_nsec()
            ),
        })
    }
}

/// The runtime builds its cache unconfined, so a workspace must not be able to supply it.
fn on_path(workspace: Option<&Path>) -> Option<Runtime> {
    let workspace = workspace.and_then(|path| path.canonicalize().ok());
    let is_outside = |path: &Path| {
        workspace
            .as_ref()
            .is_none_or(|tree| !path.starts_with(tree))
    };
    env::split_paths(&env::var_os("PATH")?)
        .filter(|directory| directory.is_absolute() && is_outside(directory))
        .filter_map(|directory| Runtime::at(&directory.join(NAME)).ok())
        .find(|runtime| is_outside(&runtime.path))
}

pub(super) fn missing(subject: String) -> SandboxError {
    let recovery = format!("{INSTALL}, or run a program instead, as in `stockade run -- python3`");
    SandboxError::tool_unavailable("run a guest", subject, recovery)
}
