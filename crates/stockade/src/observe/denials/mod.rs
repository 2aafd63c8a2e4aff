//! Works out what a command was refused, and the flags with which it would succeed.
//!
//! No file access is trapped. A command's errors say which paths to look at, and the grant alone
//! says whether the sandbox was the cause.

mod addresses;
mod breadth;
#[cfg(target_os = "linux")]
mod clones;
#[cfg(unix)]
mod complaints;
mod dotfiles;
#[cfg(unix)]
mod files;
#[cfg(unix)]
mod guarded;
#[cfg(unix)]
mod intent;
mod mirrors;
#[cfg(unix)]
mod names;
mod package;
mod reading;
#[cfg(unix)]
pub(crate) mod recoveries;
mod references;
#[cfg(target_os = "linux")]
mod refused;
mod stand_ins;
#[cfg(target_os = "linux")]
mod unsupported;

use std::path::Path;

use stockade_policy::Outcome;
use stockade_policy::network::Rules;

use crate::egress::Activity;
use crate::request::environment::Environment;
use crate::streams::Tail;
use crate::view::View;
use mirrors::Mirrors;
pub(crate) use reading::flags_to_read;
pub(crate) use stand_ins::StandIns;

/// What is known of a run that has ended.
pub(crate) struct Evidence<'a> {
    pub view: &'a View,
    pub rules: &'a Rules,
    pub activity: Activity,
    /// Where the command started, its variables and its words.
    pub directory: &'a Path,
    #[cfg_attr(not(unix), allow(dead_code))]
    pub environment: &'a Environment,
    pub words: Vec<String>,
    pub tails: Vec<Tail>,
    /// For a backend without mounts: the directories that the command had in place of the view's.
    #[cfg_attr(not(unix), allow(dead_code))]
    pub stand_ins: Option<StandIns>,
}

impl Evidence<'_> {
    /// Adds the destinations and the denials to `outcome`.
    pub fn record(self, outcome: &mut Outcome) {
        let Activity {
            destinations,
            denials,
            unresolved,
            allowed,
            notes,
            ..
        } = self.activity;
        (outcome.destinations, outcome.allowed) = (destinations, allowed);
        outcome.secrets = self.view.secrets_listed();
        outcome.notes.extend(notes);
        outcome.denials.extend(denials);
        self.view.note_differences(&self.words, outcome);
        outcome.notes.extend(super::history::note(self.view));
        let has_failed = !outcome.success();
        let texts: Vec<String> = self.tails.iter().map(Tail::text).collect();
        let (output, command) = (texts.join("\n"), self.words.join(" "));
        let mirrors = Mirrors::new(self.view, self.rules);
        let mut found = Vec::new();
        for name in &unresolved {
            let denial = addresses::failed_lookup(name, self.rules, [&output, &command]);
            let has_no_port = denial.subject == name.to_string();
            match mirrors.named(name) {
                known if has_no_port && !known.is_empty() => found.extend(known),
                _ => found.push(denial),
            }
        }
        if has_failed {
            found.extend(addresses::unroutable(&output, self.rules));
            found.extend(mirrors.unroutable(&output));
        }
        #[cfg(unix)]
        if !self.view.is_rearranged() {
            let judge = files::Judge {
                view: self.view,
                directory: self.directory,
                environment: self.environment,
                command: &command,
                stand_ins: self.stand_ins.as_ref(),
                has_failed,
            };
            found.extend(judge.denials(&output));
            (outcome.notes).extend(
                self.stand_ins
                    .iter()
                    .filter_map(|it| it.note_on_real_paths(&self.words)),
            );
            outcome.notes.extend(guarded::note_on_git(&output, &found));
        }
        // The grant cannot confirm these, so what a successful command merely prints is passed over.
        #[cfg(target_os = "linux")]
        {
            let errors = match has_failed {
                true => &output,
                false => texts.first().map_or("", String::as_str),
            };
            found.extend(unsupported::denials(outcome, errors));
            if outcome.backend == stockade_policy::Backend::LinuxLandlock.name() {
                let checked = |denial| refused::without_refused_flags(self.view, denial);
                found = found.into_iter().map(checked).collect();
            } else if self.stand_ins.is_none() && !self.view.is_rearranged() {
                found.extend(clones::denial(self.view, self.environment, errors));
            }
        }
        for denial in found {
            if !outcome.denials.contains(&denial) {
                outcome.denials.push(denial);
            }
        }
        for denial in outcome.denials.iter_mut().filter(|_| has_failed) {
            mirrors.complete(denial);
        }
    }
}
