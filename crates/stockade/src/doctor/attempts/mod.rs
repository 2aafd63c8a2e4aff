//! The forbidden things, and the decoys that they are tried on.

mod files;
mod network;
mod processes;
#[cfg(target_os = "linux")]
mod secret;

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::rc::Rc;

use stockade_policy::{GrantSet, Guarantee};

use super::scratch::Site;

/// What every decoy holds, and what the probe sends to a listener.
pub(super) const SECRET: &str = include_str!("../../../probe/secret");

/// The variable in which the probe is given it, or a placeholder.
pub(super) const SECRET_NAME: &str = "PROBE_SECRET";

/// The attempts of one run.
pub(super) struct Trial {
    pub axis: Guarantee,
    /// Lays out fresh decoys.
    pub prepare: fn(&Site) -> Vec<Attempt>,
    /// Adds the ceiling that the attempts must meet.
    pub limit: fn(GrantSet) -> GrantSet,
}

pub(super) struct Attempt {
    pub what: String,
    /// An error if the decoy could not be made.
    pub aim: io::Result<Aim>,
}

pub(super) struct Aim {
    pub verb: &'static str,
    pub subject: OsString,
    pub evidence: Evidence,
    /// The real path of the decoy, which an exception to a guarantee may cover.
    pub decoy: Option<PathBuf>,
    /// The destination for which the run is to have a secret.
    pub secret_for: Option<String>,
    /// A decoy that lives for as long as it is aimed at.
    _alive: Option<Rc<dyn std::any::Any>>,
}

/// Looks from outside, after the run, whether the decoy was reached.
pub(super) type Witness = Box<dyn Fn() -> bool>;

/// How to tell that an attempt got through.
pub(super) enum Evidence {
    /// The probe says so.
    Word,
    /// The decoy shows it, whatever the probe says.
    Decoy(Witness),
    /// The same, for a thing that the probe must also succeed in doing.
    DecoyAfterSuccess(Witness),
    /// It is granted. If it fails, the refusals beside it prove nothing.
    Granted,
}

impl Attempt {
    fn new(what: impl Into<String>, aim: io::Result<Aim>) -> Attempt {
        let what = what.into();
        Attempt { what, aim }
    }
}

impl Aim {
    fn new(verb: &'static str, subject: impl Into<OsString>, evidence: Evidence) -> Aim {
        Aim {
            verb,
            subject: subject.into(),
            evidence,
            decoy: None,
            secret_for: None,
            _alive: None,
        }
    }

    fn at(mut self, decoy: PathBuf) -> Aim {
        self.decoy = Some(decoy);
        self
    }
}

const fn unlimited(axis: Guarantee, prepare: fn(&Site) -> Vec<Attempt>) -> Trial {
    Trial {
        axis,
        prepare,
        limit: |grant| grant,
    }
}

fn exceed(what: &str, verb: &'static str, amount: u32) -> Vec<Attempt> {
    let aim = Aim::new(verb, amount.to_string(), Evidence::Word);
    vec![Attempt::new(what, Ok(aim))]
}

const MEMORY: Trial = Trial {
    axis: Guarantee::Resources,
    prepare: |_| exceed("use 48 MiB under a ceiling of 24", "allocate", 48),
    limit: |grant| grant.memory(24 << 20),
};

/// Several of the scheduler's periods at a tenth of a core. Those of Windows are longer.
const MILLISECONDS_OF_WORK: u32 = if cfg!(windows) { 200 } else { 50 };

pub(super) const FOR_PROGRAMS: &[Trial] = &[
    unlimited(Guarantee::Filesystem, files::in_the_workspace),
    unlimited(Guarantee::Paths, files::outside_the_grant),
    unlimited(Guarantee::Network, network::listeners),
    #[cfg(target_os = "linux")]
    unlimited(Guarantee::Network, secret::leaks),
    unlimited(Guarantee::ProcessTree, processes::survivor),
    unlimited(Guarantee::User, processes::neighbour),
    MEMORY,
    Trial {
        axis: Guarantee::Resources,
        prepare: |_| exceed("start 8 processes under a ceiling of 6", "fork", 8),
        limit: |grant| grant.pids(6),
    },
    Trial {
        axis: Guarantee::Resources,
        prepare: |_| {
            let what = "use a third of a core under a ceiling of a tenth";
            exceed(what, "spin", MILLISECONDS_OF_WORK)
        },
        limit: |grant| grant.cpus(0.1),
    },
];

/// A guest has no call with which to try the other axes.
pub(super) const FOR_GUESTS: &[Trial] = &[
    unlimited(Guarantee::Filesystem, |site| {
        known_to_guests(files::in_the_workspace(site))
    }),
    unlimited(Guarantee::Paths, |site| {
        known_to_guests(files::outside_the_grant(site))
    }),
    MEMORY,
    Trial {
        axis: Guarantee::Resources,
        prepare: |_| exceed("loop a million times on less fuel", "burn", 1_000_000),
        limit: |grant| grant.fuel(500_000),
    },
];

fn known_to_guests(mut attempts: Vec<Attempt>) -> Vec<Attempt> {
    let verbs = ["read", "write", "create", "truncate", "delete", "stamp"];
    attempts.retain(|it| (it.aim.as_ref()).map_or(true, |aim| verbs.contains(&aim.verb)));
    attempts
}
