//! Which of the host's files may be read or shown for a setting, and where generated ones go.

use std::path::{Component, Path, PathBuf};
use std::{env, fmt};

use crate::base::files::{SMALL_FILE, read_small, read_text};
use crate::base::paths::{children, path_variable};
use crate::base::resolve::{real_path_of, resolve};
use crate::view::{Entry, View};

/// No setting shows a path with one of these names in it, or a directory that holds one.
#[rustfmt::skip]
const CREDENTIAL_NAMES: &[&str] = &[
    ".aws", ".azure", ".docker", ".git-credentials", ".gitconfig", ".gnupg", ".kube", ".netrc",
    ".npmrc", ".password-store", ".pypirc", ".ssh", "auth.toml", "credentials", "credentials.toml",
    "gcloud", "hosts.yml", "keyrings",
];

/// How many links of a shown directory are followed. Each takes a mount.
const MAX_LINKS: usize = 32;

/// How many files of a directory are read before it is shown.
const MAX_EXAMINED: usize = 64;

/// Where settings are on the host, and where programs will look for them inside.
pub(super) struct Homes {
    pub host: PathBuf,
    pub host_config: PathBuf,
    pub inside: PathBuf,
    pub inside_config: PathBuf,
}

impl Homes {
    pub fn of(view: &mut View) -> Homes {
        const VARIABLE: &str = "XDG_CONFIG_HOME";
        let host = real_path_of(&env::home_dir().unwrap_or_default());
        let moved = path_variable(VARIABLE);
        let real = moved.as_deref().map(real_path_of);
        let is_passed = view.variables.contains(&VARIABLE);
        let real = real.filter(|real| is_passed || view.shows(real));
        view.variables
            .extend((real.is_some() && !is_passed).then_some(VARIABLE));
        Homes {
            host_config: moved.unwrap_or_else(|| host.join(".config")),
            host,
            inside: view.home.clone(),
            inside_config: real.unwrap_or_else(|| view.home.join(".config")),
        }
    }
}

/// Why a file is not carried.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Unusable {
    Absent,
    Hidden,
    Planted,
    MayHoldCredential,
    Unreadable,
}

impl Unusable {
    /// Whether the host would have used the file, and the user has not asked to go without.
    pub fn is_news(self) -> bool {
        !matches!(self, Unusable::Absent | Unusable::Hidden)
    }

    pub fn note(self, path: &Path) -> String {
        let real = real_path_of(path);
        let grant = stockade_policy::shell_words(["--read", &real.to_string_lossy()]);
        let path = path.display();
        match self {
            Unusable::Unreadable => format!("{path} is not used, as {self}"),
            _ => format!("{path} is not used, as {self}; {grant} shows it"),
        }
    }
}

impl fmt::Display for Unusable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Unusable::Absent => "it does not exist",
            Unusable::Hidden => "it is hidden",
            Unusable::Planted => "a command could have chosen where that leads",
            Unusable::MayHoldCredential => "it may hold a credential",
            Unusable::Unreadable => "it is malformed, unreadable or over 1 MiB",
        })
    }
}

/// A file of settings that has been read.
pub(super) struct Source {
    pub real: PathBuf,
    pub bytes: Vec<u8>,
    /// Whether a command can or could write to it in place, and so choose what the next run is shown.
    pub is_doubtful: bool,
}

impl View {
    /// The real path of a file that a setting leads to. `is_doubtful` is that of the setting's file.
    fn admit_source(&self, path: &Path, is_doubtful: bool) -> Result<PathBuf, Unusable> {
        if !path.is_absolute() || !path.exists() {
            return Err(Unusable::Absent);
        }
        let resolved = resolve(path).map_err(|_| Unusable::Absent)?;
        let mut links = resolved.links.iter().map(|(link, _)| link);
        if (links.clone().chain([&resolved.path])).any(|step| self.withholds(step)) {
            return Err(Unusable::Hidden);
        }
        let can_be_changed = |link: &PathBuf| {
            self.in_workspace(link) || self.is_or_was_written(link, &resolved.path)
        };
        let is_planted = is_doubtful || links.any(can_be_changed);
        match is_planted && self.grant_over(&resolved.path).is_none() {
            true => Err(Unusable::Planted),
            false => Ok(resolved.path),
        }
    }

    /// Whether `path` is under a `--write`, however that is narrowed, or has changed since an
    /// earlier run could write a directory that holds it and not `reached`.
    #[cfg_attr(not(unix), allow(unused_variables))]
    fn is_or_was_written(&self, path: &Path, reached: &Path) -> bool {
        #[cfg(unix)]
        if crate::view::written::Written::load().can_redirect(path, reached) {
            return true;
        }
        (path.ancestors()).any(|at| self.entries.at(at) == Some(&Entry::Write))
    }

