//! Every command is a job, whether or not its call outlasts it.

mod job;
mod table;
mod watch;

pub(super) use job::{Ending, Job, JobSpec};
pub(super) use table::Table;
pub(super) use watch::{Until, Watch};
