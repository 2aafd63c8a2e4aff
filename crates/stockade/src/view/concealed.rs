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
