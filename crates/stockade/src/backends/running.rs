//! A sandbox that stands, whichever backend made it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use stockade_policy::{Assurances, Backend, Outcome, SandboxError};

use crate::explanation::Explanation;
use crate::request::Command;
use crate::view::View;

/// How often the disk, the memory ceiling and whatever else can end a run are looked at.
pub(super) const WATCH_EVERY: Duration = Duration::from_millis(50);

/// Dropping it ends its processes and keeps nothing.
pub(crate) type Running = Box<dyn Run>;

pub(crate) trait Run: Send {
    fn backend(&self) -> Backend;

    fn view(&self) -> &View;

    /// Where the command finds a path of the view.
    fn place_of(&self, path: &Path) -> PathBuf {
        path.into()
    }

    fn guarantees(&self) -> &Assurances;

    /// Counts the run as `command`, from now. Whatever runs has not touched the workspace yet.
    /// Returns whether its copy is still as a new one would be.
    #[cfg(target_os = "linux")]
    fn begin(&mut self, command: &Command) -> bool;

    fn explain(self: Box<Self>) -> Explanation;

    /// Waits for the end, with the streams, time limit and cancellation of `command`.
    fn finish(self: Box<Self>, command: &Command) -> Result<Outcome, SandboxError>;
}
