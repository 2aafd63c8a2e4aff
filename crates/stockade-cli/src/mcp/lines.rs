//! Reads one message a line, and finds the error for a line that is none.
//!
//! rmcp's own reader passes over a line that it cannot parse, and over a long one whose id comes
//! last, which leaves the sender waiting.

use std::io::{self, BufRead};

use rmcp::ErrorData;
use rmcp::model::{ClientJsonRpcMessage, RequestId};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::lines::{self, Bounded};

const LONGEST_MIB: u64 = 8;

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
    let envelope: Envelope = match lines::read(input, LONGEST_MIB << 20)? {
        None => return Ok(None),
        Some(Bounded::Whole(line)) => return Ok(Some(parse(&line))),
        Some(Bounded::TooLong(envelope)) => envelope,
    };
    let message = format!("a message may be {LONGEST_MIB} MiB at most; send it in parts");
    let error = ErrorData::invalid_request(message, None);
    Ok(Some(Line::Faulty(error, envelope.id)))
}

fn parse(line: &[u8]) -> Line {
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
