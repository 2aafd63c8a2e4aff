//! The public value that stands for a box.

use std::ffi::OsString;
use std::fmt;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use rustix::process::{Pid, PidfdFlags, pidfd_open};
use stockade_policy::transfer::SentError;
use stockade_policy::{GrantSet, Keep, Outcome, SandboxError};

use super::caller;
use super::copy::Inside;
use super::info::BoxInfo;
use super::keeper::Keeper;
use super::messages::{Located, Stopped, Text};
use super::remembered::{Remembered, narrows};
use super::terms::Terms;
use crate::base::bell::readable;
use crate::base::files::{Directory, Tree, failed};
use crate::base::link::Link;
use crate::base::places::Places;
use crate::base::resolve::real_path_of;
use crate::base::sync::lock;
use crate::drafts::{Door, Purpose, Rung};
use crate::request::{Command, Requirements, Sandbox};

/// A box catches up with the host when it is rung, and then waits only so long for the command.
const RUNG_FOR: Duration = Duration::from_millis(50);

/// A box that was stopped, and sentences that the user should see.
type Ended = (BoxInfo, Vec<String>);
type Starter = Box<dyn Fn(&BoxHandle) -> Result<(), SandboxError> + Send + Sync>;

/// A sandbox that stays up. Its commands share one draft, home, `/tmp`, loopback, process table and
/// set of ceilings, and any number may run at once. It follows the host's edits to the workspace.
///
/// Its grant is fixed when it starts. A command's own grant says what may be started and adds
/// variables; anything else in it must be part of the box's, or the command is refused with
/// [`SandboxError::Conflict`].
///
/// ```no_run
/// use stockade::{Command, Confined, GrantSet, Sandbox};
///
/// let session = Confined::detect().start_box(&GrantSet::new().workspace("project"))?;
/// let may_make = GrantSet::new().execute("make");
/// session.run(&Command::new("make"), &may_make)?;
/// session.run(&Command::new("make").arg("check"), &may_make)?;
/// # Ok::<(), stockade::SandboxError>(())
/// ```
pub struct BoxHandle {
    door: Door,
    terms: Terms,
    requirements: Requirements,
    /// If this process keeps the box.
    keeper: Option<Keeper>,
    starter: Option<Starter>,
    rung: Mutex<Option<(Instant, Rung)>>,
    /// Whether it was started only for its files to be reached.
    pub(crate) is_brief: bool,
}

impl BoxHandle {
    pub(crate) fn new(
        door: Door,
        terms: Terms,
        requirements: Requirements,
        keeper: Option<Keeper>,
    ) -> Self {
        BoxHandle {
            door,
            terms,
            requirements,
            keeper,
            starter: None,
            rung: Mutex::default(),
            is_brief: false,
        }
    }

    /// Every box of this user's that is up, in any workspace.
    pub fn list() -> Result<Vec<Result<BoxInfo, SandboxError>>, SandboxError> {
        let doors = Door::all(&Places::locate()?);
        Ok(doors
            .iter()
            .filter_map(|door| describe(door).transpose())
            .collect())
    }

    /// Stops each of those that `is_meant`, and returns it with what [`stop`](Self::stop) does.
    #[doc(hidden)]
    pub fn stop_all(
        is_meant: impl Fn(&BoxInfo) -> bool,
    ) -> Result<Vec<Result<Ended, SandboxError>>, SandboxError> {
        let stop_one = |door: &Door| match describe(door)? {
            Some(info) if is_meant(&info) => stop(door),
            _ => Ok(None),
        };
        Ok(Door::all(&Places::locate()?)
            .iter()
            .filter_map(|door| stop_one(door).transpose())
            .collect())
    }

    /// Its name, which is also its draft's.
    pub fn name(&self) -> &str {
        &self.door.name
    }

    /// The real path of its workspace.
    pub fn workspace(&self) -> &Path {
        self.door.workspace()
    }

    /// None if it is not up.
    pub fn info(&self) -> Result<Option<BoxInfo>, SandboxError> {
        describe(&self.door)
    }

    /// Ends its processes and stores its draft. It returns sentences that the user should see, or
    /// None if the box was not up.
    pub fn stop(&self) -> Result<Option<Vec<String>>, SandboxError> {
        let stopped = stop(&self.door)?;
        self.keeper.iter().try_for_each(|it| it.wait().map(drop))?;
        Ok(stopped.map(|(_, notes)| notes))
    }

    /// Grants it one more destination, as [`GrantSet::network`] would have, until it stops.
    pub fn allow(&self, destination: &str) -> Result<(), SandboxError> {
        let found =
            super::Question::answer_for(self.workspace(), Some(self.name()), destination, true)?;
        found.map(drop).ok_or_else(|| {
            let recovery = "start it with that destination in its grant";
            SandboxError::invalid_args(
                format!("widen box {}", self.name()),
                "it is not up",
                recovery,
            )
        })
    }

