//! Which entries git ignores.
//!
//! A new file answers to the rules as the draft has them, so that a fresh virtual environment can
//! ignore itself. An existing file answers to the real rules, so that a draft cannot hide an edit.

mod rule_file;

use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use ignore::gitignore::gitconfig_excludes_path;

use super::Class;
use crate::base::files::{Tree, read_small};
use crate::base::git::{common_directory, git_directory};
use crate::base::os::slashed;
use crate::drafts::git_index::Index;
use crate::drafts::layer::{Layer, LayerEntry, beneath};
use rule_file::RuleFile;

const GITIGNORE: &str = ".gitignore";
const LONGEST_RULES: u64 = 256 << 10;

/// Rules take time to compile, so only this much of a draft's are read, each file counting for at
/// least a page. What the rest would have ignored is shown.
const DRAFTED_RULES: u64 = 4 << 20;
const PAGE: u64 = 4096;

/// One file of rules, and the weaker ones from further up.
struct Rules {
    own: RuleFile,
    outer: Option<Rc<Rules>>,
}

/// Whether an entry is ignored, and the rules for what is beneath it.
#[derive(Clone, Default)]
struct IgnoreState {
    is_ignored: bool,
    rules: Option<Rc<Rules>>,
}

impl IgnoreState {
    fn with(mut self, directory: &Path, text: &[u8]) -> IgnoreState {
        if text.is_empty() || self.is_ignored {
            return self;
        }
        if let Some(own) = RuleFile::parse(directory, text) {
            self.rules = Some(Rc::new(Rules {
                own,
                outer: self.rules,
            }));
        }
        self
    }

    fn of_child(&self, path: &Path, is_directory: bool) -> IgnoreState {
        let files = std::iter::successors(self.rules.as_deref(), |rules| rules.outer.as_deref());
        let mut verdicts = files.filter_map(|rules| rules.own.ignores(path, is_directory));
        IgnoreState {
            is_ignored: self.is_ignored || verdicts.next() == Some(true),
            rules: self.rules.clone(),
        }
    }
}

/// The rules of a directory, if it has a file of them.
fn rules_in(tree: &Tree, directory: &Path, most: u64) -> Option<Vec<u8>> {
    let path = directory.join(GITIGNORE);
    let fits = tree.node(&path).ok()??.size <= most;
    let rules = fits.then(|| tree.read(&path, most).ok());
    Some(rules.flatten().unwrap_or_default())
}

pub fn mark(layer: &Layer, entries: &[LayerEntry], classes: &mut [Class]) {
    let (mut ignored, work_trees) = by_rules(layer, entries, classes);
    for top in work_trees {
        let within = beneath(entries, &entries[top].path);
        spare_tracked(layer, &entries[within.clone()], &mut ignored[within]);
    }
    // A new directory with nothing else in it is as good as ignored.
    let mut holds_other = vec![false; entries.len()];
    for (position, entry) in entries.iter().enumerate().skip(1).rev() {
        if entry.old.is_none() && entry.holds_changes {
            ignored[position] = !holds_other[position];
        }
        holds_other[entry.parent] |= !ignored[position];
    }
    for (position, entry) in entries
        .iter()
        .enumerate()
        .filter(|(position, _)| ignored[*position])
    {
        classes[position].ignored_from = classes[entry.parent].ignored_from.or(Some(position));
    }
}

