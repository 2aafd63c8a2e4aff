//! Only Linux has boxes.

use std::path::PathBuf;

use stockade_policy::SandboxError;

use super::draft_store::DraftStore;
use crate::base::files::Nanos;

#[derive(Debug)]
pub enum Visit {}

impl Visit {
    pub fn begin(_: &DraftStore, _: &str) -> Result<Option<(Visit, Nanos)>, SandboxError> {
        Ok(None)
    }

    pub fn release(&self) {}

    pub fn discard(&self, _: Vec<PathBuf>) -> Result<(), SandboxError> {
        match *self {}
    }
}
