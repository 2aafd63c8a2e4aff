//! The seccomp filter for a run: which rules it has, and in what order.
//!
//! Each rule has its own action, where seccompiler allows only one a filter.

mod bpf;
mod guarded;
mod rules;
#[cfg(test)]
mod tests;
mod watched;

pub use bpf::allow_all;
pub use guarded::Guarded;
use rules::Rule;
use rustix::process::{getegid, geteuid};
pub use watched::Watch;

use crate::wire::WatchedCall;

/// The parts of the filter that depend on the run.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Holds renames for init. The filter then needs a listener.
    pub assist_renames: bool,
    /// Refuses modes with the set-user-id or set-group-id bit.
    pub forbid_set_id: bool,
    /// Holds these calls for init too.
    pub watch: Watch,
}

/// The filter for a command in a user namespace, where it has this process's ids, as the bytes of
/// its instructions.
pub fn compile(options: Options) -> Vec<u8> {
    let (uid, gid) = (geteuid().as_raw(), getegid().as_raw());
    compile_with(options, &rules::keep_owners(uid, gid))
}

/// The same for a command that is root of another root.
pub fn compile_for_root(options: Options) -> Vec<u8> {
    compile_with(options, &rules::skip_owners())
}

/// The filter for a command that has Landlock and no namespaces.
pub fn compile_guarded(options: Options, guarded: &Guarded) -> Vec<u8> {
    compile_with(options, &guarded.rules())
}

fn compile_with(options: Options, more: &[Rule<'static>]) -> Vec<u8> {
    bpf::compile(&all_rules(options, more, &held_calls(options)))
}

fn held_calls(options: Options) -> Vec<libc::c_long> {
    let renames = rules::RENAMES.iter().filter(|_| options.assist_renames);
    let watched = options.watch.calls();
    let watched = watched.map(|WatchedCall::Path { number, .. }| number.into());
    renames.copied().chain(watched).collect()
}

/// The first rule that applies decides, so every refusal comes before the calls that are held.
fn all_rules<'a>(options: Options, more: &[Rule<'a>], held: &'a [libc::c_long]) -> Vec<Rule<'a>> {
    let set_id = rules::NO_SET_ID.iter().filter(|_| options.forbid_set_id);
    let refusals = rules::ALWAYS.iter().chain(set_id).chain(more).copied();
    let hold = (!held.is_empty()).then(|| rules::hold(held));
    refusals.chain(hold).collect()
}
