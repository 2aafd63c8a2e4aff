//! File operations that stay safe on trees that a hostile command wrote.

mod copy;
mod cursor;
mod directory;
mod durable;
mod errors;
mod interruption;
#[cfg_attr(windows, path = "lock_windows.rs")]
mod lock;
mod node;
mod remove;
mod tree;

pub use copy::{copy_bytes, next_data, set_modified};
pub use directory::{Directory, os_string};
pub use durable::{
    CLOCK_LAG, MOST_FLUSHED, flush_changed, flush_file_system, read_json, write_json,
};
pub use errors::{about, shortage, unless_shortage};
pub use interruption::Interruption;
pub use lock::Lock;
pub use node::{Kind, Nanos, Node, now};
pub use remove::{remove_all, remove_all_until};
pub use tree::{Tree, make_directory, names_in, open_directory, permissions, set_directory_mode};
