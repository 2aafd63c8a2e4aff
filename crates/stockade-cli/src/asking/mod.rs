//! `stockade allow`, and bringing a sandbox's questions to the user.

#[cfg(unix)]
mod terminal;
#[cfg(not(unix))]
mod terminal {
    pub fn ask(_: &stockade::Question, _: bool) -> Option<super::Answer> {
        None
    }
}

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use stockade::{GrantSet, Question, SandboxError};
use stockade_policy::network::Rule;
use stockade_policy::shell_words;
use stockade_sys::paths::RealPath;

use crate::drafts::Workspace;
use crate::options::{Options, checked};
use crate::policy::{Layers, remembered};
use crate::report::say;

pub const LOOK_EVERY: Duration = Duration::from_millis(150);

#[derive(clap::Args, Debug)]
pub struct Allow {
    /// A box, or a run that `stockade ps` lists as waiting [default: the box that your configuration names]
    name: Option<String>,
    /// The destination; no port means 80 and 443
    #[arg(long, required = true, value_name = "HOST[:PORT]", value_parser = checked::<Rule>)]
    net: Vec<String>,
    /// Allow it for this workspace's other boxes and later runs too
    #[arg(long)]
    remember: bool,
    /// Refuse it instead, and do not ask again
    #[arg(long, conflicts_with = "remember")]
    refuse: bool,
    #[command(flatten)]
    workspace: Workspace,
}

impl Allow {
    pub fn run(self) -> Result<(), SandboxError> {
        let (top, name) = (self.workspace.path()?, self.name.clone());
        let name = name.or_else(|| Layers::configured_box(self.workspace.named()));
        for rule in &self.net {
            let found = name
                .as_ref()
                .map(|it| Question::answer_for(&top, Some(it), rule, !self.refuse));
            let found = found.transpose()?.flatten();
            match (&found, &name) {
                (Some(_), Some(name)) if self.refuse => say(&format!("{name} is refused {rule}")),
                (Some(_), Some(name)) => say(&format!("{name} may reach {rule} until it ends")),
                _ if self.remember && !crate::shell::is_inside() => {}
                (_, None) => {
                    return Err(SandboxError::invalid_args(
                        "answer a question",
                        "no box or run is named",
                        "give a name that `stockade ps` lists; for later runs, add --remember",
                    ));
                }
                (_, Some(name)) => {
                    return Err(SandboxError::invalid_args(
                        format!("answer for {name}"),
                        format!("none of that name is up in {}", top.display()),
                        "see `stockade ps`; for later runs, add --remember",
                    ));
                }
            }
            if self.remember {
                let file = remember(found.as_ref().map_or(&top, AsRef::as_ref), rule)?;
                say(&format!(
                    "later runs may reach {rule} too; to take that back, remove it from {}",
                    file.display()
                ));
            }
        }
        Ok(())
    }
}

/// A box that is up must have it too, since each command that joins one will now ask for it.
fn remember(workspace: &Path, rule: &str) -> Result<PathBuf, SandboxError> {
    Question::answer_for(workspace, None, rule, true)?;
    remembered::add(workspace, rule)
}

#[derive(Clone, Copy, PartialEq)]
#[cfg_attr(not(unix), allow(dead_code))]
pub enum Answer {
    /// It lapses, and may be asked again.
    Unanswered,
    No,
    Yes,
    Always,
}

impl Answer {
    pub fn give(self, question: &Question) -> Result<(), SandboxError> {
        if self != Answer::Unanswered {
            question.answer(self != Answer::No)?;
        }
        if self == Answer::Always {
            remember(question.workspace.as_ref(), &question.destination)?;
        }
        Ok(())
    }
}

/// The questions of this process's runs, and of the box that it uses.
pub struct Inbox {
    /// The box's name and workspace.
    boxed: Option<(String, String)>,
    seen: Vec<(String, String)>,
}

impl Inbox {
    /// None if nothing is to be asked.
    pub fn of(options: &Options, grant: &GrantSet) -> Option<Inbox> {
        let workspace = grant.ask.and(grant.workspace.as_ref())?.real_path().ok()?;
        let boxed = options
            .box_name
            .clone()
            .map(|name| (name, workspace.display().to_string()));
        Some(Inbox {
            boxed,
            seen: Vec::new(),
        })
    }

    /// Each comes once for as long as it waits.
    pub fn take(&mut self) -> Vec<Question> {
        let mut own = Question::waiting().unwrap_or_default();
        own.retain(|it| match &self.boxed {
            Some((name, workspace)) => (name, workspace) == (&it.name, &it.workspace),
            None => it.pid == std::process::id(),
        });
        let key = |it: &Question| (it.name.clone(), it.destination.clone());
        let seen = std::mem::replace(&mut self.seen, own.iter().map(key).collect());
        own.retain(|it| !seen.contains(&key(it)));
        own
    }

    /// Brings them to the terminal until what this returns is dropped. A command that `fills_screen`
    /// would be garbled by a line of ours.
    pub fn watch(mut self, is_captured: bool, fills_screen: bool) -> impl Sized {
        let (watching, ended) = mpsc::channel::<()>();
        let _ = std::thread::Builder::new().spawn(move || {
            while ended.recv_timeout(LOOK_EVERY) == Err(RecvTimeoutError::Timeout) {
                for question in self.take() {
                    match terminal::ask(&question, is_captured) {
                        Some(answer) => answer
                            .give(&question)
                            .unwrap_or_else(|it| say(&it.to_string())),
                        None => announce(&question, fills_screen),
                    }
                }
            }
        });
        watching
    }
}

/// The command that allows it.
pub fn how_to_allow(question: &Question) -> String {
    shell_words([
        "stockade",
        "allow",
        &question.name,
        "--net",
        &question.destination,
    ])
}

fn announce(question: &Question, fills_screen: bool) {
    use std::io::{IsTerminal, Write, stderr};
    let line = format!(
        "stockade: {} waits for your answer; in another terminal, run `{}`",
        question.destination,
        how_to_allow(question)
    );
    let line = stockade_policy::printable(&line);
    // The terminal may be raw. The first form is a desktop notification and a bell.
    let _ = match (stderr().is_terminal(), fills_screen) {
        (true, true) => write!(stderr(), "\x1b]9;{line}\x07\x07"),
        (true, false) => write!(stderr(), "\r\n{line}\r\n"),
        (false, _) => writeln!(stderr(), "{line}"),
    };
}
