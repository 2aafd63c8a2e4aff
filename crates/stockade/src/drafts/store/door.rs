//! Where the keeper of a box listens: a socket in the box's draft, which no sandbox can see.
//!
//! A caller sends a [`Hello`], and is answered with a refusal or with nothing to refuse. Those two
//! messages, and what follows for `Describe` and `Stop`, keep their form from version to version.

use std::io::{self, ErrorKind};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use stockade_policy::SandboxError;
use stockade_policy::transfer::SentError;

use super::draft_store::{DRAFTS, DraftStore, SOCKET, TERMS};
use crate::base::files::{Lock, Nanos, failed, make_directory};
use crate::base::fingerprint::key_of;
use crate::base::link::{Link, listen};
use crate::base::paths::{children, name_of};
use crate::base::places::Places;
use crate::base::stored_path;

/// Raise the number with any change to a message that need not keep its form.
const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), " (protocol 3)");

const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Serialize, Deserialize)]
pub struct Hello {
    pub version: String,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    Describe,
    Stop,
    Run,
    Locate,
    Review,
    #[serde(other)]
    Unknown,
}

impl Hello {
    /// Refuses a caller with whom the box `name` could not agree on what follows.
    pub fn expect_same_version(&self, name: &str) -> Result<(), SandboxError> {
        if self.version == VERSION || matches!(self.purpose, Purpose::Describe | Purpose::Stop) {
            return Ok(());
        }
        Err(SandboxError::conflict(
            format!("use box {name}"),
            format!(
                "it was started by Stockade {VERSION}, and this is {:.40}",
                self.version
            ),
            format!("run `stockade stop {name}`, which keeps its draft, and try again"),
        ))
    }
}

#[derive(Clone, Debug)]
pub struct Door {
    pub name: String,
    store: DraftStore,
}

/// A greeting that awaits its answer.
pub struct Rung {
    link: Link,
    pid: u32,
    sent: io::Result<()>,
}

/// Held while a box starts or stops, when its draft is locked and nobody answers.
pub struct Gate(
    PathBuf,
    #[expect(dead_code, reason = "it is only held")] Lock,
);

impl Drop for Gate {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir(&self.0);
    }
}

impl Door {
    /// `workspace` is a real path.
    pub fn of(places: &Places, workspace: &Path, name: &str) -> Result<Door, SandboxError> {
        Door::within(&DraftStore::of(&places.state, workspace), name)
    }

    pub(super) fn within(store: &DraftStore, name: &str) -> Result<Door, SandboxError> {
        let (name, store) = (store.place_of(name).map(|_| name.into())?, store.clone());
        Ok(Door { name, store })
    }

    /// Those at which a box of any workspace may be up. They do not know their workspaces.
    pub fn all(places: &Places) -> Vec<Door> {
        let drafts = children(&places.state.join(DRAFTS)).flat_map(|store| children(&store));
        let door = |draft: PathBuf| {
            let mut store = DraftStore::of(&places.state, "".as_ref());
            store.directory = draft.parent()?.into();
            let name = name_of(&draft);
            draft.join(SOCKET).exists().then_some(Door { name, store })
        };
        drafts.filter_map(door).collect()
    }

    pub fn workspace(&self) -> &Path {
        &self.store.workspace
    }

    pub fn listen(&self) -> Result<UnixListener, SandboxError> {
        let listener = listen(&self.directory(), SOCKET);
        (listener.and_then(|it| it.set_nonblocking(true).map(|()| it)))
            .map_err(|error| self.unusable(&error))
    }

    pub fn terms_file(&self) -> PathBuf {
        self.directory().join(TERMS)
    }

    pub fn remove_socket(&self) {
        let _ = std::fs::remove_file(self.directory().join(SOCKET));
    }

    pub fn is_answered(&self) -> bool {
        self.store.has_box(&self.name)
    }

    /// Waits for any apply to the workspace.
    pub fn lock_store(&self) -> Result<Lock, SandboxError> {
        self.store.lock()
    }

    pub fn take_gate(&self) -> Result<Gate, SandboxError> {
        let gate = self.gate();
        loop {
            let made = make_directory(gate.parent().unwrap_or(&gate));
            match made
                .and_then(|_| make_directory(&gate))
                .map(|_| Lock::wait_for(&gate))
            {
                Ok(Ok(lock)) => return Ok(Gate(gate, lock)),
                // Its last holder has removed it.
                Ok(Err(error)) if error.kind() == ErrorKind::NotFound => {}
                Ok(Err(error)) | Err(error) => return Err(self.unusable(&error)),
            }
        }
    }

    /// Sends the greeting alone. None if nobody listens.
    pub fn ring(&self, purpose: Purpose) -> Result<Option<Rung>, SandboxError> {
        let connected = Link::connect(&self.directory(), SOCKET);
        let Some(link) = connected.map_err(|error| self.unusable(&error))? else {
            return Ok(None);
        };
        let (pid, version) = (self.keeper_at(&link)?, VERSION.into());
        let sent = (link.set_patience(Some(PATIENCE)))
            .and_then(|()| link.send(&Hello { version, purpose }));
        Ok(Some(Rung { link, pid, sent }))
    }

