//! The files that git on the host reads as settings or runs, by its effective configuration.

use std::env;
use std::path::{Path, PathBuf};

use crate::base::git;
use crate::base::paths::children;
use crate::base::places::config_home;
use crate::base::resolve::real_path_of;

const MOST_FILES: usize = 200;

/// For a hooks directory that is the work tree itself.
#[rustfmt::skip]
const HOOKS: &[&str] = &[
    "applypatch-msg", "commit-msg", "post-applypatch", "post-checkout", "post-commit",
    "post-index-change", "post-merge", "post-rewrite", "pre-applypatch", "pre-auto-gc", "pre-commit",
    "pre-merge-commit", "pre-push", "pre-rebase", "prepare-commit-msg", "reference-transaction",
];

/// The keys whose value is a command that ordinary use of git starts.
#[rustfmt::skip]
const COMMANDS: &[&str] = &[
    "askpass", "clean", "command", "driver", "editor", "external", "fsmonitor", "helper", "pager",
    "process", "program", "smudge", "sshcommand", "textconv",
];

/// Absolute paths, which need not exist. Every include counts, since its condition may hold later.
pub fn named_by_git(work_tree: &Path) -> Vec<PathBuf> {
    let home = env::home_dir().unwrap_or_default();
    let expand = |path: &str| git::expand(&home, work_tree, path);
    let common = git::common_directory(work_tree);
    let mut files = vec![
        common.join("config"),
        git::git_directory(work_tree).join("config.worktree"),
        home.join(".gitconfig"),
        "/etc/gitconfig".into(),
    ];
    files.extend(config_home().map(|base| base.join("git/config")));
    let variables = ["GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"].map(env::var_os);
    files.extend(variables.into_iter().flatten().map(PathBuf::from));

    let (mut named, mut hooks) = (Vec::new(), vec![common.join("hooks")]);
    for setting in git::with_includes(&mut files, &home, MOST_FILES) {
        let value = setting.text();
        match (&*setting.section, &*setting.key) {
            ("core", "hookspath") => hooks.push(expand(&value)),
            ("init", "templatedir") => named.push(expand(&value)),
            (_, key) if COMMANDS.contains(&key) => {
                let words = value.split([' ', '"', '\'', '!']);
                let scripts = words.filter(|word| word.contains('/'));
                let scripts = scripts.map(expand);
                named.extend(scripts.filter(|path| !path.is_dir()));
            }
            _ => {}
        }
    }
    for directory in hooks {
        if work_tree.starts_with(real_path_of(&directory)) {
            named.extend(HOOKS.iter().map(|name| directory.join(name)));
            continue;
        }
        named.extend(children(&directory).filter(|hook| hook.is_symlink()));
        named.push(directory);
    }
    named.append(&mut files);
    named
}
