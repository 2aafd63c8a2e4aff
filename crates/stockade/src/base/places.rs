//! Where the user's home is, and where Stockade keeps its own files.

use std::ffi::OsString;
#[cfg(unix)]
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use stockade_policy::SandboxError;

use super::os::{is_shortage, make_private_directories};
use super::resolve::{real_path_of, resolve_beneath};
use crate::base::paths::path_variable;

/// Absolute paths, resolved through links as far as they exist.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Places {
    pub home: PathBuf,
    pub state: PathBuf,
    pub cache: PathBuf,
    /// The user's configuration, which needs no trust.
    pub config: PathBuf,
}

/// The variable that names a base directory, and where that is in the home by default.
type Base = (&'static str, &'static str);

const STATE: Base = ("XDG_STATE_HOME", ".local/state");
const CACHE: Base = ("XDG_CACHE_HOME", ".cache");
const CONFIG: Base = ("XDG_CONFIG_HOME", ".config");

/// Finds one place at a time, since each takes several system calls.
struct Finder<F> {
    home: PathBuf,
    variable: F,
}

fn from_environment(name: &str) -> Option<OsString> {
    match name {
        // This falls back on the account database.
        "HOME" => std::env::home_dir().map(OsString::from),
        _ => std::env::var_os(name),
    }
}

/// The XDG specification says to ignore a relative path.
fn real_if_absolute(value: Option<OsString>) -> Option<PathBuf> {
    let path = PathBuf::from(value?);
    path.is_absolute().then(|| real_path_of(&path))
}

impl<F: Fn(&str) -> Option<OsString>> Finder<F> {
    fn new(variable: F) -> Result<Self, SandboxError> {
        let home = real_if_absolute(variable("HOME")).ok_or_else(|| {
            SandboxError::setup(
                "find the home directory",
                "HOME is not an absolute path",
                "set HOME to your home directory",
            )
        })?;
        Ok(Finder { home, variable })
    }

    fn own(&self, (name, default): Base) -> PathBuf {
        match real_if_absolute((self.variable)(name)) {
            Some(base) => resolve_beneath(base, "stockade".as_ref()),
            None => resolve_beneath(self.home.clone(), &Path::new(default).join("stockade")),
        }
    }
}

impl Places {
    /// Reads the environment. Creates nothing.
    pub fn locate() -> Result<Places, SandboxError> {
        Places::from_variables(from_environment)
    }

    pub fn home_alone() -> Result<PathBuf, SandboxError> {
        Ok(Finder::new(from_environment)?.home)
    }

    fn from_variables(variable: impl Fn(&str) -> Option<OsString>) -> Result<Places, SandboxError> {
        let finder = Finder::new(variable)?;
        Ok(Places {
            state: finder.own(STATE),
            cache: finder.own(CACHE),
            config: finder.own(CONFIG),
            home: finder.home,
        })
    }

    /// The directories that no command may see or change.
    pub fn own(&self) -> [&Path; 3] {
        [&self.state, &self.cache, &self.config]
    }

    pub fn is_own(&self, path: &Path) -> bool {
        self.own().iter().any(|own| path.starts_with(own))
    }

    /// Makes sure that the state directory exists, is writable and is private to this user.
    pub fn ensure_state(&self) -> Result<(), SandboxError> {
        make_private(&self.state).map_err(|error| self.unusable_state(&error))
    }

    pub fn unusable_state(&self, error: &io::Error) -> SandboxError {
        let recovery = match is_shortage(error) {
            true => "raise the limit on open files or memory",
            false => "set XDG_STATE_HOME to a writable directory of your own that has free space",
        };
        let action = format!("use the state directory {}", self.state.display());
        SandboxError::setup(action, error.to_string(), recovery)
    }
}

/// This user's directory for copies that must not lie beneath the home.
#[cfg(target_os = "linux")]
pub(crate) fn apart() -> PathBuf {
    format!("/var/tmp/stockade-{}", rustix::process::geteuid().as_raw()).into()
}

