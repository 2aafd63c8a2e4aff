//! One `NAME=HOST[:PORT][,...]` of a grant.

use std::str::FromStr;

use super::Rule;
use crate::SandboxError;

#[derive(Clone, Debug, PartialEq)]
pub struct SecretRule {
    pub name: String,
    pub destinations: Vec<Rule>,
}

impl FromStr for SecretRule {
    type Err = SandboxError;

    /// No refusal repeats the text, in which the user may have put the value.
    fn from_str(text: &str) -> Result<SecretRule, SandboxError> {
        let is_name = |name: &str| {
            let is_plain = |it: char| it.is_ascii_alphanumeric() || it == '_';
            name.chars().all(is_plain) && name.starts_with(|it: char| !it.is_ascii_digit())
        };
        let read = |(name, hosts): (&str, &str)| {
            let destinations = hosts.split(',').map(|it| it.parse().ok());
            Some(SecretRule {
                name: Some(name.trim()).filter(|it| is_name(it))?.into(),
                destinations: destinations.collect::<Option<_>>()?,
            })
        };
        text.split_once('=').and_then(read).ok_or_else(|| {
            SandboxError::invalid_args(
                "read a secret",
                "it is not NAME=HOST[:PORT][,...]",
                "export the value as a variable, and give its name and where it may go, such as \
                 API_KEY=api.example.com",
            )
        })
    }
}