/// Also returns the positions of the root, and of the submodules and other repositories in it.
fn by_rules(layer: &Layer, entries: &[LayerEntry], classes: &[Class]) -> (Vec<bool>, Vec<usize>) {
    let global = gitconfig_excludes_path().and_then(|path| std::fs::read(path).ok());
    let global = global.unwrap_or_default();
    // No rule from above a repository applies in it.
    let outermost = |top: &Path| {
        let local = read_small(&common_directory(&layer.root.join(top)).join("info/exclude"));
        (IgnoreState::default().with(top, &global)).with(top, &local.unwrap_or_default())
    };
    let mut work_trees = Vec::new();
    // For each directory above the current entry: its position, and its real and drafted states.
    let mut above: Vec<(usize, IgnoreState, IgnoreState)> = Vec::new();
    let mut ignored = vec![false; entries.len()];
    let mut budget = DRAFTED_RULES;
    for (position, entry) in entries.iter().enumerate() {
        // Whoever set the interruption looks at it again before using the answer.
        if layer.interruption.check().is_err() {
            break;
        }
        while above
            .pop_if(|(directory, ..)| *directory > entry.parent)
            .is_some()
        {}
        let is_new_rule = entry.path.ends_with(GITIGNORE) && entries[entry.parent].was_directory();
        let answers_to_real = entry.old.is_some() || is_new_rule;
        let real = |above: &IgnoreState| {
            let is_directory = entry.was_directory() || entry.old.is_none() && entry.is_directory();
            above.of_child(&entry.path, is_directory)
        };
        let drafted = |above: &IgnoreState| above.of_child(&entry.path, entry.is_directory());
        let (real, drafted) = match above.last() {
            None => Default::default(),
            Some((_, old, new)) if entry.holds_changes => (real(old), drafted(new)),
            Some((_, old, _)) if answers_to_real => (real(old), IgnoreState::default()),
            Some((_, _, new)) => (IgnoreState::default(), drafted(new)),
        };
        if let Some(git) = classes[position].git_directory {
            ignored[position] = git > 0 && ignored[entries[git].parent];
            continue;
        }
        ignored[position] = match answers_to_real {
            true => real.is_ignored,
            false => drafted.is_ignored,
        };
        if entry.holds_changes {
            let (real, drafted) =
                match position == 0 || (!real.is_ignored && layer.is_work_tree(entry)) {
                    true => {
                        work_trees.push(position);
                        let rules = outermost(&entry.path);
                        (rules.clone(), rules)
                    }
                    false => (real, drafted),
                };
            let read = |tree, most| rules_in(tree, &entry.path, most);
            let matter = !real.is_ignored || !drafted.is_ignored;
            let real_rules = (matter && entry.was_directory())
                .then(|| read(&layer.real, LONGEST_RULES))
                .flatten();
            let own_rules = (!drafted.is_ignored)
                .then(|| read(&layer.upper, budget.min(LONGEST_RULES)))
                .flatten();
            if let Some(rules) = &own_rules {
                budget = budget.saturating_sub(PAGE.max(rules.len() as u64));
            }
            let real_rules = real_rules.unwrap_or_default();
            let drafted = drafted.with(&entry.path, own_rules.as_ref().unwrap_or(&real_rules));
            let real = real.with(&entry.path, &real_rules);
            above.push((position, real, drafted));
        }
    }
    (ignored, work_trees)
}

/// No rule applies to a file that git tracks, in the real index or in the draft's. `entries` are
/// those of one work tree, starting with its top.
fn spare_tracked(layer: &Layer, entries: &[LayerEntry], ignored: &mut [bool]) {
    let Some(top) = entries.first().map(|top| &top.path) else {
        return;
    };
    let drafted_index = top.join(".git").join("index");
    let is_staged_anew = (entries.iter()).any(|entry| entry.differs && entry.path == drafted_index);
    let may_be_tracked = |(position, entry): &(usize, &LayerEntry)| {
        ignored[*position] && entry.differs && (entry.old.is_some() || is_staged_anew)
    };
    let candidates = entries.iter().enumerate().filter(may_be_tracked);
    let positions: HashMap<_, _> = candidates
        .filter_map(|(position, entry)| {
            Some((slashed(entry.path.strip_prefix(top).ok()?), position))
        })
        .collect();
    if positions.is_empty() {
        return;
    }
    let git = Tree::open(&git_directory(&layer.root.join(top))).ok();
    let real = git.and_then(|git| Index::read(&git, Path::new("index")));
    let drafted = Index::read(&layer.upper, &drafted_index);
    for index in [real, drafted].iter().flatten() {
        index.for_each_path(|path| {
            if let Some(position) = positions.get(path) {
                ignored[*position] = false;
            }
        });
    }
}
