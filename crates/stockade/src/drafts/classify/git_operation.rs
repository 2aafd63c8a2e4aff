//! What an unfinished rebase, `am`, cherry-pick or revert keeps, which `--continue` obeys.

use std::path::{Component, Path};

use crate::base::files::Kind;
use crate::base::git::config;
use crate::base::os::from_bytes;
use crate::drafts::git::Side;

const LONGEST: u64 = 16 << 20;

/// Files that hold only ids, messages, patches and switches.
#[rustfmt::skip]
const INERT: &[&str] = &[
    // Shared.
    "head-name", "onto", "orig-head", "author-script", "patch", "quiet", "autostash",
    "abort-safety",
    // In `rebase-merge`.
    "interactive", "done", "end", "msgnum", "message", "message-squash", "message-fixup",
    "current-fixups", "amend", "stopped-sha", "rewritten-list", "rewritten-pending", "squash-onto",
    "refs-to-delete", "update-refs", "git-rebase-todo.backup", "dropped", "verbose", "signoff",
    "strategy_opts", "gpg_sign_opt", "cdate_is_adate", "ignore_date", "allow_rerere_autoupdate",
    "reschedule-failed-exec", "no-reschedule-failed-exec", "drop_redundant_commits",
    "keep_redundant_commits",
    // In `rebase-apply`.
    "next", "last", "info", "msg", "final-commit", "original-commit", "rewritten", "applying",
    "rebasing", "threeway", "sign", "utf8", "keep", "messageid", "scissors", "quoted-cr",
    "rerere-autoupdate", "dirtyindex", "patch-merge-index",
    // In `sequencer`.
    "head",
];

/// Every instruction of a to-do list but `exec`.
#[rustfmt::skip]
const INSTRUCTIONS: &[&str] = &[
    "pick", "p", "revert", "reword", "r", "edit", "e", "squash", "s", "fixup", "f", "break", "b",
    "drop", "d", "label", "l", "reset", "t", "merge", "m", "update-ref", "u", "noop",
];

/// Any other is a program, `git-merge-NAME`.
const STRATEGIES: &[&str] = &["ort", "recursive", "resolve", "octopus", "ours", "subtree"];

/// Beginnings of the options for `git apply` that cannot make it write elsewhere.
const APPLY_OPTIONS: &[&str] = &["-C", "-p", "-q", "--whitespace=", "--ignore-", "--reject"];

/// `file` is directly in `rebase-merge`, `rebase-apply` or `sequencer`.
pub fn is_harmless(side: &Side, file: &Path, name: &str) -> bool {
    let check: fn(&str) -> bool = match name {
        "git-rebase-todo" | "todo" => runs_nothing,
        "strategy" => |text| STRATEGIES.contains(&text.trim_end_matches('\n')),
        "opts" => has_own_strategy,
        "apply-opt" => applies_in_place,
        // `am` numbers its patches.
        _ => return INERT.contains(&name) || name.bytes().all(|byte| byte.is_ascii_digit()),
    };
    (side.read(file, LONGEST)).is_some_and(|text| check(&String::from_utf8_lossy(&text)))
}

/// Users choose their own comment character, so any line that is no word passes for a comment.
fn runs_nothing(todo: &str) -> bool {
    let mut words = (todo.lines()).filter_map(|line| line.split_ascii_whitespace().next());
    words.all(|word| INSTRUCTIONS.contains(&word) || !word.starts_with(char::is_alphabetic))
}

fn has_own_strategy(options: &str) -> bool {
    config::parse(options.as_bytes()).is_some_and(|settings| {
        let is_own = |it: &config::Setting| STRATEGIES.contains(&&*it.text());
        (settings.iter()).all(|it| it.section == "options" && (it.key != "strategy" || is_own(it)))
    })
}

fn applies_in_place(options: &str) -> bool {
    let mut words = options.split_ascii_whitespace();
    words.all(|word| {
        let option = word.trim_start_matches('\'');
        APPLY_OPTIONS.iter().any(|start| option.starts_with(start))
    })
}

/// `MERGE_RR` lists the conflicted files, which the next commit copies into the git directory. Each
/// must be one that the command could read.
pub fn lists_own_files(side: &Side, file: &Path, work_tree: Option<&Path>) -> bool {
    let is_own = |record: &[u8]| {
        let mut fields = record.splitn(2, |byte| *byte == b'\t');
        let (id, name) = (fields.next()?, from_bytes(fields.next()?));
        let mut components = Path::new(&name).components();
        let is_plain = id.iter().all(|it| it.is_ascii_hexdigit() || *it == b'.')
            && components.all(|it| matches!(it, Component::Normal(_)));
        Some(is_plain && side.node(&work_tree?.join(&name))?.kind == Kind::File)
    };
    side.read(file, LONGEST).is_some_and(|text| {
        let mut records = text.split(|byte| *byte == 0);
        records.all(|record| record.is_empty() || is_own(record) == Some(true))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_runs_something_however_exec_is_spelt() {
        assert!(runs_nothing("pick 1 exec it\r\n\n# exec a\n; x b\nbreak"));
        for line in ["exec a", " \tx a", "x\ta", "exec\r", "unknown a"] {
            assert!(!runs_nothing(&format!("pick 1\n{line}\n")), "{line}");
        }
    }

    #[test]
    fn options_may_name_no_program_and_no_place() {
        assert!(has_own_strategy("[options]\n\tstrategy = ort\n\tsignoff"));
        assert!(!has_own_strategy("[options]\n\tStrategy = planted"));
        assert!(applies_in_place(" '--whitespace=fix' '-C1'\n"));
        assert!(!applies_in_place(" '-p1' '--unsafe-paths'"));
    }
}
