//! Makes a run known to the user, if its network may be widened.

use stockade_policy::{Keep, SandboxError};

use crate::backends::contract::{ProcessTree, Request};
use crate::base::id::new_id;
use crate::base::places::Places;
use crate::egress::Asker;
use crate::view::View;

pub(super) fn open_desk(
    tree: &dyn ProcessTree,
    request: &Request<'_>,
    view: &View,
    places: &Places,
) -> Result<(), SandboxError> {
    let is_box = request.is_box();
    let Some(gateway) = tree
        .gateway()
        .filter(|_| is_box || request.grant.ask.is_some())
    else {
        return Ok(());
    };
    let asker = Asker {
        name: match &request.grant.keep {
            Keep::Named(name) if is_box => name.clone(),
            _ => format!("run-{}", new_id()),
        },
        workspace: view.workspace_text(),
        pid: std::process::id(),
        is_box,
        ..Asker::default()
    };
    gateway.open_desk(asker, places)
}
