//! What a draft does to one repository: its refs, its commits and its settings.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::{Commit, Objects, Sides, Target, refs, settings_in};
use crate::base::git::{Id, Setting};

/// A clone may bring millions.
const MOST_COMMITS: usize = 1000;

const STASH: &str = "refs/stash";

#[derive(Debug, Default)]
pub struct History {
    /// The git directory that holds the objects.
    pub directory: PathBuf,
    /// A linked work tree's own are named as git names them, `worktrees/NAME/HEAD`. Each stash
    /// that comes or goes is a change of its own.
    pub refs: Vec<RefChange>,
    /// Each as `KEY=VALUE`.
    pub settings_added: Vec<String>,
    pub settings_removed: Vec<String>,
    /// Whether some refs were not read.
    pub is_partial: bool,
}

#[derive(Debug)]
pub struct RefChange {
    pub name: String,
    pub old: Option<Target>,
    pub new: Option<Target>,
}

impl History {
    /// `members` are the git directories that share `directory` and hold changes.
    pub fn of(sides: &Sides, directory: &Path, members: &[&Path]) -> History {
        let mut history = History {
            directory: directory.to_owned(),
            ..History::default()
        };
        for member in members {
            history.add_refs(sides, member);
            for name in ["config", "config.worktree"] {
                history.add_settings(sides, &member.join(name));
            }
        }
        history.is_partial = sides.before.is_spent() || sides.after.is_spent();
        if history.is_partial {
            // A ref that was not read would look deleted.
            history.refs.clear();
        }
        history
    }

    fn add_refs(&mut self, sides: &Sides, member: &Path) {
        let [(old, old_stashes), (new, new_stashes)] = [&sides.before, &sides.after].map(|side| {
            let mut refs = refs::read(side, member);
            let stashes = refs::stashes(side, member, refs.remove(STASH));
            (refs, stashes)
        });
        let prefix = match member.file_name().filter(|_| member != self.directory) {
            Some(name) => format!("worktrees/{}/", name.display()),
            None => String::new(),
        };
        let names: BTreeSet<_> = old.keys().chain(new.keys()).collect();
        let moved = (names.into_iter()).filter(|name| old.get(*name) != new.get(*name));
        self.refs.extend(moved.map(|name| RefChange {
            name: format!("{prefix}{name}"),
            old: old.get(name).cloned(),
            new: new.get(name).cloned(),
        }));
        for id in old_stashes.symmetric_difference(&new_stashes) {
            let among = |ids: &BTreeSet<Id>| ids.get(id).cloned().map(Target::Object);
            self.refs.push(RefChange {
                name: STASH.into(),
                old: among(&old_stashes),
                new: among(&new_stashes),
            });
        }
    }

    fn add_settings(&mut self, sides: &Sides, file: &Path) {
        let [old, new] = [&sides.before, &sides.after].map(|side| -> BTreeSet<_> {
            let settings = settings_in(side, file).unwrap_or_default();
            settings.iter().map(assignment).collect()
        });
        self.settings_added.extend(new.difference(&old).cloned());
        self.settings_removed.extend(old.difference(&new).cloned());
    }

    /// The commits that the chosen refs now lead to and the real repository lacks, newest first, and
    /// whether there may be more.
    pub fn new_commits(&self, sides: &Sides, chosen: fn(&str) -> bool) -> (Vec<Commit>, bool) {
        let [had, has] = [&sides.before, &sides.after].map(|it| Objects::of(it, &self.directory));
        let (mut seen, mut waiting) = (HashSet::new(), BTreeMap::new());
        let mut visit = |id: &Id, waiting: &mut BTreeMap<_, _>| {
            if seen.insert(id.clone())
                && !had.has(id)
                && let Some(commit) = Commit::read(&has, id)
                // It differs if the id was a tag's.
                && (commit.id == *id || (seen.insert(commit.id.clone()) && !had.has(&commit.id)))
            {
                waiting.insert((commit.time, Reverse(seen.len())), commit);
            }
        };
        for change in self.refs.iter().filter(|change| chosen(&change.name)) {
            if let Some(Target::Object(id)) = &change.new {
                visit(id, &mut waiting);
            }
        }
        let mut commits = Vec::new();
        while commits.len() < MOST_COMMITS
            && let Some((_, commit)) = waiting.pop_last()
        {
            (commit.parents.iter()).for_each(|parent| visit(parent, &mut waiting));
            commits.push(commit);
        }
        (commits, !waiting.is_empty() || sides.after.is_spent())
    }
}

fn assignment(setting: &Setting) -> String {
    let value = match setting.value {
        Some(_) => setting.text(),
        None => "true".into(),
    };
    format!("{}={value}", String::from_utf8_lossy(&setting.name()))
}
