//! What the Linux backends share.

pub(super) mod cgroup;
pub(super) mod mount_table;

use std::ffi::{CString, OsStr};
use std::io;
use std::time::Duration;

use stockade_policy::SandboxError;
use stockade_sys::Channel;
use stockade_sys::wire::Control;

use super::steering::Remote;

impl Remote for Channel {
    fn kill(&self) {
        Channel::kill(self);
    }

    fn signal(&self, number: i32) {
        self.send(Control::Signal { number });
    }

    fn terminate(&self) {
        self.send(Control::Terminate);
    }

    fn linger(&self, time: Duration) {
        let micros = time.as_micros() as u64;
        self.send(Control::Linger { micros });
    }
}

/// A path as a step carries it. One with a NUL in it names nothing, and nor does the empty one.
pub(super) fn text(path: impl AsRef<OsStr>) -> CString {
    CString::new(path.as_ref().as_encoded_bytes()).unwrap_or_default()
}

/// Texts, each ended by a NUL.
pub(super) fn list(items: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Vec<u8> {
    let texts = items.into_iter().map(text);
    texts.flat_map(CString::into_bytes_with_nul).collect()
}

pub(super) fn no_helper(error: io::Error) -> SandboxError {
    SandboxError::setup(
        "start the sandbox's helper",
        error.to_string(),
        "check that /proc is mounted, that vm.memfd_noexec is below 2, and the limit on processes",
    )
}

pub(super) fn too_little_memory() -> SandboxError {
    let subject = "the memory ceiling is too low to start anything";
    SandboxError::invalid_args("set up the sandbox", subject, "raise --memory")
}
