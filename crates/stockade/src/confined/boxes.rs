//! Starting and finding boxes.

use std::os::fd::AsFd;
use std::path::Path;

use stockade_policy::{GrantSet, Keep, SandboxError};

use super::native::Native;
use crate::backends::contract::Request;
use crate::base::id::new_id;
use crate::base::os::shortage;
use crate::base::places::Places;
use crate::base::resolve::real_path_of;
use crate::boxes::{BoxHandle, Keeper, Remembered, Terms};
use crate::drafts::{Door, Drafts};
use crate::run::Standing;

pub(super) fn start(
    native: &Native,
    grant: &GrantSet,
    original: Option<&BoxHandle>,
) -> Result<BoxHandle, SandboxError> {
    start_for(native, grant, original, false)
}

/// One that `is_brief` is started only for its files to be reached.
fn start_for(
    native: &Native,
    grant: &GrantSet,
    original: Option<&BoxHandle>,
    is_brief: bool,
) -> Result<BoxHandle, SandboxError> {
    let name = match &grant.keep {
        Keep::Named(name) => name.clone(),
        _ => format!("box-{}", new_id()),
    };
    let action = format!("start box {name}");
    let workspace = grant.workspace.as_deref().ok_or_else(|| {
        SandboxError::invalid_args(&action, "it has no workspace", "give the grant one")
    })?;
    Terms::expect_to_suit_a_box(grant, workspace, &action)?;
    let places = Places::locate()?;
    let (door, drafts) = (door(&places, workspace, &name)?, Drafts::of(workspace)?);
    places.ensure_state()?;
    // An apply may wait at the gate, so none is waited for inside it.
    drafts.recover()?;
    let _gate = door.take_gate()?;
    if door.is_answered() {
        let recovery = format!("join it with --box {name}, or run `stockade stop {name}` first");
        return Err(SandboxError::conflict(action, "it is up already", recovery));
    }
    original
        .map(|it| drafts.fork(it.name(), &name))
        .transpose()?;
    let standing = set_up(
        native,
        &grant.clone().keep(Keep::Named(name.clone())),
        &name,
    );
    let standing = standing.inspect_err(|_| _ = original.map(|_| drafts.discard(Some(&name))))?;
    if !matches!(grant.keep, Keep::Named(_)) {
        standing.draft.make_unnamed(grant.keep == Keep::Unnamed)?;
    }
    let terms = Terms::of_sandbox(Some(standing.backend), native.cgroup_parent.as_deref());
    let terms = terms.with(grant);
    if !is_brief {
        Remembered::new(terms.clone(), grant).write(&door)?;
    }
    let keeper = Keeper::start(standing, door.clone(), terms)?;
    let mut handle = handle(native, door, Some(keeper));
    handle.is_brief = is_brief;
    Ok(handle)
}

fn set_up(native: &Native, grant: &GrantSet, name: &str) -> Result<Standing, SandboxError> {
    let (ours, theirs) = stockade_sys::passing::socket_pair().map_err(|error| shortage(&error))?;
    let mut request = Request::dry_run(grant);
    request.leaders = Some(theirs.as_fd());
    Standing::new(native.start(&request)?, ours, grant, name)
}

pub(super) fn join(
    native: &Native,
    workspace: &Path,
    name: &str,
) -> Result<BoxHandle, SandboxError> {
    Ok(handle(
        native,
        door(&Places::locate()?, workspace, name)?,
        None,
    ))
}

pub(super) fn open(
    native: &Native,
    workspace: &Path,
    name: &str,
) -> Result<BoxHandle, SandboxError> {
    let joined = join(native, workspace, name)?;
    if joined.info()?.is_some() {
        return Ok(joined);
    }
    let mut grant = GrantSet::new()
        .workspace(workspace)
        .keep(Keep::Named(name.into()));
    grant.hide = Drafts::of(workspace)?.hidden_from(name)?;
    let remembered = Remembered::read(&door(&Places::locate()?, workspace, name)?)?;
    remembered.restore(&mut grant);
    start_for(native, &grant, None, true)
}

fn handle(native: &Native, door: Door, keeper: Option<Keeper>) -> BoxHandle {
    let terms = Terms::of_sandbox(native.backend, native.cgroup_parent.as_deref());
    BoxHandle::new(door, terms, native.driver.requirements.clone(), keeper)
}

fn door(places: &Places, workspace: &Path, name: &str) -> Result<Door, SandboxError> {
    let absolute = std::path::absolute(workspace).unwrap_or_else(|_| workspace.into());
    Door::of(places, &real_path_of(&absolute), name)
}
