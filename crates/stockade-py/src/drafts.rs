//! Listing, showing, applying and discarding drafts.

use std::ops::ControlFlow;
use std::path::PathBuf;

use pyo3::prelude::*;
use stockade::{ApplyOptions, DiffStyle, SandboxError, find_workspace};

use crate::{Cancellation, json, released};

#[pyclass(frozen)]
pub struct Drafts(stockade::Drafts);

#[pymethods]
impl Drafts {
    #[new]
    fn new(py: Python<'_>, workspace: Option<PathBuf>) -> PyResult<Self> {
        let find = || stockade::Drafts::of(workspace.map_or_else(|| find_workspace("."), Ok)?);
        released(py, find).map(Drafts)
    }

    fn list(&self, py: Python<'_>) -> PyResult<String> {
        json(&released(py, || self.0.list())?)
    }

    /// The JSON and the patch.
    fn diff(
        &self,
        py: Python<'_>,
        draft: &str,
        paths: Vec<PathBuf>,
    ) -> PyResult<(String, Vec<u8>)> {
        let (listed, patch) = released(py, || {
            let (diff, mut patch) = (self.0.diff(Some(draft), &paths)?, Vec::new());
            diff.write_patch(&mut patch, DiffStyle::Patch)
                .map_err(|error| {
                    SandboxError::setup(
                        format!("show draft {draft}"),
                        error.to_string(),
                        "try again",
                    )
                })?;
            Ok((json(&diff), patch))
        })?;
        Ok((listed?, patch))
    }

    #[expect(clippy::too_many_arguments, reason = "Python passes them by name")]
    fn apply(
        &self,
        py: Python<'_>,
        draft: String,
        paths: Vec<PathBuf>,
        force: bool,
        include_ignored: bool,
        include_sensitive: bool,
        cancellation: &Cancellation,
    ) -> PyResult<String> {
        let mut options = ApplyOptions::new().draft(draft);
        (options.paths, options.force) = (paths, force);
        (options.include_ignored, options.include_sensitive) = (include_ignored, include_sensitive);
        let observer = |_| match cancellation.0.is_cancelled() {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        };
        json(&released(py, || {
            self.0.apply_with_progress(&options, observer)
        })?)
    }

    fn discard(&self, py: Python<'_>, draft: &str, paths: Option<Vec<PathBuf>>) -> PyResult<()> {
        released(py, || match paths {
            Some(paths) => self.0.discard_paths(Some(draft), &paths).map(drop),
            None => self.0.discard(Some(draft)).map(drop),
        })
    }

    fn undo(&self, py: Python<'_>, force: bool) -> PyResult<String> {
        json(&released(py, || self.0.undo(force))?)
    }
}
