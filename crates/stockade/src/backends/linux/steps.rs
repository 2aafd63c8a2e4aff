//! A list of steps for the helper, each with its purpose, of a type `P` that the backend chooses.

use std::ffi::{CString, OsStr};
use std::os::fd::{AsFd, BorrowedFd};

use stockade_sys::wire::{FIRST_SENT, Fd, Step, Wire};

use crate::backends::contract::Process;
use crate::request::Input;

#[derive(Default)]
pub(super) struct Steps<P> {
    bytes: Vec<u8>,
    count: u32,
    /// Each purpose, with the index of its first step.
    purposes: Vec<(u32, P)>,
}

impl<P: Clone + Default> Steps<P> {
    /// Says what the steps that follow are for.
    pub fn about(&mut self, purpose: P) -> &mut Self {
        self.purposes.push((self.count, purpose));
        self
    }

    pub fn push(&mut self, step: Step<'_>) {
        step.put(&mut |part| self.bytes.extend_from_slice(part));
        self.count += 1;
    }

    pub fn append(&mut self, later: Self) {
        let offset = self.count;
        let shifted = later.purposes.into_iter();
        (self.purposes).extend(shifted.map(|(first, purpose)| (first + offset, purpose)));
        self.bytes.extend(later.bytes);
        self.count += later.count;
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn purpose_of(&self, step: u32) -> P {
        let found = self.purposes.iter().rfind(|(first, _)| *first <= step);
        found.map(|(_, it)| it.clone()).unwrap_or_default()
    }
}

/// Steps that are sent together, with the descriptors that they refer to.
#[derive(Default)]
pub(super) struct Part<'a, P> {
    pub steps: Steps<P>,
    pub descriptors: Vec<BorrowedFd<'a>>,
}

impl<'a, P: Clone + Default> Part<'a, P> {
    /// The number that `fd` will have in the helper.
    pub fn lend(&mut self, fd: BorrowedFd<'a>) -> Fd {
        self.descriptors.push(fd);
        FIRST_SENT + self.descriptors.len() as Fd - 1
    }

    /// The numbers in the helper of the command's descriptors. `spare` is a free one.
    pub fn lend_streams(&mut self, process: &'a Process<'_>, terminal: Fd, spare: Fd) -> Vec<Fd> {
        let streams = process.ends.iter().map(|end| end.as_ref().map(AsFd::as_fd));
        let others = process.request.descriptors.iter().copied().map(Some);
        let numbers = (streams.chain(others)).map(|fd| fd.map_or(terminal, |fd| self.lend(fd)));
        let mut numbers: Vec<Fd> = numbers.collect();
        if let Some(Input::Null) = process.request.command.map(|command| &command.stdin) {
            self.steps.push(Step::OpenNull { fd: spare });
            numbers[0] = spare;
        }
        numbers
    }

    /// The last step. With nothing to start, it has no program to try.
    pub fn run(&mut self, process: &Process<'_>, streams: Vec<Fd>, terminal: Fd) {
        let program = process.program;
        let candidates = (process.request.to_start()).map_or(&[][..], |_| &program.candidates);
        let variables = program.environment.iter();
        self.steps.push(Step::Run {
            programs: &list(candidates),
            arguments: &list(&program.arguments),
            environment: &list(variables.map(|(name, value)| [&**name, value].join("=".as_ref()))),
            descriptors: &Vec::from_iter(streams.into_iter().flat_map(Fd::to_ne_bytes)),
            terminal,
            stack: process.request.grant.limits.stack.unwrap_or(0),
        });
    }
}

/// A path as a step carries it. One with a NUL in it names nothing, and nor does the empty one.
pub(super) fn text(path: impl AsRef<OsStr>) -> CString {
    CString::new(path.as_ref().as_encoded_bytes()).unwrap_or_default()
}

/// Texts, each ended by a NUL.
pub(super) fn list(items: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Vec<u8> {
    let texts = items.into_iter().map(text);
    texts.flat_map(CString::into_bytes_with_nul).collect()
}
