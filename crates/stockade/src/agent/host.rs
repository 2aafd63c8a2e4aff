//! Runs a command outside the sandbox, with the sandbox's variables and priority and nothing more.

use stockade_policy::{Assurance, Assurances, GrantSet, Guarantee, Outcome, SandboxError};

use crate::base::places::Places;
use crate::request::Command;
use crate::request::environment::{Environment, HOME_NAMES, TEMPORARY_NAMES};
use crate::run::OnHost;
use crate::view::View;

pub(super) fn run(command: &Command, grant: &GrantSet) -> Result<Outcome, SandboxError> {
    crate::request::admit(command, grant)?;
    let view = View::new(grant, &Places::locate()?, &[], false)?;
    let mut environment = Environment::basic();
    for name in [&view.variables, HOME_NAMES, TEMPORARY_NAMES].concat() {
        environment.pass(name);
    }
    for (name, value) in view.settings_variables() {
        environment.set(name, value);
    }
    environment.declare(grant)?;

    let why = "a process that leaves its process group is not followed";
    let tree = Assurance::not_held("on_host", why);
    let nothing = Assurances::none("on_host", "it runs on the host");
    let host = OnHost {
        backend: "host",
        guarantees: nothing.with(Guarantee::ProcessTree, tree),
        environment,
        top: view.workspace.unwrap_or(view.home),
    };
    let mut outcome = host.run(command)?;
    let note = "whatever it wrote is in place, and was not counted";
    outcome.changes.notes.push(note.into());
    Ok(outcome)
}
