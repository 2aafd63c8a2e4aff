//! Boxes.

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::prelude::*;
use stockade_cli::embedded::{self, Call};

use crate::sandbox::{Answer, Owned, Sandbox, answer};
use crate::{Cancellation, json, released};

#[pyclass(frozen)]
pub struct Session(Owned<embedded::Session>);

#[pymethods]
impl Session {
    #[new]
    fn new(
        py: Python<'_>,
        sandbox: &Sandbox,
        name: Option<String>,
        flags: Vec<OsString>,
    ) -> PyResult<Self> {
        let open = || embedded::Session::open(sandbox.0.get()?, name, &flags);
        released(py, open).map(Owned::new).map(Session)
    }

    fn name(&self, py: Python<'_>) -> PyResult<String> {
        released(py, || Ok(self.0.get()?.handle.name().into()))
    }

    fn workspace(&self, py: Python<'_>) -> PyResult<PathBuf> {
        released(py, || Ok(self.0.get()?.handle.workspace().into()))
    }

    #[expect(clippy::too_many_arguments, reason = "Python passes them by name")]
    fn run(
        &self,
        py: Python<'_>,
        subcommand: String,
        flags: Vec<OsString>,
        words: Vec<OsString>,
        cwd: Option<PathBuf>,
        stdin: crate::sandbox::Stdin,
        cancellation: &Cancellation,
    ) -> PyResult<Answer> {
        let call = Call {
            subcommand,
            flags,
            words,
            cwd,
            stdin: stdin.0.as_deref(),
            stdin_file: stdin.1.clone(),
            files: Vec::new(),
            fetch: Vec::new(),
        };
        let outcome = released(py, || self.0.get()?.run(call, &cancellation.0))?;
        Ok(answer(json(&outcome)?, Some(outcome)))
    }

    fn read_file(&self, py: Python<'_>, path: PathBuf) -> PyResult<Vec<u8>> {
        released(py, || self.0.get()?.handle.read_file(path))
    }

    fn write_file(&self, py: Python<'_>, path: PathBuf, contents: &[u8]) -> PyResult<()> {
        released(py, || self.0.get()?.handle.write_file(path, contents))
    }

    fn fork(&self, py: Python<'_>, sandbox: &Sandbox, name: Option<String>) -> PyResult<Self> {
        released(py, || self.0.get()?.fork(sandbox.0.get()?, name))
            .map(Owned::new)
            .map(Session)
    }

    /// Stops a box that this process keeps. A fork of the process keeps none.
    fn close(&self, py: Python<'_>) {
        py.detach(|| {
            for session in self.0.get().iter() {
                session.handle.ask_to_stop();
                session.handle.wait();
            }
        });
    }
}
