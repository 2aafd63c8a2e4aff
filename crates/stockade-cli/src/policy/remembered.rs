//! The destinations that the user has allowed for a workspace's later runs.

use std::path::{Path, PathBuf};

use stockade::{SandboxError, find_workspace, state_directory};
use stockade_policy::printable;
use stockade_sys::paths::RealPath;

use super::layers::Layer;
use super::origin::Place;
use super::trust::hash;
use super::{Setting, Source, document, render};

const DIRECTORY: &str = "allowed";

fn file_in(directory: &Path, workspace: &Path) -> PathBuf {
    let real = workspace.real_path().unwrap_or(workspace.into());
    directory.join(hash(real.as_os_str().as_encoded_bytes()) + ".toml")
}

fn settings(file: &Path) -> Result<Vec<Setting>, SandboxError> {
    match file.is_file() {
        true => document::settings(&Source::read(file)?),
        false => Ok(Vec::new()),
    }
}

pub(super) fn layer(workspace: Option<&Path>) -> Result<Option<Layer>, SandboxError> {
    let directory = state_directory(false)
        .map(|it| it.join(DIRECTORY))
        .ok()
        .filter(|it| it.is_dir());
    let workspace = || {
        workspace
            .map(Into::into)
            .or_else(|| find_workspace(".").ok())
    };
    let Some(file) = directory.and_then(|it| Some(file_in(&it, &workspace()?))) else {
        return Ok(None);
    };
    let settings = settings(&file)?;
    Ok(Some(Layer {
        place: Place::Config(file),
        settings,
    }))
}

/// Returns the file, which is a policy.
pub fn add(workspace: &Path, destination: &str) -> Result<PathBuf, SandboxError> {
    let directory = state_directory(true)?.join(DIRECTORY);
    let cannot = |error: std::io::Error| {
        let recovery = "set XDG_STATE_HOME to a writable directory that has free space";
        SandboxError::setup(
            format!("remember {destination}"),
            error.to_string(),
            recovery,
        )
    };
    std::fs::create_dir_all(&directory).map_err(cannot)?;
    let lock = std::fs::File::create(directory.join("lock")).map_err(cannot)?;
    lock.lock().map_err(cannot)?;
    let (file, new) = (
        file_in(&directory, workspace),
        Setting::new("net", destination),
    );
    let mut all = settings(&file)?;
    all.extend(Some(new).filter(|it| !all.contains(it)));
    let text = format!(
        "# For {}\n{}",
        printable(&workspace.to_string_lossy()),
        render(&all)
    );
    stockade_sys::files::replace(&file, text.as_bytes()).map_err(cannot)?;
    Ok(file)
}
