//! Errors that say which file they are about, and whether a shortage caused them.

use std::error::Error;
use std::fmt;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use stockade_policy::SandboxError;

use crate::base::os::io::Errno;
use crate::base::os::is_shortage;

#[derive(Debug)]
struct About(PathBuf, io::Error);

impl fmt::Display for About {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.0.display(), self.1)
    }
}

impl Error for About {}

/// Says which file an error is about, unless it already does.
pub fn about(path: &Path, error: io::Error) -> io::Error {
    match error.get_ref().is_some_and(|inner| inner.is::<About>()) {
        true => error,
        false => io::Error::new(error.kind(), About(path.into(), error)),
    }
}

/// What to do if the machine ran short of something. Such an error says nothing of the file.
pub fn shortage(error: &io::Error) -> Option<&'static str> {
    let inner = error.get_ref().and_then(|inner| inner.downcast_ref());
    let cause = inner.map_or(error, |About(_, cause)| cause);
    match (Errno::from_io_error(cause), cause.kind()) {
        (Some(Errno::MFILE | Errno::NFILE), _) => Some("raise the limit on open files (ulimit -n)"),
        _ if is_shortage(cause) => Some("free some memory, or raise the limit on processes"),
        (_, ErrorKind::StorageFull | ErrorKind::QuotaExceeded) => {
            Some("free some space on the state directory's disk")
        }
        _ => None,
    }
}

/// Passes over an error that another attempt would meet again.
pub fn unless_shortage(error: io::Error) -> io::Result<()> {
    shortage(&error).map_or(Ok(()), |_| Err(error))
}

/// The refusal for an error. `recovery` is for one that is not a shortage.
pub fn failed(action: impl Into<String>, error: &io::Error, recovery: &str) -> SandboxError {
    let recovery = shortage(error).unwrap_or(recovery);
    SandboxError::setup(action, error.to_string(), recovery)
}
