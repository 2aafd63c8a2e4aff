//! The home's credentials that really lie elsewhere, as in a repository of dotfiles.

use std::path::{Path, PathBuf};

use super::breadth::CREDENTIALS;
use super::references::text_of;
use crate::base::git::with_includes;
use crate::base::paths::{children, path_variable};
use crate::base::places::config_home;
use crate::base::resolve::real_path_of;
use crate::view::View;

/// In a home, these hold a credential, or are settings that often do.
#[rustfmt::skip]
const FILES: &[&str] = &[
    ".env", ".netrc", ".authinfo", ".git-credentials", ".config/git/credentials", ".config/hub",
    ".npmrc", ".yarnrc", ".yarnrc.yml", ".bunfig.toml", ".config/.bunfig.toml", ".config/pnpm/rc",
    ".config/pnpm/config.yaml", ".pypirc", ".pip/pip.conf", ".config/pip/pip.conf",
    ".config/uv/uv.toml", ".config/pypoetry/auth.toml", ".condarc", ".conda/.condarc", ".mambarc",
    ".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials", ".gemrc", ".bundle/config",
    ".m2/settings.xml", ".gradle/gradle.properties", ".composer/auth.json",
    ".config/composer/auth.json", ".pgpass", ".my.cnf", ".s3cfg", ".boto", ".vault-token",
    ".terraformrc", ".terraform.d/credentials.tfrc.json", ".cache/huggingface/token",
    ".claude.json", ".claude/.credentials.json", ".codex/auth.json",
];

/// Variables that move one of them.
#[rustfmt::skip]
const VARIABLES: &[&str] = &[
    "NETRC", "npm_config_userconfig", "NPM_CONFIG_USERCONFIG", "PIP_CONFIG_FILE", "UV_CONFIG_FILE",
    "CONDARC", "AWS_SHARED_CREDENTIALS_FILE", "KUBECONFIG", "GNUPGHOME", "DOCKER_CONFIG",
];

/// It has hooks and an ignore file too, so its files are judged one by one.
const GITS_OWN: &str = ".config/git";

/// How many entries of a directory, and how many files of git's settings, are looked at.
const MOST_LOOKS: usize = 64;

/// What to hide so that `grants` show none of them, unless it is `wanted` itself.
pub(super) fn credentials_in(view: &View, grants: &[PathBuf], wanted: &Path) -> Vec<PathBuf> {
    if grants.is_empty() {
        return Vec::new();
    }
    let grants: Vec<PathBuf> = grants.iter().map(|it| real_path_of(it)).collect();
    let wanted = real_path_of(wanted);
    let is_exposed = |path: &PathBuf| {
        grants.iter().any(|top| path.starts_with(top))
            && !(grants.iter().chain([&wanted])).any(|needed| needed.starts_with(path))
            && path.exists()
            && !view.shows(path)
            && view.why_hidden(path).is_none()
    };
    let mut found: Vec<PathBuf> = known(view).filter(is_exposed).collect();
    // What was committed can be read from the history.
    let holders = (grants.iter()).filter(|top| found.iter().any(|it| it.starts_with(top)));
    let histories = holders.flat_map(|top| [top.join(".git"), top.join(".hg")]);
    let histories: Vec<PathBuf> = histories.filter(is_exposed).collect();
    found.extend(histories);
    found.sort();
    found.dedup_by(|inner, outer| inner.starts_with(outer));
    found
}

/// Their real paths.
fn known(view: &View) -> impl Iterator<Item = PathBuf> {
    let directories = CREDENTIALS.iter().filter(|name| **name != GITS_OWN);
    let places = FILES.iter().chain(directories);
    let cargo = path_variable("CARGO_HOME").into_iter();
    let cargo = cargo.flat_map(|home| [home.join("credentials"), home.join("credentials.toml")]);
    let places = (places.map(|name| in_home(view, name)))
        .chain(VARIABLES.iter().filter_map(|name| path_variable(name)))
        .chain(cargo);
    // A directory such as `~/.ssh` may be real, with links in it.
    let with_entries = places.flat_map(|place| children(&place).take(MOST_LOOKS).chain([place]));
    let gits = git_settings(view).into_iter();
    let gits = gits.filter(|file| View::has_git_credential(&text_of(file)));
    with_entries.chain(gits).map(|path| real_path_of(&path))
}

/// The user's files of settings for git, and those that they include under any condition.
fn git_settings(view: &View) -> Vec<PathBuf> {
    let own = [".gitconfig", ".config/git/config"].map(|name| in_home(view, name));
    let mut files = Vec::from_iter(own.into_iter().chain(path_variable("GIT_CONFIG_GLOBAL")));
    with_includes(&mut files, &view.home, MOST_LOOKS);
    files
}

fn in_home(view: &View, name: &str) -> PathBuf {
    match name.strip_prefix(".config/").zip(config_home()) {
        Some((rest, base)) => base.join(rest),
        None => view.home.join(name),
    }
}
