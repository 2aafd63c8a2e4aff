//! What a backend gives the driver in `run/`, and what it gets.
//!
//! ```text
//! Confinement ──plan──▶ Plan: answers, and a Planned sandbox ──spawn──▶ ProcessTree
//!                         ▲ the driver checks the answers here
//! ```

use std::any::Any;
use std::ffi::OsString;
use std::io;
#[cfg(unix)]
use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::time::Duration;

use stockade_policy::{Answers, Backend, Demand, GrantSet, Limits, Outcome, SandboxError, Status};
#[cfg(target_os = "linux")]
use stockade_sys::seccomp::Watch;

use super::support::Support;
#[cfg(target_os = "linux")]
use crate::base::overlay::Overlay;
use crate::base::places::Places;
use crate::egress::Activity;
use crate::request::Command;
use crate::request::environment::Environment;
use crate::streams::{self, Ends};
#[cfg(target_os = "linux")]
use crate::view::Root;
use crate::view::View;

/// What a backend is asked to start.
#[derive(Clone)]
pub(crate) struct Request<'a> {
    /// With none the sandbox is set up and nothing runs: it is a dry run, or a box.
    pub command: Option<&'a Command>,
    pub grant: &'a GrantSet,
    /// Real paths that Stockade itself needs inside, read-only, whatever is hidden.
    pub own_files: Vec<PathBuf>,
    /// Leaves toolchains and identity files out of the view, for a program of Stockade's own.
    pub bare: bool,
    /// These become the program's descriptors 3, 4 and so on.
    #[cfg(unix)]
    pub descriptors: Vec<BorrowedFd<'a>>,
    /// For a box, the socket on which init is asked for each command's leader.
    #[cfg(target_os = "linux")]
    pub leaders: Option<BorrowedFd<'a>>,
    /// The caller's variables, where the caller is another process.
    pub caller: Option<&'a Environment>,
}

impl<'a> Request<'a> {
    pub fn new(command: &'a Command, grant: &'a GrantSet) -> Self {
        Request {
            command: Some(command),
            ..Request::dry_run(grant)
        }
    }

    pub fn dry_run(grant: &'a GrantSet) -> Self {
        Request {
            command: None,
            grant,
            own_files: Vec::new(),
            bare: false,
            #[cfg(unix)]
            descriptors: Vec::new(),
            #[cfg(target_os = "linux")]
            leaders: None,
            caller: None,
        }
    }

    pub fn is_box(&self) -> bool {
        #[cfg(target_os = "linux")]
        return self.leaders.is_some();
        #[cfg(not(target_os = "linux"))]
        false
    }

    pub fn demands(&self) -> Vec<Demand> {
        let of_grant = Demand::all_of(self.grant, self.command.is_some_and(|it| it.trace));
        Vec::from_iter(
            self.is_box()
                .then_some(Demand::Box)
                .into_iter()
                .chain(of_grant),
        )
    }

    /// `None` in a dry run, and for a run that is already cancelled.
    pub fn to_start(&self) -> Option<&'a Command> {
        self.command.filter(|it| !it.is_cancelled())
    }

    pub fn on_terminal(&self) -> [bool; 3] {
        self.command.map_or([false; 3], streams::on_terminal)
    }

    /// What init is to report. A hermetic run watches programs, so that it can name a missing one.
    #[cfg(target_os = "linux")]
    pub fn watch(&self) -> Watch {
        match self.command {
            Some(command) if command.trace => Watch::Everything,
            Some(_) if self.grant.hermetic => Watch::Programs,
            _ => Watch::Nothing,
        }
    }
}

/// One attempt at confining one run.
pub(crate) trait Confinement: Send {
    fn backend(&self) -> Backend;

    /// Its `match` has no wildcard, so that a new demand must be answered.
    fn support(&self, demand: Demand, grant: &GrantSet) -> Support;

    /// Whether the command finds everything at its real path. If not, the driver copies the trees.
    fn has_mounts(&self) -> bool {
        false
    }

    /// Starts whatever can go on while the view is worked out. `attached` is what the backend left
    /// on a shared draft that is in use.
    fn begin(&mut self, _attached: Option<&(dyn Any + Send)>) -> Result<(), SandboxError> {
        Ok(())
    }

    fn view(&self, request: &Request<'_>, places: &Places) -> Result<View, SandboxError> {
        View::new(request.grant, places, &request.own_files, request.bare)
    }

    /// Does what depends on the grant alone. No command starts here.
    fn plan(
        self: Box<Self>,
        request: &Request<'_>,
        view: &View,
        storage: &mut dyn Storage,
    ) -> Result<Plan, SetupError>;
}

