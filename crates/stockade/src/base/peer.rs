//! Who may use a box or answer a question: its owner, from outside any sandbox.
//!
//! No sandbox is shown its own state directory. This is for one with another state directory, that
//! was granted this one.

use std::fs::File;

use stockade_policy::SandboxError;

use super::files::read_at_most;
use super::link::Link;

pub fn admit(link: &Link, action: String) -> Result<(), SandboxError> {
    let peer = link.peer().ok();
    let (subject, recovery) = match peer.map(|it| (it.uid, it.pid)) {
        Some((uid, _)) if uid != rustix::process::geteuid().as_raw() => {
            ("it belongs to another user", "use it as that user")
        }
        Some((_, Some(pid))) if pid == std::process::id() || is_as_free(pid) == Some(true) => {
            return Ok(());
        }
        _ => (
            "this command is confined in a way that the sandbox's owner is not",
            "run it outside any sandbox",
        ),
    };
    Err(SandboxError::denied(action, subject, recovery))
}

/// Every sandbox of Stockade's sets `no_new_privs` and adds a filter, and neither can be undone.
fn is_as_free(pid: u32) -> Option<bool> {
    static OWN: std::sync::OnceLock<[u64; 3]> = std::sync::OnceLock::new();
    let own = match OWN.get() {
        Some(own) => own,
        None => restraints(std::process::id()).map(|found| OWN.get_or_init(|| found))?,
    };
    Some(
        restraints(pid)?
            .iter()
            .zip(own)
            .all(|(theirs, ours)| theirs <= ours),
    )
}

/// None for a process that has ended, and so may have lost its filters.
fn restraints(pid: u32) -> Option<[u64; 3]> {
    let file = File::open(format!("/proc/{pid}/status")).ok()?;
    let status = read_at_most(file, u64::MAX).ok()?;
    let status = String::from_utf8_lossy(&status);
    let lines = Vec::from_iter(status.lines());
    let field = |name| (lines.iter()).find_map(|line| Some(line.strip_prefix(name)?.trim()));
    field("State:").filter(|state| !state.starts_with(['Z', 'X']))?;
    let number = |name| field(name).and_then(|it| it.parse().ok()).unwrap_or(0);
    Some(["NoNewPrivs:", "Seccomp:", "Seccomp_filters:"].map(number))
}
