//! Files of options: the user's configuration, profiles, and the workspace's policy. A file stands
//! for flags, which are put on the command line before the user's own. So every option is a key,
//! and both are checked by the same code.

pub mod agents;
mod document;
mod find;
mod keys;
mod layers;
mod origin;
pub mod remembered;
mod sandbox_runtime;
#[cfg(test)]
mod schema;
mod setting;
mod source;
#[cfg(test)]
mod tests;
pub mod trust;
mod user;

use std::path::{Path, PathBuf};

use keys::Keys;
pub use layers::Layers;
pub use origin::{Origin, with_origin};
pub use setting::{Setting, render};
use source::Source;
pub use source::decode;
pub use user::{configuration_file, describe_agent};

const FILE_NAME: &str = "stockade.toml";

/// A path as a policy writes it, made absolute.
fn expand(text: &str, base: &Path) -> Result<PathBuf, Problem> {
    let whole = match text.strip_prefix('~') {
        _ if text.is_empty() => {
            return Err(Problem::new(
                "the path is empty",
                "write . for the file's own directory",
            ));
        }
        Some(rest) if rest.is_empty() || rest.starts_with('/') => {
            let home = std::env::home_dir().filter(|home| home.is_absolute());
            let home = home.ok_or_else(|| Problem::new("~ names no directory", "set HOME"))?;
            home.join(rest.trim_start_matches('/'))
        }
        _ if text.starts_with(['~', '$']) => {
            let subject = format!("only ~ and ~/ are expanded, and '{text}' starts otherwise");
            return Err(Problem::new(
                subject,
                "write the path in full, or put ./ before it",
            ));
        }
        _ => base.join(text),
    };
    Ok(whole.components().collect())
}

/// What is wrong with a part of a file, before it is known where that part is.
#[derive(Debug)]
struct Problem {
    subject: String,
    recovery: String,
}

impl Problem {
    fn new(subject: impl Into<String>, recovery: impl Into<String>) -> Problem {
        let (subject, recovery) = (subject.into(), recovery.into());
        Problem { subject, recovery }
    }
}
