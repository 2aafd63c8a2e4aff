//! Relays a command's standard streams on Windows, where they are always pipes.
//!
//! The command never holds the caller's own handles, nor its console.

mod allowance;
mod destination;
mod relays;
mod tail;

use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal};
use std::os::windows::io::{AsHandle, OwnedHandle};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::thread;

use stockade_sys::windows::{interrupt, read_pipe};

use crate::request::{Command, Input, Output};
pub(crate) use allowance::Allowance;
use destination::{Destination, write_all};
pub(crate) use relays::Relays;
use relays::{Delivery, Relayed};
pub(crate) use tail::Tail;

const CHUNK: usize = 64 << 10;

/// The command's three streams. Each is there.
pub(crate) type Ends = [Option<OwnedHandle>; 3];

/// One of this process's own streams. The standard library's would refuse bytes that are not UTF-8.
type Own = Arc<File>;

/// No command has one.
#[derive(Debug)]
pub(crate) enum Terminal {}

impl Terminal {
    pub fn release(&self) {
        match *self {}
    }
}

pub(crate) fn on_terminal(_: &Command) -> [bool; 3] {
    [false; 3]
}

/// Our ends of the command's pipes.
#[derive(Default)]
pub(crate) struct Wiring {
    input: Option<Own>,
    outputs: [Option<Own>; 2],
}

fn own(end: impl Into<OwnedHandle>) -> Own {
    Arc::new(end.into().into())
}

fn copy_of(stream: impl AsHandle) -> io::Result<Own> {
    stream.as_handle().try_clone_to_owned().map(own)
}

impl Wiring {
    pub fn new(command: &Command, _on_terminal: [bool; 3]) -> io::Result<(Wiring, Ends)> {
        let (mut wiring, mut ends) = (Wiring::default(), Ends::default());
        ends[0] = Some(match command.stdin {
            Input::Null => File::open("NUL")?.into(),
            _ => {
                let (reader, writer) = io::pipe()?;
                wiring.input = Some(own(writer));
                reader.into()
            }
        });
        let outputs_meet = matches!(
            (&command.stdout, &command.stderr),
            (Output::Inherit, Output::Inherit)
        ) && io::stdout().is_terminal()
            && io::stderr().is_terminal();
        for stream in [1, 2] {
            ends[stream] = Some(match &ends[1] {
                // One pipe keeps the order in which the command wrote to the two.
                Some(first) if outputs_meet => first.try_clone()?,
                _ => {
                    let (reader, writer) = io::pipe()?;
                    wiring.outputs[stream - 1] = Some(own(reader));
                    writer.into()
                }
            });
        }
        Ok((wiring, ends))
    }

    /// Starts moving bytes.
    pub fn relay(
        self,
        command: &Command,
        _: Option<&Arc<Terminal>>,
        allowance: &Arc<Allowance>,
    ) -> io::Result<Relays> {
        let inherits = matches!(command.stdin, Input::Inherit);
        let caller = inherits.then(|| copy_of(io::stdin()).ok()).flatten();
        let mut relays = Relays::new(Finish(Arc::new(Waits {
            input: [&self.input, &caller]
                .into_iter()
                .flatten()
                .map(Arc::downgrade)
                .collect(),
            output: self.outputs.iter().flatten().map(Arc::downgrade).collect(),
            has_ended: AtomicBool::new(false),
        })));
        let wanted = [
            (&command.stdout, copy_of(io::stdout())?),
            (&command.stderr, copy_of(io::stderr())?),
        ];
        for (index, (pipe, (output, own))) in self.outputs.into_iter().zip(wanted).enumerate() {
            if let Some(pipe) = pipe {
                let destination = Destination::new(output, own, command, allowance);
                relays.outputs[index] = Some(Delivery::Underway(
                    relays.spawn(move |_| drain(&pipe, destination))?,
                ));
            }
        }
        // Nobody waits for this thread: not every read of the caller's input can be interrupted.
        match (self.input, command.stdin.clone(), caller) {
            (Some(pipe), Input::Bytes(bytes), _) if !bytes.is_empty() => {
                thread::Builder::new().spawn(move || write_all(&pipe, &bytes))?;
            }
            (Some(pipe), _, Some(caller)) => {
                thread::Builder::new().spawn(move || io::copy(&mut &*caller, &mut &*pipe))?;
            }
            _ => {}
        }
        Ok(relays)
    }
}

/// When the destination's reader goes away this returns, and closing `source` tells the command.
fn drain(source: &File, mut to: Destination) -> Relayed {
    let (mut buffer, mut tail) = (vec![0; CHUNK], Tail::default());
    while let Some(count) = read_pipe(source, &mut buffer) {
        let bytes = &buffer[..count];
        tail.push(bytes);
        match to.take(bytes) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => break,
            result => result?,
        }
    }
    Ok((to.finish(), tail))
}

/// Tells the relays that the command has ended. End-of-file alone would not: another child of the
/// caller may have inherited a pipe.
#[derive(Clone)]
struct Finish(Arc<Waits>);

struct Waits {
    input: Vec<Weak<File>>,
    output: Vec<Weak<File>>,
    has_ended: AtomicBool,
}

impl Finish {
    /// The outputs are left alone the first time, when they usually end by themselves. A read that
    /// is waiting after that has found its pipe empty.
    fn announce(&self) {
        let Waits {
            input,
            output,
            has_ended,
        } = &*self.0;
        let is_repeated = has_ended.swap(true, Ordering::Relaxed);
        let streams = input.iter().chain(output.iter().filter(|_| is_repeated));
        streams.filter_map(Weak::upgrade).for_each(interrupt);
    }
}