/// Where programs keep their settings, as the environment spells it.
pub(crate) fn config_home() -> Option<PathBuf> {
    path_variable("XDG_CONFIG_HOME").or_else(|| Some(std::env::home_dir()?.join(".config")))
}

/// The state directory, for the command line's own records. It is no stable interface.
#[doc(hidden)]
pub fn state_directory(create: bool) -> Result<PathBuf, SandboxError> {
    if create {
        Places::locate()?.ensure_state()?;
    }
    Ok(Finder::new(from_environment)?.own(STATE))
}

/// The directory of the user's configuration, for the command line. It is no stable interface.
#[doc(hidden)]
pub fn config_directory() -> Result<PathBuf, SandboxError> {
    Ok(Finder::new(from_environment)?.own(CONFIG))
}

/// An access list reaches everything beneath it, so it is set only while there is nothing there.
#[cfg(windows)]
pub(crate) fn make_private(directory: &Path) -> io::Result<()> {
    make_private_directories(directory)?;
    match directory.read_dir()?.next() {
        None => stockade_sys::windows::access::make_private(directory),
        Some(_) => Ok(()),
    }
}

#[cfg(unix)]
pub(crate) fn make_private(directory: &Path) -> io::Result<()> {
    use std::os::unix::fs::{MetadataExt, PermissionsExt};

    use rustix::fs::{Access, access};

    let metadata = fs::metadata(directory).or_else(|_| {
        make_private_directories(directory)?;
        fs::metadata(directory)
    })?;
    if !metadata.is_dir() {
        return Err(io::ErrorKind::NotADirectory.into());
    }
    if metadata.uid() != rustix::process::geteuid().as_raw() {
        return Err(io::Error::other(format!(
            "it belongs to user {}",
            metadata.uid()
        )));
    }
    access(
        directory,
        Access::READ_OK | Access::WRITE_OK | Access::EXEC_OK,
    )?;
    if metadata.mode() & 0o077 != 0 {
        fs::set_permissions(directory, fs::Permissions::from_mode(0o700))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::MetadataExt;

    use super::*;

    fn locate(variables: &[(&str, &Path)]) -> Result<Places, SandboxError> {
        Places::from_variables(|name| {
            let found = variables.iter().find(|(known, _)| *known == name);
            found.map(|(_, value)| value.into())
        })
    }

    #[test]
    fn resolves_links_and_ignores_relative_settings() {
        let scratch = tempfile::tempdir().unwrap();
        let real = scratch.path().canonicalize().unwrap().join("real");
        let link = scratch.path().join("link");
        fs::create_dir(&real).unwrap();
        std::os::unix::fs::symlink(&real, &link).unwrap();
        let places = locate(&[
            ("HOME", &link),
            ("XDG_STATE_HOME", Path::new("relative")),
            ("XDG_CACHE_HOME", &link.join("missing/../c")),
        ])
        .unwrap();
        assert_eq!(places.state, real.join(".local/state/stockade"));
        assert_eq!(places.cache, real.join("c/stockade"));
        assert_eq!(fs::read_dir(places.home).unwrap().count(), 0);
        assert_eq!(locate(&[]).unwrap_err().code(), "E_SETUP");
    }

    #[test]
    fn the_state_directory_is_private_or_refused() {
        let scratch = tempfile::tempdir().unwrap();
        let places = locate(&[("HOME", scratch.path())]).unwrap();
        fs::create_dir_all(&places.state).unwrap();
        places.ensure_state().unwrap();
        assert_eq!(fs::metadata(&places.state).unwrap().mode() & 0o777, 0o700);

        fs::remove_dir(&places.state).unwrap();
        fs::write(&places.state, "").unwrap();
        let error = places.ensure_state().unwrap_err();
        assert!(error.refusal().recovery.contains("XDG_STATE_HOME"));
    }
}
