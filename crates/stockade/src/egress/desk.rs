//! Where the user reaches a live network: a socket in the state directory, which no sandbox sees.

use std::collections::BTreeSet;
use std::io;
use std::net::{IpAddr, SocketAddr, TcpListener};
use std::os::fd::AsFd;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use stockade_policy::SandboxError;
use stockade_policy::network::Rule;
use stockade_policy::transfer::{SentError, sent};

use super::asker::Asker;
use super::proxy::{Inside, Proxy};
use super::{Gate, cannot};
use crate::base::bell::{Bell, readable};
use crate::base::files::failed;
use crate::base::link::{Link, listen};
use crate::base::peer;
use crate::base::places::Places;
use crate::drafts::RunDirectory;

const SOCKET: &str = "desk";
const PATIENCE: Duration = Duration::from_secs(2);

/// Listens at more entrances inside, and gives the loopback more addresses.
pub(super) type Opener = Arc<
    dyn Fn(&[SocketAddr], &BTreeSet<IpAddr>) -> io::Result<(Vec<TcpListener>, Inside)>
        + Send
        + Sync,
>;

#[derive(Serialize, Deserialize)]
enum Word {
    Describe,
    Allow(String),
    Refuse(String),
}

/// Dropping it ends the thread, and every connection by the entrances that it opened.
#[derive(Debug)]
pub(super) struct Desk {
    end: Arc<Bell>,
    thread: Option<JoinHandle<()>>,
}

impl Desk {
    pub fn open(
        gate: Arc<Gate>,
        opener: Option<Opener>,
        asker: Asker,
        places: &Places,
    ) -> io::Result<Desk> {
        let (directory, end) = (RunDirectory::create(&places.state)?, Arc::new(Bell::new()?));
        let (listener, ended) = (listen(&directory.path, SOCKET)?, end.clone());
        listener.set_nonblocking(true)?;
        let clerk = Clerk {
            gate,
            opener,
            asker,
            proxies: Vec::new(),
        };
        let thread = std::thread::Builder::new().name("stockade-desk".into());
        let thread = thread.spawn(move || {
            clerk.serve(&listener, &ended);
            drop(directory);
        })?;
        Ok(Desk {
            end,
            thread: Some(thread),
        })
    }
}

impl Drop for Desk {
    fn drop(&mut self) {
        self.end.ring();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

struct Clerk {
    gate: Arc<Gate>,
    opener: Option<Opener>,
    asker: Asker,
    proxies: Vec<Proxy>,
}

impl Clerk {
    fn serve(mut self, listener: &UnixListener, end: &Bell) {
        while !readable(&[end.as_fd(), listener.as_fd()], None)[0] {
            match listener.accept() {
                Ok((stream, _)) => _ = self.answer(&Link::on(stream)),
                Err(_) => std::thread::sleep(Duration::from_millis(10)),
            }
        }
    }

    fn answer(&mut self, link: &Link) -> io::Result<()> {
        link.set_patience(Some(PATIENCE))?;
        if let Err(refusal) = peer::admit(link, format!("answer for {}", self.asker.name)) {
            return link.send(&sent::<()>(Err(refusal)));
        }
        match link.receive()? {
            Word::Allow(rule) => link.send(&sent(rule.parse().and_then(|it| self.allow(&it)))),
            Word::Refuse(rule) => link.send(&sent(rule.parse().and_then(|it| self.refuse(it)))),
            Word::Describe => {
                let waiting = self.gate.board.waiting().into_iter();
                self.asker.waiting = waiting.map(|(to, left)| (to.to_string(), left)).collect();
                link.send(&sent(Ok(&self.asker)))
            }
        }
    }

    fn allow(&mut self, rule: &Rule) -> Result<(), SandboxError> {
        let Clerk {
            gate,
            opener,
            proxies,
            ..
        } = self;
        gate.widen(rule, |entrances, addresses| {
            let Some(open) = opener else {
                return Ok(());
            };
            let (entrances, inside) =
                open(entrances, addresses).map_err(|error| match error.kind() {
                    io::ErrorKind::AddrInUse => SandboxError::conflict(
                        format!("allow {rule}"),
                        "something listens on that port inside",
                        "name one host, or end that server, or start the box again with this --net",
                    ),
                    _ => cannot(&format!("allow {rule}"), &error),
                })?;
            let proxy = (!entrances.is_empty())
                .then(|| Proxy::start(gate.clone(), entrances, Vec::new(), inside));
            proxies.extend(
                proxy
                    .transpose()
                    .map_err(|it| cannot("start the proxy", &it))?,
            );
            Ok(())
        })
    }

    fn refuse(&self, rule: Rule) -> Result<(), SandboxError> {
        let rules = self.gate.rules();
        let granted = rules.allow.iter().find(|it| it.overlaps(&rule));
        if let Some(granted) = granted {
            let recovery = format!(
                "a grant lasts until the sandbox ends; for a box, run `stockade stop {}`",
                self.asker.name
            );
            return Err(SandboxError::conflict(
                format!("refuse {rule}"),
                format!("{granted} is granted"),
                recovery,
            ));
        }
        self.gate.board.refuse(rule);
        Ok(())
    }
}

impl Asker {
    /// Every one of this user's that answers.
    pub fn all() -> Result<Vec<Asker>, SandboxError> {
        let describe = |directory: PathBuf| {
            let asker = tell(&directory, &Word::Describe).ok()?.ok()?;
            Some(Asker { directory, ..asker })
        };
        Ok(RunDirectory::all(&Places::locate()?.state)
            .filter_map(describe)
            .collect())
    }

    pub fn answer(&self, rule: &str, allows: bool) -> Result<(), SandboxError> {
        let word = if allows {
            Word::Allow(rule.into())
        } else {
            Word::Refuse(rule.into())
        };
        let cannot = |error| {
            failed(
                format!("answer for {}", self.name),
                &error,
                "see whether `stockade ps` still lists it",
            )
        };
        tell(&self.directory, &word)
            .map_err(cannot)?
            .map_err(|it| it.0)
    }
}

fn tell<T: DeserializeOwned>(directory: &Path, word: &Word) -> io::Result<Result<T, SentError>> {
    let link = Link::connect(directory, SOCKET)?.ok_or(io::Error::other("it has ended"))?;
    link.set_patience(Some(PATIENCE))?;
    // A refusal may be waiting all the same.
    let _ = link.send(word);
    link.receive()
}