pub(crate) enum SetupError {
    Refused(SandboxError),
    /// Nothing has run. The driver starts again with this weaker one, and checks its answers anew.
    Retry(Box<dyn Confinement>),
}

impl From<SandboxError> for SetupError {
    fn from(error: SandboxError) -> Self {
        SetupError::Refused(error)
    }
}

#[cfg(not(target_os = "linux"))]
pub(crate) trait Storage {}

/// The run's part of the state directory.
#[cfg(target_os = "linux")]
pub(crate) trait Storage {
    fn places(&self) -> &Places;
    /// Lower-case letters and digits, unique among runs.
    fn id(&self) -> &str;
    /// The ids of dead runs, whose cgroups may be left.
    fn dead_runs(&self) -> &[String];
    /// Names the process that ends after all of the run's others.
    fn watched_by(&self, monitor: u32);
    /// A directory with `upper` and `work`, for a tree whose changes count.
    fn tree_layer(&mut self, root: &Path) -> Result<PathBuf, SandboxError>;
    /// A directory that goes between that and the real tree, if the run starts from a draft.
    fn origin_layer(&self, root: &Path) -> Option<PathBuf>;
    /// The same as `tree_layer` for a toolchain, whose changes are never applied.
    fn cache_layer(&mut self, root: &Path) -> Result<PathBuf, SandboxError>;
    /// The same for another root, and the directory that goes beneath it as for `origin_layer`.
    fn root_layer(&mut self, root: &Root) -> Result<(PathBuf, Option<PathBuf>), SandboxError>;
    /// Copies the view's trees, and gives each one's real path and its copy.
    fn copies(&mut self, view: &View) -> Result<Vec<(PathBuf, PathBuf)>, SandboxError>;
    /// The home directory, if it lasts from run to run.
    fn kept_home(&mut self, view: &View) -> Result<Option<PathBuf>, SandboxError>;
    /// All that it holds if the command writes nothing, innermost first.
    fn skeleton(&mut self) -> Vec<PathBuf>;
    /// Whether its trees are copied and not overlaid, once there are any.
    fn is_copied(&mut self) -> Option<bool>;
    /// Where overlapping runs share it, a place for what the backend keeps between them.
    fn attachment(&mut self) -> Option<&mut Option<Box<dyn Any + Send>>>;
}

pub(crate) struct Plan {
    /// What will hold if `spawn` succeeds.
    pub answers: Answers,
    pub ceilings: Limits,
    /// What differs from an ordinary sandbox, in sentences for people and models.
    pub costs: Vec<&'static str>,
    pub variables: Vec<(&'static str, String)>,
    pub sandbox: Box<dyn Planned>,
}

impl Plan {
    pub fn new(answers: Answers, sandbox: impl Planned + 'static) -> Plan {
        Plan {
            answers,
            ceilings: Limits::default(),
            costs: Vec::new(),
            variables: Vec::new(),
            sandbox: Box::new(sandbox),
        }
    }
}

/// A sandbox that has no command yet. Dropping it ends its processes.
pub(crate) trait Planned: Send {
    /// Waits until nothing is left to do but start a command.
    #[cfg(target_os = "linux")]
    fn make_ready(&mut self) -> Result<(), SetupError> {
        Ok(())
    }

    /// The master of a terminal that was made inside. With none, the driver opens one.
    #[cfg(unix)]
    fn own_terminal(&mut self) -> Result<Option<OwnedFd>, SetupError> {
        Ok(None)
    }

    /// Puts the confinement in force, and starts [`Request::to_start`] if there is one.
    fn spawn(self: Box<Self>, launch: Launch<'_>) -> Result<Box<dyn ProcessTree>, SetupError>;
}

#[derive(Clone)]
pub(crate) struct Program {
    /// The paths to try, in order. There are none when nothing is to run.
    pub candidates: Vec<PathBuf>,
    pub arguments: Vec<OsString>,
    pub environment: Environment,
    pub directory: PathBuf,
}

/// What starts, and how it is connected.
pub(crate) struct Process<'a> {
    pub request: &'a Request<'a>,
    /// Its paths are those by which the command knows things.
    pub program: &'a Program,
    /// A stream that is `None` is to be on the terminal.
    pub ends: Ends,
    /// The command's end of a terminal that the driver opened.
    #[cfg(unix)]
    pub terminal: Option<OwnedFd>,
}

pub(crate) struct Launch<'a> {
    pub process: Process<'a>,
    pub view: &'a View,
    /// Without mounts: the copies, the home and the temporary directory, which are the command's own.
    pub own: Vec<&'a Path>,
    pub temporary: Option<&'a Path>,
    /// When the processes must be dead, even if the caller is stopped.
    pub time_limit: Option<Duration>,
    /// Where init reports what [`Request::watch`] asks for.
    #[cfg(target_os = "linux")]
    pub reports: Option<BorrowedFd<'a>>,
}

