//! Keys for a terminal that is not the caller's.

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Mutex;

use stockade_policy::SandboxError;

use crate::base::bell::Bell;
use crate::base::sync::lock;

const MOST_WAITING: usize = 1 << 20;

/// Typing never waits for the command to read.
#[derive(Debug)]
pub(crate) struct Keyboard {
    waiting: Mutex<Vec<u8>>,
    pressed: Bell,
}

impl Keyboard {
    pub fn new() -> Result<Keyboard, SandboxError> {
        let pressed = Bell::new().map_err(|error| {
            let recovery = "raise the limit on open files";
            SandboxError::setup("make a terminal", error.to_string(), recovery)
        })?;
        let waiting = Mutex::default();
        Ok(Keyboard { waiting, pressed })
    }

    /// Takes all of `keys` or none.
    pub fn press(&self, keys: &[u8]) -> Result<(), SandboxError> {
        let mut waiting = lock(&self.waiting);
        if waiting.len() + keys.len() > MOST_WAITING {
            return Err(SandboxError::invalid_args(
                "type on the command's terminal",
                "more than 1 MiB would be waiting to be read",
                "let it read what it has, or give long input without a terminal",
            ));
        }
        waiting.extend(keys);
        self.pressed.ring();
        Ok(())
    }

    /// It can be read when there are keys to take.
    pub fn bell(&self) -> BorrowedFd<'_> {
        self.pressed.as_fd()
    }

    pub fn take(&self) -> Vec<u8> {
        self.pressed.silence();
        std::mem::take(&mut *lock(&self.waiting))
    }
}
