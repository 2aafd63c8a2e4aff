//! Reads one message a line, and finds the error for a line that is none.
//!
//! rmcp's own reader passes over a line that it cannot parse, and over a long one whose id comes
//! last, which leaves the sender waiting.

use std::io::{self, BufRead, BufReader, Read};

use rmcp::ErrorData;
use rmcp::model::{ClientJsonRpcMessage, RequestId};
use serde::Deserialize;
use serde::de::IgnoredAny;

const LONGEST_MIB: u64 = 8;
const LONGEST: u64 = LONGEST_MIB << 20;

/// How much more of a line that is too long is searched for its id.
const LONGEST_SEARCHED: u64 = 8 * LONGEST;

pub enum Line {
    Message(Box<ClientJsonRpcMessage>),
    Faulty(ErrorData, Option<RequestId>),
    /// A blank line, or a faulty notification or response, which are never answered.
    Ignored,
}

/// What can be told of a message without holding its contents.
#[derive(Default, Deserialize)]
struct Envelope {
    id: Option<RequestId>,
    method: Option<IgnoredAny>,
    result: Option<IgnoredAny>,
    error: Option<IgnoredAny>,
}

/// `None` at the end of the input.
pub fn read(input: &mut impl BufRead) -> io::Result<Option<Line>> {
    let mut line = Vec::new();
    if input.take(LONGEST + 1).read_until(b'\n', &mut line)? == 0 {
        return Ok(None);
    }
    if line.len() as u64 <= LONGEST || line.ends_with(b"\n") {
        return Ok(Some(parse(&line)));
    }
    let mut rest = RestOfLine {
        input,
        ended: false,
    };
    let whole = BufReader::new(line.chain(rest.by_ref().take(LONGEST_SEARCHED)));
    let envelope: Envelope = serde_json::from_reader(whole).unwrap_or_default();
    io::copy(&mut rest, &mut io::sink())?;
    let message = format!("a message may be {LONGEST_MIB} MiB at most; send it in parts");
    let error = ErrorData::invalid_request(message, None);
    Ok(Some(Line::Faulty(error, envelope.id)))
}

fn parse(line: &[u8]) -> Line {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    if line.trim_ascii().is_empty() {
        return Line::Ignored;
    }
    let cause = match serde_json::from_slice(line) {
        Ok(message) => return Line::Message(message),
        Err(cause) => cause,
    };
    let is_object = line.trim_ascii_start().starts_with(b"{");
    let envelope = serde_json::from_slice::<Envelope>(line).ok();
    let Envelope {
        id,
        method,
        result,
        error,
    } = envelope.filter(|_| is_object).unwrap_or_default();
    if result.or(error).is_some() || (method.is_some() && id.is_none()) {
        return Line::Ignored;
    }
    let error = match cause.is_data() {
        true => ErrorData::invalid_request("send one JSON-RPC 2.0 request a line", None),
        false => ErrorData::parse_error(format!("the line is not JSON: {cause}"), None),
    };
    Line::Faulty(error, id)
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
