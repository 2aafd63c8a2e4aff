//! The library's side of a set-up: what the helper hands over, in the order in which it comes.

use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::Arc;

use rustix::io::Errno;
use stockade_sys::wire::Report;

use super::cgroup::Cgroup;
use super::failure::{Setback, no_helper, no_streams, too_little_memory};
use super::network;
use super::running::Tree;
use super::shared_draft::Mounted;
use super::steps::{Part, Steps};
use crate::egress::{Gate, Gateway};
use crate::request::{Command, Input};
use crate::streams::{Terminal, Wiring};
use crate::view::View;

pub(super) struct Launch {
    pub tree: Tree,
    /// Every step so far, by which a failure is explained.
    pub sent: Steps,
}

fn out_of_step() -> Setback {
    no_helper(io::Error::other(
        "it was killed, or could not hand over a descriptor",
    ))
    .into()
}

impl Launch {
    fn next(&mut self, cgroup: &Cgroup) -> Result<(Report, Option<OwnedFd>), Setback> {
        match self.tree.receive() {
            Some((Report::Failed { step, errno }, _)) => {
                let errno = Errno::from_raw_os_error(errno);
                Err(Setback::Step(self.sent.purpose_of(step), errno))
            }
            Some((Report::Gone { .. }, _)) if cgroup.ran_out_of_memory() => {
                Err(too_little_memory().into())
            }
            Some((Report::Gone { .. }, _)) | None => Err(out_of_step()),
            Some(received) => Ok(received),
        }
    }

    pub fn open_gateway(
        &mut self,
        gate: &Arc<Gate>,
        cgroup: &Cgroup,
    ) -> Result<Arc<Gateway>, Setback> {
        let sockets = gate
            .sockets()
            .into_iter()
            .map(|_| match self.next(cgroup)? {
                (Report::Socket { errno }, socket) => Ok(network::received(errno, socket)),
                _ => Err(out_of_step()),
            });
        let sockets = sockets.collect::<Result<_, Setback>>()?;
        Ok(Arc::new(Gateway::open(gate.clone(), sockets, None)?))
    }

    pub fn take_back(
        &mut self,
        mut shared: Mounted<'_>,
        lent: &[PathBuf],
        view: &View,
        cgroup: &Cgroup,
    ) -> Result<(), Setback> {
        for root in lent {
            let (Report::Mount, Some(spare)) = self.next(cgroup)? else {
                return Err(out_of_step());
            };
            shared.take_back(root, spare, view);
        }
        Ok(())
    }

    /// Takes the sandbox's terminal, if it has one, and returns it if it is joined to the caller's.
    pub fn join_terminal(
        &mut self,
        command: &Command,
        wiring: &mut Wiring,
        on_terminal: [bool; 3],
        cgroup: &Cgroup,
    ) -> Result<Option<Arc<Terminal>>, Setback> {
        if !on_terminal.contains(&true) {
            return Ok(None);
        }
        let (Report::Descriptor, Some(master)) = self.next(cgroup)? else {
            return Err(out_of_step());
        };
        let joined = match command.stdin {
            Input::Terminal(_) => wiring.adopt_terminal(master).map(|()| None),
            _ => Terminal::new(master, on_terminal).map(|terminal| Some(Arc::new(terminal))),
        };
        Ok(joined.map_err(no_streams)?)
    }

    /// Sends a part, and waits for the announcement in it.
    pub fn complete(&mut self, part: Part<'_>, cgroup: &Cgroup) -> Result<(), Setback> {
        part.send(self.tree.helper(), &mut self.sent)?;
        match self.next(cgroup)? {
            (Report::Ready, _) => Ok(()),
            _ => Err(out_of_step()),
        }
    }
}
