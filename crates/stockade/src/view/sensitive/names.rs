//! The names and places that make a file sensitive.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use super::git::named_by_git;
use crate::base::fingerprint::Fingerprint;
use crate::base::git::common_directory;
use crate::base::places::config_home;
use crate::base::resolve::real_path_of;

/// Names that are sensitive at any depth, with everything beneath them.
#[rustfmt::skip]
const NAMES: &[&str] = &[
    // Stockade's own policy.
    "stockade.toml",
    // Git, and the programs that install its hooks.
    ".gitconfig", ".gitmodules", ".githooks", ".husky", ".pre-commit-config.yaml", "lefthook.yml",
    ".lefthook.yml", "lefthook-local.yml",
    // Run on entering a directory or starting a shell.
    ".envrc", ".direnv", ".mise.toml", "mise.toml", "mise.local.toml", ".bashrc", ".bash_profile",
    ".bash_login", ".profile", ".zshrc", ".zshenv", ".zprofile", ".ssh", ".gdbinit", ".lldbinit",
    // Editors.
    ".vscode", ".idea", ".zed", ".helix", ".devcontainer", ".devcontainer.json", ".exrc", ".vimrc",
    ".nvimrc", ".nvim.lua", ".dir-locals.el",
    // Agents.
    ".mcp.json", ".agents", ".claude", ".codex", ".continue", ".cursor", ".gemini", ".opencode",
    ".windsurf", ".aider.conf.yml", ".clinerules", ".cursorrules", ".windsurfrules",
    "opencode.json", "AGENTS.md", "CLAUDE.md", "CLAUDE.local.md", "GEMINI.md",
    "copilot-instructions.md",
];

/// What the host runs or trusts at its place in the home directory, with everything beneath it.
/// Some lie in a directory that also holds a program's state, and that may be granted by name.
#[rustfmt::skip]
const IN_HOME: &[&str] = &[
    // Shells, sessions and programs.
    ".bash_aliases", ".bash_logout", ".inputrc", ".oh-my-zsh", ".pam_environment", ".tmux.conf",
    ".xinitrc", ".xprofile", ".xsession", ".zlogin", ".zlogout", "bin", ".local/bin",
    ".local/share/applications", ".local/share/direnv", ".local/share/systemd", ".emacs.d", ".vim",
    "Library/LaunchAgents",
    // Settings that name a command or a server.
    ".aws/config", ".docker/config.json", ".gnupg/gpg-agent.conf", ".gnupg/gpg.conf", ".kube/config",
    ".ssh/authorized_keys", ".ssh/config", ".ssh/rc", ".cargo/bin", ".cargo/config",
    ".cargo/config.toml", ".cargo/env", ".gradle/init.d", ".gradle/init.gradle", ".m2/settings.xml",
    ".npmrc", ".yarnrc", ".yarnrc.yml", ".bunfig.toml", ".pip/pip.conf", ".condarc", ".conda/.condarc",
    ".mambarc", ".gemrc", ".bundle/config",
    // Stockade's own, for a run that lacks the variables which now move them.
    ".cache/stockade", ".config/stockade", ".local/state/stockade",
    // Agents.
    ".claude.json", ".claude/agents", ".claude/commands", ".claude/hooks", ".claude/plugins",
    ".claude/settings.json", ".claude/settings.local.json", ".claude/skills", ".codex/config.toml",
    ".codex/prompts", ".codex/rules", ".codex/skills", ".continue/config.yaml", ".cursor/hooks.json",
    ".cursor/mcp.json", ".gemini/commands", ".gemini/extensions", ".gemini/settings.json",
];

/// The same for `$XDG_CONFIG_HOME`.
#[rustfmt::skip]
const IN_CONFIG_HOME: &[&str] = &[
    "Code/User", "autostart", "direnv", "environment.d", "fish", "git", "mise", "nvim",
    "opencode/agent", "opencode/command", "opencode/plugin", "stockade", "systemd", "zed",
    "conda", "gem/gemrc", "go/env", "pip", "pnpm", "pypoetry/config.toml", "uv",
];

const SUFFIXES: &[&str] = &[".code-workspace"];

/// What makes git run a program or look elsewhere, within a git directory.
pub const GIT_SETTINGS: &[&str] = &[
    "config",
    "config.worktree",
    "hooks",
    "info/attributes",
    "commondir",
    "gitdir",
    "objects/info/alternates",
];

/// Case is ignored, as it is by the file systems of macOS and Windows.
pub fn is_sensitive_name(name: &OsStr) -> bool {
    let name = name.as_encoded_bytes();
    let ends_with = |suffix: &&str| {
        let start = name.len().saturating_sub(suffix.len());
        name[start..].eq_ignore_ascii_case(suffix.as_bytes())
    };
    NAMES
        .iter()
        .any(|known| name.eq_ignore_ascii_case(known.as_bytes()))
        || SUFFIXES.iter().any(ends_with)
}

/// Changes whenever the answers of [`is_sensitive_name`] may.
pub(super) fn fingerprint() -> String {
    let mut fingerprint = Fingerprint::default();
    fingerprint.add([NAMES.join("/"), SUFFIXES.join("/")].join("//").as_bytes());
    fingerprint.to_string()
}

/// The places in the home directory that are sensitive, and are or may lead into `root`.
fn in_home(root: &Path) -> Vec<PathBuf> {
    let home = std::env::home_dir().map(|home| real_path_of(&home));
    let dotfiles = NAMES.iter().filter(|name| name.starts_with('.'));
    let in_home =
        (home.iter()).flat_map(|home| dotfiles.clone().chain(IN_HOME).map(|it| home.join(it)));
    let config = config_home().map(|base| real_path_of(&base));
    let in_config = (config.iter()).flat_map(|base| IN_CONFIG_HOME.iter().map(|it| base.join(it)));
    let may_be_inside = |path: &PathBuf| path.starts_with(root) || path.exists();
    in_home.chain(in_config).filter(may_be_inside).collect()
}

/// Paths in the real tree that are sensitive under an ordinary name, because of their place in the
/// home directory or because a link or git's configuration leads to them. They are relative to
/// `root`, and need not exist.
pub fn reached_indirectly(root: &Path) -> Vec<PathBuf> {
    let git = common_directory(root);
    let names = NAMES.iter().map(|name| root.join(name));
    let settings = GIT_SETTINGS.iter().map(|name| git.join(name));
    let links = names.chain(settings).filter_map(|path| {
        let target = fs::read_link(&path).ok()?;
        Some(path.parent()?.join(target))
    });
    let paths = links.chain(named_by_git(root)).chain(in_home(root));
    inside(root, paths)
}

/// Where `paths` lead within `root`, and the links there that they pass, relative to it.
pub fn inside(root: &Path, paths: impl IntoIterator<Item = PathBuf>) -> Vec<PathBuf> {
    let with_links_on_the_way = |path: PathBuf| {
        let passed = crate::base::resolve::resolve(&path).map(|resolved| resolved.links);
        let passed = passed.into_iter().flatten().map(|(link, _)| link);
        passed.chain([real_path_of(&path)])
    };
    let paths = paths.into_iter().flat_map(with_links_on_the_way);
    let paths = paths.filter_map(|path| Some(path.strip_prefix(root).ok()?.to_owned()));
    paths.filter(|path| !path.as_os_str().is_empty()).collect()
}
