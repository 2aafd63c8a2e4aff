use std::collections::VecDeque;

/// The longest run of continuation bytes in one UTF-8 character.
const MAX_CONTINUATION: usize = 3;

/// What was kept of an output stream.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Captured {
    /// The head of the stream, followed directly by its tail.
    pub bytes: Vec<u8>,
    /// How many bytes were dropped between the two.
    pub dropped: u64,
}

impl Captured {
    /// The bytes as text, with U+FFFD for invalid UTF-8.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into_owned()
    }
}

impl From<Vec<u8>> for Captured {
    fn from(bytes: Vec<u8>) -> Self {
        Captured { bytes, dropped: 0 }
    }
}

/// Keeps the head and tail of a stream of any length in bounded memory.
#[derive(Clone, Debug)]
pub struct Capture {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    limit: usize,
    total: u64,
}

impl Capture {
    /// A capture that keeps at most `limit` bytes.
    pub fn new(limit: usize) -> Self {
        Capture {
            head: Vec::new(),
            tail: VecDeque::new(),
            limit,
            total: 0,
        }
    }

    /// Adds the next bytes of the stream.
    pub fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        let head_limit = self.limit / 2;
        let tail_limit = self.limit - head_limit;
        let (head, rest) = bytes.split_at(bytes.len().min(head_limit - self.head.len()));
        self.head.extend_from_slice(head);
        let rest = &rest[rest.len().saturating_sub(tail_limit)..];
        let excess = (self.tail.len() + rest.len()).saturating_sub(tail_limit);
        self.tail.drain(..excess);
        self.tail.extend(rest);
    }

    /// Joins head and tail, leaving out any character that the cut split.
    pub fn finish(mut self) -> Captured {
        if self.total > self.limit as u64 {
            self.head.truncate(whole_characters(&self.head));
            let start = self.tail.iter().take(MAX_CONTINUATION);
            let orphans = start.take_while(|byte| is_continuation(**byte)).count();
            self.tail.drain(..orphans);
        }
        self.head.extend_from_slice(self.tail.make_contiguous());
        Captured {
            dropped: self.total - self.head.len() as u64,
            bytes: self.head,
        }
    }
}

fn is_continuation(byte: u8) -> bool {
    byte & 0xc0 == 0x80
}

/// The length of `bytes` without a final character that is incomplete.
fn whole_characters(bytes: &[u8]) -> usize {
    let last_start = (bytes.len().saturating_sub(MAX_CONTINUATION)..bytes.len())
        .rfind(|&at| !is_continuation(bytes[at]));
    let incomplete =
        |at: &usize| str::from_utf8(&bytes[*at..]).is_err_and(|error| error.error_len().is_none());
    last_start.filter(incomplete).unwrap_or(bytes.len())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn capture(stream: &[u8], limit: usize, chunk: usize) -> Captured {
        let mut capture = Capture::new(limit);
        stream.chunks(chunk).for_each(|piece| capture.push(piece));
        capture.finish()
    }

    #[test]
    fn keeps_head_and_tail() {
        let kept = capture(b"0123456789", 4, 3);
        assert_eq!((kept.text().as_str(), kept.dropped), ("0189", 6));
    }

    #[test]
    fn keeps_invalid_bytes_and_replaces_them_in_text() {
        let kept = capture(b"a\xffb", 8, 1);
        assert_eq!(kept.bytes, b"a\xffb");
        assert_eq!(kept.text(), "a\u{fffd}b");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn cuts_between_characters(text in "[aé€😀]{0,60}", limit in 0..80usize, chunk in 1..50usize) {
            let kept = capture(text.as_bytes(), limit, chunk);
            prop_assert!(str::from_utf8(&kept.bytes).is_ok());
            prop_assert!(kept.bytes.len() <= limit);
            prop_assert!(kept.bytes.len() + 2 * MAX_CONTINUATION >= limit.min(text.len()));
            prop_assert_eq!(kept.bytes.len() as u64 + kept.dropped, text.len() as u64);
            prop_assert_eq!(kept.dropped == 0, text.len() <= limit);
        }
    }
}
