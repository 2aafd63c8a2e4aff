//! One module a guarantee. Each test tries the forbidden thing on a decoy, and has a control: the
//! same probe succeeds when it is granted, or unconfined.

mod discarded;
mod endings;
mod environment;
mod filesystem;
mod narrowing;
mod network;
mod paths;
mod process_tree;
mod refused_calls;
mod repositories;
mod resources;
mod shortages;
mod slow_starts;
mod system_calls;
mod trusted;
mod unread_output;
mod user;
mod widening;

/// The options that choose each Linux backend.
const BACKENDS: [[&str; 2]; 2] = [
    ["--backend", "linux_namespaces"],
    ["--backend", "linux_landlock"],
];
