//! What a caller asks for: a command, its variables, the guarantees that it needs, and a way to cancel it.

mod cancellation;
mod command;
pub mod environment;
pub mod fetch;
mod guest;
#[cfg_attr(windows, path = "keyboard_windows.rs")]
mod keyboard;
mod requirements;
mod sandbox;
pub mod secrets;

pub use cancellation::Cancellation;
pub(crate) use cancellation::Steerable;
pub use command::Command;
pub(crate) use command::{Input, Output, Sink, Started, usually_kept};
pub(crate) use keyboard::Keyboard;
pub(crate) use requirements::Requirements;
pub use sandbox::Sandbox;
pub(crate) use sandbox::admit;
