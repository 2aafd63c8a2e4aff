//! This process's limit on open files. It may be raised, while commands keep the caller's own.

use std::sync::{Mutex, OnceLock, PoisonError};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// The soft limit from before it was first raised.
static ORIGINAL: OnceLock<u64> = OnceLock::new();

/// Raises the soft limit towards `wanted`, as far as is allowed, and returns it.
pub fn raise(wanted: u64) -> u64 {
    static RAISING: Mutex<()> = Mutex::new(());
    let _alone = RAISING.lock().unwrap_or_else(PoisonError::into_inner);
    let mut limit = getrlimit(Resource::Nofile);
    let allowed = limit.maximum.unwrap_or(wanted).min(wanted);
    if let Some(current) = limit.current.filter(|&current| current < allowed) {
        ORIGINAL.get_or_init(|| current);
        limit.current = Some(allowed);
        let _ = setrlimit(Resource::Nofile, limit);
    }
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}

/// The limit that a new process must be given back, if it was raised. A program that uses `select`
/// breaks under a higher one. This neither allocates nor locks.
pub(crate) fn original() -> Option<Rlimit> {
    let (&original, now) = (ORIGINAL.get()?, getrlimit(Resource::Nofile));
    let current = Some(now.current.map_or(original, |now| now.min(original)));
    Some(Rlimit { current, ..now })
}