pub(crate) enum Event {
    /// The command has ended, and so has every process that the backend can follow.
    Ended(Status),
    /// The command was stopped by a signal.
    #[cfg(unix)]
    Stopped,
    /// The command has ended, and what it left running has a moment to finish.
    #[cfg(target_os = "linux")]
    Lingering,
    NeverStarted(io::Error),
}

/// A command's processes. Dropping it kills them, and waits until they are gone.
pub(crate) trait ProcessTree: Send {
    fn remote(&self) -> Box<dyn Remote>;

    /// Waits for the next event, for no longer than `limit`.
    fn next(&mut self, limit: Duration) -> Option<Event>;

    /// The status that a ceiling decides, once one has been hit.
    fn breach(&self) -> Option<Status> {
        None
    }

    /// The process that all of its others descend from, and what the kernel has counted so far.
    #[cfg(target_os = "linux")]
    fn counters(&self) -> Option<(u32, stockade_policy::Usage)> {
        None
    }

    /// Whether something on the host has undone a part of the confinement, which ends the run.
    fn has_lapsed(&self) -> bool {
        false
    }

    /// Each mount whose writes no draft records, with a path from here to those writes.
    fn unkept(&self) -> Vec<(&Path, PathBuf)> {
        Vec::new()
    }

    /// The overlays that can be made to follow the host, if the request asked for that.
    #[cfg(target_os = "linux")]
    fn take_overlays(&mut self) -> Vec<Overlay> {
        Vec::new()
    }

    /// The same processes, for a backend that was asked for a box.
    #[cfg(target_os = "linux")]
    fn into_box(self: Box<Self>) -> Option<Box<dyn BoxTree>> {
        None
    }

    /// Has descriptors closed off the caller's clock, where it can.
    #[cfg(target_os = "linux")]
    fn close_later(&mut self, _: Vec<OwnedFd>) {}

    #[cfg(target_os = "linux")]
    fn gateway(&self) -> Option<&crate::egress::Gateway> {
        None
    }

    /// Adds usage, denials and notes, once the command has ended.
    fn account(&mut self, _: &mut Outcome) {}

    /// What the command asked of the network.
    fn activity(&mut self) -> Activity {
        Activity::default()
    }
}

/// The processes of a box, whose commands share its network and its ceilings.
#[cfg(target_os = "linux")]
pub(crate) trait BoxTree: ProcessTree {
    /// One of these can be read when there is something to attend to.
    fn bells(&self) -> Vec<BorrowedFd<'_>>;

    /// Does what is waiting, and says whether the box is still up.
    fn attend(&mut self) -> bool;

    /// The process that all of its others descend from.
    fn monitor(&self) -> u32;

    /// The host id of its commands, if that is not the caller's.
    fn owner(&self) -> Option<u32> {
        None
    }

    fn reading(&mut self) -> Reading;

    /// Adds what the box was refused since `before`, and returns what it asked of the network.
    fn account_since(&mut self, before: Reading, outcome: &mut Outcome) -> Activity;
}

/// A box's counters at one moment.
#[cfg(target_os = "linux")]
#[derive(Clone, Copy, Default)]
pub(crate) struct Reading {
    pub network: crate::egress::Mark,
    pub memory_kills: u64,
    pub forks_refused: u64,
}

/// Reaches a run's processes from any thread. No method may block, and all do nothing once
/// the processes have ended.
pub(crate) trait Remote: Send + Sync {
    /// Ends every process.
    fn kill(&self);
    /// Signals the command's process group.
    fn signal(&self, number: i32);
    /// Asks the processes to end.
    fn terminate(&self) {
        const SIGTERM: i32 = 15;
        self.signal(SIGTERM);
    }
    /// Gives the other processes up to `time` to end by themselves once the command has.
    fn linger(&self, _time: Duration) {}
}

/// The status of a process that has ended, from what `wait` gave.
#[cfg(unix)]
pub(crate) fn status_of(wait_status: i32) -> Status {
    use std::os::unix::process::ExitStatusExt;

    let exit = std::process::ExitStatus::from_raw(wait_status);
    match exit.signal() {
        Some(signal) => Status::Signalled { signal },
        None => Status::Exited {
            exit_code: exit.code().unwrap_or(-1),
        },
    }
}
