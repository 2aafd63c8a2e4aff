use stockade_policy::{Arm, Assurances, GrantSet, Outcome, SandboxError};

use crate::request::environment::Environment;
use crate::request::{Command, Sandbox};
use crate::run::OnHost;

/// A [`Sandbox`] that confines nothing, for code that is trusted or already contained.
///
/// It enforces a working directory, a timeout and a cleared environment. Writes go straight to the
/// workspace, no axis holds, and any grant beyond [`workspace_grant`](crate::workspace_grant) is
/// [`SandboxError::Unenforceable`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Unconfined;

impl Sandbox for Unconfined {
    fn run(&self, command: &Command, grant: &GrantSet) -> Result<Outcome, SandboxError> {
        crate::request::admit(command, grant)?;
        let mut plain = GrantSet::new();
        (plain.workspace, plain.execute) = (grant.workspace.clone(), grant.execute.clone());
        let asks_more = *grant != plain || command.trace || !command.fetch.is_empty();
        if asks_more || !matches!(command.arm, Arm::Program | Arm::Shell) {
            return Err(SandboxError::unenforceable(
                "run unconfined",
                "the request asks for more than a workspace and a program",
                "use Confined, or pass workspace_grant alone",
            ));
        }
        let host = OnHost {
            backend: "unconfined",
            guarantees: Assurances::none("unconfined", "nothing is confined"),
            environment: Environment::basic(),
            top: grant.workspace.clone().unwrap_or_else(|| ".".into()),
        };
        host.run(command)
    }
}
