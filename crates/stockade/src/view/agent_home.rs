//! The directory in which a coding agent keeps its login and history, for every workspace.
//!
//! It lies in the state directory, so no other sandbox sees it. Nothing on the host runs or trusts
//! what is in it, so none of it is guarded.

use std::path::PathBuf;

use stockade_policy::SandboxError;

use super::{Entry, View};
use crate::base::places::{Places, make_private};

const LONGEST_NAME: usize = 64;

/// The directory of the agent `name`, which is made if need be. It is no stable interface.
#[doc(hidden)]
pub fn agent_directory(name: &str) -> Result<PathBuf, SandboxError> {
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "-_".contains(it);
    if !(1..=LONGEST_NAME).contains(&name.len()) || !name.chars().all(is_plain) {
        return Err(SandboxError::invalid_args(
            format!("use the agent '{name:.64}'"),
            "that is not the name of one",
            "use only letters, digits, - and _",
        ));
    }
    let places = Places::locate()?;
    let path = places.state.join("agents").join(name);
    places.ensure_state()?;
    make_private(&path).map_err(|error| places.unusable_state(&error))?;
    Ok(path)
}

impl View {
    pub(super) fn add_agent_home(&mut self, name: &str) -> Result<(), SandboxError> {
        let path = agent_directory(name)?;
        self.entries.set(&path, Entry::Write);
        self.agent_home = Some(path);
        Ok(())
    }
}
