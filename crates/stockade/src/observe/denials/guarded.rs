//! Changes to the files that stay read-only under `--write`.
//!
//! Git reports such a failure and may still exit 0, so these count whatever the status.

use std::path::Path;

use stockade_policy::Denial;

use super::complaints::{Cause, Complaint};
use super::files::Judge;
use super::intent::{Intent, words_of};
use super::recoveries::{guards, to_unguard};

/// How git begins a message about a file of the work tree that it leaves as it was.
const LEFT_BY_GIT: &[&str] = &["error: unable to unlink old", "warning: unable to unlink"];

impl Judge<'_> {
    pub(super) fn guarded(&self, complaint: &Complaint<'_>) -> Option<Denial> {
        let is_busy = complaint.cause == Cause::Busy;
        let is_stopped = match complaint.cause {
            Cause::Busy | Cause::ReadOnly => true,
            Cause::Forbidden => self.stand_ins.is_some() && complaint.intent != Intent::Read,
            Cause::Missing | Cause::NoModule | Cause::NoDirectory | Cause::Refused => false,
        };
        guards(self.view).next().filter(|_| is_stopped)?;
        let at = |start: &Path, name: &str| {
            let path = self.view.follow(start, name.as_ref())?;
            let is_hidden = self.view.why_hidden(&path).is_some();
            to_unguard(self.view, &path, is_busy).filter(|_| !is_hidden)
        };
        // Git names a file from the top of its work tree, and a shell line may have moved.
        let mut starts = guards(self.view).flat_map(|guard| guard.ancestors().skip(1));
        let tops = [Some(self.directory), self.view.workspace.as_deref()];
        (tops.iter().flatten())
            .find_map(|start| at(start, complaint.path))
            .or_else(|| starts.find_map(|start| at(start, complaint.path)))
            // `sed -i` names only its temporary file.
            .or_else(|| {
                let mut words = words_of(self.command).filter(|_| is_busy);
                words.find_map(|word| {
                    let path = self.view.follow(self.directory, word.as_ref())?;
                    to_unguard(self.view, &path, false)
                })
            })
    }
}

/// A second run of the same git command would find its branch switched, and change nothing.
pub(super) fn note_on_git(output: &str, denials: &[Denial]) -> Option<String> {
    let is_left = |line: &&str| LEFT_BY_GIT.iter().any(|words| line.starts_with(words));
    let names = output.lines().filter(is_left);
    let mut names = names.filter_map(|line| line.split('\'').nth(1));
    let is_denied = |name: &&str| (denials.iter()).any(|it| Path::new(&it.subject).ends_with(name));
    let name = names.find(is_denied)?;
    Some(format!(
        "git left {name} as it was, so its work is half done: with that grant, see `git status`, \
         and `git restore` or remove what is left over"
    ))
}
