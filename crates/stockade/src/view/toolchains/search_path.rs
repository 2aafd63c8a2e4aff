//! Shows the programs on the caller's `PATH`, so that a name means the same inside as outside.
//!
//! Each is followed through its links, its `#!` line and its shim to the file that does the work.
//! A link or a script that a command or another user could have made opens nothing, and what stays
//! out of view gets a note.

use std::collections::{BTreeMap, HashSet};
use std::env;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use stockade_policy::shell_words;

use super::Secrets;
use super::installation::is_for_programs;
use super::listing::Listing;
use super::program::Program;
use super::search::{Search, Withheld};
use crate::base::paths::name_of;
use crate::base::resolve::{Resolved, resolve_from};
use crate::view::written::{self, Written};
use crate::view::{Entry, View, is_system};

/// A system's package manager fills these with thousands of programs that stay within the system.
#[rustfmt::skip]
const PACKAGED: &[&str] = &[
    "/usr/bin", "/usr/sbin", "/bin", "/sbin", "/nix/store", "/gnu/store", "/home/linuxbrew",
    "/opt/homebrew",
];

/// A shim, its script, that script's interpreter, and one more.
const MAX_HANDOVERS: usize = 4;

const NOT_A_PLACE_FOR_PROGRAMS: &str = "it lies among your own files";

pub(super) fn add(view: &mut View, secrets: &mut Secrets) {
    let mut search = Search::new(view, secrets);
    let path = env::var_os("PATH").unwrap_or_default();
    let mut seen = HashSet::new();
    for given in env::split_paths(&path).filter(|it| it.is_absolute() && !is_packaged(it)) {
        if is_windows_drive(&given) {
            continue;
        }
        search.meet(&given);
        let resolved = given.is_dir().then(|| search.view.resolve(&given));
        let Some(resolved) = resolved.flatten() else {
            continue;
        };
        search.take_way(&resolved);
        if !is_packaged(&resolved.path) && seen.insert(resolved.path.clone()) {
            search.add_directory(&resolved);
        }
    }
    search.keep_only_programs();
    if search.met_workspace {
        written::record_workspace(search.view);
    }
    search.leave_notes();
}

fn is_packaged(directory: &Path) -> bool {
    PACKAGED.iter().any(|it| directory.starts_with(it))
}

/// WSL adds all of Windows' `PATH`. It is slow to read, and nothing in it can start in a sandbox.
fn is_windows_drive(directory: &Path) -> bool {
    let drive = directory.strip_prefix("/mnt").ok();
    let drive = drive.and_then(|rest| rest.iter().next());
    drive.is_some_and(|drive| drive.len() == 1)
        && (env::var_os("WSL_DISTRO_NAME").is_some() || Path::new("/run/WSL").is_dir())
}

