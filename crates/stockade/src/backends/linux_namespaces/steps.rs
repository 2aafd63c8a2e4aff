//! A list of steps for the helper, each with what it is for.

use std::io::ErrorKind;
use std::os::fd::BorrowedFd;
use std::path::PathBuf;

use stockade_policy::SandboxError;
use stockade_sys::Helper;
use stockade_sys::wire::{FIRST_SENT, Fd, Step, Wire};

use super::failure::no_helper;
pub(super) use crate::backends::linux::{list, text};

/// What to tell the user, or try next, when a step fails.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum Purpose {
    #[default]
    Namespaces,
    /// Starting init, which takes namespaces and a version 2 cgroup at once.
    NamespacesInCgroup,
    /// Giving root's command a host uid of its own.
    Identity,
    /// Giving root's command root's rights to a path.
    Map {
        path: PathBuf,
        writable: bool,
    },
    Overlay {
        root: PathBuf,
        upper: super::layout::Upper,
    },
    Show(PathBuf),
    Cgroup,
    Terminal,
    Walls,
    Directory(PathBuf),
}

#[derive(Default)]
pub(super) struct Steps {
    bytes: Vec<u8>,
    count: u32,
    /// Each purpose, with the index of its first step.
    purposes: Vec<(u32, Purpose)>,
}

impl Steps {
    /// Says what the steps that follow are for.
    pub fn about(&mut self, purpose: Purpose) -> &mut Steps {
        self.purposes.push((self.count, purpose));
        self
    }

    pub fn push(&mut self, step: Step<'_>) {
        step.put(&mut |part| self.bytes.extend_from_slice(part));
        self.count += 1;
    }

    pub fn append(&mut self, later: Steps) {
        let offset = self.count;
        let shifted = later.purposes.into_iter();
        (self.purposes).extend(shifted.map(|(first, purpose)| (first + offset, purpose)));
        self.bytes.extend(later.bytes);
        self.count += later.count;
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn purpose_of(&self, step: u32) -> Purpose {
        let found = self.purposes.iter().rfind(|(first, _)| *first <= step);
        found
            .map(|(_, purpose)| purpose.clone())
            .unwrap_or_default()
    }
}

/// Steps that are sent together, with the descriptors that they refer to.
#[derive(Default)]
pub(super) struct Part<'a> {
    pub steps: Steps,
    descriptors: Vec<BorrowedFd<'a>>,
}

impl<'a> Part<'a> {
    /// The number that `fd` will have in the helper.
    pub fn lend(&mut self, fd: BorrowedFd<'a>) -> Fd {
        self.descriptors.push(fd);
        FIRST_SENT + self.descriptors.len() as Fd - 1
    }

    /// Sends it, and adds its steps to those that were `sent` before.
    pub fn send(self, helper: &Helper, sent: &mut Steps) -> Result<(), SandboxError> {
        let result = helper.send_plan(self.steps.bytes(), &self.descriptors);
        sent.append(self.steps);
        match result.map_err(|error| (error.kind(), error)) {
            // An earlier step failed, and its report says more.
            Err((ErrorKind::BrokenPipe | ErrorKind::ConnectionReset, _)) => Ok(()),
            result => result.map_err(|(_, error)| no_helper(error)),
        }
    }
}
