//! What a caller asks for: a command, its variables, and a way to cancel it.

mod cancellation;
mod command;
pub mod environment;
mod sandbox;

pub use cancellation::Cancellation;
pub(crate) use cancellation::Steerable;
pub use command::Command;
pub(crate) use command::{Input, Output, Sink, Started};
pub use sandbox::Sandbox;
pub(crate) use sandbox::admit;
