//! File operations that stay safe on trees that a hostile command wrote.
//!
//! A [`Directory`] acts on one name in an open directory. A [`Tree`] finds the directory for a path.

mod copy;
mod cursor;
mod directory;
mod duplicate;
mod durable;
mod errors;
mod interruption;
#[cfg_attr(windows, path = "lock_windows.rs")]
mod lock;
mod node;
mod read;
#[cfg(target_os = "linux")]
mod refill;
mod remove;
mod tree;
mod widened;

pub use copy::{copy_bytes, next_data, set_modified};
pub use directory::{
    Directory, copy_owner, make_directory, names_in, permissions, set_directory_mode,
};
pub use duplicate::Duplicator;
pub use durable::{
    CLOCK_LAG, MOST_FLUSHED, flush_changed, flush_changed_if, flush_file_system, read_json,
    write_json,
};
pub use errors::{about, failed, shortage, unless_shortage};
pub use interruption::Interruption;
pub use lock::Lock;
#[cfg(target_os = "linux")]
pub use node::birth_time;
pub use node::{Kind, Nanos, Node, SECOND, now};
pub use read::{
    SMALL_FILE, open_regular, open_regular_or_say, read_at_most, read_small, read_text,
};
#[cfg(target_os = "linux")]
pub use refill::move_into;
pub use remove::{remove_all, remove_all_until};
pub use tree::Tree;
pub use widened::{CHANGE, LIST, READ, widened};
