//! The caller's side of a command in a box. It relays the streams, as it would for any run.

use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::Duration;

use stockade_policy::transfer::SentError;
use stockade_policy::{Backend, GrantSet, Outcome, SandboxError};

use super::messages::{Call, Finished, News, Order, Text};
use super::terms::Terms;
use crate::backends::contract::{Event, ProcessTree, Remote};
use crate::base::link::Link;
use crate::base::refusals::no_streams;
use crate::drafts::Door;
use crate::request::environment::Environment;
use crate::request::{Command, Input, Requirements, Started};
use crate::run::{GRACE, Streams, Supervisor};
use crate::streams::{self, Tail};

/// Sends a call to the box, whose greeting has come by the time that it returns.
pub type Knock<'a> = &'a dyn Fn(&dyn Fn(&Link) -> io::Result<()>) -> Result<Link, SandboxError>;

pub fn run(
    door: &Door,
    knock: Knock<'_>,
    (command, grant): (&Command, &GrantSet),
    (terms, requirements): (Terms, &Requirements),
) -> Result<Outcome, SandboxError> {
    let call = call(command, grant, terms, requirements)?;
    let (mut streams, ends) =
        Streams::new(command, call.on_terminal, grant.limits.output).map_err(no_streams)?;
    let sent = Vec::from_iter(ends.iter().flatten().map(AsFd::as_fd));
    let link = Arc::new(knock(&|link| link.send_with(&call, &sent))?);
    drop(ends);

    let lost = |error| door.lost(&error);
    let expect = || match link.receive_with().map_err(lost)? {
        (News::Refused(SentError(error)), _) => Err(error),
        received => Ok(received),
    };
    if call.on_terminal.contains(&true) {
        let master = expect()?
            .1
            .pop()
            .ok_or_else(|| no_streams(rustix::io::Errno::MFILE.into()))?;
        streams.join(Some(master), command).map_err(no_streams)?;
        link.send(&Order::Start).map_err(lost)?;
    }
    if call.wants_start
        && let (
            News::Started {
                backend,
                guarantees,
                env,
                program,
            },
            _,
        ) = expect()?
    {
        let (backend, program) = (backend.parse::<Backend>()?.name(), program.0);
        command.announce(|| Started {
            backend,
            guarantees,
            env,
            program,
        });
    }

    let mut tree = Tree {
        link: link.clone(),
        door,
        failure: None,
    };
    let mut supervisor = Supervisor::new(&tree, command, streams, GRACE)?;
    let status = supervisor.wait(&mut tree, |_| false);
    let status = status.map_err(|error| tree.failure.take().unwrap_or_else(|| lost(error)))?;
    let mut own = Outcome::new("", status, stockade_policy::Assurances::none("", ""));
    let tails = supervisor
        .deliver(&mut own)?
        .iter()
        .map(Tail::text)
        .collect();
    let finish = link.send(&Order::Finish {
        status: own.status,
        tails,
    });
    let Finished(mut outcome) = finish.and_then(|()| link.receive()).map_err(lost)?;
    (outcome.stdout, outcome.stderr) = (own.stdout, own.stderr);
    outcome.denials.append(&mut own.denials);
    Ok(outcome)
}

fn call(
    command: &Command,
    grant: &GrantSet,
    terms: Terms,
    requirements: &Requirements,
) -> Result<Call, SandboxError> {
    let mut declared = Environment::default();
    declared.declare(grant)?;
    let pair = |(name, value)| (Text::of(name), Text::of(value));
    Ok(Call {
        terms,
        required: requirements
            .required
            .iter()
            .map(ToString::to_string)
            .collect(),
        arm: command.arm,
        words: [&command.program]
            .into_iter()
            .chain(&command.args)
            .map(Text::of)
            .collect(),
        directory: command.directory.clone().map(Text),
        is_implied: command.is_implied,
        caller: std::env::vars_os().map(pair).collect(),
        declared: declared
            .iter()
            .map(|(name, value)| pair((name.clone(), value.clone())))
            .collect(),
        on_terminal: streams::on_terminal(command),
        has_null_input: matches!(command.stdin, Input::Null),
        timeout: command.timeout,
        is_cancelled: command.is_cancelled(),
        wants_start: command.started.is_some(),
    })
}

/// The command's processes, by way of the keeper.
struct Tree<'a> {
    link: Arc<Link>,
    door: &'a Door,
    failure: Option<SandboxError>,
}

impl ProcessTree for Tree<'_> {
    fn remote(&self) -> Box<dyn Remote> {
        Box::new(self.link.clone())
    }

    fn next(&mut self, limit: Duration) -> Option<Event> {
        self.failure = Some(
            match self.link.is_readable(limit).then(|| self.link.receive())? {
                Ok(News::Ended(status)) => return Some(Event::Ended(status)),
                Ok(News::Stopped) => return Some(Event::Stopped),
                Ok(News::Lingering) => return Some(Event::Lingering),
                Ok(News::Terminal | News::Started { .. }) => return None,
                Ok(News::Refused(SentError(error))) => error,
                Err(error) => self.door.lost(&error),
            },
        );
        Some(Event::NeverStarted(io::ErrorKind::Other.into()))
    }
}

impl Remote for Arc<Link> {
    fn kill(&self) {
        let _ = self.send(&Order::Kill);
    }

    fn signal(&self, number: i32) {
        let _ = self.send(&Order::Signal(number));
    }

    fn terminate(&self) {
        let _ = self.send(&Order::Terminate);
    }

    fn linger(&self, time: Duration) {
        let _ = self.send(&Order::Linger(time));
    }
}
