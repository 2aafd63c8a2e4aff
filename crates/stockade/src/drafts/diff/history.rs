//! The commits, refs and settings of a diff, as remarks and as JSON.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use stockade_policy::printable;

use super::quote;
use crate::drafts::git::{Commit, History, Target, common_directory};
use crate::drafts::review::{Choice, Review};

/// How many commits, and how many new refs, the remarks list. The JSON has all that were read.
const MOST_LISTED: usize = 50;

#[derive(Debug)]
pub struct GitChanges {
    shown: PathBuf,
    history: History,
    commits: Vec<Commit>,
    has_more_commits: bool,
}

impl GitChanges {
    /// One for each repository that was asked for and is not folded away as ignored.
    pub fn of(review: &Review) -> Vec<GitChanges> {
        let sides = review.sides();
        let mut members: BTreeMap<PathBuf, Vec<&Path>> = BTreeMap::new();
        for repository in &review.repositories {
            let part = &review.parts[repository.part];
            for git in &repository.directories {
                let is_ignored = part.classes[git.position].ignored_from.is_some();
                let choice = part.choices[git.position];
                if choice >= Choice::Named || (choice == Choice::Within && !is_ignored) {
                    let side = if git.is_new {
                        &sides.after
                    } else {
                        &sides.before
                    };
                    let common = common_directory(side, &git.path);
                    members.entry(common).or_default().push(&git.path);
                }
            }
        }
        let read = |(common, members): (PathBuf, Vec<&Path>)| {
            let history = History::of(&sides, &common, &members);
            let (commits, has_more_commits) = history.new_commits(&sides, |_| true);
            GitChanges {
                shown: review.shown(&common),
                history,
                commits,
                has_more_commits,
            }
        };
        let all = members.into_iter().map(read);
        all.filter(|changes| !changes.lines().is_empty()).collect()
    }

    pub fn remarks(&self) -> impl Iterator<Item = String> {
        let heading = format!("git, in {}:", quote::name("", &self.shown));
        let lines = self.lines().into_iter();
        let lines = lines.map(|line| format!("  {}", printable(&line)));
        std::iter::once(heading).chain(lines)
    }

    fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for commit in self.commits.iter().take(MOST_LISTED) {
            let kind = if commit.parents.len() > 1 {
                "merge"
            } else {
                "commit"
            };
            let (id, subject, author) = (&commit.id, &commit.subject, &commit.author);
            lines.push(format!("{kind} {id:.10} {subject} ({author})"));
        }
        match (
            self.commits.len().saturating_sub(MOST_LISTED),
            self.has_more_commits,
        ) {
            (0, false) => {}
            (more, false) => lines.push(format!("and {more} more commits")),
            (more, true) => lines.push(format!("and over {more} more commits")),
        }
        let mut added = 0;
        for change in &self.history.refs {
            added += usize::from(change.old.is_none());
            if change.old.is_none() && added > MOST_LISTED {
                continue;
            }
            let (name, short) = (&change.name, |target| spelt(target, 10));
            lines.push(
                match (
                    change.old.as_ref().map(short),
                    change.new.as_ref().map(short),
                ) {
                    (Some(old), Some(new)) => format!("moved {name} from {old} to {new}"),
                    (Some(old), None) => format!("deleted {name}, which was at {old}"),
                    (None, new) => format!("added {name} at {}", new.unwrap_or_default()),
                },
            );
        }
        if added > MOST_LISTED {
            lines.push(format!("and {} more new refs", added - MOST_LISTED));
        }
        let (removed, added) = (&self.history.settings_removed, &self.history.settings_added);
        lines.extend(removed.iter().map(|setting| format!("unset {setting}")));
        lines.extend(added.iter().map(|setting| format!("set {setting}")));
        lines.extend((self.history.is_partial).then(|| "its refs are too large to read".into()));
        lines
    }

    pub fn to_json(&self) -> Value {
        let whole = |target: &Option<Target>| target.as_ref().map(|it| spelt(it, 64));
        let refs = (self.history.refs.iter())
            .map(|it| json!({"name": it.name, "old": whole(&it.old), "new": whole(&it.new)}));
        let commits = self.commits.iter().map(|commit| {
            let parents: Vec<_> = commit.parents.iter().map(ToString::to_string).collect();
            json!({"id": commit.id.to_string(), "parents": parents,
                "author": commit.author, "subject": commit.subject})
        });
        json!({
            "directory": self.shown.to_string_lossy(),
            "commits": commits.collect::<Vec<_>>(),
            "refs": refs.collect::<Vec<_>>(),
            "set": self.history.settings_added,
            "unset": self.history.settings_removed,
            "truncated": self.has_more_commits || self.history.is_partial,
        })
    }
}

fn spelt(target: &Target, digits: usize) -> String {
    match target {
        Target::Object(id) => format!("{id:.digits$}"),
        Target::Symbolic(name) => name.clone(),
        Target::Unreadable => "something unreadable".into(),
    }
}
