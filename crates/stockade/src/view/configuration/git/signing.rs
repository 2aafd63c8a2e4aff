//! Signing needs a key that the sandbox lacks. So it is switched off, and a run that made a commit
//! or a tag is told.

use std::env;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use stockade_policy::{ChangeKind, Outcome};

use crate::base::git_config::{self, Setting};
use crate::view::git::{MAX_SMALL_FILE, own_directory, read_small};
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
            let real = crate::base::resolve::real_path_of(&path);
            view.grant_over(&real).is_some() && !view.withholds(&real)
        };
        let has_key = match last("gpg", "format").is_some_and(|it| it.text() == "ssh") {
            true => {
                let key = last("user", "signingkey")
                    .map(Setting::text)
                    .unwrap_or_default();
                let agent = env::var_os("SSH_AUTH_SOCK")
                    .map(|it| crate::base::resolve::real_path_of(it.as_ref()));
                agent.is_some_and(|it| view.entries.0.get(&it) == Some(&Entry::Socket))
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
        let own = view.workspace.as_deref().map(own_directory);
        let in_place = own.filter(|own| view.grant_over(own) == Some(&Entry::Write));
        Signing {
            unsigned,
            has_key,
            before: in_place.as_deref().map(marks),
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

fn common_directory(own: &Path) -> PathBuf {
    let pointer = read_small(&own.join("commondir")).unwrap_or_default();
    own.join(crate::base::os::from_bytes(pointer.trim_ascii_end()))
}

fn marks(own: &Path) -> (u64, Option<SystemTime>) {
    let length = own.join("logs/HEAD").metadata().map_or(0, |log| log.len());
    let tags = common_directory(own).join("refs/tags").metadata().ok();
    // A new repository has the directory, and no tag in it.
    let has_tags = (common_directory(own).join("refs/tags").read_dir())
        .is_ok_and(|mut it| it.next().is_some());
    (
        length,
        tags.filter(|_| has_tags).and_then(|it| it.modified().ok()),
    )
}

/// Whether the log of `HEAD`, from `offset` on, has a step that makes a commit.
fn logs_a_commit(own: &Path, offset: u64) -> bool {
    let read = || {
        let path = Some(own.join("logs/HEAD")).filter(|path| path.is_file())?;
        let (mut file, mut added) = (File::open(path).ok()?, Vec::new());
        file.seek(SeekFrom::Start(offset)).ok()?;
        file.take(MAX_SMALL_FILE).read_to_end(&mut added).ok()?;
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
            let own = own_directory(workspace);
            return History {
                commit: logs_a_commit(&own, length),
                tag: marks(&own).1 != tags,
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
        let config = common_directory(&own_directory(workspace)).join("config");
        let local = read_small(&config).and_then(|text| git_config::parse(&text));
        let local = local.unwrap_or_default();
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
