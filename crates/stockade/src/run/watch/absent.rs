//! Only Linux watches limits from outside. The other backends refuse them.

use std::path::PathBuf;
use std::time::Instant;

use stockade_policy::{Limits, Outcome, SandboxError, Status};

use crate::backends::contract::{Plan, ProcessTree};

#[derive(Default)]
pub(crate) struct Watch {}

impl Watch {
    pub fn admit(_: &Limits, _: &mut Plan, _may_watch_memory: bool) -> Result<Watch, SandboxError> {
        Ok(Watch {})
    }

    pub fn note_files_in(&mut self, _: Vec<PathBuf>) {}

    pub fn due(&self) -> Option<Instant> {
        None
    }

    pub fn look(&mut self, _: &dyn ProcessTree, _deadline: Option<Instant>) -> Option<Status> {
        None
    }

    pub fn last_look(&mut self, _: &dyn ProcessTree) -> Option<Status> {
        None
    }

    pub fn account(&self, _: &mut Outcome) {}
}
