//! Git's own formats, read without running git.

pub mod config;
mod id;
mod locate;

pub use config::Setting;
pub use id::{ID_LENGTHS, Id, digest};
pub use locate::{
    common_directory, expand, git_directory, named_by_marker, named_by_pointer, read_pointer,
    settings_in, with_includes,
};