    /// None if the box is not up. One that is starting or stopping is waited for. `follow` sends
    /// what need not wait for the answer.
    pub fn knock(
        &self,
        purpose: Purpose,
        follow: impl Fn(&Link) -> io::Result<()>,
    ) -> Result<Option<Link>, SandboxError> {
        self.knock_after(None, purpose, follow)
    }

    /// The same for a caller that may have rung for this purpose already.
    pub fn knock_after(
        &self,
        mut early: Option<Rung>,
        purpose: Purpose,
        follow: impl Fn(&Link) -> io::Result<()>,
    ) -> Result<Option<Link>, SandboxError> {
        let mut has_waited = false;
        loop {
            let rung = (early.take()).map_or_else(|| self.ring(purpose), |it| Ok(Some(it)))?;
            let Some(Rung { link, pid, sent }) = rung else {
                if std::mem::replace(&mut has_waited, true) {
                    return Ok(None);
                }
                drop(Lock::wait_for(&self.gate()));
                continue;
            };
            let answer = match sent.and_then(|()| follow(&link)) {
                // A refusal may be waiting all the same.
                Err(error) if !is_hang_up(&error) => Err(error),
                _ => link.receive::<Result<(), SentError>>(),
            };
            match answer.and_then(|it| link.set_patience(None).map(|()| it)) {
                Ok(answer) => return answer.map(|()| Some(link)).map_err(|it| it.0),
                // It is stopping, and has done nothing for this caller.
                Err(error) if is_hang_up(&error) => std::thread::sleep(Duration::from_millis(5)),
                Err(error) => {
                    let recovery = format!("end it with `kill -9 {pid}`, which keeps its draft");
                    return Err(match error.kind() {
                        ErrorKind::WouldBlock => SandboxError::setup(
                            format!("use box {}", self.name),
                            "it does not answer",
                            recovery,
                        ),
                        ErrorKind::ArgumentListTooLong => SandboxError::invalid_args(
                            "send the command",
                            error.to_string(),
                            "pass long input in a file or on standard input",
                        ),
                        _ => failed(format!("use box {}", self.name), &error, &recovery),
                    });
                }
            }
            has_waited = false;
        }
    }

    /// The process id of the keeper, who must be this user's.
    fn keeper_at(&self, link: &Link) -> Result<u32, SandboxError> {
        let keeper = link.peer().map_err(|error| self.unusable(&error))?;
        let (subject, recovery) = match keeper.pid {
            None => (
                "it is outside this PID namespace".into(),
                "run this outside any sandbox or container",
            ),
            Some(pid) if keeper.uid == rustix::process::geteuid().as_raw() => return Ok(pid),
            Some(_) => (
                format!("it belongs to user {}", keeper.uid),
                "use it as that user, or set XDG_STATE_HOME to a directory of your own",
            ),
        };
        Err(SandboxError::denied(
            format!("use box {}", self.name),
            subject,
            recovery,
        ))
    }

    /// For an error once the box has answered.
    pub fn lost(&self, error: &io::Error) -> SandboxError {
        let name = &self.name;
        match is_hang_up(error) {
            true => SandboxError::setup(
                format!("finish in box {name}"),
                "the box has ended, and all that ran in it",
                format!("`stockade diff {name}` shows what its draft holds"),
            ),
            false => failed(
                format!("use box {name}"),
                error,
                &format!("run `stockade stop {name}`"),
            ),
        }
    }

    fn directory(&self) -> PathBuf {
        self.store.directory.join(&self.name)
    }

    fn gate(&self) -> PathBuf {
        self.store
            .state
            .join("boxes")
            .join(key_of(&self.directory()))
    }

    fn unusable(&self, error: &io::Error) -> SandboxError {
        let recovery = "set XDG_STATE_HOME to a writable directory of your own";
        failed(format!("reach box {}", self.name), error, recovery)
    }
}

fn is_hang_up(error: &io::Error) -> bool {
    use ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
    matches!(error.kind(), UnexpectedEof | ConnectionReset | BrokenPipe)
}

/// What a reviewer asks of a box.
#[derive(Serialize, Deserialize)]
pub enum Asked {
    /// It has read the draft, and the box may follow the host again.
    Release,
    Discard(#[serde(with = "stored_path::list")] Vec<PathBuf>),
}

/// A review of a draft whose box is up.
#[derive(Debug)]
pub struct Visit(Door, Link);

impl Visit {
    /// The box stands still until it is released. It has followed the host until the time given.
    pub fn begin(store: &DraftStore, name: &str) -> Result<Option<(Visit, Nanos)>, SandboxError> {
        let door = Door::within(store, name)?;
        let Some(link) = door.knock(Purpose::Review, |_| Ok(()))? else {
            return Ok(None);
        };
        let until = link.receive().map_err(|error| door.lost(&error))?;
        Ok(Some((Visit(door, link), until)))
    }

    pub fn release(&self) {
        let _ = self.1.send(&Asked::Release);
    }

    /// Has the box take in what was applied, and give these paths the real tree's version.
    pub fn discard(&self, paths: Vec<PathBuf>) -> Result<(), SandboxError> {
        let Visit(door, link) = self;
        let answer = link
            .send(&Asked::Discard(paths))
            .and_then(|()| link.receive());
        let answer: Result<(), SentError> = answer.map_err(|error| door.lost(&error))?;
        answer.map_err(|it| it.0)
    }
}
