//! The connections that wait for the user's answer, in any of their sandboxes.

use std::path::Path;

use serde::Serialize;
use stockade_policy::SandboxError;

use crate::base::resolve::real_path_of;
use crate::egress::Asker;

/// A destination that a sandbox under [`GrantSet::ask`](crate::GrantSet::ask) has tried to reach.
/// It serialises as an entry of `questions` in `stockade ps --json`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Question {
    /// The name of the box, or one that was made up for the run.
    pub name: String,
    /// The real path of its workspace, with U+FFFD for invalid UTF-8.
    pub workspace: String,
    /// The process that runs it.
    pub pid: u32,
    /// As `HOST:PORT`.
    pub destination: String,
    /// After this, it is refused.
    pub seconds_left: u64,
    #[serde(skip)]
    asker: Asker,
}

impl Question {
    /// Every one of this user's that has no answer yet.
    pub fn waiting() -> Result<Vec<Question>, SandboxError> {
        let mut all = Vec::new();
        for asker in Asker::all()? {
            all.extend(asker.waiting.iter().map(|(destination, left)| Question {
                name: asker.name.clone(),
                workspace: asker.workspace.clone(),
                pid: asker.pid,
                destination: destination.clone(),
                seconds_left: left.as_secs(),
                asker: asker.clone(),
            }));
        }
        Ok(all)
    }

    /// Either answer holds for as long as that sandbox lasts. Only its owner can give one, from
    /// outside any sandbox.
    pub fn answer(&self, allows: bool) -> Result<(), SandboxError> {
        self.asker.answer(&self.destination, allows)
    }

    /// Answers, asked or not, for the run `name` or for that box of `workspace`, or with no name
    /// for each box there. It returns their workspace, if there are any.
    #[doc(hidden)]
    pub fn answer_for(
        workspace: &Path,
        name: Option<&str>,
        rule: &str,
        allows: bool,
    ) -> Result<Option<String>, SandboxError> {
        let workspace = real_path_of(workspace).display().to_string();
        let is_meant = |it: &Asker| match it.is_box {
            true => it.workspace == workspace && name.is_none_or(|name| it.name == name),
            false => name == Some(&it.name),
        };
        let meant = Vec::from_iter(Asker::all()?.into_iter().filter(is_meant));
        let answered = Vec::from_iter(meant.iter().map(|it| it.answer(rule, allows)));
        // One box that forbids it is no reason to keep it from the others.
        answered
            .into_iter()
            .filter(|_| name.is_some())
            .collect::<Result<(), _>>()?;
        Ok(meant.into_iter().next().map(|it| it.workspace))
    }
}
