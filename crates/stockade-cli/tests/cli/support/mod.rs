//! What every test shares. A test is a function of a [`World`], declared with one of the macros
//! in [`users`]:
//!
//! ```ignore
//! for_each_user!(the_tree_is_safe);
//! fn the_tree_is_safe(world: &World) {
//!     world.write("kept", "old");
//!     world.sh(&[], "echo new > kept; cat kept").prints("new\n");
//!     assert_eq!(world.read("kept"), "old");
//! }
//! ```

#![allow(dead_code, unused_imports, unused_macros)]

#[macro_use]
pub mod users;

mod invocation;
mod ran;
mod reachable;
mod skip;
mod transcript;
mod wait;
mod world;

pub use invocation::{Invocation, Running};
pub use ran::Ran;
pub use skip::{installed, skip};
pub use users::{is_root, secondary_group};
pub use wait::eventually;
pub use world::{SECRET, World, binary, checkout};
