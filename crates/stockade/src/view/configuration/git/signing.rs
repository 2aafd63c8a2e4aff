//! Signing needs a key that the sandbox lacks. So it is switched off, and a run that made a commit
//! or a tag is told.

use std::env;
use std::io::{Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use stockade_policy::{ChangeKind, Outcome};

use crate::base::files::{SMALL_FILE, open_regular, read_at_most};
use crate::base::git::{Setting, common_directory, settings_in};
use crate::base::paths::children;
use crate::base::resolve::real_path_of;
use crate::view::git::own_directory;
use crate::view::{Entry, View};

const COMMITS: &str = "commit.gpgSign is set, but the sandbox has no signing key, so commits made \
    in it are unsigned; on the host, `git commit --amend --no-edit` signs the last";
const TAGS: &str = "git is set to sign tags, but the sandbox has no signing key, so tags made in \
    it are unsigned; make them again on the host";
const LOCAL: &str = "this repository sets commit.gpgSign, but the sandbox has no signing key; add \
    --no-gpg-sign to the commit";

/// Commits and tags.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct History {
    pub commit: bool,
    tag: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Signing {
    /// What the host would sign in the workspace, and the sandbox will not.
    unsigned: History,
    has_key: bool,
    /// Writes in place are not counted, so these tell: the length of the log of `HEAD`, and when
    /// the directory of tags changed.
    before: Option<(u64, Option<SystemTime>)>,
}

fn signs_commits(setting: &Setting) -> bool {
    setting.is("commit", "gpgsign")
}

fn signs_tags(setting: &Setting) -> bool {
    setting.is("tag", "gpgsign") || setting.is("tag", "forcesignannotated")
}

impl Signing {
    /// `effective` are the settings that hold in the workspace, in order.
    pub(super) fn new(view: &View, home: &Path, effective: &[Setting]) -> Signing {
        let last = |section, key| effective.iter().rfind(|it| it.is(section, key));
        let is_on = |section, key| last(section, key).is_some_and(Setting::is_true);
        let unsigned = History {
            commit: is_on("commit", "gpgsign"),
            tag: is_on("tag", "gpgsign") || is_on("tag", "forcesignannotated"),
        };
        let is_granted = |path: PathBuf| {
            let real = real_path_of(&path);
            view.grant_over(&real).is_some() && !view.withholds(&real)
        };
        let has_key = match last("gpg", "format").is_some_and(|it| it.text() == "ssh") {
            true => {
                let key = last("user", "signingkey")
                    .map(Setting::text)
                    .unwrap_or_default();
                let agent = env::var_os("SSH_AUTH_SOCK").map(|it| real_path_of(it.as_ref()));
                agent.is_some_and(|it| view.entries.at(&it) == Some(&Entry::Socket))
                    || is_granted(home.join(key.trim_start_matches("~/").trim_end_matches(".pub")))
            }
            false => is_granted(env::var_os("GNUPGHOME").map_or(home.join(".gnupg"), Into::into)),
        };
        if has_key || unsigned == History::default() {
            return Signing {
                has_key,
                ..Signing::default()
            };
        }
        let is_written =
            |tree: &&Path| view.grant_over(&own_directory(tree)) == Some(&Entry::Write);
        let in_place = view.workspace.as_deref().filter(is_written);
        Signing {
            unsigned,
            has_key,
            before: in_place.map(marks),
        }
    }

    /// Whether git would fail inside for this setting.
    pub(super) fn forbids(&self, setting: &Setting) -> bool {
        !self.has_key && (signs_commits(setting) || signs_tags(setting)) && setting.is_true()
    }

    pub fn notes(&self) -> impl Iterator<Item = String> {
        let notes = [(self.unsigned.commit, COMMITS), (self.unsigned.tag, TAGS)];
        (notes.into_iter().filter(|(applies, _)| *applies)).map(|(_, note)| note.into())
    }
}

fn marks(workspace: &Path) -> (u64, Option<SystemTime>) {
    let log = own_directory(workspace).join("logs/HEAD").metadata();
    let tags = common_directory(workspace).join("refs/tags");
    // A new repository has the directory, and no tag in it.
    let tagged = children(&tags)
        .next()
        .and_then(|_| tags.metadata().ok()?.modified().ok());
    (log.map_or(0, |log| log.len()), tagged)
}

/// Whether the log of `HEAD`, from `offset` on, has a step that makes a commit.
fn logs_a_commit(own: &Path, offset: u64) -> bool {
    let read = || {
        let mut file = open_regular(&own.join("logs/HEAD"))?;
        file.seek(SeekFrom::Start(offset)).ok()?;
        let added = read_at_most(file, SMALL_FILE).ok()?;
        Some(String::from_utf8_lossy(&added).into_owned())
    };
    let only_moves = |step: &str| step.starts_with("checkout") || step.starts_with("reset");
    let log = read().unwrap_or_default();
    (log.lines().filter_map(|line| line.split_once('\t'))).any(|(_, step)| !only_moves(step))
}

impl View {
    /// What the run added to the repositories of its workspace.
    pub(in crate::view) fn history_made(&self, outcome: &Outcome) -> History {
        if let (Some((length, tags)), Some(workspace)) =
            (self.settings.signing.before, &self.workspace)
        {
            return History {
                commit: logs_a_commit(&own_directory(workspace), length),
                tag: marks(workspace).1 != tags,
            };
        }
        let changes = &outcome.changes;
        let written = changes
            .paths
            .iter()
            .filter(|it| it.kind != ChangeKind::Deleted);
        let in_git: Vec<&str> = (written.filter_map(|it| it.path.split_once(".git/")))
            .map(|(_, inside)| inside)
            .collect();
        let wrote = |part: &str| in_git.iter().any(|path| path.contains(part));
        let moved_head = wrote("refs/heads/") || wrote("logs/HEAD") || wrote("reftable/");
        let added = changes.made_history;
        let is_listed = changes.total() == changes.paths.len() as u64;
        History {
            commit: added && (moved_head || !is_listed),
            tag: added && (wrote("refs/tags/") || !is_listed),
        }
    }

    pub(in crate::view) fn signing_notes(
        &self,
        made: History,
        failed_to_commit: bool,
    ) -> Vec<String> {
        let Signing {
            unsigned, has_key, ..
        } = self.settings.signing;
        let (commit, tag) = (made.commit && unsigned.commit, made.tag && unsigned.tag);
        let is_relevant = commit || tag || (failed_to_commit && !has_key);
        let Some(workspace) = self.workspace.as_ref().filter(|_| is_relevant) else {
            return Vec::new();
        };
        let local = settings_in(&common_directory(workspace).join("config"));
        let says = |is_about: fn(&Setting) -> bool| {
            local.iter().rfind(|it| is_about(it)).map(Setting::is_true)
        };
        let notes = [
            (commit && says(signs_commits).is_none(), COMMITS),
            (tag && says(signs_tags).is_none(), TAGS),
            (failed_to_commit && says(signs_commits) == Some(true), LOCAL),
        ];
        (notes.into_iter().filter(|(applies, _)| *applies))
            .map(|(_, note)| note.into())
            .collect()
    }
}
