//! How many descriptors many runs at once need.

use stockade_policy::GrantSet;
#[cfg(unix)]
use stockade_sys::open_files::raise;

/// What a run holds at its peak, while it is set up, with room to spare.
const FOR_EACH_RUN: u64 = 40;
/// A proxy's sockets, and its first connections.
const FOR_A_NETWORK: u64 = 40;
/// For the sandboxes that are set up ahead of their calls, and for clearing up.
const SPARE: u64 = 128;

/// How many descriptors this process has open.
pub(super) fn in_use() -> u64 {
    std::fs::read_dir("/dev/fd").map_or(0, |open| open.count() as u64)
}

/// Raises the soft limit if `runs` at once need that, and says whether they fit beside `others`.
pub(super) fn make_room(others: u64, runs: u64, grant: &GrantSet) -> bool {
    let paths = grant.read.len() + grant.write.len() + grant.tools.len();
    let is_offline = !grant.leads_out() && grant.host_ports.is_empty();
    let each = FOR_EACH_RUN + paths as u64 + if is_offline { 0 } else { FOR_A_NETWORK };
    let wanted = each.saturating_mul(runs).saturating_add(others + SPARE);
    raise(wanted) >= wanted
}

/// Windows has no such limit.
#[cfg(not(unix))]
fn raise(wanted: u64) -> u64 {
    wanted
}