impl Search<'_> {
    fn add_directory(&mut self, resolved: &Resolved) {
        let directory = &resolved.path;
        let Some(listing) = Listing::of(directory) else {
            return;
        };
        let was_shown = self.view.shows(directory);
        if !was_shown {
            let is_shared = self.view.is_shared(directory);
            let why = is_shared.then(|| NOT_A_PLACE_FOR_PROGRAMS.into());
            if let Some(why) = why.or_else(|| self.objection(None, resolved)) {
                for (path, _) in listing.iter().filter(|(path, _)| is_executable(path)) {
                    self.withhold(&name_of(&path), &path, why.clone());
                }
                return;
            }
            self.show_installation(directory);
            if is_for_programs(directory) {
                self.show(directory);
            }
        }
        // A manager's shims are all alike, and an installation's scripts stay within it.
        let (top, entry) = self.view.entries.covering(directory).unzip();
        let is_shims = was_shown && directory.ends_with("shims");
        let is_loose = match was_shown {
            true => *directory == self.view.home.join(".local/bin"),
            false => top == Some(directory) || !self.view.shows(directory),
        };
        let is_toolchain = entry == Some(&Entry::Toolchain) || !was_shown;
        let programs = listing
            .iter()
            .filter(|(path, _)| !name_of(path).starts_with('.'));
        for (path, kind) in programs.take(if is_shims { 1 } else { usize::MAX }) {
            let is_wanted = match kind.is_symlink() {
                true => is_loose || self.may_lead_out(&path, is_toolchain),
                false => kind.is_file() && (is_loose || is_shims),
            };
            if is_wanted {
                self.follow(&name_of(&path), None, &path, 0);
            }
        }
        if is_loose && self.view.shows(directory) {
            self.loose.push(listing);
        }
    }

    fn meet(&mut self, path: &Path) {
        self.met_workspace |= self.view.in_workspace(path);
    }

    fn take_way(&mut self, way: &Resolved) {
        self.view.add_way(&way.links);
        way.links.iter().for_each(|(link, _)| self.meet(link));
        self.meet(&way.path);
    }

    /// A quick look at a link in a directory that is shown. It also knows a snap by it.
    fn may_lead_out(&mut self, link: &Path, is_toolchain: bool) -> bool {
        let Ok(target) = link.read_link() else {
            return false;
        };
        if target == Path::new("/usr/bin/snap") {
            let name = name_of(link);
            let note = format!(
                "{name} is a snap, which only snapd can start; start its program beneath /snap instead"
            );
            self.view.differs_for(&[&name], note);
        }
        match target.is_absolute() {
            true => !is_system(&target),
            // A neighbour has its own turn.
            false => target.components().count() > 1 && (is_toolchain || !is_system(link)),
        }
    }

    /// Shows the program at `path`, which `script` names or else `PATH` does, and all behind it.
    fn follow(&mut self, name: &str, script: Option<&Path>, path: &Path, depth: usize) {
        if depth > MAX_HANDOVERS || self.followed.contains(path) || is_packaged(path) {
            return;
        }
        let known = path.parent().filter(|_| script.is_none());
        let Ok(resolved) = resolve_from(known.unwrap_or(&self.view.home), path) else {
            return;
        };
        let real = &resolved.path;
        let covering = self.view.entries.covering(real).map(|(_, entry)| entry);
        let is_end = matches!(covering, Some(Entry::System | Entry::Copy | Entry::Write));
        let is_end = is_end || self.view.in_workspace(real);
        let program = (!is_end).then(|| Program::at(real)).flatten();
        if !is_end && program.is_none() {
            if !self.view.shows(real) && is_executable(real) {
                self.withhold(name, real, "it is neither a binary nor a #! script".into());
            }
            return;
        }
        let before = self.withheld.len();
        self.show_environments(name, script, &resolved);
        if !self.view.shows(real) {
            match self.objection(script, &resolved) {
                Some(why) => self.withhold(name, real, why),
                None => self.show_program(name, real),
            }
        }
        self.take_way(&resolved);
        if let Some((program, directory)) = program.zip(path.parent())
            && self.withheld.len() == before
        {
            self.show_named_parts(real, &program);
            let handovers = program.hands_over_to(&self.view.home, directory);
            self.programs.insert(real.clone(), program);
            for next in handovers {
                self.follow(name, Some(real), &next, depth + 1);
            }
        }
        if self.withheld.len() == before {
            self.followed.insert(path.into());
        }
    }

    /// A venv's `python` is a link out of it, and finds the venv by where that link lies.
    fn show_environments(&mut self, name: &str, script: Option<&Path>, resolved: &Resolved) {
        for (index, (link, _)) in resolved.links.iter().enumerate() {
            let is_in_venv =
                |bin: &&Path| !self.view.shows(bin) && bin.with_file_name("pyvenv.cfg").is_file();
            let Some(bin) = link.parent().filter(is_in_venv) else {
                continue;
            };
            let way = Resolved {
                path: bin.with_file_name("pyvenv.cfg"),
                links: resolved.links[..index].into(),
            };
            match self.objection(script, &way) {
                Some(why) => self.withhold(name, &way.path, why),
                None => self.show_installation(bin),
            }
        }
    }

    fn show_program(&mut self, name: &str, real: &Path) {
        let directory = real.parent().unwrap_or(real);
        self.show_installation(directory);
        self.show(real);
        if !self.view.shows(real) {
            self.withhold(name, real, "PATH leads to too many places".into());
        }
    }

    /// Why the end of this way must not be shown, if there is a reason.
    pub fn objection(&mut self, script: Option<&Path>, way: &Resolved) -> Option<String> {
        if self.view.is_off_limits(&way.path) {
            return Some(NOT_A_PLACE_FOR_PROGRAMS.into());
        }
        let mut sources = script.into_iter().chain(way.link_paths());
        let source = sources.find(|source| self.may_be_planted(source, &way.path))?;
        Some(format!("someone else may have made {}", source.display()))
    }

    /// Whether a link or a script may have been put there to have `target` shown.
    fn may_be_planted(&mut self, source: &Path, target: &Path) -> bool {
        let home = &self.view.home;
        let is_strangers = || {
            let owner = |path: &Path| path.symlink_metadata().map(|found| found.uid()).ok();
            ![Some(0), owner(home)].contains(&owner(source))
        };
        (target.starts_with(home) && !source.starts_with(home) && is_strangers())
            || self.view.can_redirect(source, target)
            || (self.written.get_or_init(Written::load)).can_redirect(source, target)
            || (source.parent().and_then(|it| self.repository_of(it)))
                .is_some_and(|tree| !target.starts_with(tree))
    }

    fn withhold(&mut self, name: &str, path: &Path, why: String) {
        let (name, path) = (name.into(), path.into());
        self.withheld.push(Withheld { name, path, why });
    }

    /// A later entry of `PATH` may have shown what an earlier one could not.
    fn leave_notes(self) {
        let absent = (self.withheld.into_iter())
            .filter(|it| !self.view.shows(&it.path) && !self.view.withholds(&it.path));
        let by_name = BTreeMap::from_iter(absent.rev().map(|it| (it.name.clone(), it)));
        for Withheld { name, path, why } in by_name.into_values() {
            let directory = path.parent().unwrap_or(&path);
            let prefix = match is_for_programs(directory) {
                true => directory.parent(),
                false => path.ends_with("pyvenv.cfg").then_some(directory),
            };
            let is_narrow = |it: &&Path| !self.view.is_shared(it) && !self.view.is_off_limits(it);
            let wanted = prefix.filter(is_narrow).unwrap_or(&path);
            let note = format!(
                "the {name} on PATH needs {}, which is not shown because {why}, so another {name} \
                may run in its place; add {}",
                path.display(),
                shell_words(["--read", &wanted.to_string_lossy()]),
            );
            self.view.differs_for(&[&name], note);
        }
    }
}

pub(super) fn is_executable(path: &Path) -> bool {
    (path.metadata()).is_ok_and(|found| found.is_file() && found.mode() & 0o111 != 0)
}
