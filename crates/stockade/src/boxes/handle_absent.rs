//! Only Linux has boxes, so here no handle can be made.

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::time::Duration;

use stockade_policy::{GrantSet, Outcome, SandboxError};

use super::info::BoxInfo;
use crate::request::{Command, Sandbox};

type Answer<T> = Result<T, SandboxError>;
type Ended = (BoxInfo, Vec<String>);

/// A sandbox that stays up. Only Linux has one.
#[derive(Debug)]
pub struct BoxHandle(Infallible);

#[allow(missing_docs, reason = "each is described where it can be called")]
impl BoxHandle {
    pub fn list() -> Answer<Vec<Answer<BoxInfo>>> {
        Ok(Vec::new())
    }

    #[doc(hidden)]
    pub fn stop_all(_: impl Fn(&BoxInfo) -> bool) -> Answer<Vec<Answer<Ended>>> {
        Ok(Vec::new())
    }

    pub fn name(&self) -> &str {
        match self.0 {}
    }

    pub fn workspace(&self) -> &Path {
        match self.0 {}
    }

    pub fn info(&self) -> Answer<Option<BoxInfo>> {
        match self.0 {}
    }

    pub fn stop(&self) -> Answer<Option<Vec<String>>> {
        match self.0 {}
    }

    pub fn allow(&self, _: &str) -> Answer<()> {
        match self.0 {}
    }

    pub fn read_file(&self, _: impl AsRef<Path>) -> Answer<Vec<u8>> {
        match self.0 {}
    }

    pub fn write_file(&self, _: impl AsRef<Path>, _: impl AsRef<[u8]>) -> Answer<()> {
        match self.0 {}
    }

    pub fn copy_in(&self, _: impl AsRef<Path>, _: impl AsRef<Path>) -> Answer<Vec<PathBuf>> {
        match self.0 {}
    }

    pub fn copy_out(&self, _: impl AsRef<Path>, _: impl AsRef<Path>) -> Answer<()> {
        match self.0 {}
    }

    #[doc(hidden)]
    pub fn admits(&self, _: &GrantSet) -> Answer<bool> {
        match self.0 {}
    }

    #[doc(hidden)]
    pub fn started_by(self, _: impl Fn(&BoxHandle) -> Answer<()> + Send + Sync + 'static) -> Self {
        self
    }

    #[doc(hidden)]
    pub fn own_the_process(&self, _: Duration) {}

    #[doc(hidden)]
    pub fn wait(&self) {}

    #[doc(hidden)]
    pub fn ask_to_stop(&self) {}
}

impl Sandbox for BoxHandle {
    fn run(&self, _: &Command, _: &GrantSet) -> Answer<Outcome> {
        match self.0 {}
    }
}
