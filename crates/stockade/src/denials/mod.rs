//! Works out what a command was refused, and the narrowest flag that would allow it.
//!
//! No file access is trapped. A failed command's errors say which paths to look at, and the grant
//! alone says whether the sandbox was the cause.

mod addresses;
#[cfg(unix)]
mod complaints;
#[cfg(unix)]
mod files;
mod stand_ins;
mod tail;

use std::path::Path;

use stockade_policy::network::Rules;

use crate::egress::Activity;
use crate::environment::Environment;
use crate::view::View;
use crate::{Denial, Outcome};
pub(crate) use stand_ins::StandIns;
pub(crate) use tail::Tail;

/// What is known of a run that has ended.
pub(crate) struct Evidence<'a> {
    pub view: &'a View,
    pub rules: &'a Rules,
    pub activity: Activity,
    /// Where the command started, its variables and its words.
    pub directory: &'a Path,
    #[allow(dead_code)]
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
            ..
        } = self.activity;
        outcome.destinations = destinations;
        outcome.denials.extend(denials);
        self.view.note_differences(&self.words, outcome);
        if outcome.success() && unresolved.is_empty() {
            return;
        }
        let output: String = self.tails.iter().map(|tail| tail.text() + "\n").collect();
        let command = self.words.join(" ");
        let mut found: Vec<Denial> = (unresolved.iter())
            .map(|name| addresses::failed_lookup(name, self.rules, [&output, &command]))
            .collect();
        if !outcome.success() {
            found.extend(addresses::unroutable(&output, self.rules));
            #[cfg(unix)]
            let stand_ins = self.stand_ins.map(|it| {
                let copies = it.copies.into_iter().map(|(_, copy)| copy);
                Vec::from_iter(copies.chain([it.home, it.temporary]))
            });
            #[cfg(unix)]
            found.extend(files::denials(
                self.view,
                self.directory,
                stand_ins.as_deref(),
                &command,
                &output,
            ));
        }
        for denial in found {
            if !outcome.denials.contains(&denial) {
                outcome.denials.push(denial);
            }
        }
    }
}
