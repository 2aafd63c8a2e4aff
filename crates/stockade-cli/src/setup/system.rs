//! The files that `setup` writes, and loading the profile.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use stockade::SandboxError;
use stockade_sys::helper_file::{DIRECTORY, HelperFile, PREFIX};

use crate::report;

/// A constant, so that no path of a user's can become a rule.
pub const PROFILE: &str = include_str!("profile");
const HEADER: &[u8] = b"# Written by `stockade setup`.";
/// Root runs it, so it is not looked up on the caller's `PATH`.
const PARSER: &str = "/sbin/apparmor_parser";

/// The running system, or an image of one.
pub struct System {
    image: Option<PathBuf>,
}

impl System {
    pub fn at(image: Option<&Path>) -> Result<System, SandboxError> {
        if let Some(image) = image.filter(|image| !image.is_dir()) {
            let subject = format!("{} is not a directory", image.display());
            let recovery = "name the top of a system image, or leave --root out";
            return Err(SandboxError::invalid_args("read --root", subject, recovery));
        }
        let image = image.map(Path::to_owned);
        Ok(System { image })
    }

    pub fn path(&self, absolute: &Path) -> PathBuf {
        let root = self.image.as_deref().unwrap_or(Path::new("/"));
        root.join(absolute.strip_prefix("/").unwrap_or(absolute))
    }

    pub fn profile(&self) -> PathBuf {
        self.path("/etc/apparmor.d/stockade-init".as_ref())
    }

    pub fn has_apparmor_4(&self) -> bool {
        self.path("/etc/apparmor.d/abi/4.0".as_ref()).exists()
    }

    pub fn install(&self, helper: &HelperFile<'_>) -> Result<(), SandboxError> {
        let (profile, before) = (self.profile(), self.read_profile()?);
        write(&profile, PROFILE.as_bytes(), 0o644).map_err(cannot("write", &profile))?;
        if let Err(said) = self.run_parser("--replace") {
            // A profile that does not load would fail AppArmor's service at the next boot.
            let restored = match before {
                Some(text) => write(&profile, &text, 0o644),
                None => fs::remove_file(&profile),
            };
            restored.map_err(cannot("restore", &profile))?;
            let recovery = "check with `aa-status` that AppArmor is on; nothing was changed";
            return Err(SandboxError::setup("load the profile", said, recovery));
        }
        let path = self.path(&helper.path());
        make_directories(&self.path(DIRECTORY.as_ref()))
            .and_then(|()| write(&path, helper.bytes, 0o755))
            .map_err(cannot("write", &path))
    }

    /// What `install` has left, of any version.
    pub fn installed(&self) -> Result<Vec<PathBuf>, SandboxError> {
        let directory = self.path(DIRECTORY.as_ref());
        let entries = match fs::read_dir(&directory) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            listed => listed.and_then(Iterator::collect),
        };
        let helpers = (entries.map_err(cannot("list", &directory))?.into_iter())
            .filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX))
            .map(|entry| entry.path());
        let profile = self.read_profile()?.map(|_| self.profile());
        Ok(helpers.chain(profile).collect())
    }

    pub fn remove(&self, files: &[PathBuf]) -> Result<(), SandboxError> {
        // The parser reads the profile's name from the file, so this comes first.
        if files.contains(&self.profile())
            && let Err(said) = self.run_parser("--remove")
        {
            report::say(&format!(
                "if the profile is loaded, it stays until the next boot: {said}"
            ));
        }
        for file in files {
            fs::remove_file(file).map_err(cannot("remove", file))?;
        }
        // It stays if it holds something else.
        let _ = fs::remove_dir(self.path(DIRECTORY.as_ref()));
        Ok(())
    }

    /// Refuses a file that someone else wrote.
    fn read_profile(&self) -> Result<Option<Vec<u8>>, SandboxError> {
        let path = self.profile();
        match fs::read(&path) {
            Ok(text) if text.starts_with(HEADER) => Ok(Some(text)),
            Ok(_) => Err(SandboxError::conflict(
                format!("change {}", path.display()),
                "Stockade did not write it",
                "move it away first",
            )),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(cannot("read", &path)(error)),
        }
    }

    fn run_parser(&self, operation: &str) -> Result<(), String> {
        if self.image.is_some() {
            return Ok(());
        }
        let mut parser = Command::new(PARSER);
        parser.args([operation, "--skip-cache"]).arg(self.profile());
        let output = (parser.output()).map_err(|error| format!("{PARSER}: {error}"))?;
        let said = String::from_utf8_lossy(&output.stderr);
        match output.status.success() {
            true => Ok(()),
            false => Err(format!("{PARSER} failed: {}", said.trim())),
        }
    }
}

/// Whatever the umask. One that exists keeps its mode, which may limit the helper to a group.
fn make_directories(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    path.parent().map_or(Ok(()), make_directories)?;
    fs::create_dir(path)?;
    fs::set_permissions(path, Permissions::from_mode(0o755))
}

/// Leaves a file that is right alone: running programs hold it open, and need it to keep its name.
fn write(path: &Path, contents: &[u8], mode: u32) -> io::Result<()> {
    let is_ours = |it: fs::Metadata| it.is_file() && it.uid() == 0 && it.mode() & 0o7777 == mode;
    if path.symlink_metadata().is_ok_and(is_ours) && fs::read(path)? == contents {
        return Ok(());
    }
    // AppArmor passes over a name that starts with a dot.
    let partial = path.with_file_name(format!(".stockade-{}", std::process::id()));
    let mut file = (File::options().write(true).create_new(true).mode(0o600)).open(&partial)?;
    file.write_all(contents)
        .and_then(|()| file.set_permissions(Permissions::from_mode(mode)))
        .and_then(|()| file.sync_all())
        .and_then(|()| fs::rename(&partial, path))
        .inspect_err(|_| drop(fs::remove_file(&partial)))
}

fn cannot(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> SandboxError + use<> {
    let action = format!("{verb} {}", path.display());
    let recovery = "run this as root, with that file system writable";
    move |error| SandboxError::setup(action, error.to_string(), recovery)
}
