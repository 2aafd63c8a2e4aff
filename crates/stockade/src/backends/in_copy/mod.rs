//! The driver for every backend that runs a command in a copied tree.
//!
//! ```text
//! view ─▶ the backend's refusals and answers ─▶ check ─▶ copy, home, tmp ─▶ the backend spawns
//! ```
//!
//! Nothing is copied for a run that is refused. The driver does the streams, the time limit,
//! cancellation, the draft and the outcome. A backend supplies [`Walls`] and a [`ProcessTree`].

mod furnish;
mod neighbours;
#[cfg(unix)]
pub(crate) mod openings;
#[cfg(unix)]
pub(crate) mod process_group;
mod running;
mod site;

use std::io;
use std::time::{Duration, Instant};

use stockade_policy::network::Rules;
use stockade_policy::{
    Answers, Assurance, Assurances, Backend, Keep, Limits, Outcome, SandboxError, Status,
};

use super::program::Program;
pub(crate) use super::steering::Remote;
use super::steering::grace;
use super::{Request, Running, no_streams, staging_request};
use crate::base::places::Places;
use crate::confined::Confined;
use crate::drafts::{SharedDraft, Staging, Turn};
use crate::observe::outside::Outside;
use crate::request::Command;
#[cfg(unix)]
use crate::request::Input;
use crate::streams::{self, Ends, Wiring};
use crate::view::{Entry, View};
use running::InCopy;
pub(crate) use site::Site;

/// What is known when a backend plans its walls, or refuses. Nothing has been copied.
pub(crate) struct Setting<'a> {
    pub request: &'a Request<'a>,
    pub view: &'a View,
    pub staging: &'a Staging,
}

/// One run's confinement, planned and not yet in force.
pub(crate) trait Walls {
    const BACKEND: Backend;

    /// What will hold if `spawn` succeeds.
    fn answers(&self, view: &View) -> Answers;

    /// The last word on the answers, before they are checked against what is required.
    fn vouch(&self, claims: Assurances) -> Assurances {
        claims
    }

    /// What these walls cost, beside what [`ProcessTree::costs`] says.
    fn costs(&self) -> Vec<String> {
        Vec::new()
    }

    /// Puts the walls up and starts the command, if [`Launch::command`] has one.
    fn spawn(self, launch: Launch<'_>) -> Result<Spawned, SandboxError>;
}

pub(crate) struct Launch<'a> {
    pub request: &'a Request<'a>,
    /// In real paths. `site` says where the copies and the private directories are.
    pub view: &'a View,
    pub site: &'a Site,
    /// Its directory, paths and variables already lead into the site.
    pub program: &'a Program,
    /// A stream that is `None` is to be on the terminal.
    pub ends: Ends,
    #[cfg(unix)]
    pub terminal: Option<std::os::fd::OwnedFd>,
}

impl<'a> Launch<'a> {
    /// `None` in a rehearsal, and for a run that is already cancelled.
    pub fn command(&self) -> Option<&'a Command> {
        self.request.command.filter(|it| !it.is_cancelled())
    }

    /// Whether standard input is to be the null device, in place of its end.
    #[cfg(unix)]
    pub fn has_null_input(&self) -> bool {
        (self.request.command).is_some_and(|it| matches!(it.stdin, Input::Null))
    }
}

pub(crate) type Spawned = Box<dyn ProcessTree>;

pub(crate) enum Event {
    /// The command has ended, and so has every process that the backend can follow.
    Ended(Status),
    /// The command was stopped by a signal.
    #[cfg(unix)]
    Stopped,
    /// The program could not be started.
    NeverStarted(io::Error),
}

/// A command's processes. Dropping it kills them.
pub(crate) trait ProcessTree: Send {
    fn remote(&self) -> Box<dyn Remote>;

    /// Waits for the next event, for no longer than `limit`.
    fn next(&mut self, limit: Duration) -> Option<Event>;

    /// The status that a ceiling decides, once one has been hit.
    fn breach(&self) -> Option<Status> {
        None
    }

    /// The ceilings in force.
    fn enforced(&self) -> Limits {
        Limits::default()
    }

