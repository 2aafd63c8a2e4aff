//! Reads a repository as the real tree has it, or as a draft would leave it.
//!
//! Git itself is never run on a draft, whose files are hostile: every read here is bounded, follows
//! no link, and answers `None` for whatever is malformed.

mod commit;
mod history;
mod layout;
mod object;
mod objects;
mod pack;
mod refs;
mod reftable;
mod side;
mod target;
mod trees;

pub use commit::Commit;
pub use history::History;
pub use layout::{
    claimed_work_tree, common_directory, follow, has_layout, marker_target, settings_in,
    work_tree_of,
};
pub use objects::Objects;
pub use side::{Side, Sides};
pub use target::Target;
pub use trees::{TREE_MODE, visit_committed};
