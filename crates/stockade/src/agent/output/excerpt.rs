//! The head and tail of a text of any length.

use std::io;

use super::{Piece, last};

/// Unlike a `Capture`, it knows where its gap is, and can be cut down further.
#[derive(Debug, Default)]
pub(in crate::agent) struct Excerpt {
    kept: Piece,
    /// Where in the text the dropped bytes were.
    gap: usize,
    /// In bytes as they were written.
    dropped: u64,
    limit: usize,
}

impl Excerpt {
    pub fn new(limit: usize) -> Excerpt {
        Excerpt {
            limit,
            ..Excerpt::default()
        }
    }

    pub fn push(&mut self, text: &str) {
        self.append(&String::from(text).into());
    }

    pub(super) fn append(&mut self, piece: &Piece) {
        self.kept.append(piece);
        // Cutting only now and then keeps many small writes cheap.
        if self.kept.text.len() / 2 > self.limit {
            self.shrink(self.limit);
        }
    }

    /// Leaves an empty excerpt behind.
    pub fn take(&mut self) -> Excerpt {
        self.shrink(self.limit);
        std::mem::replace(self, Excerpt::new(self.limit))
    }

    pub fn shrink(&mut self, limit: usize) {
        if self.kept.text.len() <= limit {
            return;
        }
        // The new gap has to take in the old one.
        let (head, tail) = match self.dropped {
            0 => (&self.kept.text[..], &self.kept.text[..]),
            _ => self.kept.text.split_at(self.gap),
        };
        let start = head.floor_char_boundary(limit / 2);
        let end = self.kept.text.len() - last(tail, limit - start).len();
        self.dropped += self.kept.remove(start..end);
        self.gap = start;
    }

    pub fn len(&self) -> usize {
        self.kept.text.len()
    }

    /// The head, followed directly by the tail.
    pub fn text(&self) -> &str {
        &self.kept.text
    }

    pub fn dropped(&self) -> u64 {
        self.dropped
    }

    /// The text, with a line that stands for what was dropped.
    pub fn marked(&self) -> String {
        let (head, tail) = self.kept.text.split_at(self.gap);
        match self.dropped {
            0 => self.kept.text.clone(),
            bytes => format!("{head}\n[{bytes} bytes left out]\n{tail}"),
        }
    }
}

/// For writers that never split a character.
impl io::Write for Excerpt {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.push(&String::from_utf8_lossy(bytes));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

        #[test]
        fn keeps_a_true_head_and_tail(
            pieces in prop::collection::vec("[a-zé€😀]{0,20}", 0..12),
            limit in 0..60usize,
            room in 0..60usize,
        ) {
            let mut excerpt = Excerpt::new(limit);
            pieces.iter().for_each(|piece| excerpt.push(piece));
            let (mut kept, whole, limit) = (excerpt.take(), pieces.concat(), limit.min(room));
            kept.shrink(room);
            let (head, tail) = kept.text().split_at(kept.gap);
            prop_assert!(whole.starts_with(head) && whole.ends_with(tail));
            prop_assert_eq!(kept.len() as u64 + kept.dropped, whole.len() as u64);
            prop_assert!(kept.len() <= limit && kept.len() + 8 >= limit.min(whole.len()));
            prop_assert_eq!(kept.dropped == 0, whole.len() <= limit);
        }
    }
}
