//! Reads lines of JSON without holding more than a limit of any.

use std::io::{self, BufRead, BufReader, Read};

use serde::de::DeserializeOwned;

/// How many times the limit is searched of a line that is too long.
const SEARCHED: u64 = 8;

pub enum Bounded<Envelope> {
    /// The line, less any byte order mark.
    Whole(Vec<u8>),
    /// The few fields that say whom to tell, or their defaults.
    TooLong(Envelope),
}

/// `None` at the end of the input.
pub fn read<Envelope: DeserializeOwned + Default>(
    input: &mut impl BufRead,
    longest: u64,
) -> io::Result<Option<Bounded<Envelope>>> {
    let mut line = Vec::new();
    if input.take(longest + 1).read_until(b'\n', &mut line)? == 0 {
        return Ok(None);
    }
    let is_whole = line.len() as u64 <= longest || line.ends_with(b"\n");
    let mark = "\u{feff}".as_bytes();
    if line.starts_with(mark) {
        line.drain(..mark.len());
    }
    if is_whole {
        return Ok(Some(Bounded::Whole(line)));
    }
    let mut rest = RestOfLine {
        input,
        ended: false,
    };
    let whole = BufReader::new(line.chain(rest.by_ref().take(SEARCHED * longest)));
    let envelope = serde_json::from_reader(whole).unwrap_or_default();
    io::copy(&mut rest, &mut io::sink())?;
    Ok(Some(Bounded::TooLong(envelope)))
}

/// Reads up to the end of the line, and no further.
struct RestOfLine<'a, R> {
    input: &'a mut R,
    ended: bool,
}

impl<R: BufRead> Read for RestOfLine<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ended {
            return Ok(0);
        }
        let mut part = Vec::new();
        let count = (self.input.take(buffer.len() as u64)).read_until(b'\n', &mut part)?;
        self.ended = part.ends_with(b"\n");
        buffer[..count].copy_from_slice(&part);
        Ok(count)
    }
}
