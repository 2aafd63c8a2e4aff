//! A policy's text, however it was saved.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use stockade::SandboxError;
use stockade_sys::paths::RealPath;

use super::Problem;

const MAX_SIZE: u64 = 1 << 20;

pub(super) struct Source {
    pub path: PathBuf,
    /// The real path of the directory that holds it, from which its relative paths are taken.
    pub directory: PathBuf,
    /// With `\n` for every line ending, and U+FFFD for what could not be decoded.
    pub text: String,
}

impl Source {
    pub fn read(path: &Path) -> Result<Source, SandboxError> {
        let read = || {
            let mut bytes = Vec::new();
            File::open(path)?
                .take(MAX_SIZE + 1)
                .read_to_end(&mut bytes)?;
            if bytes.len() as u64 > MAX_SIZE {
                return Err(io::Error::other("it is over 1 MiB"));
            }
            // A pipe is in no directory of the user's.
            let is_stream = path.starts_with("/dev/fd") || path == "/dev/stdin" || !path.is_file();
            let parent = path
                .parent()
                .filter(|_| !is_stream)
                .unwrap_or(Path::new(""));
            Ok(Source {
                path: path.into(),
                directory: Path::new(".").join(parent).real_path()?,
                text: decode(&bytes),
            })
        };
        read().map_err(|error| {
            let action = format!("read the policy {}", path.display());
            SandboxError::invalid_args(
                action,
                error.to_string(),
                "name a policy file that you can read",
            )
        })
    }

    pub fn refuse(&self, problem: Problem) -> SandboxError {
        let action = format!("read the policy {}", self.path.display());
        SandboxError::invalid_args(action, problem.subject, problem.recovery)
    }

    /// The same, for a problem at this byte of the text.
    pub fn refuse_at(&self, offset: usize, problem: Problem) -> SandboxError {
        let before = self.text.bytes().take(offset);
        let line = 1 + before.filter(|&byte| byte == b'\n').count();
        self.refuse(Problem::new(
            format!("line {line}: {}", problem.subject),
            problem.recovery,
        ))
    }
}

pub fn decode(bytes: &[u8]) -> String {
    let wide = |unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = bytes.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16_lossy(&units)
    };
    let text = match bytes {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => wide(u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => wide(u16::from_be_bytes),
        _ => String::from_utf8_lossy(bytes).into(),
    };
    // Some Windows tools end a file with Ctrl-Z.
    let text = text.trim_start_matches('\u{feff}').trim_end_matches('\x1a');
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// Refuses a value that did not survive decoding, or that no argument can hold.
pub(super) fn intact(value: &str) -> Result<&str, Problem> {
    match value.contains(['\u{fffd}', '\0']) {
        true => Err(Problem::new(
            "the value is not valid text",
            "save the file as UTF-8",
        )),
        false => Ok(value),
    }
}
