//! The variables that Windows programs need, and how they are found.

use std::ffi::OsStr;
use std::path::PathBuf;

use stockade_sys::windows::machine;

use super::Environment;

pub const HOME_NAMES: &[&str] = &["HOME", "USERPROFILE"];
pub const TEMPORARY_NAMES: &[&str] = &["TEMP", "TMP", "TMPDIR"];

/// No AppContainer starts without `LOCALAPPDATA`, which Windows points at the container's own.
pub const ESSENTIAL: &[&str] = &[
    "COMSPEC",
    "LOCALAPPDATA",
    "NUMBER_OF_PROCESSORS",
    "OS",
    "PATHEXT",
    "PROCESSOR_ARCHITECTURE",
    "PROGRAMDATA",
    "PROGRAMFILES",
    "PROGRAMFILES(X86)",
    "SYSTEMDRIVE",
    "SYSTEMROOT",
    "WINDIR",
];

pub const USUAL_PATH: &str = r"C:\Windows\System32;C:\Windows";

/// Only these can be started, since the extension decides how arguments are quoted.
const EXTENSIONS: [&str; 5] = ["com", "exe", "bat", "cmd", "ps1"];

pub fn with_extensions(path: PathBuf) -> Vec<PathBuf> {
    let is_known = |end: &OsStr| {
        EXTENSIONS
            .iter()
            .any(|known| end.eq_ignore_ascii_case(known))
    };
    match path.extension().is_some_and(is_known) {
        true => vec![path],
        false => EXTENSIONS.map(|end| path.with_added_extension(end)).into(),
    }
}

impl Environment {
    /// The paths at which a shell is tried: the one that the grant names in `SHELL`, or else `cmd`.
    pub fn shells(&self) -> Vec<PathBuf> {
        match self.0.get(OsStr::new("SHELL")) {
            Some(named) => self.candidates(named),
            None => {
                Vec::from_iter(machine::windows_directory().map(|at| at.join(r"System32\cmd.exe")))
            }
        }
    }
}
