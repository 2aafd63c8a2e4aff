//! Why shell lines fail, so that an embedder can tell whether its model suits the shell.

use std::collections::BTreeMap;

use serde::Serialize;
use stockade_policy::Status;

/// What shells say of a line that they cannot parse, in lower case.
const SYNTAX_SIGNS: &[&str] = &["syntax error", "unexpected eof", "bad substitution"];

/// What the C library, common tools and runtimes say of text in the wrong encoding.
const ENCODING_SIGNS: &[&str] = &[
    "illegal byte sequence",
    "illegal input sequence",
    "invalid byte sequence",
    "invalid multibyte",
    "invalid or incomplete multibyte",
    "valid utf-8",
    "unicodedecodeerror",
    "unicodeencodeerror",
    "unmappable character",
];

/// A failure that lies in how a line was written for this machine, not in what it set out to do.
///
/// It is told from the exit code and the last messages, so it is a hint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FailureClass {
    /// The line named a command that is not there.
    CommandNotFound,
    /// The shell could not parse the line.
    Syntax,
    /// Text was not in the encoding that a program expected.
    Encoding,
}

impl FailureClass {
    pub(super) fn of(interpreter: &str, status: &Status, messages: &str) -> Option<FailureClass> {
        let &Status::Exited {
            exit_code: exit_code @ 1..,
        } = status
        else {
            return None;
        };
        let messages = messages.to_lowercase();
        let has = |signs: &[&str], text: &str| signs.iter().any(|sign| text.contains(sign));
        // A compiler's syntax error is no fault of the line's.
        let is_shells = |line: &&str| {
            let speaker = line
                .split_once(": ")
                .map(|(path, _)| path.rsplit('/').next());
            speaker == Some(Some(interpreter))
        };
        let mut from_shell = messages.lines().filter(is_shells);
        if from_shell.any(|line| has(SYNTAX_SIGNS, line)) {
            Some(FailureClass::Syntax)
        } else if exit_code == 127 {
            Some(FailureClass::CommandNotFound)
        } else {
            has(ENCODING_SIGNS, &messages).then_some(FailureClass::Encoding)
        }
    }
}

/// Counts of shell lines and their failures, for each interpreter. It serialises as an object with
/// the interpreters' names as keys.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct ShellTally(BTreeMap<String, Counts>);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
struct Counts {
    calls: u64,
    failures: u64,
    classes: BTreeMap<FailureClass, u64>,
}

impl ShellTally {
    /// The interpreters that have run a line, such as `bash`.
    pub fn interpreters(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// How many lines an interpreter has run.
    pub fn calls(&self, interpreter: &str) -> u64 {
        self.0.get(interpreter).map_or(0, |counts| counts.calls)
    }

    /// How many of them failed, with a class or without. Being cancelled is no failure.
    pub fn failures(&self, interpreter: &str) -> u64 {
        self.0.get(interpreter).map_or(0, |counts| counts.failures)
    }

    /// How many of them failed in one way.
    pub fn failures_of(&self, interpreter: &str, class: FailureClass) -> u64 {
        let counts = self.0.get(interpreter);
        let count = counts.and_then(|counts| counts.classes.get(&class));
        count.copied().unwrap_or(0)
    }

    pub(super) fn record(
        &mut self,
        interpreter: &str,
        status: &Status,
        class: Option<FailureClass>,
    ) {
        let counts = self.0.entry(interpreter.into()).or_default();
        counts.calls += 1;
        counts.failures += u64::from(status.exit_status() != 0 && *status != Status::Cancelled);
        if let Some(class) = class {
            *counts.classes.entry(class).or_default() += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::FailureClass::*;
    use super::*;

    #[test]
    fn tells_the_shells_complaints_from_a_programs() {
        #[rustfmt::skip]
        let cases = [
            ("sh", 2, "/bin/sh: 1: Syntax error: \"(\" unexpected", Some(Syntax)),
            ("bash", 2, "/bin/bash: -c: line 1: unexpected EOF while looking", Some(Syntax)),
            ("bash", 2, "parser.y: syntax error", None),
            ("sh", 127, "/bin/sh: 1: Get-Item: not found", Some(CommandNotFound)),
            ("sh", 1, "UnicodeDecodeError: 'utf-8' codec can't decode", Some(Encoding)),
            ("sh", 0, "sort: Illegal byte sequence", None),
            ("sh", 1, "", None),
        ];
        for (shell, exit_code, said, expected) in cases {
            let status = Status::Exited { exit_code };
            assert_eq!(FailureClass::of(shell, &status, said), expected, "{said}");
        }
    }
}
