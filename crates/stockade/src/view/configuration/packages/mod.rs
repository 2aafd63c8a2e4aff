//! Package managers' settings: their mirrors, certificate authorities and switches.

mod formats;
mod judge;
mod managers;
mod maven;
#[cfg(target_os = "linux")]
mod registries;
#[cfg(test)]
mod tests;
mod values;
mod yaml;

use std::env;
use std::path::Path;

use stockade_policy::shell_words;

use super::credentials::{Url, urls_in};
use super::sources::{Homes, Unusable};
use crate::base::resolve::real_path_of;
use crate::view::{Entry, View};
use judge::{Verdict, is_listed, judge, normalised};
use managers::{File, MANAGERS, Manager};
#[cfg(target_os = "linux")]
pub(crate) use registries::Registry;

struct Carrier<'a> {
    view: &'a mut View,
    homes: &'a Homes,
    manager: &'static Manager,
}

pub(super) fn carry(view: &mut View, homes: &Homes) {
    let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        let name = name.into_string().ok()?;
        Some((normalised(&name), name, value.into_string().ok()?))
    };
    let variables: Vec<_> = env::vars_os().filter_map(text).collect();
    for manager in MANAGERS {
        let mut carrier = Carrier {
            view,
            homes,
            manager,
        };
        for prefix in manager.prefixes {
            for (whole, name, value) in &variables {
                let key = whole.strip_prefix(prefix);
                let lists = [manager.sources, manager.paths];
                if let Some(key) = key.filter(|key| lists.iter().any(|it| is_listed(key, it))) {
                    carrier.carry_variable(name, key, value);
                }
            }
        }
        (manager.files.iter()).for_each(|file| carrier.carry_file(file));
    }
}

impl Carrier<'_> {
    fn carry_variable(&mut self, name: &str, key: &str, value: &str) {
        match self.carry_value(&[key], value, false) {
            Ok(kept) => {
                (self.view.settings.variables).extend(kept.map(|it| (name.into(), it.into())))
            }
            Err(LeftOut) => self.note(format!(
                "{name} is left out, as it seems to hold a credential; --env {name} passes it"
            )),
        }
    }

    fn carry_file(&mut self, file: &File) {
        let (path, inside) = file.locate(self.homes);
        let source = match self.view.read_source(&path, false) {
            Ok(source) => source,
            Err(why) => return self.note_unusable(why, &path),
        };
        let Some(place) = self.view.vacancy(&inside) else {
            // A grant shows the host's file there, which is this one unless a variable moves it.
            if real_path_of(&inside) != source.real {
                let (path, inside) = (path.display(), inside.display());
                self.note(format!(
                    "{path} is not used, as the grant shows {inside} in its place"
                ));
            }
            return;
        };
        let mut left_out = Vec::new();
        let text = String::from_utf8_lossy(&source.bytes);
        let kept = (file.format).filter(text.trim_start_matches('\u{feff}'), &mut |key, value| {
            let carried = self.carry_value(key, value, source.is_doubtful);
            left_out.extend(carried.is_err().then(|| shown_key(key)));
            carried.ok().flatten()
        });
        match kept {
            Some(kept) if kept.is_empty() => {}
            Some(kept) => self.view.entries.set(place, Entry::File(kept.into())),
            None => self.note_unusable(Unusable::Unreadable, &path),
        }
        left_out.dedup();
        if !left_out.is_empty() {
            let grant = shell_words(["--read", &path.to_string_lossy()]);
            let (path, keys) = (path.display(), left_out.join(", "));
            self.note(format!(
                "{path} is used without {keys}, which could hold a credential; {grant} shows all of it"
            ));
        }
    }

    /// The value as it is inside, if it has one there.
    fn carry_value(
        &mut self,
        key: &[&str],
        value: &str,
        is_doubtful: bool,
    ) -> Result<Option<String>, LeftOut> {
        match judge(self.manager, key, value) {
            Verdict::Source(kept) => {
                urls_in(&kept)
                    .filter_map(|at| Url::parse(&kept[at]))
                    .for_each(|url| self.add_mirror(&url));
                Ok(Some(kept))
            }
            Verdict::Path => Ok(self.show(value, is_doubtful).then(|| value.into())),
            Verdict::Text(kept) => Ok(Some(kept)),
            Verdict::HostsOwn => Ok(None),
            Verdict::LeftOut => Err(LeftOut),
        }
    }

    fn add_mirror(&mut self, url: &Url<'_>) {
        let known = &mut self.view.settings.mirrors;
        known.extend(url.destination().filter(|mirror| !known.contains(mirror)));
    }

    /// Shows the file that `value` names, and says whether the setting can stay.
    fn show(&mut self, value: &str, is_doubtful: bool) -> bool {
        let from = |home: &Path| match value.strip_prefix("~/").or(value.strip_prefix("${HOME}/")) {
            Some(rest) => home.join(rest),
            None => value.into(),
        };
        let (path, inside) = (from(&self.homes.host), from(&self.homes.inside));
        let shown = self.view.show_named(&path, &inside, is_doubtful);
        shown.err().inspect(|&why| self.note_unusable(why, &path));
        match shown {
            Err(Unusable::Absent) => !super::credentials::holds_secret(value),
            other => other.is_ok(),
        }
    }

    fn note_unusable(&mut self, why: Unusable, path: &Path) {
        if why.is_news() {
            self.note(why.note(path));
        }
    }

    fn note(&mut self, note: String) {
        self.view.differs_for(self.manager.programs, note);
    }
}

struct LeftOut;

/// A key without the parts of it that the user chose, which may be where the credential is.
fn shown_key(names: &[&str]) -> String {
    let is_plain = |name: &str| name.len() <= 40 && !name.contains(['/', '@']);
    let names = names
        .iter()
        .map(|&name| if is_plain(name) { name } else { "*" });
    names.collect::<Vec<_>>().join(".")
}
