//! Finds the paths that error messages name. It decides nothing about them.

use super::intent::Intent;

/// The error that a message reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Cause {
    Missing,
    /// What is missing was looked for as a module.
    NoModule,
    /// What is missing is the directory that a copy, a move or a link was to go in.
    NoDirectory,
    ReadOnly,
    Forbidden,
    /// A mount point cannot be removed or renamed over.
    Busy,
    /// Nothing seemed to listen on a socket.
    Refused,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Complaint<'a> {
    pub path: &'a str,
    pub cause: Cause,
    pub intent: Intent,
}

/// How the C library and common runtimes word each error, in lower case.
const WORDINGS: &[(&str, Cause)] = &[
    ("read-only file system", Cause::ReadOnly),
    ("permission denied", Cause::Forbidden),
    (": target '", Cause::NoDirectory),
    (": target directory '", Cause::NoDirectory),
    ("/': not a directory", Cause::NoDirectory),
    ("no such file or directory", Cause::Missing),
    ("no such file", Cause::Missing),
    ("directory nonexistent", Cause::Missing),
    ("nosuchfileexception", Cause::Missing),
    ("resource busy", Cause::Busy),
    ("cannot find module", Cause::NoModule),
    ("cannot find package", Cause::NoModule),
    ("no module named", Cause::NoModule),
    ("cannot load such file", Cause::NoModule),
    ("cannot find goroot directory", Cause::Missing),
    ("unable to access jarfile", Cause::Missing),
    ("does not appear to be a git repository", Cause::Missing),
    ("is not a valid editable requirement", Cause::Missing),
    (": cannot execute: required file not found", Cause::Missing),
    (": command not found", Cause::Missing),
    ("executable file not found", Cause::Missing),
    ("can't cd to", Cause::Missing),
    ("does not exist", Cause::Missing),
    (": not found", Cause::Missing),
    ("connect enoent", Cause::Missing),
    ("connect eacces", Cause::Forbidden),
    ("connect econnrefused", Cause::Refused),
    ("connection refused", Cause::Refused),
];

/// What unquoted messages put before the path.
const LEADS: &[&str] = &[
    "cannot open ",
    "cannot create ",
    "open ",
    "stat ",
    "mkdir ",
    "could not write config file ",
    "could not lock config file ",
    "unable to create file ",
];

/// How far above its cause an error chain may name the path.
const CHAIN: usize = 3;
const MAX_PATH: usize = 4096;

pub(super) fn find(output: &str) -> Vec<Complaint<'_>> {
    let lines: Vec<&str> = output.lines().collect();
    let mut complaints = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        let lower = line.to_ascii_lowercase();
        let mut wordings = WORDINGS.iter();
        let Some((start, end, cause)) = wordings.find_map(|&(wording, cause)| {
            lower
                .find(wording)
                .map(|start| (start, start + wording.len(), cause))
        }) else {
            continue;
        };
        let mut message = *line;
        let mut paths = quoted(line);
        if paths.is_empty() {
            paths.extend(unquoted(&line[..start], &line[end..], cause));
        }
        if paths.is_empty() && lower.contains("(os error") {
            let mut above = lines[index.saturating_sub(CHAIN)..index].iter().rev();
            message = above.find(|line| !quoted(line).is_empty()).unwrap_or(line);
            paths = quoted(message);
        }
        let count = paths.len();
        for (position, path) in paths.into_iter().enumerate() {
            let around = message.replace(path, "").to_ascii_lowercase();
            // Of two paths, as in a copy or a link, only the last is written.
            let intent = match position + 1 == count {
                true => Intent::of_message(&around),
                false => Intent::Read,
            };
            let is_of_a_write = matches!(cause, Cause::ReadOnly | Cause::NoDirectory);
            if path.len() < MAX_PATH && (!is_of_a_write || position + 1 == count) {
                complaints.push(Complaint {
                    path,
                    cause,
                    intent,
                });
            }
        }
    }
    complaints
}

fn quoted(line: &str) -> Vec<&str> {
    let mut found = Vec::new();
    let mut rest = line;
    while let Some(start) = rest.find(['\'', '"', '`', '‘']) {
        let (before, after) = rest.split_at(start);
        let mut characters = after.chars();
        let closers: &[char] = match characters.next() {
            Some('"') => &['"'],
            Some('`') => &['`', '\''],
            Some('‘') => &['’'],
            _ => &['\''],
        };
        rest = characters.as_str();
        // An apostrophe in a word opens nothing, unless the word is Python's `b`.
        let word = before.rsplit(|c: char| !c.is_alphanumeric()).next();
        if let (Some("" | "b"), Some((inner, following))) = (word, rest.split_once(closers)) {
            found.extend((!inner.is_empty()).then_some(inner));
            rest = following;
        }
        if found.len() == 4 {
            break;
        }
    }
    found
}

