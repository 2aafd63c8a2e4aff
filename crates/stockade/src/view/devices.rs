//! The character devices that are granted by name.

use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use rustix::fs::{Access, access};
use stockade_policy::{GrantSet, SandboxError};

use super::View;
use crate::base::resolve::resolve;

/// Every sandbox has these, or its own of them.
pub(crate) const USUAL_DEVICES: [&str; 7] =
    ["null", "zero", "full", "random", "urandom", "tty", "ptmx"];

impl View {
    pub(super) fn add_devices(&mut self, grant: &GrantSet) -> Result<(), SandboxError> {
        (grant.devices.iter()).try_for_each(|it| self.add_device(it))?;
        grant.gpus.iter().try_for_each(|it| self.add_gpus(it))
    }

    pub(super) fn add_device(&mut self, given: &Path) -> Result<(), SandboxError> {
        let refuse = |subject: &str, recovery: &str| {
            let action = format!("grant the device {}", given.display());
            SandboxError::invalid_args(action, subject, recovery)
        };
        let missing = |error: std::io::Error| {
            refuse(&error.to_string(), "load its driver, or correct the path")
        };
        let kind = given.metadata().map_err(missing)?.file_type();
        let resolved = resolve(given).map_err(missing)?;
        let is_shared = |it: &Path| it.starts_with("/dev/shm") || it.starts_with("/dev/pts");
        let way = resolved.link_paths().chain([&*resolved.path]);
        if !kind.is_char_device() {
            let recovery = "files are granted with --read; a disk cannot be granted";
            return Err(refuse("it is not a character device", recovery));
        } else if way
            .clone()
            .any(|it| !it.starts_with("/dev") || is_shared(it))
        {
            let subject = "the way to it leaves /dev, or the sandbox has its own there";
            return Err(refuse(subject, "name it by its path in /dev"));
        } else if USUAL_DEVICES
            .iter()
            .any(|it| resolved.path == Path::new("/dev").join(it))
        {
            return Ok(());
        } else if access(given, Access::READ_OK).is_err()
            && access(given, Access::WRITE_OK).is_err()
        {
            let recovery =
                "have its owner open it to a group of yours; `ls -l` shows which may use it";
            return Err(refuse("you may not use it yourself", recovery));
        }
        drop(way);
        self.links.extend(resolved.links);
        self.devices.insert(resolved.path);
        Ok(())
    }
}
