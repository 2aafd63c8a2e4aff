//! Takes secrets out of answers. Each byte becomes an asterisk, so every length stays true.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use bytes::Bytes;
use memchr::memmem::Finder;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');
/// A shorter piece of Base64 turns up by chance.
const SHORTEST_ENCODED: usize = 7;

/// The secrets, in each spelling that is looked for.
pub(in crate::egress) struct Needles {
    finders: Vec<Finder<'static>>,
    longest: usize,
}

impl Needles {
    pub fn new<'a>(values: impl Iterator<Item = &'a str>) -> Needles {
        let all: BTreeSet<String> = values.flat_map(spellings).collect();
        Needles {
            longest: all.iter().map(String::len).max().unwrap_or(1),
            finders: all.iter().map(|it| Finder::new(it).into_owned()).collect(),
        }
    }

    /// The same text masked, if it has a secret.
    pub fn masked(&self, text: &[u8]) -> Option<Vec<u8>> {
        let found = self.places_in(text);
        let mut masked = (!found.is_empty()).then(|| text.to_vec())?;
        found.into_iter().for_each(|at| masked[at].fill(b'*'));
        Some(masked)
    }

    fn places_in(&self, text: &[u8]) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        for finder in &self.finders {
            let mut from = 0;
            while let Some(at) = finder.find(&text[from..]).map(|it| from + it) {
                found.push(at..at + finder.needle().len());
                from = at + 1;
            }
        }
        found
    }
}

fn spellings(value: &str) -> Vec<String> {
    let in_json = value.replace('\\', r"\\").replace('"', "\\\"");
    let in_url = utf8_percent_encode(value, RESERVED).to_string();
    // Base64 takes three bytes at a time, so what comes before the value decides among three forms.
    let encoded = (0..3).map(|before: usize| {
        let whole = STANDARD_NO_PAD.encode(" ".repeat(before) + value);
        let own = (before * 8).div_ceil(6)..(before + value.len()) * 8 / 6;
        whole.get(own).unwrap_or_default().to_owned()
    });
    let plain = [value.into(), in_json.replace('/', r"\/"), in_json, in_url];
    (plain
        .into_iter()
        .chain(encoded.filter(|it| it.len() >= SHORTEST_ENCODED)))
    .collect()
}

/// Masks a stream that comes in pieces.
///
/// What it holds back never depends on how much of a secret that might be. A command that can make
/// a server send its guesses would otherwise learn the secret a byte at a time.
pub(in crate::egress) struct Masker {
    needles: Arc<Needles>,
    /// The last bytes as they came, and as they are to be shown.
    last: Vec<u8>,
    shown: Vec<u8>,
    /// How many of those have yet to be passed on.
    held: usize,
    pub has_masked: bool,
}

impl Masker {
    pub fn new(needles: Arc<Needles>) -> Masker {
        let (last, shown, held, has_masked) = Default::default();
        Masker {
            needles,
            last,
            shown,
            held,
            has_masked,
        }
    }

    /// Returns what can be passed on: all but the end of a line that has not ended.
    pub fn push(&mut self, piece: &[u8]) -> Bytes {
        let mut text = [&self.last, piece].concat();
        let (found, start) = (self.needles.places_in(&text), self.last.len() - self.held);
        let tail = text.len().saturating_sub(self.needles.longest - 1);
        self.last = text[tail..].into();
        text[..self.shown.len()].copy_from_slice(&self.shown);
        self.has_masked |= !found.is_empty();
        found.into_iter().for_each(|at| text[at].fill(b'*'));
        self.shown = text[tail..].into();
        let unended = self
            .last
            .iter()
            .rev()
            .take_while(|it| !it.is_ascii_control());
        self.held = unended.count().min(text.len() - start);
        let end = text.len() - self.held;
        Bytes::from(text).slice(start..end)
    }

    pub fn is_holding(&self) -> bool {
        self.held > 0
    }

    /// Gives up what is held. Should it turn out to start a secret, only the rest is masked.
    pub fn flush(&mut self) -> Bytes {
        let start = self.shown.len() - std::mem::take(&mut self.held);
        Bytes::copy_from_slice(&self.shown[start..])
    }
}
