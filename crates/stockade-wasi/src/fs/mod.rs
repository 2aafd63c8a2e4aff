//! A guest's file system: its mounts and nothing else.
//!
//! Paths are resolved in the guest's own view, so `..` and symbolic links lead from one mount to
//! another as they do on the host, and anywhere else to nothing. Each operation then goes through
//! cap-std, which keeps it beneath its mount even if the tree changes in between.

mod change;
mod listing;
mod mounts;
mod open;
mod place;
mod refusals;
mod stat;
mod stream;
#[cfg(test)]
mod tests;

use std::io;

use rustix::io::Errno;

pub use listing::{DirEntry, Listing};
pub use mounts::Mounts;
pub use open::{Descriptor, Opening};
pub use place::{Follow, Place};
pub use stat::{Kind, NewTime, Stat};
pub use stream::{read_stream, standard_stream, write_stream};

/// cap-std reports an attempt to leave a mount as an error without a number.
pub fn errno(error: io::Error) -> Errno {
    Errno::from_io_error(&error).unwrap_or(Errno::ACCESS)
}
