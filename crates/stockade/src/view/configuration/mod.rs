//! The user's settings for git and package managers, carried in without their credentials.
//!
//! A file of settings is never shown. It is read, and a file made of what is harmless in it takes
//! its place. A file that a setting names, such as git's ignore file, is shown as it is.

mod credentials;
mod git;
mod git_filter;
mod packages;
mod sources;

use std::ffi::OsString;
use std::path::PathBuf;

use super::View;
pub use credentials::is_credential;
#[cfg(target_os = "linux")]
pub(crate) use packages::Registry;
use sources::Homes;

/// What was learnt from the user's settings, beside the files that were made of them.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Settings {
    variables: Vec<(String, OsString)>,
    mirrors: Vec<String>,
    named_files: Vec<PathBuf>,
    pub signing: git::Signing,
}

impl View {
    pub(super) fn add_settings(&mut self) {
        let homes = Homes::of(self);
        git::carry(self, &homes);
        packages::carry(self, &homes);
    }

    /// The variables that carry the user's settings, with their values inside.
    pub fn settings_variables(&self) -> &[(String, OsString)] {
        &self.settings.variables
    }

    /// The files that the user's settings name. Certificate authorities are among them.
    pub fn named_files(&self) -> &[PathBuf] {
        &self.settings.named_files
    }

    /// Whether `text` is git's settings, with one that may be a credential.
    pub fn has_git_credential(text: &str) -> bool {
        git_filter::has_credential(text)
    }

    /// The `HOST:PORT` of each registry that the user's settings name.
    pub fn mirrors(&self) -> Vec<String> {
        self.settings.mirrors.clone()
    }
}
