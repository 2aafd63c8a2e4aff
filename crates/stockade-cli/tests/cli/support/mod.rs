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

pub mod cgroups;
pub mod result;

mod invocation;
mod outer_filter;
mod port;
mod property;
mod ran;
mod reachable;
mod signals;
mod skip;
mod sleeper;
mod terminal;
mod toolchains;
mod transcript;
mod wait;
mod wheel;
mod world;

pub use invocation::{Invocation, Running};
pub use outer_filter::under_outer_filter;
pub use port::{free_port, listen_apart};
pub use property::runner;
pub use ran::Ran;
pub use skip::{installed, skip};
pub use sleeper::Sleeper;
pub use terminal::Terminal;
pub use toolchains::Toolchain;
pub use users::{is_root, secondary_group};
pub use wait::eventually;
pub use world::{SECRET, SYSTEM_PATH, World, binary, checkout};