/// The path just after the wording, or else just before it.
fn unquoted<'a>(before: &'a str, after: &'a str, cause: Cause) -> Option<&'a str> {
    let after = after.rsplit(" - ").next()?.trim_start_matches([':', ' ']);
    let after = after.trim_start_matches("-- ").trim_end();
    // Zsh puts the name last.
    let is_last = cause == Cause::NoModule || before == "zsh" || before.starts_with("zsh:");
    if after.starts_with('/') || after.starts_with("../") || (is_last && !after.is_empty()) {
        return Some(after);
    }
    let before = before
        .trim_end_matches("Device or ")
        .trim_end_matches("device or ");
    let before = before.trim_end_matches([':', ' ', '(']);
    let mut parts = before.rsplit(": ");
    let part = parts
        .find(|part| {
            ![
                "cannot open shared object file",
                "bad interpreter",
                "connect",
            ]
            .contains(part)
        })?
        .trim_start();
    let lead = LEADS.iter().find_map(|lead| part.strip_prefix(lead));
    let within = || (part.find(" /").or(part.find(" ../"))).map(|space| &part[space + 1..]);
    let path = if part.starts_with('/') || part.starts_with("../") {
        Some(part)
    } else {
        lead.or_else(within)
    };
    Some(path.unwrap_or(part)).filter(|path| !path.is_empty())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn reads_the_usual_forms() {
        for (message, writes) in [
            ("cat: '/a b/c': No such file or directory", false),
            ("/bin/sh: 1: cannot open /a b/c: No such file", false),
            (
                "/bin/sh: 1: cannot create /a b/c: Directory nonexistent",
                true,
            ),
            ("/bin/sh: 1: /a b/c: not found", false),
            ("/bin/bash: line 1: /a b/c: Read-only file system", false),
            ("zsh: no such file or directory: /a b/c", false),
            ("touch: cannot touch '/a b/c': Read-only file system", true),
            (
                "mkdir: cannot create directory ‘/a b/c’: Read-only file system",
                true,
            ),
            (
                "ln: failed to create link 'x' => '/a b/c': Read-only file system",
                true,
            ),
            (
                "python3: can't open file '/a b/c': [Errno 2] No such file or directory",
                false,
            ),
            (
                "PermissionError: [Errno 13] Permission denied: b'/a b/c'",
                false,
            ),
            (
                "Error: ENOENT: no such file or directory, open '/a b/c'",
                false,
            ),
            (
                "java.io.FileNotFoundException: /a b/c (No such file or directory)",
                false,
            ),
            ("panic: open /a b/c: no such file or directory", false),
            (
                "x.c:1:10: fatal error: /a b/c: No such file or directory",
                false,
            ),
            ("bash: line 1: /a b/c: command not found", false),
            ("bash: ./x: /a b/c: bad interpreter: No such file", false),
            ("go: cannot find GOROOT directory: /a b/c", false),
            ("dial unix /a b/c: connect: connection refused", false),
            ("x.rb:1: cannot load such file -- /a b/c", false),
            (
                "error: unable to unlink old '/a b/c': Device or resource busy",
                true,
            ),
            (
                "error: could not write config file /a b/c: Device or resource busy",
                true,
            ),
            ("No such file or directory @ rb_sysopen - /a b/c", false),
            (
                "failed to read `/a b/c`\n\nCaused by:\n  Permission denied (os error 13)",
                false,
            ),
        ] {
            let found = find(message);
            let found: Vec<_> = found
                .iter()
                .map(|it| (it.path, it.intent != Intent::Read))
                .collect();
            assert_eq!(found, [("/a b/c", writes)], "{message}");
        }
        assert_eq!(find("Permission denied\nread '/a' well"), []);
    }

    proptest! {
        #![proptest_config(Config {
            rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Config::default()
        })]

        #[test]
        fn every_path_is_a_part_of_the_output(
            text in "([ '\"`‘’İb/:(\n-]|No such file|\\(os error|open ){0,30}",
        ) {
            for complaint in find(&text) {
                prop_assert!(!complaint.path.is_empty() && text.contains(complaint.path));
            }
        }
    }
}
