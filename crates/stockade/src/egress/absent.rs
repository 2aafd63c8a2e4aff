//! Windows has no gateway, so there no connection is ever seen.

#[path = "asker.rs"]
mod asker;

pub(crate) use asker::Asker;
use stockade_policy::Denial;
use stockade_policy::network::Host;

#[derive(Debug, Default)]
pub(crate) struct Activity {
    pub destinations: Vec<String>,
    pub denials: Vec<Denial>,
    pub unresolved: Vec<Host>,
    pub allowed: Vec<String>,
    pub notes: Vec<String>,
}
