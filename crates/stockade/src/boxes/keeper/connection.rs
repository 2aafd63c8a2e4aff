//! Answers one caller.

use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::Duration;

use stockade_policy::SandboxError;
use stockade_policy::transfer::sent;

use super::command;
use super::state::Kept;
use crate::base::files::failed;
use crate::base::link::Link;
use crate::base::peer;
use crate::base::sync::lock;
use crate::boxes::messages::{Located, Text};
use crate::drafts::{Asked, Hello, Purpose};

/// For a message that a caller sends at once, or reads at once.
const PATIENCE: Duration = Duration::from_secs(20);
/// The box follows nothing, and starts no command, for at most this long for one review.
const LONGEST_REVIEW: Duration = Duration::from_secs(120);

pub fn answer(kept: &Kept, link: &Arc<Link>) -> io::Result<()> {
    let name = &kept.standing.name;
    link.set_patience(Some(PATIENCE))?;
    if let Err(refusal) = peer::admit(link, format!("use box {name}")) {
        return link.send(&sent::<()>(Err(refusal)));
    }
    let hello: Hello = link.receive()?;
    let in_use =
        matches!(hello.purpose, Purpose::Run | Purpose::Locate).then(|| kept.begin_command());
    // With no greeting, the caller waits for the end, and may then start the box afresh.
    if in_use.is_some() && !is_sound(kept) {
        return Ok(());
    }
    let greeting = hello.expect_same_version(name);
    link.send(&sent(greeting.clone()))?;
    match hello.purpose {
        _ if greeting.is_err() => Ok(()),
        Purpose::Run => command::run(kept, link),
        Purpose::Locate => locate(kept, link),
        Purpose::Review => review(kept, link),
        Purpose::Describe => link.send(&kept.describe()),
        Purpose::Stop => {
            lock(&kept.stoppers).push(link.clone());
            kept.control.end.ring();
            link.send(&kept.describe())
        }
        Purpose::Unknown => Ok(()),
    }
}

/// Has the box show all that the host has changed, or stops one that cannot do so safely.
fn is_sound(kept: &Kept) -> bool {
    let standing = &kept.standing;
    let exposed = || {
        let path = standing.view.newly_exposed()?;
        Some(format!(
            "the host made {}, which must be hidden",
            path.display()
        ))
    };
    let upheaval = standing.draft.try_catch_up();
    if let Some(cause) = upheaval
        .or_else(|| standing.lapse().map(Into::into))
        .or_else(exposed)
    {
        kept.kill_because(&cause);
    }
    !kept.is_stopping()
}

fn locate(kept: &Kept, link: &Link) -> io::Result<()> {
    let (Text(path), standing) = (link.receive()?, &kept.standing);
    let is_kept = standing.keeps(&path);
    let (top, path) = match standing.locate(&path) {
        Ok(found) => found,
        Err(error) => return link.send(&sent::<()>(Err(error))),
    };
    let located = Located {
        path: Text(path),
        owner: standing.tree().owner(),
        hidden: standing.view.all_hidden().map(Into::into).collect(),
        hidden_globs: standing.view.concealing_globs(),
        is_kept,
    };
    link.send_with(&sent(Ok(located)), &[top.as_fd()])?;
    // The box is in use until the caller hangs up.
    link.set_patience(None)?;
    link.receive()
}

fn review(kept: &Kept, link: &Link) -> io::Result<()> {
    let draft = &kept.standing.draft;
    let mut asked = draft.hold_for(|until| {
        link.send(&until)?;
        link.is_readable(LONGEST_REVIEW)
            .then(|| link.receive())
            .transpose()
    })?;
    link.set_patience(None)?;
    loop {
        if let Some(Asked::Discard(paths)) = asked {
            let cannot = |error| -> SandboxError {
                let action = format!("discard paths of box {}", kept.standing.name);
                failed(action, &error, "put that right, or stop the box first")
            };
            link.send(&sent(draft.discard(&paths).map_err(cannot)))?;
        }
        asked = Some(link.receive()?);
    }
}