    /// Adds usage, denials and notes, once the command has ended.
    fn account(&mut self, _: &mut Outcome) {}

    /// What differs from an ordinary sandbox, in sentences for people and models.
    fn costs(&self) -> Vec<String> {
        Vec::new()
    }
}

pub(crate) fn start<W: Walls>(
    confined: &Confined,
    request: &Request<'_>,
    plan: impl FnOnce(&Setting<'_>) -> Result<W, SandboxError>,
) -> Result<Running, SandboxError> {
    let began = Instant::now();
    let rules = Rules::new(request.grant)?;
    let places = Places::locate()?;
    let mut view = View::new(request.grant, &places, &request.own_files, request.bare)?;
    furnish::prepare_caches(&mut view, request.grant);
    let on_terminal = request.command.map_or([false; 3], streams::on_terminal);
    let variables = Vec::from_iter(view.mise_ceiling(&places.state));
    let program = Program::new(request, &view, variables, on_terminal.contains(&true))?;
    let mut wanted = staging_request(request, &view);
    let for_shared = wanted.clone();
    let is_named = matches!(request.grant.keep, Keep::Named(_));
    let shared = confined.shared_draft.as_ref().filter(|_| is_named);
    if shared.is_some() {
        // The run has only an id of its own, and the copies are the shared draft's.
        wanted.keep = Keep::Nothing;
    }
    let mut staging = Staging::begin(&places, &wanted)?;

    let walls = plan(&Setting {
        request,
        view: &view,
        staging: &staging,
    })?;
    let guarantees = walls.vouch(walls.answers(&view).into());
    confined.check(&guarantees, view.writes_in_place())?;
    let costs = walls.costs();

    let mut turn = shared.map(SharedDraft::turn);
    let holder = match &mut turn {
        Some(turn) => turn.staging(&places, &for_shared)?,
        None => &mut staging,
    };
    let site = Site::make(&places, &view, holder, &program)?;
    if confined.on_trial {
        holder.keep_no_copies();
    }
    if request.command.is_some() {
        holder.allow_for_survivors(&guarantees);
    }
    let moved = site.move_in(&program, &view, request.grant)?;
    let idle = Command::new("");
    let command = request.command.unwrap_or(&idle);
    let (wiring, ends) = Wiring::new(command, on_terminal).map_err(no_streams)?;
    // The terminal gets its size and modes before the command can ask for them, or set its own.
    #[cfg(unix)]
    let (wiring, terminal, far_end) = {
        let pair = (ends.iter().any(Option::is_none)).then(process_group::open_terminal);
        let (master, far_end) = pair.transpose().map_err(no_streams)?.unzip();
        let (wiring, terminal) = wiring.join(master, command).map_err(no_streams)?;
        (wiring, terminal, far_end)
    };
    let outside = Outside::begin(&view, &request.grant.keep)?;
    let grace = grace(&view, request.grant);
    let tree = walls.spawn(Launch {
        request,
        view: &view,
        site: &site,
        program: &moved,
        ends,
        #[cfg(unix)]
        terminal: far_end,
    })?;
    #[cfg(windows)]
    let terminal = None;
    Ok(Box::new(InCopy {
        backend: W::BACKEND,
        terminal,
        tree,
        site,
        share: turn.map(Turn::into_share),
        staging,
        wiring,
        view,
        rules,
        program,
        guarantees,
        costs,
        began,
        outside,
        grace,
    }))
}

/// The answer for `filesystem`, from a backend that keeps the real tree from being written.
pub(crate) fn filesystem(view: &View) -> Assurance {
    let Some(workspace) = &view.workspace else {
        return Assurance::held("having no workspace");
    };
    let held = match view.entries.0.get(workspace) {
        Some(Entry::Write) => {
            return Assurance::not_held("written_in_place", "--write covers the workspace");
        }
        Some(Entry::Copy) => Assurance::held("copied tree"),
        _ => Assurance::held("giving no right to write"),
    };
    let inside = view.entries.beneath(workspace);
    let in_place = inside.filter(|(_, entry)| **entry == Entry::Write);
    in_place.fold(held, |held, (path, _)| {
        held.except(path.to_string_lossy(), "it is written in place")
    })
}
