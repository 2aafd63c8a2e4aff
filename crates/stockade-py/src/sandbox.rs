//! Runs and batches.

use std::ffi::OsString;
use std::path::PathBuf;
use std::{mem, process};

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use stockade::{Confined, Outcome, PlacedFile, SandboxError};
use stockade_cli::embedded::{self, Call};

use crate::{Cancellation, json, released};

/// The JSON, and the bytes of the two streams.
pub type Answer = (String, Vec<u8>, Vec<u8>);

/// Its bytes, or the file that has them.
pub type Stdin = (Option<PyBackedBytes>, Option<PathBuf>);

/// A fork must not drop this: the sandboxes prepared in it are the parent's, and a thread that the
/// fork lacks may hold its locks.
pub struct Owned<T> {
    value: Option<T>,
    owner: u32,
}

impl<T> Owned<T> {
    pub fn new(value: T) -> Self {
        Owned {
            value: Some(value),
            owner: process::id(),
        }
    }

    pub fn get(&self) -> Result<&T, SandboxError> {
        let own = self.value.as_ref().filter(|_| self.owner == process::id());
        own.ok_or_else(|| {
            let subject = "it belongs to the process that this one was forked from";
            SandboxError::invalid_args("use the sandbox", subject, "start the call in this process")
        })
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        if self.owner != process::id() {
            mem::forget(self.value.take());
        }
    }
}

#[pyclass(frozen)]
pub struct Sandbox(pub Owned<Confined>);

#[pymethods]
impl Sandbox {
    #[new]
    #[pyo3(signature = (wasi_runtime=None))]
    fn new(wasi_runtime: Option<PathBuf>) -> Self {
        let sandbox = (wasi_runtime.into_iter()).fold(Confined::detect(), Confined::wasi_runtime);
        Sandbox(Owned::new(sandbox))
    }

    #[expect(clippy::too_many_arguments, reason = "Python passes them by name")]
    fn run(
        &self,
        py: Python<'_>,
        subcommand: String,
        flags: Vec<OsString>,
        words: Vec<OsString>,
        cwd: Option<PathBuf>,
        stdin: Stdin,
        files: Vec<(PathBuf, PyBackedBytes)>,
        fetch: Vec<String>,
        cancellation: &Cancellation,
    ) -> PyResult<Answer> {
        let outcome = released(py, || {
            let files = files
                .iter()
                .map(|(path, contents)| PlacedFile::new(path, contents));
            let call = Call {
                subcommand,
                flags,
                words,
                cwd,
                stdin: stdin.0.as_deref(),
                stdin_file: stdin.1.clone(),
                files: files.collect(),
                fetch,
            };
            call.run(self.0.get()?, &cancellation.0)
        })?;
        Ok(answer(json(&outcome)?, Some(outcome)))
    }

    #[pyo3(signature = (flags, files=Vec::new()))]
    fn batch(&self, py: Python<'_>, flags: Vec<OsString>, files: Vec<PathBuf>) -> PyResult<Batch> {
        let batch = released(py, || embedded::batch(self.0.get()?, &flags, &files))?;
        Ok(Batch(Owned::new(batch)))
    }
}

#[pyclass(frozen)]
pub struct Batch(Owned<stockade::Batch>);

#[pymethods]
impl Batch {
    fn answer(&self, py: Python<'_>, line: &[u8], cancellation: &Cancellation) -> PyResult<Answer> {
        let given = released(py, || Ok(self.0.get()?.answer(line, &cancellation.0)))?;
        Ok(answer(json(&given)?, given.result.ok()))
    }
}

pub fn answer(json: String, outcome: Option<Outcome>) -> Answer {
    let streams = outcome.map(|outcome| [outcome.stdout, outcome.stderr]);
    let [stdout, stderr] = streams
        .unwrap_or_default()
        .map(|kept| kept.unwrap_or_default().bytes);
    (json, stdout, stderr)
}
