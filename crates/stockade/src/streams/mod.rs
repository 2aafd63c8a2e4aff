//! Relays a command's standard streams.
//!
//! The command never holds the caller's own descriptors. With one it could change the mode of the
//! file behind it, reopen it for writing, or keep a terminal after the run.

mod allowance;
mod destination;
mod input;
mod output;
mod relays;
#[cfg(target_os = "linux")]
mod snapshot;
mod tail;
mod terminal;

use std::io::{self, IsTerminal, PipeReader, PipeWriter};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::stdio::{stderr, stdin, stdout};
use rustix::termios::{Winsize, tcsetwinsize};

use crate::base::bell::Bell;
use crate::base::sync::lock;
use crate::request::{Command, Input, Output};
pub(crate) use allowance::Allowance;
use destination::Destination;
pub(crate) use relays::Relays;
use relays::{Delivery, Relayed};
#[cfg(target_os = "linux")]
pub(crate) use snapshot::large_inputs;
pub(crate) use tail::Tail;
pub(crate) use terminal::{Terminal, open_terminal};

const CHUNK: usize = 64 << 10;
/// A command that is over this soon is spared the cost of threads for its output.
const SHORT_RUN: Duration = Duration::from_millis(2);

/// The command's three streams. `None` stands for its terminal.
pub(crate) type Ends = [Option<OwnedFd>; 3];

/// One of this process's own streams.
type Own = BorrowedFd<'static>;

/// Our ends of the command's pipes.
#[derive(Default)]
pub(crate) struct Wiring {
    /// With a reader of our own, a write can never raise `SIGPIPE` in the caller.
    input: Option<(PipeWriter, PipeReader)>,
    /// What stands in for a file on the caller's standard input.
    snapshot: Option<OwnedFd>,
    outputs: [Option<PipeReader>; 2],
    /// The master of a terminal that is not the caller's.
    master: Option<OwnedFd>,
}

/// Which of the command's streams are a terminal.
pub(crate) fn on_terminal(command: &Command) -> [bool; 3] {
    if let Input::Terminal(_) = command.stdin {
        return [true; 3];
    }
    [
        matches!(command.stdin, Input::Inherit) && stdin().is_terminal(),
        matches!(command.stdout, Output::Inherit) && stdout().is_terminal(),
        matches!(command.stderr, Output::Inherit) && stderr().is_terminal(),
    ]
}

/// Lets a command with this host id reopen its own pipes, as `/dev/stderr` does.
#[cfg(target_os = "linux")]
pub(crate) fn give_to(owner: Option<u32>, ends: &Ends) {
    for end in ends.iter().flatten().filter(|_| owner.is_some()) {
        let _ = std::os::unix::fs::fchown(end, owner, owner);
    }
}

impl Wiring {
    /// Makes a pipe for each stream that is not `on_terminal`.
    pub fn new(command: &Command, on_terminal: [bool; 3]) -> io::Result<(Wiring, Ends)> {
        let (mut ends, mut wiring) = (Ends::default(), Wiring::default());
        if let Some(wires) = &command.wires {
            for (end, wire) in ends.iter_mut().zip(lock(wires).iter().flatten()) {
                *end = Some(wire.try_clone()?);
            }
        }
        #[cfg(target_os = "linux")]
        if let Some(file) = snapshot::of(command)? {
            let is_followed = matches!(command.stdin, Input::Inherit);
            wiring.snapshot = is_followed.then(|| file.try_clone()).transpose()?;
            ends[0] = Some(file);
        }
        if ends[0].is_none() && !on_terminal[0] {
            let (reader, writer) = io::pipe()?;
            ends[0] = Some(reader.try_clone()?.into());
            wiring.input = (!input::is_empty(command)).then_some((writer, reader));
        }
        for stream in [1, 2] {
            if on_terminal[stream] || ends[stream].is_some() {
                continue;
            }
            ends[stream] = Some(match &ends[1] {
                // One pipe keeps the order in which the command wrote to the two.
                Some(first) if outputs_meet(command) => first.try_clone()?,
                _ => {
                    let (reader, writer) = io::pipe()?;
                    wiring.outputs[stream - 1] = Some(reader);
                    writer.into()
                }
            });
        }
        Ok((wiring, ends))
    }

    /// Takes the terminal of a command whose input is [`Input::Terminal`].
    fn adopt_terminal(&mut self, master: OwnedFd) -> io::Result<()> {
        let size = Winsize {
            ws_row: 50,
            ws_col: 200,
            ws_xpixel: 0,
            ws_ypixel: 0,
        };
        tcsetwinsize(&master, size)?;
        rustix::io::ioctl_fionbio(&master, true)?;
        self.outputs[0] = Some(master.try_clone()?.into());
        self.master = Some(master);
        Ok(())
    }