    /// The contents of a regular file, as commands see it. A relative `path` starts at the top of
    /// the workspace, and `~` is the box's home. No link is followed, here or in the next three.
    pub fn read_file(&self, path: impl AsRef<Path>) -> Result<Vec<u8>, SandboxError> {
        self.at("read", path.as_ref(), Inside::read)
    }

    /// Makes or replaces a file, and the directories above it.
    pub fn write_file(
        &self,
        path: impl AsRef<Path>,
        contents: impl AsRef<[u8]>,
    ) -> Result<(), SandboxError> {
        self.at("write", path.as_ref(), |inside| {
            inside.write(contents.as_ref())
        })
    }

    /// Copies a file or a directory of the host's to `path`, as `cp -r` would. It returns the paths
    /// that were left out because they are hidden from the box.
    pub fn copy_in(
        &self,
        host: impl AsRef<Path>,
        path: impl AsRef<Path>,
    ) -> Result<Vec<PathBuf>, SandboxError> {
        self.at("copy to", path.as_ref(), |inside| {
            inside.copy_from(host.as_ref())
        })
    }

    /// The reverse.
    pub fn copy_out(
        &self,
        path: impl AsRef<Path>,
        host: impl AsRef<Path>,
    ) -> Result<(), SandboxError> {
        self.at("copy from", path.as_ref(), |inside| {
            inside.copy_to(host.as_ref(), path.as_ref())
        })
    }

    /// Refuses a grant that a command could not bring, or says that the box is not up.
    #[doc(hidden)]
    pub fn admits(&self, grant: &GrantSet) -> Result<bool, SandboxError> {
        let admit = |info: BoxInfo| {
            let mut has = Terms::of_sandbox(info.backend.parse().ok(), None).words();
            has.extend(info.options);
            (self.terms.clone().with(grant)).expect_among(&has, self.name())
        };
        self.info()?.map(admit).transpose().map(|it| it.is_some())
    }

    /// The options that it was last started with and still counts as having, and the names of the
    /// variables that it had.
    #[doc(hidden)]
    pub fn remembered(&self) -> Result<(Vec<OsString>, Vec<String>), SandboxError> {
        Remembered::read(&self.door).map(|it| (it.flags(), it.variables))
    }

    /// Those of them that keep something from it, and that `grant` lacks.
    #[doc(hidden)]
    pub fn guards_beyond(&self, grant: &GrantSet) -> Vec<String> {
        let (old, new) = (Remembered::read(&self.door), Terms::default().with(grant));
        let old = old.into_iter().flat_map(|it| it.terms.0);
        let lacking = old.filter(|it| narrows(it) && !new.0.contains(it));
        lacking.map(|it| it.to_string()).collect()
    }

    /// Has `starter` called whenever the box is needed and not up.
    #[doc(hidden)]
    pub fn started_by(
        mut self,
        starter: impl Fn(&BoxHandle) -> Result<(), SandboxError> + Send + Sync + 'static,
    ) -> Self {
        self.starter = Some(Box::new(starter));
        self
    }

    /// Has the box get ready for a command, while the caller makes one.
    #[doc(hidden)]
    pub fn expect_a_command(&self) {
        let rung = self.door.ring(Purpose::Run).ok().flatten();
        *lock(&self.rung) = rung.map(|it| (Instant::now(), it));
    }

    /// For a process that does nothing but keep the box: has it stop when no command has run for
    /// `idle`.
    #[doc(hidden)]
    pub fn own_the_process(&self, idle: Duration) {
        self.keeper.iter().for_each(|it| it.own_the_process(idle));
    }

    /// Waits until a box that this process keeps has stopped.
    #[doc(hidden)]
    pub fn wait(&self) {
        self.keeper.iter().for_each(|it| drop(it.wait()));
    }

    /// Has a box that this process keeps stop, and does not wait.
    #[doc(hidden)]
    pub fn ask_to_stop(&self) {
        self.keeper.iter().for_each(Keeper::ask_to_stop);
    }

    fn knock(
        &self,
        purpose: Purpose,
        follow: &dyn Fn(&Link) -> io::Result<()>,
    ) -> Result<Link, SandboxError> {
        // A box that is started may be stopped again before this caller gets to it.
        for attempts_left in (0..3).rev() {
            let rung = lock(&self.rung).take();
            let rung = rung.filter(|it| purpose == Purpose::Run && it.0.elapsed() < RUNG_FOR);
            let link = (self.door).knock_after(rung.map(|it| it.1), purpose, follow)?;
            match (link, &self.starter) {
                (Some(link), _) => return Ok(link),
                (None, Some(start)) if attempts_left > 0 => start(self)?,
                (None, _) => break,
            }
        }
        let (name, workspace) = (self.name(), self.workspace().display());
        let (subject, recovery) = match self.workspace().is_dir() {
            true => (
                format!("it is not up in {workspace}"),
                format!("start it with `stockade start {name}`"),
            ),
            false => (
                format!("its workspace {workspace} has gone"),
                "move that back, and its draft will be there".into(),
            ),
        };
        Err(SandboxError::invalid_args(
            format!("use box {name}"),
            subject,
            recovery,
        ))
    }

