//! Tells whether a path is hidden by its name alone, without looking whether it exists.

use std::path::{Path, PathBuf};

use globset::GlobBuilder;

use super::View;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Cause {
    /// `--hide` names it.
    Flag,
    Credential,
    /// It is Stockade's own.
    Own,
}

impl Cause {
    fn recovery(self) -> &'static str {
        match self {
            Cause::Flag => "drop the --hide that covers it",
            Cause::Credential => "it may hold a credential; to show it, grant it with --read",
            Cause::Own => "Stockade's own directories are never shown",
        }
    }
}

/// A path or a glob beneath `base`, and why it is hidden.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Concealed {
    pub base: PathBuf,
    pub pattern: PathBuf,
    pub cause: Cause,
}

impl Concealed {
    /// The whole of it as one glob, if it is one.
    fn glob(&self) -> Option<String> {
        super::glob::is_wild(&self.pattern).then(|| {
            let base = PathBuf::from(globset::escape(&self.base.to_string_lossy()));
            let whole: PathBuf = base.join(&self.pattern).components().collect();
            whole.to_string_lossy().into_owned()
        })
    }

    fn matches(&self, path: &Path) -> bool {
        let Some(glob) = self.glob() else {
            return path == self.base.join(&self.pattern);
        };
        let glob = GlobBuilder::new(&glob).literal_separator(true).build();
        glob.is_ok_and(|glob| glob.compile_matcher().is_match(path))
    }
}

impl View {
    /// The globs that the caller hid.
    pub fn hidden_globs(&self) -> Vec<String> {
        let named = self.concealed.iter().filter(|it| it.cause == Cause::Flag);
        named.filter_map(Concealed::glob).collect()
    }

    /// The real paths that are hidden at the caller's word.
    pub fn hidden_by_flag(&self) -> impl Iterator<Item = &Path> {
        let is_own = |path: &Path| {
            let mut own = self.concealed.iter().filter(|it| it.cause == Cause::Own);
            own.any(|it| it.pattern == path)
        };
        let named = self
            .hidden
            .intersection(&self.withheld)
            .map(PathBuf::as_path);
        named.filter(move |path| !is_own(path))
    }

    /// A glob for each thing that is hidden, for whatever reason, and whether or not it exists.
    #[cfg(target_os = "linux")]
    pub fn concealing_globs(&self) -> Vec<String> {
        let glob = |it: &Concealed| {
            let literal = || globset::escape(&it.base.join(&it.pattern).to_string_lossy());
            it.glob().unwrap_or_else(literal)
        };
        self.concealed
            .iter()
            .filter(|it| self.still_hides(it))
            .map(glob)
            .collect()
    }

    #[cfg(target_os = "linux")]
    pub fn hides_credentials(&self) -> bool {
        self.concealed
            .iter()
            .any(|it| it.cause == Cause::Credential && self.still_hides(it))
    }

    #[cfg(target_os = "linux")]
    fn still_hides(&self, concealed: &Concealed) -> bool {
        concealed.cause != Cause::Credential || self.grant_over(&concealed.base).is_none()
    }

    /// A file that the host has made since, and that a new view would hide. Copied trees are left
    /// out, since what follows them hides their files.
    #[cfg(target_os = "linux")]
    pub fn newly_exposed(&self) -> Option<PathBuf> {
        let is_direct = |entry: &super::Entry| entry.shows_host() && *entry != super::Entry::Copy;
        let search = |it: &Concealed| {
            let sources = || self.sources().filter(|_| it.cause == Cause::Flag);
            let is_moved = |path: &Path| sources().any(|it| path.starts_with(it));
            let is_exposed = |path: &Path| {
                let entry = self.entries.covering(path);
                is_moved(path) || (self.shows(path) && entry.is_some_and(|it| is_direct(it.1)))
            };
            let fixed = it
                .pattern
                .iter()
                .take_while(|name| !super::glob::is_wild(name));
            let top = crate::base::resolve::real_path_of(&it.base.join(PathBuf::from_iter(fixed)));
            let may_show = is_exposed(&top)
                || self.entries.beneath(&top).any(|it| is_direct(it.1))
                || sources().any(|it| it.starts_with(&top));
            let found = may_show
                .then(|| super::glob::matches(&it.base, &it.pattern))?
                .ok()?;
            let mut real = found.iter().filter_map(|path| path.canonicalize().ok());
            let is_granted = |path: &Path| match it.cause {
                Cause::Credential => self.grant_over(path).is_some(),
                _ => self.granted.contains(path),
            };
            real.find(|path| is_exposed(path) && !is_granted(path))
        };
        let is_open_ended = |it: &&Concealed| match it.cause {
            Cause::Credential => true,
            _ => super::glob::is_wild(&it.pattern),
        };
        self.concealed.iter().filter(is_open_ended).find_map(search)
    }

    /// The real paths that stay hidden under any grant of a directory above them.
    #[cfg(target_os = "linux")]
    pub fn withheld(&self) -> impl Iterator<Item = &Path> {
        self.withheld.iter().map(PathBuf::as_path)
    }

    /// If `path` is hidden, what would show it.
    pub fn why_hidden(&self, path: &Path) -> Option<&'static str> {
        for at in path.ancestors() {
            let applies = |concealed: &&Concealed| {
                concealed.cause != Cause::Credential || self.grant_over(at).is_none()
            };
            let mut all = self.concealed.iter().filter(applies);
            match all.find(|concealed| concealed.matches(at)) {
                Some(concealed) => return Some(concealed.cause.recovery()),
                None if self.hidden.contains(at) => return Some(Cause::Flag.recovery()),
                None if self.granted.contains(at) => return None,
                None => {}
            }
        }
        None
    }
}
