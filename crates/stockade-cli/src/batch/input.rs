//! The lines of a batch, read one at a time.

use std::fs::File;
use std::io::{self, BufReader, IsTerminal, Read};
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;
use stockade::{BatchAnswer, SandboxError};

use crate::lines::{self, Bounded};
use crate::report;

const LONGEST_MIB: u64 = 16;

pub struct Input {
    source: BufReader<Box<dyn Read + Send>>,
    name: String,
    /// In bytes, if it is a regular file.
    pub length: Option<u64>,
    lines_read: u64,
    /// A terminal gives more after its end, and would have to be ended once for each worker.
    has_ended: bool,
}

pub struct Line {
    /// From 1, with blank lines counted.
    pub number: u64,
    /// About how many bytes of the input it took.
    pub length: u64,
    /// Its text, or the answer to one that is too long.
    pub text: Result<Vec<u8>, Box<BatchAnswer>>,
}

#[derive(Default, Deserialize)]
struct Envelope {
    id: Value,
}

impl Input {
    pub fn open(path: Option<&Path>) -> Result<Input, SandboxError> {
        let (source, name, length): (Box<dyn Read + Send>, _, _) = match path {
            Some(path) if path != Path::new("-") => {
                let name = path.display().to_string();
                let file = File::open(path).map_err(|error| unreadable(&name, &error))?;
                let found = file.metadata().ok().filter(|found| found.is_file());
                (Box::new(file), name, found.map(|found| found.len()))
            }
            _ => {
                if io::stdin().is_terminal() {
                    report::say("reading lines of JSON from the terminal; Ctrl-D ends them");
                }
                (Box::new(io::stdin()), "standard input".into(), None)
            }
        };
        Ok(Input {
            source: BufReader::new(source),
            name,
            length,
            lines_read: 0,
            has_ended: false,
        })
    }

    /// The next line that is not blank.
    pub fn next(&mut self) -> Result<Option<Line>, SandboxError> {
        while !self.has_ended {
            self.has_ended = true;
            let read = lines::read::<Envelope>(&mut self.source, LONGEST_MIB << 20);
            let Some(line) = read.map_err(|error| unreadable(&self.name, &error))? else {
                break;
            };
            self.lines_read += 1;
            let (length, text) = match line {
                Bounded::Whole(text) if self.lines_read == 1 && is_utf16(&text) => {
                    let (action, subject) = (format!("read {}", self.name), "it is UTF-16");
                    return Err(SandboxError::invalid_args(
                        action,
                        subject,
                        "save it as UTF-8",
                    ));
                }
                Bounded::Whole(text) => (text.len() as u64, Ok(text)),
                Bounded::TooLong(Envelope { id }) => (LONGEST_MIB << 20, Err(too_long(&id))),
            };
            self.has_ended = false;
            if !text.as_ref().is_ok_and(|text| text.trim_ascii().is_empty()) {
                let number = self.lines_read;
                return Ok(Some(Line {
                    number,
                    length,
                    text,
                }));
            }
        }
        Ok(None)
    }
}

/// As Windows PowerShell's `>` writes it.
fn is_utf16(first_line: &[u8]) -> bool {
    matches!(
        first_line,
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [b'{', 0, ..] | [0, b'{', ..]
    )
}

fn too_long(id: &Value) -> Box<BatchAnswer> {
    let error = SandboxError::invalid_args(
        "read the line",
        format!("it is longer than {LONGEST_MIB} MiB"),
        "put large files in a directory, and name that as its `workspace`",
    );
    BatchAnswer::refusal(id, error).into()
}

fn unreadable(name: &str, error: &io::Error) -> SandboxError {
    let recovery = "name a file of JSON Lines that you can read, or pipe them in";
    SandboxError::invalid_args(format!("read {name}"), error.to_string(), recovery)
}
