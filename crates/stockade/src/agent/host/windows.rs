//! A command on the host, in a Job that ends with it.

use std::path::Path;
use std::time::{Duration, Instant};

use stockade_policy::{SandboxError, Status};

use super::cannot_run;
use crate::backends::windows::job_tree::JobTree;
use crate::request::environment::Environment;
use crate::request::{Command, Started};
use crate::streams::{Relays, Wiring};

const CHECK_EVERY: Duration = Duration::from_millis(20);

/// Returns once the command has ended.
pub(super) fn run(
    command: &Command,
    program: &Path,
    environment: &Environment,
    directory: &Path,
    started: impl FnOnce() -> Started,
) -> Result<(Status, Relays), SandboxError> {
    let failed = |error| cannot_run(command, &error);
    let (wiring, ends) = Wiring::new(command, [false; 3]).map_err(failed)?;
    let mut tree = JobTree::on_host(command, program, environment, directory, ends)?;
    let relays = wiring.relay(command, None).map_err(failed)?;
    command.announce(started);
    let began = Instant::now();
    let status = loop {
        if let Some(status) = tree.wait(CHECK_EVERY).map_err(failed)? {
            break status;
        } else if command.is_cancelled() {
            break Status::Cancelled;
        } else if (command.timeout).is_some_and(|limit| began.elapsed() >= limit) {
            break Status::TimedOut;
        }
    };
    Ok((status, relays))
}
