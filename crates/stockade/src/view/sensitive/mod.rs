//! Files that the host runs or trusts without being asked to.

mod git;
mod listings;
mod names;
mod survey;

pub use git::named_by_git;
pub use listings::Listings;
pub use names::{inside, is_sensitive_name, reached_indirectly};
pub use survey::{MOST_NAMES, Survey, sensitive_paths, survey};
