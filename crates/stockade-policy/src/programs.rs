//! The programs that took part in a run.

use std::path::{Path, PathBuf};

use serde::{Serialize, Serializer};

/// The program that was given an artefact to run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Runner {
    /// Its name or path.
    #[serde(serialize_with = "lossy")]
    pub program: PathBuf,
    /// Who named it.
    pub source: RunnerSource,
}

impl Runner {
    /// A runner that `source` named.
    pub fn new(program: impl AsRef<Path>, source: RunnerSource) -> Self {
        let program = program.as_ref().into();
        Runner { program, source }
    }
}

fn lossy<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}

/// Who named a runner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RunnerSource {
    /// The project.
    Project,
    /// One of its dependencies.
    Dependency,
    /// The toolchain's descriptor.
    Payload,
}

/// A program that a traced run executed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Executed {
    /// The absolute path by which it was started.
    pub path: String,
    /// Where the file that this leads to comes from.
    pub origin: Origin,
}

impl Executed {
    /// A program at `path`.
    pub fn new(path: impl Into<String>, origin: Origin) -> Self {
        let path = path.into();
        Executed { path, origin }
    }
}

/// Where a program comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Origin {
    /// It is in the workspace, or the run made it.
    Workspace,
    /// It is a tool, or part of a toolchain or a runner's package.
    Declared,
    /// It is `sh`, `env` or the loader.
    Base,
    /// The host happened to have it.
    Host,
}

impl Origin {
    /// The name used in results.
    pub fn name(self) -> &'static str {
        match self {
            Origin::Workspace => "workspace",
            Origin::Declared => "declared",
            Origin::Base => "base",
            Origin::Host => "host",
        }
    }
}