    /// Takes the master of the command's terminal, and joins the caller's to it unless the
    /// command's input is [`Input::Terminal`].
    pub fn join(
        &mut self,
        master: OwnedFd,
        command: &Command,
    ) -> io::Result<Option<Arc<Terminal>>> {
        match command.stdin {
            Input::Terminal(_) => self.adopt_terminal(master).map(|()| None),
            _ => Ok(Some(Arc::new(Terminal::new(master, on_terminal(command))?))),
        }
    }

    /// Starts moving bytes.
    pub fn relay(
        self,
        command: &Command,
        terminal: Option<&Arc<Terminal>>,
        allowance: &Arc<Allowance>,
    ) -> io::Result<Relays> {
        command.wires.iter().for_each(|wires| *lock(wires) = None);
        let mut relays = Relays::new(Finish(Arc::new(Bell::new()?)));
        if let Some((pipe, reader)) = self.input {
            let source = command.stdin.clone();
            relays.spawn(move |finish| {
                input::relay(&source, pipe, &reader, finish);
            })?;
        }
        if let Some(snapshot) = self.snapshot {
            relays.spawn(move |finish| input::follow(&snapshot, finish))?;
        }
        if let (Some(master), Input::Terminal(keyboard)) = (self.master, command.stdin.clone()) {
            relays.spawn(move |finish| {
                while finish.until(keyboard.bell(), PollFlags::IN) {
                    finish.feed(master.as_fd(), &keyboard.take());
                }
            })?;
        }
        if let Some(terminal) = terminal {
            let (screen, keyboard) = (terminal.clone(), terminal.clone());
            let to = Destination::new(&Output::Inherit, screen.screen, command, allowance);
            let thread = relays.spawn(move |finish| screen.relay_screen(to, finish))?;
            relays.outputs[2] = Some(Delivery::Underway(thread));
            if terminal.has_keyboard {
                relays.spawn(move |finish| keyboard.relay_keyboard(finish))?;
            }
        }
        let patience = Instant::now() + SHORT_RUN;
        let wanted = [(&command.stdout, stdout()), (&command.stderr, stderr())];
        for (index, (pipe, (output, own))) in self.outputs.into_iter().zip(wanted).enumerate() {
            if let Some(pipe) = pipe {
                let destination = Destination::new(output, own, command, allowance);
                let is_quick = output::is_over_by(patience, pipe.as_fd(), &destination);
                let relay = move |finish: &Finish| output::relay(pipe.as_fd(), destination, finish);
                relays.outputs[index] = Some(match is_quick {
                    true => Delivery::Done(relay(&relays.finish)),
                    false => Delivery::Underway(relays.spawn(relay)?),
                });
            }
        }
        Ok(relays)
    }
}

fn outputs_meet(command: &Command) -> bool {
    let identity = |fd| rustix::fs::fstat(fd).map(|file| (file.st_dev, file.st_ino));
    matches!(
        (&command.stdout, &command.stderr),
        (Output::Inherit, Output::Inherit)
    ) && identity(stdout()).is_ok_and(|first| identity(stderr()) == Ok(first))
}

/// Tells the relays that the command has ended. End-of-file alone would not: a fork of the caller
/// may hold a pipe open.
#[derive(Clone)]
struct Finish(Arc<Bell>);

/// Why a wait ended.
#[derive(PartialEq)]
enum Woke {
    Ready,
    TimePassed,
    Finished,
}

impl Finish {
    fn announce(&self) {
        self.0.ring();
    }

    fn is_announced(&self) -> bool {
        self.0.rings_within(Duration::ZERO)
    }

    /// Waits for `fd`, and returns false if the command ended first.
    fn until(&self, fd: BorrowedFd<'_>, events: PollFlags) -> bool {
        self.wait(fd, events, None) == Woke::Ready
    }

    fn wait(&self, fd: BorrowedFd<'_>, events: PollFlags, limit: Option<Duration>) -> Woke {
        let limit = limit.and_then(|limit| Timespec::try_from(limit).ok());
        let mut watches = [
            PollFd::new(&self.0, PollFlags::IN),
            PollFd::new(&fd, events),
        ];
        loop {
            return match poll(&mut watches, limit.as_ref()) {
                Err(Errno::INTR) => continue,
                Ok(0) => Woke::TimePassed,
                Ok(_) if watches[0].revents().is_empty() => Woke::Ready,
                _ => Woke::Finished,
            };
        }
    }

    /// Writes to a non-blocking `fd`, and returns how much went in before the command ended.
    fn feed(&self, fd: BorrowedFd<'_>, bytes: &[u8]) -> usize {
        let mut written = 0;
        while written < bytes.len() {
            match rustix::io::write(fd, &bytes[written..]) {
                Ok(count) => written += count,
                Err(Errno::AGAIN | Errno::INTR) if self.until(fd, PollFlags::OUT) => {}
                Err(_) => break,
            }
        }
        written
    }
}
