//! A finished process, with assertions that show all of it when they fail.

use std::fmt;
use std::process::ExitStatus;

use serde_json::Value;

pub struct Ran {
    pub(super) what: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stdout_bytes: Vec<u8>,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(
            self.status.code() == Some(code),
            "wanted status {code}: {self}"
        );
        self
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0)
    }

    /// The command itself started and failed. A refusal or a missing program is not that.
    #[track_caller]
    pub fn fails(self) -> Self {
        let failed = matches!(self.status.code(), Some(1..=123 | 128));
        assert!(failed, "wanted the command's own failure: {self}");
        self
    }

    /// Succeeded, with exactly this standard output.
    #[track_caller]
    pub fn prints(self, stdout: &str) -> Self {
        assert!(self.stdout == stdout, "wanted stdout {stdout:?}: {self}");
        self.succeeds()
    }

    #[track_caller]
    pub fn stdout_has(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text),
            "wanted {text:?} on stdout: {self}"
        );
        self
    }

    #[track_caller]
    pub fn stderr_has(self, text: &str) -> Self {
        assert!(
            self.stderr.contains(text),
            "wanted {text:?} on stderr: {self}"
        );
        self
    }

    /// `text` is on neither stream.
    #[track_caller]
    pub fn never_shows(self, text: &str) -> Self {
        let shown = self.stdout.contains(text) || self.stderr.contains(text);
        assert!(!shown, "wanted no {text:?}: {self}");
        self
    }

    /// Stockade wrote nothing, and nor did the command, on standard error.
    #[track_caller]
    pub fn says_nothing(self) -> Self {
        assert!(self.stderr.is_empty(), "wanted an empty stderr: {self}");
        self
    }

    /// Standard output, which must be one JSON value.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_slice(&self.stdout_bytes) {
            Ok(value) => value,
            Err(error) => panic!("stdout is not JSON ({error}): {self}"),
        }
    }

    /// Standard output is a complete refusal with this code. Returns its `error` object.
    #[track_caller]
    pub fn refusal(&self, code: &str) -> Value {
        let refusal = self.json();
        let error = &refusal["error"];
        assert!(!self.status.success(), "a refusal exited 0: {self}");
        assert!(
            refusal["schema"] == 1 && error["code"] == code,
            "wanted {code}: {self}"
        );
        for field in ["action", "subject", "recovery"] {
            let given = error[field].as_str().is_some_and(|text| !text.is_empty());
            assert!(given, "the refusal has no {field}: {self}");
        }
        error.clone()
    }
}

impl fmt::Display for Ran {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n{}", self.what, self.status)?;
        write!(
            f,
            "stdout: {:.6000}\nstderr: {:.6000}",
            self.stdout, self.stderr
        )
    }
}
