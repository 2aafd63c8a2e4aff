//! What a network grant means. This serves the `stockade` crate, and is no stable interface.

mod address;
mod host;
mod request;
#[cfg(test)]
mod request_tests;
mod rule;
mod rules;
mod secret;
#[cfg(test)]
mod tests;

pub use address::is_public;
pub use host::{Destination, Host, split_port};
pub use request::RequestRule;
pub use rule::{Pattern, Rule};
pub use rules::{Rules, Stop};
pub use secret::SecretRule;
