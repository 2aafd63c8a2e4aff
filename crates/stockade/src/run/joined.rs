//! One command in a box, as the box's keeper sees it. Its caller has the other ends of its streams.

use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::time::Instant;

use stockade_policy::{GrantSet, Guarantee, Outcome, SandboxError, Status};

use super::site::Site;
use super::standing::Standing;
use crate::backends::contract::{Event, Process, Program, Reading, Request};
use crate::backends::linux::leader::Leader;
use crate::base::files::{Nanos, now};
use crate::base::refusals::no_streams;
use crate::base::resolve::real_path_of;
use crate::base::sync::lock;
use crate::base::text::some_paths;
use crate::egress::Activity;
use crate::observe::denials::Evidence;
use crate::observe::outside::Outside;
use crate::request::environment::Environment;
use crate::request::secrets::Lent;
use crate::request::{Command, Started};
use crate::streams::{self, Ends, Tail};
use crate::view::is_version_variable;

/// What a command brings to a box.
pub(crate) struct Joining {
    pub command: Command,
    /// All of its caller's variables, of which it gets those that a run would.
    pub caller: Environment,
    pub declared: Vec<(OsString, Option<OsString>)>,
}

pub(crate) struct Joined<'a> {
    pub leader: Leader,
    standing: &'a Standing,
    command: Command,
    /// In real paths, and in those of the copies if there are any.
    program: Program,
    moved: Option<Program>,
    far_end: Option<OwnedFd>,
    before: Reading,
    outside: Outside,
    began: (Instant, Nanos),
    notes: Vec<String>,
    activity: Activity,
}

impl<'a> Joined<'a> {
    /// The box must have caught up with the host since the command was asked for.
    pub fn new(
        standing: &'a Standing,
        leader: Leader,
        joining: Joining,
    ) -> Result<Self, SandboxError> {
        let Joining {
            command,
            caller,
            declared,
        } = joining;
        let (view, began) = (&standing.view, (Instant::now(), now()));
        view.secrets()
            .try_for_each(|it| it.expect_absent_from(&command))?;
        let selectors = caller.iter().filter(|(name, _)| {
            !view.is_hermetic && view.root.is_none() && is_version_variable(name)
        });
        let mut grant = GrantSet::new();
        grant
            .env
            .extend(selectors.map(|(name, value)| (name.clone(), Some(value.clone()))));
        grant
            .env
            .extend(standing.grant.env.iter().cloned().chain(declared));
        let mut request = Request::new(&command, &grant);
        request.caller = Some(&caller);
        let program = Program::new(&request, view, standing.variables.clone())?;
        let mut notes = standing.draft.before_a_command(command.words())?;
        notes.extend(note_on_path(standing, &program));
        notes.extend(notes_on_secrets(standing, &caller));
        let moved = (standing.site.as_ref()).map(|site| site.move_in(&program, view, &request));
        let mut outside = Outside::begin(view, &standing.grant.keep)?;
        outside.told = lock(&standing.told).clone();
        Ok(Joined {
            leader,
            moved: moved.transpose()?,
            far_end: None,
            before: standing.tree().reading(),
            outside,
            activity: Activity::default(),
            standing,
            command,
            program,
            began,
            notes,
        })
    }

    /// The master of the command's terminal.
    pub fn open_terminal(&mut self) -> Result<OwnedFd, SandboxError> {
        if self.standing.site.is_none() {
            return self.leader.open_terminal();
        }
        let (master, far_end) = streams::open_terminal().map_err(no_streams)?;
        self.far_end = Some(far_end);
        Ok(master)
    }

    pub fn start(&mut self, ends: Ends) -> Result<(), SandboxError> {
        streams::give_to(self.standing.tree().owner(), &ends);
        self.leader.start(&Process {
            request: &Request::new(&self.command, &self.standing.grant),
            program: self.moved.as_ref().unwrap_or(&self.program),
            ends,
            terminal: self.far_end.take(),
        })
    }

    pub fn started(&self) -> Started {
        (self.program).started(self.standing.backend.name(), &self.standing.guarantees)
    }

    /// Call it when the leader can be read. A program that never started is an error.
    pub fn next(&mut self) -> Result<Option<Event>, SandboxError> {
        match self.leader.next()? {
            Some(Event::NeverStarted(error)) => {
                Err(self.program.cannot_start(&error, &self.standing.view))
            }
            event => Ok(event),
        }
    }

    /// All that is known without the command's output.
    pub fn outcome(&mut self, status: Status) -> Outcome {
        let Standing {
            view, guarantees, ..
        } = self.standing;
        let backend = self.standing.backend.name();
        let mut outcome =
            (self.program).outcome(backend, status, guarantees.clone(), &self.command);
        outcome.usage = self.leader.usage();
        outcome.usage.wall_ms = Some(self.began.0.elapsed().as_millis() as u64);
        let mut tree = self.standing.tree();
        self.activity = tree.account_since(self.before, &mut outcome);
        let unkept = tree
            .unkept()
            .into_iter()
            .map(|(path, at)| (PathBuf::from(path), at));
        let mut unkept = Vec::from_iter(unkept);
        drop(tree);
        unkept
            .extend((self.standing.site.iter()).map(|site| (view.home.clone(), site.home.clone())));
        let unkept = unkept.iter().map(|(path, at)| (&**path, at.clone()));
        outcome.notes.append(&mut self.notes);
        outcome.notes.extend(self.outside.discarded(view, unkept));
        *lock(&self.standing.told) = self.outside.told.clone();
        outcome.changes = self.standing.draft.count(self.began.1);
        outcome
    }

    /// Adds the denials, for which the ends of the command's output are evidence.
    pub fn explain(self, outcome: &mut Outcome, tails: Vec<Tail>) {
        self.outside.note_sensitive(outcome);
        let evidence = Evidence {
            view: &self.standing.view,
            rules: &self.standing.rules,
            activity: self.activity,
            directory: &self.program.directory,
            environment: &self.program.environment,
            words: self.command.words(),
            tails,
            stand_ins: self.standing.site.as_ref().map(Site::stand_ins),
        };
        if outcome.guarantees.holds(Guarantee::Paths) {
            evidence.record(outcome);
        }
    }
}

/// A run would have been shown what `PATH` names now, and might have started another program.
fn note_on_path(standing: &Standing, program: &Program) -> Option<String> {
    let mut unseen = program.environment.search_path();
    unseen.retain(|it| !standing.search_path.contains(it) && it.is_absolute() && it.is_dir());
    unseen.retain(|it| standing.view.root.is_none() && !standing.view.shows(&real_path_of(it)));
    let (name, list) = (&standing.name, some_paths(&unseen));
    (!unseen.is_empty()).then(|| format!(
        "box {name} started before PATH had {list}, and finds no program there; `stockade stop {name}` lets it start afresh"
    ))
}

/// A key that the user has since replaced would otherwise go on being sent without a word.
fn notes_on_secrets(standing: &Standing, caller: &Environment) -> Vec<String> {
    let differs = |it: &&Lent| {
        caller
            .get(&it.name)
            .is_some_and(|now| !now.to_string_lossy().contains(&it.value))
    };
    let note = |it: &Lent| {
        let (name, secret) = (&standing.name, &it.name);
        format!(
            "box {name} has the {secret} that it started with, and not yours; `stockade stop {name}` lets it start afresh"
        )
    };
    standing.view.secrets().filter(differs).map(note).collect()
}
