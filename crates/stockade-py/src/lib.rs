//! The extension module of the Python package.
//!
//! Every call blocks with the interpreter released and answers in the command line's JSON. Threads,
//! Ctrl-C and asyncio are the Python half's business, which ends a call through its `Cancellation`.

mod boxes;
mod drafts;
mod sandbox;

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use serde::Serialize;
use stockade::SandboxError;

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        Cancellation,
        boxes::Session,
        drafts::Drafts,
        sandbox::{Batch, Sandbox},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}

#[pyclass(frozen)]
struct Cancellation(stockade::Cancellation);

#[pymethods]
impl Cancellation {
    #[new]
    fn new() -> Self {
        Cancellation(stockade::Cancellation::new())
    }

    fn cancel(&self) {
        self.0.cancel();
    }
}

fn json(value: &impl Serialize) -> PyResult<String> {
    serde_json::to_string(value).map_err(|error| PyRuntimeError::new_err(error.to_string()))
}

/// Does `work` with the interpreter released, and raises its refusal as the package's exception.
fn released<T: Send>(
    py: Python<'_>,
    work: impl FnOnce() -> Result<T, SandboxError> + Send,
) -> PyResult<T> {
    py.detach(work).or_else(|refusal| {
        let errors = py.import("stockade._errors")?;
        Err(PyErr::from_value(
            errors.call_method1("from_json", (json(&refusal)?,))?,
        ))
    })
}
