//! No command has a terminal on Windows.

use stockade_policy::SandboxError;

#[derive(Debug)]
pub(crate) enum Keyboard {}

impl Keyboard {
    pub fn new() -> Result<Keyboard, SandboxError> {
        Err(SandboxError::unenforceable(
            "give a command a terminal",
            "on Windows its streams are always pipes",
            "leave `tty` out, and give the input as `stdin`",
        ))
    }

    pub fn press(&self, _: &[u8]) -> Result<(), SandboxError> {
        match *self {}
    }
}
