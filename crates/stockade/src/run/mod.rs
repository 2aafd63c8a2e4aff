//! The one driver: it stages a run, checks its guarantees, has a backend spawn it, supervises it
//! and reports.

#[cfg(target_os = "linux")]
mod asking;
mod driver;
mod explanation;
#[cfg(target_os = "linux")]
mod following;
#[cfg(target_os = "linux")]
mod joined;
mod kept_home;
mod on_host;
mod program;
mod running;
mod site;
#[cfg(target_os = "linux")]
mod standing;
mod steering;
mod storage;
mod supervise;
#[cfg_attr(not(target_os = "linux"), path = "watch/absent.rs")]
mod watch;

pub(crate) use driver::Driver;
#[cfg(target_os = "linux")]
pub(crate) use driver::Prepared;
pub use explanation::Explanation;
pub(crate) use on_host::OnHost;
pub(crate) use running::Running;
#[cfg(target_os = "linux")]
pub(crate) use {
    joined::{Joined, Joining},
    standing::Standing,
    steering::GRACE,
    supervise::{Streams, Supervisor},
};
