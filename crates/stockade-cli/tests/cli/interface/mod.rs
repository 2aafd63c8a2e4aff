//! The command line: its options, results, statuses and refusals.

mod axes;
mod bad_input;
mod grants;
mod results;
mod statuses;
mod subcommands;
