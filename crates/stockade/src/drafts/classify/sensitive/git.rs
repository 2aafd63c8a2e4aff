//! The files that git on the host reads as settings or runs, by its effective configuration.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};

use super::{common_git_directory, git_directory, read_small};
use crate::base::git_config::{self, Setting};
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
    let expand = |base: &Path, path: &str| match path.strip_prefix("~/") {
        Some(rest) => home.join(rest),
        None => base.join(path),
    };
    let common = common_git_directory(work_tree);
    let mut files = vec![
        common.join("config"),
        git_directory(work_tree).join("config.worktree"),
        home.join(".gitconfig"),
        "/etc/gitconfig".into(),
    ];
    files.extend(config_home().map(|base| base.join("git/config")));
    let variables = ["GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"].map(env::var_os);
    files.extend(variables.into_iter().flatten().map(PathBuf::from));

    let (mut named, mut hooks, mut next) = (Vec::new(), vec![common.join("hooks")], 0);
    while let Some(file) = files.get(next).filter(|_| next < MOST_FILES).cloned() {
        next += 1;
        for setting in settings_in(&file) {
            let value = setting.text();
            match (&*setting.section, &*setting.key) {
                ("include" | "includeif", "path") => {
                    files.push(expand(file.parent().unwrap_or(&file), &value));
                }
                ("core", "hookspath") => hooks.push(expand(work_tree, &value)),
                ("init", "templatedir") => named.push(expand(work_tree, &value)),
                (_, key) if COMMANDS.contains(&key) => {
                    let words = value.split([' ', '"', '\'', '!']);
                    let scripts = words.filter(|word| word.contains('/'));
                    let scripts = scripts.map(|word| expand(work_tree, word));
                    named.extend(scripts.filter(|path| !path.is_dir()));
                }
                _ => {}
            }
        }
    }
    for directory in hooks {
        if work_tree.starts_with(real_path_of(&directory)) {
            named.extend(HOOKS.iter().map(|name| directory.join(name)));
            continue;
        }
        let inside = fs::read_dir(&directory).into_iter().flatten().flatten();
        named.extend(inside.map(|hook| hook.path()).filter(|it| it.is_symlink()));
        named.push(directory);
    }
    named.append(&mut files);
    named
}

fn settings_in(file: &Path) -> Vec<Setting> {
    let real = file.is_file().then(|| real_path_of(file));
    let text = real.and_then(|real| Some(read_small(real.parent()?, real.file_name()?.to_str()?)));
    (text.and_then(|text| git_config::parse(text.as_bytes()))).unwrap_or_default()
}
