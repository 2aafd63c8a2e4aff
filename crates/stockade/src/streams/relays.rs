//! The threads that move a command's streams, and waiting for them to deliver.

use std::io;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use stockade_policy::{Captured, Outcome, SandboxError, Status};

use super::{Finish, Tail};
use crate::request::{Command, Output};

const DELIVERY_GRACE: Duration = Duration::from_millis(500);

pub(super) type Relayed = io::Result<(Option<Captured>, Tail)>;

pub(super) enum Delivery {
    Underway(JoinHandle<Relayed>),
    #[cfg(unix)]
    Done(Relayed),
}

/// One thread for each stream, so that a slow reader holds up nothing else.
pub(crate) struct Relays {
    pub(super) finish: Finish,
    /// Standard output, standard error and the terminal.
    pub(super) outputs: [Option<Delivery>; 3],
    /// Each thread holds a sender, so the receiver learns when the last has ended.
    alive: (Sender<()>, Receiver<()>),
}

impl Relays {
    pub(super) fn new(finish: Finish) -> Relays {
        Relays {
            finish,
            outputs: [None, None, None],
            alive: mpsc::channel(),
        }
    }

    pub(super) fn spawn<T: Send + 'static>(
        &self,
        relay: impl FnOnce(&Finish) -> T + Send + 'static,
    ) -> io::Result<JoinHandle<T>> {
        let (finish, alive) = (self.finish.clone(), self.alive.0.clone());
        thread::Builder::new().spawn(move || (relay(&finish), alive).0)
    }

    /// Waits for the threads. A reader that has stopped is given up on soon after the run is
    /// cancelled or out of time, and then this returns which of the two it was.
    fn settle(&mut self, command: &Command, deadline: Option<Instant>) -> Option<Status> {
        let (own, threads) = std::mem::replace(&mut self.alive, mpsc::channel());
        drop(own);
        let still_working = |limit| threads.recv_timeout(limit) == Err(RecvTimeoutError::Timeout);
        while still_working(DELIVERY_GRACE / 10) {
            self.finish.announce();
            let status = match command.is_cancelled() {
                true => Status::Cancelled,
                false if deadline.is_some_and(|limit| Instant::now() >= limit) => Status::TimedOut,
                false => continue,
            };
            return still_working(DELIVERY_GRACE).then_some(status);
        }
        None
    }

    /// Delivers what is left, once the command has ended, puts the captures in `outcome`, and
    /// returns the end of each stream.
    pub fn finish(
        mut self,
        outcome: &mut Outcome,
        command: &Command,
        deadline: Option<Instant>,
    ) -> Result<Vec<Tail>, SandboxError> {
        self.finish.announce();
        if let Some(status) = self.settle(command, deadline) {
            // A capture waits for no reader, so on a busy machine it is only late.
            let may_wait = |output: &Output| !cfg!(unix) || !matches!(output, Output::Capture);
            let waiting = [may_wait(&command.stdout), may_wait(&command.stderr), true];
            let is_stuck =
                |it: &mut Delivery| matches!(it, Delivery::Underway(it) if !it.is_finished());
            for (output, _) in self.outputs.iter_mut().zip(waiting).filter(|it| it.1) {
                if output.take_if(is_stuck).is_some() {
                    outcome.status = status.clone();
                }
            }
        }
        let [stdout, stderr, screen] = std::mem::take(&mut self.outputs).map(|delivery| {
            let relayed = match delivery {
                Some(Delivery::Underway(thread)) => {
                    (thread.join()).unwrap_or_else(|_| Err(io::Error::other("the sink panicked")))
                }
                #[cfg(unix)]
                Some(Delivery::Done(relayed)) => relayed,
                None => Ok(Default::default()),
            };
            relayed.map_err(|error| {
                let recovery = "the command did run; send its output somewhere that can take it";
                SandboxError::setup("deliver the command's output", error.to_string(), recovery)
            })
        });
        let (stdout, stderr) = (stdout?, stderr?);
        (outcome.stdout, outcome.stderr) = (stdout.0, stderr.0);
        Ok(vec![stderr.1, screen?.1, stdout.1])
    }
}

impl Drop for Relays {
    fn drop(&mut self) {
        self.finish.announce();
    }
}
