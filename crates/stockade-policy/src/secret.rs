use std::fmt;

use serde::{Deserialize, Serialize};

/// A value that a command may send to some destinations, and never sees.
#[derive(Clone, PartialEq)]
#[non_exhaustive]
pub struct Secret {
    /// `NAME=HOST[:PORT][,...]`.
    pub rule: String,
    /// With none, it is the caller's variable `NAME`.
    pub value: Option<String>,
}

impl Secret {
    /// The secret that `NAME=HOST[:PORT][,...]` describes.
    pub fn new(rule: impl Into<String>) -> Secret {
        let (rule, value) = (rule.into(), None);
        Secret { rule, value }
    }

    /// Gives it this value, in place of the caller's variable.
    #[must_use]
    pub fn with_value(mut self, value: impl Into<String>) -> Secret {
        self.value = Some(value.into());
        self
    }
}

impl<T: Into<String>> From<T> for Secret {
    fn from(rule: T) -> Secret {
        Secret::new(rule)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Secret").field("rule", &self.rule)).finish_non_exhaustive()
    }
}

/// What a result says of a secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SecretInfo {
    /// Its variable, or the registry whose token it is.
    pub name: String,
    /// Where it could be sent, as `HOST[:PORT]`.
    pub destinations: Vec<String>,
}

impl SecretInfo {
    #[doc(hidden)]
    pub fn new(name: String, destinations: Vec<String>) -> SecretInfo {
        SecretInfo { name, destinations }
    }
}
