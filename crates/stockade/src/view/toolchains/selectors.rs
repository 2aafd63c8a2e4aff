//! The variables and files with which a version manager chooses among what it has installed.

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::base::files::read_text;
use crate::base::sync::lock;
use crate::view::{Entry, View};

#[rustfmt::skip]
const VARIABLES: &[&str] = &[
    "RUSTUP_TOOLCHAIN", "PYENV_VERSION", "CONDA_DEFAULT_ENV", "RBENV_VERSION", "NODENV_VERSION",
    "GOENV_VERSION", "JENV_VERSION", "GOTOOLCHAIN", "GEM_PATH", "MISE_ENV", "FNM_MULTISHELL_PATH",
    "MY_RUBY_HOME", "RUBY_ROOT", "TFENV_TERRAFORM_VERSION", "ASDF_TOOL_VERSIONS_FILENAME",
    "ASDF_DEFAULT_TOOL_VERSIONS_FILENAME",
];

/// A manager looks for these in the directory that it starts in, and then in each above that.
#[rustfmt::skip]
const FILES: &[&str] = &[
    ".tool-versions", ".python-version", ".ruby-version", ".node-version", ".nvmrc", ".go-version",
    ".java-version", ".terraform-version", "rust-toolchain", "rust-toolchain.toml",
];

#[rustfmt::skip]
pub(super) const MISE_FILES: &[&str] = &[
    "mise.toml", ".mise.toml", "mise.local.toml", ".mise.local.toml", ".config/mise.toml",
    ".config/mise/config.toml",
];

impl View {
    pub(super) fn add_selectors(&mut self) {
        self.variables.extend(VARIABLES);
        self.variables.extend(version_variables());
        for directory in self.above_workspace() {
            (FILES.iter()).for_each(|name| self.add_version_file(&directory.join(name)));
        }
        self.add_version_file(&self.home.join(".asdfrc"));
    }

    /// The places above the workspace at which a manager finds a file, nearest first.
    pub fn version_files(&self) -> Vec<PathBuf> {
        let names = FILES
            .iter()
            .chain(MISE_FILES.iter().filter(|name| !name.contains('/')));
        let mut above = self.above_workspace();
        above.retain(|at| self.workspace.iter().any(|tree| tree.starts_with(at)));
        let paths = (above.iter()).flat_map(|at| names.clone().map(|name| at.join(name)));
        let is_there = |path: &PathBuf| {
            self.entries.0.contains_key(path) || (self.shows(path) && path.is_file())
        };
        paths.filter(is_there).collect()
    }

    /// The home directory, and those between it and the workspace.
    pub(super) fn above_workspace(&self) -> Vec<PathBuf> {
        let above = (self.workspace.iter()).flat_map(|tree| tree.ancestors().skip(1));
        let between = above.take_while(|at| !self.home.starts_with(at));
        between.chain([&*self.home]).map(Into::into).collect()
    }

    /// Shows a file that names versions. A link to one must keep its name, as a dotfiles
    /// repository's does.
    fn add_version_file(&mut self, path: &Path) {
        let Some(resolved) = path.is_file().then(|| self.resolve(path)).flatten() else {
            return;
        };
        let real = &resolved.path;
        let is_believed = super::keeps_name(path, real)
            && !self.is_redirected(&resolved)
            && !self.is_off_limits(real);
        if is_believed && !self.shows(real) {
            let text = read_text(real).unwrap_or_default();
            let kept = text.split_inclusive('\n').filter(|it| !has_credential(it));
            let entry = match has_credential(&text) {
                true => Entry::File(String::from_iter(kept).into()),
                false => Entry::Read,
            };
            self.entries.set(real, entry);
        }
        self.add_way(&resolved.links);
    }
}

/// Whether text has a URL with a user or a query, either of which may be a credential.
pub(super) fn has_credential(text: &str) -> bool {
    text.split("://").skip(1).any(|rest| {
        let url = rest.split_whitespace().next().unwrap_or_default();
        let user = url.split('/').next().and_then(|it| it.rsplit_once('@'));
        url.contains('?') || user.is_some_and(|(user, _)| user != "git")
    })
}

/// Whether it is one like `ASDF_NODEJS_VERSION`.
pub(crate) fn is_version_variable(name: &std::ffi::OsStr) -> bool {
    let name = name.to_string_lossy();
    (name.starts_with("ASDF_") || name.starts_with("MISE_")) && name.ends_with("_VERSION")
}

/// Those that the caller has. Each name is leaked once.
fn version_variables() -> Vec<&'static str> {
    static NAMES: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
    let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let keep = |name: String| {
        let mut names = lock(&NAMES);
        let kept = names.get(name.as_str()).copied();
        let kept = kept.unwrap_or_else(|| name.leak());
        names.insert(kept);
        kept
    };
    names
        .filter(|it| is_version_variable(it.as_ref()))
        .map(keep)
        .collect()
}