    fn at<T>(
        &self,
        verb: &str,
        path: &Path,
        work: impl FnOnce(&Inside) -> io::Result<T>,
    ) -> Result<T, SandboxError> {
        let link = self.knock(Purpose::Locate, &|link| link.send(&Text::of(path)))?;
        let answer = link.receive_with::<Result<Located, SentError>>();
        let (located, mut sent) = answer.map_err(|error| self.door.lost(&error))?;
        let located = located.map_err(|it| it.0)?;
        if self.is_brief && !located.is_kept {
            let (name, path) = (self.name(), path.display());
            return Err(SandboxError::invalid_args(
                format!("{verb} {path} in box {name}"),
                "the box is not up, and only its workspace and home outlast a stop",
                format!("run `stockade start {name}` first"),
            ));
        }
        let top = sent
            .pop()
            .map(Directory::on)
            .ok_or(rustix::io::Errno::MFILE.into());
        top.and_then(|top| {
            work(&Inside {
                tree: Tree::on(top),
                located,
            })
        })
        .map_err(|error| {
            let action = format!("{verb} {} in box {}", path.display(), self.name());
            match error.kind() {
                ErrorKind::NotFound if error.get_ref().is_none() => SandboxError::invalid_args(
                    action,
                    "there is no such file or directory",
                    "check the paths",
                ),
                ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::IsADirectory => {
                    SandboxError::invalid_args(action, error.to_string(), "check the paths")
                }
                _ => failed(action, &error, "name another path"),
            }
        })
    }

    /// Refuses what only a run of its own can have.
    fn expect_plain(&self, command: &Command, grant: &GrantSet) -> Result<(), SandboxError> {
        let (name, workspace) = (self.name(), grant.workspace.as_ref());
        let action = || format!("join box {name}");
        Terms::expect_to_suit_a_box(grant, self.workspace(), &action())?;
        let real = workspace
            .and_then(|it| std::path::absolute(it).ok())
            .map(|it| real_path_of(&it));
        let (lack, recovery) = match (&grant.keep, real) {
            _ if command.is_guest() => (
                "a guest cannot run in a box",
                "add --no-box, or run python3 in the box",
            ),
            _ if command.trace => ("a command in a box cannot be traced", "add --no-box"),
            _ if !command.fetch.is_empty() => (
                "a command in a box cannot fetch files",
                "read them from the box afterwards",
            ),
            _ if !grant.files.is_empty() => (
                "a command in a box cannot bring files",
                "write them to the box first",
            ),
            (Keep::Named(other), _) if other != name => {
                return Err(SandboxError::conflict(
                    action(),
                    format!("its draft is not {other}"),
                    "drop --draft",
                ));
            }
            (_, Some(other)) if other != self.workspace() => {
                let subject = format!(
                    "its workspace is {}, and not {}",
                    self.workspace().display(),
                    other.display()
                );
                return Err(SandboxError::conflict(
                    action(),
                    subject,
                    "start a box in that workspace",
                ));
            }
            _ => return Ok(()),
        };
        Err(SandboxError::unenforceable(action(), lack, recovery))
    }
}

impl Sandbox for BoxHandle {
    fn run(&self, command: &Command, grant: &GrantSet) -> Result<Outcome, SandboxError> {
        crate::request::admit(command, grant)?;
        self.expect_plain(command, grant)?;
        let asked = (self.terms.clone().with(grant), &self.requirements);
        caller::run(
            &self.door,
            &|send| self.knock(Purpose::Run, send),
            (command, grant),
            asked,
        )
    }
}

impl fmt::Debug for BoxHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BoxHandle")
            .field("name", &self.name())
            .finish_non_exhaustive()
    }
}

fn describe(door: &Door) -> Result<Option<BoxInfo>, SandboxError> {
    let link = door.knock(Purpose::Describe, |_| Ok(()))?;
    // One that hangs up has just stopped.
    Ok(link.and_then(|link| link.receive().ok()))
}

fn stop(door: &Door) -> Result<Option<Ended>, SandboxError> {
    let stopped = ask_to_stop(door)?;
    // A draft with no name of the user's may have gone with it.
    let _ = Remembered::forget_grants(door);
    Ok(stopped)
}

fn ask_to_stop(door: &Door) -> Result<Option<Ended>, SandboxError> {
    let Some(link) = door.knock(Purpose::Stop, |_| Ok(()))? else {
        return Ok(None);
    };
    let info: BoxInfo = link.receive().map_err(|error| door.lost(&error))?;
    let process =
        Pid::from_raw(info.pid as i32).and_then(|it| pidfd_open(it, PidfdFlags::empty()).ok());
    let stopped: Result<Stopped, SentError> = link.receive().map_err(|error| door.lost(&error))?;
    let stopped = stopped.map_err(|it| it.0)?;
    if let Some(process) = process.filter(|_| stopped.exits) {
        readable(
            &[std::os::fd::AsFd::as_fd(&process)],
            Some(Duration::from_secs(5)),
        );
    }
    Ok(Some((info, stopped.notes)))
}