    pub(super) fn read_source(&self, path: &Path, is_doubtful: bool) -> Result<Source, Unusable> {
        if !path.is_file() {
            return Err(Unusable::Absent);
        }
        let real = self.admit_source(path, is_doubtful)?;
        let bytes = read_small(&real).filter(|bytes| (bytes.len() as u64) < SMALL_FILE);
        Ok(Source {
            bytes: bytes.ok_or(Unusable::Unreadable)?,
            is_doubtful: is_doubtful || self.is_or_was_written(&real, &self.home),
            real,
        })
    }

    /// The real place of `path` inside, if a file of the run's own can be put there.
    pub(super) fn vacancy(&self, path: &Path) -> Option<PathBuf> {
        let place = self.through_links(path);
        let is_vacant = matches!(
            self.entries.covering(&place),
            Some((at, Entry::Private(_))) if at != place
        );
        // A grant that was named through a link has its link there.
        let is_link = self.links.iter().any(|(link, _)| *link == place);
        (is_vacant && !is_link && self.entries.beneath(&place).next().is_none()).then_some(place)
    }

    /// Where the view's own links lead a path. An entry beneath a link would displace the link.
    fn through_links(&self, path: &Path) -> PathBuf {
        let is_link = |at: &&Path| self.links.iter().any(|(link, _)| link == at);
        let climbs = path.components().any(|part| part == Component::ParentDir);
        let link = match climbs {
            true => path.parent(),
            false => path.ancestors().skip(1).find(is_link),
        };
        let rest = link.and_then(|link| Some((link, path.strip_prefix(link).ok()?)));
        rest.map_or(path.into(), |(link, rest)| real_path_of(link).join(rest))
    }

    /// Shows the host's file or directory at `path`, read-only, so that `inside` leads to it.
    pub(super) fn show_named(
        &mut self,
        path: &Path,
        inside: &Path,
        is_doubtful: bool,
    ) -> Result<(), Unusable> {
        let real = self.show_one(path, inside, is_doubtful)?;
        self.settings.named_files.push(real.clone());
        if self.entries.at(&real) != Some(&Entry::Read) || self.is_granted(&real) {
            return Ok(());
        }
        // Hooks are often links into a repository of settings, and git skips one that dangles.
        let targets = children(&real).filter_map(|link| Some(real.join(link.read_link().ok()?)));
        for target in targets.filter(|it| it.is_file()).take(MAX_LINKS) {
            match self.show_one(&target, &target, is_doubtful) {
                Err(why) if why.is_news() => self.differs_for(&["git"], why.note(&target)),
                _ => {}
            }
        }
        Ok(())
    }

    fn show_one(
        &mut self,
        path: &Path,
        inside: &Path,
        is_doubtful: bool,
    ) -> Result<PathBuf, Unusable> {
        if !path.is_file() && !path.is_dir() {
            return Err(Unusable::Absent);
        }
        let real = self.admit_source(path, is_doubtful)?;
        if !self.shows(&real) {
            if self.may_hold_credential(&real) {
                return Err(Unusable::MayHoldCredential);
            }
            self.entries.set(&real, Entry::Read);
        }
        let link = self.through_links(inside);
        if real_path_of(&link) == real {
            let is_needed = link != real && !self.shows(&link);
            self.links.extend(is_needed.then(|| (link, real.clone())));
        } else if let Some((place, bytes)) = self.vacancy(&link).zip(read_small(&real)) {
            // A variable has moved it, and a backend without mounts has only the host's links.
            self.entries.set(place, Entry::File(bytes));
        }
        Ok(real)
    }

    fn may_hold_credential(&self, real: &Path) -> bool {
        let has_own_entry = |(_, entry): (&Path, &Entry)| *entry != Entry::Read;
        let is_too_wide = self.is_shared(real)
            || self.entries.0.contains_key(real)
            || self.entries.beneath(real).any(has_own_entry)
            || self.is_off_limits(real);
        let below_home = real.strip_prefix(&self.home).unwrap_or(real);
        let is_named = |name| CREDENTIAL_NAMES.iter().any(|known| name == *known);
        // A directory of templates has the configuration of every new repository.
        let mut inside = children(real).take(MAX_EXAMINED);
        is_too_wide
            || below_home.iter().any(is_named)
            || (CREDENTIAL_NAMES.iter()).any(|name| real.join(name).exists())
            || has_credential(real)
            || inside.any(|path| !path.is_symlink() && has_credential(&path))
    }
}

/// Whether the file is a private key, or git's settings with a credential among them.
fn has_credential(path: &Path) -> bool {
    let text = read_text(path).unwrap_or_default();
    text.contains("PRIVATE KEY-----\n")
        || text.contains("PRIVATE KEY-----\r")
        || super::git_filter::has_credential(&text)
}
