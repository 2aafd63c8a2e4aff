//! Runs one command for a caller, who relays its streams and steers it.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use stockade_policy::transfer::SentError;
use stockade_policy::{SandboxError, Status};

use super::leftovers::{Pipe, drain};
use super::state::Kept;
use crate::backends::contract::Event;
use crate::base::bell::readable;
use crate::base::link::Link;
use crate::boxes::messages::{Call, Finished, News, Order, Text};
use crate::drafts::Reserve;
use crate::request::environment::Environment;
use crate::request::{Command, Input, Requirements};
use crate::run::{GRACE, Joined, Joining};
use crate::streams::{Ends, Tail};

const WATCH_EVERY: Duration = Duration::from_millis(50);
/// Another command can keep a leader from ever reporting.
const LAST_WAIT: Duration = Duration::from_secs(5);

enum Fault {
    Refused(SandboxError),
    Link(io::Error),
}

impl From<SandboxError> for Fault {
    fn from(error: SandboxError) -> Fault {
        Fault::Refused(error)
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Fault {
        Fault::Link(error)
    }
}

pub fn run(kept: &Kept, link: &Link) -> io::Result<()> {
    match conduct(kept, link) {
        Ok(()) => Ok(()),
        Err(Fault::Refused(error)) => link.send(&News::Refused(SentError(error))),
        Err(Fault::Link(error)) => Err(error),
    }
}

fn conduct(kept: &Kept, link: &Link) -> Result<(), Fault> {
    // The box forks it while the call is on its way.
    let leader = kept.standing.lead();
    let (mut call, streams): (Call, _) = link.receive_with()?;
    let (standing, ends) = (&kept.standing, ends_of(&call, streams)?);
    call.terms
        .expect_among(&kept.terms().words(), &standing.name)?;
    let required = call
        .required
        .iter()
        .map(|axis| axis.parse())
        .collect::<Result<_, _>>()?;
    let waived = stockade_policy::Guarantee::ALL.iter().copied().collect();
    Requirements { required, waived }.check(&standing.guarantees, false)?;

    let mut joined = Joined::new(standing, leader?, joining(&mut call))?;
    let master = call
        .on_terminal
        .contains(&true)
        .then(|| joined.open_terminal())
        .transpose()?;
    if let Some(master) = &master {
        link.send_with(&News::Terminal, &[master.as_fd()])?;
        link.receive::<Order>()?;
    }
    let pipes = Vec::from_iter(ends[1..].iter().flatten().filter_map(Pipe::of));
    if call.wants_start {
        let started = joined.started();
        link.send(&News::Started {
            backend: started.backend.into(),
            guarantees: started.guarantees,
            env: started.env,
            program: Text(started.program),
        })?;
    }
    let status = match call.is_cancelled {
        true => Status::Cancelled,
        false => {
            joined.start(ends)?;
            kept.supervised.fetch_add(1, Relaxed);
            let status = supervise(kept, link, &mut joined, call.timeout);
            kept.supervised.fetch_sub(1, Relaxed);
            status?
        }
    };
    let outputs = Vec::from_iter(pipes.iter().filter_map(Pipe::reader).chain(master));
    let finished = finish(kept, link, joined, status);
    outputs.into_iter().for_each(drain);
    Ok(finished?)
}

fn finish(kept: &Kept, link: &Link, mut joined: Joined<'_>, status: Status) -> io::Result<()> {
    link.send(&News::Ended(status.clone()))?;
    let mut outcome = joined.outcome(status.clone());
    // The caller's reader may take any time.
    link.set_patience(None)?;
    let (callers, texts) = loop {
        if let Order::Finish { status, tails } = link.receive()? {
            break (status, tails);
        }
    };
    if callers != status {
        outcome.status = callers;
    } else if status == Status::Cancelled && kept.is_stopping() {
        let name = &kept.standing.name;
        outcome.notes.push(match kept.cause.get() {
            Some(cause) => format!("box {name} has stopped, since {cause}"),
            None => format!("box {name} was stopped"),
        });
    }
    let tail = |text: String| {
        let mut tail = Tail::default();
        tail.push(text.as_bytes());
        tail
    };
    joined.explain(&mut outcome, texts.into_iter().map(tail).collect());
    link.set_patience(Some(LAST_WAIT))?;
    link.send(&Finished(outcome))
}

fn ends_of(call: &Call, streams: Vec<OwnedFd>) -> io::Result<Ends> {
    let mut streams = streams.into_iter();
    let ends = call
        .on_terminal
        .map(|is_terminal| (!is_terminal).then(|| streams.next()).flatten());
    match ends
        .iter()
        .zip(call.on_terminal)
        .all(|(end, is_terminal)| end.is_some() != is_terminal)
    {
        true => Ok(ends),
        false => Err(rustix::io::Errno::MFILE.into()),
    }
}

fn joining(call: &mut Call) -> Joining {
    let mut words = call.words.drain(..).map(Text::into_os_string);
    let mut command = Command::new(words.next().unwrap_or_default()).args(words);
    command.is_implied = call.is_implied;
    (command.arm, command.directory) = (call.arm, call.directory.take().map(|it| it.0));
    if call.has_null_input {
        command.stdin = Input::Null;
    }
    let mut caller = Environment::default();
    call.caller
        .drain(..)
        .for_each(|(name, value)| caller.set(name.0, value.0));
    let term =
        Environment::of_caller(Some(&caller), "TERM").filter(|_| call.on_terminal.contains(&true));
    let declared = call
        .declared
        .drain(..)
        .map(|(name, value)| (name.into_os_string(), value.into_os_string()));
    let declared = term
        .map(|it| ("TERM".into(), it))
        .into_iter()
        .chain(declared);
    Joining {
        command,
        caller,
        declared: declared.map(|(name, value)| (name, Some(value))).collect(),
    }
}

/// The caller keeps the time limit too, but it may be stopped. If it dies, so does the command.
fn supervise(
    kept: &Kept,
    link: &Link,
    joined: &mut Joined<'_>,
    timeout: Option<Duration>,
) -> Result<Status, Fault> {
    let (remote, disk) = (joined.leader.remote(), &kept.standing.draft.disk);
    let (reserve, mut verdict) = (Reserve::on(disk), None);
    let mut kill_at =
        timeout.and_then(|limit| Instant::now().checked_add(limit.saturating_add(GRACE)));
    let (mut killed_at, mut next_watch) = (None::<Instant>, Instant::now() + WATCH_EVERY);
    loop {
        let all = [
            joined.leader.as_fd(),
            link.as_fd(),
            kept.control.end.as_fd(),
        ];
        let ready = readable(
            &all[..if verdict.is_some() { 2 } else { 3 }],
            Some(WATCH_EVERY),
        );
        let now = Instant::now();
        if ready.get(2) == Some(&true) {
            (verdict, kill_at) = (Some(Status::Cancelled), Some(now + GRACE));
            remote.linger(GRACE);
            remote.terminate();
        }
        match ready[0].then(|| joined.next()).transpose()?.flatten() {
            Some(Event::Ended(status)) => return Ok(verdict.unwrap_or(status)),
            Some(Event::Stopped) => link.send(&News::Stopped)?,
            Some(Event::Lingering) => link.send(&News::Lingering)?,
            _ => {}
        }
        let mut must_kill = false;
        match ready[1].then(|| link.receive()).transpose()? {
            Some(Order::Signal(number)) => remote.signal(number),
            Some(Order::Terminate) => remote.terminate(),
            Some(Order::Linger(time)) => remote.linger(time),
            Some(Order::Kill) => must_kill = true,
            Some(Order::Start | Order::Finish { .. }) | None => {}
        }
        if kill_at.take_if(|at| now >= *at).is_some() {
            (must_kill, _) = (true, verdict.get_or_insert(Status::TimedOut));
        }
        if now >= next_watch {
            next_watch = now + WATCH_EVERY;
            if reserve.is_breached(disk) {
                (must_kill, verdict) = (true, Some(Status::DiskFull));
            }
        }
        if must_kill {
            remote.kill();
            killed_at.get_or_insert(now);
        }
        if killed_at.is_some_and(|at| at.elapsed() > LAST_WAIT) {
            return Ok(verdict.unwrap_or(Status::Cancelled));
        }
    }
}
