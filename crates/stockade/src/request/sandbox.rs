use std::sync::Arc;

use stockade_policy::{GrantSet, Outcome, SandboxError};

use super::Command;

/// Runs a command under a grant. This is the whole boundary: a checker needs nothing else.
pub trait Sandbox: Send + Sync {
    /// Runs `command` to its end, or refuses before anything starts.
    ///
    /// A command that fails, is killed or runs out of time is still an [`Outcome`].
    fn run(&self, command: &Command, grant: &GrantSet) -> Result<Outcome, SandboxError>;
}

macro_rules! forward_through {
    ($($pointer:ty),*) => {$(
        impl<S: Sandbox + ?Sized> Sandbox for $pointer {
            fn run(&self, command: &Command, grant: &GrantSet) -> Result<Outcome, SandboxError> {
                (**self).run(command, grant)
            }
        }
    )*};
}
forward_through!(&S, Box<S>, Arc<S>);

/// Refuses a command that is malformed, or that the grant does not allow.
pub(crate) fn admit(command: &Command, grant: &GrantSet) -> Result<(), SandboxError> {
    super::secrets::admit(command, grant)?;
    super::fetch::parse(&command.fetch)?;
    let program = command.get_program();
    let action = || format!("run '{}'", program.display());
    if program.is_empty() {
        let recovery = "name the program to run";
        return Err(SandboxError::invalid_args(
            action(),
            "it is empty",
            recovery,
        ));
    }
    let mut words = std::iter::once(program).chain(command.get_args());
    if words.any(|word| word.as_encoded_bytes().contains(&0)) {
        let subject = "the command contains a NUL byte";
        let recovery = "pass such data on standard input";
        return Err(SandboxError::invalid_args(action(), subject, recovery));
    }
    if !grant.may_execute(program) {
        let subject = "the grant does not allow this program";
        let recovery = "add it with GrantSet::execute, spelt as the command spells it";
        return Err(SandboxError::denied(action(), subject, recovery));
    }
    Ok(())
}
