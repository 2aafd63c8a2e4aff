//! One module a guarantee. Each test tries the forbidden thing on a decoy, and has a control: the
//! same probe succeeds when it is granted, or unconfined.

mod environment;
mod filesystem;
mod network;
mod paths;
mod process_tree;
mod repositories;
mod resources;
mod system_calls;
mod unread_output;
mod user;
mod widening;
