//! The head and tail of a text of any length.

use std::io;

use super::last;

/// Unlike a `Capture`, it knows where its gap is, and can be cut down further.
#[derive(Debug, Default)]
pub(in crate::exec) struct Excerpt {
    text: String,
    /// Where in `text` the dropped bytes were.
    gap: usize,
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
        self.text += text;
        // Cutting only now and then keeps many small writes cheap.
        if self.text.len() / 2 > self.limit {
            self.shrink(self.limit);
        }
    }

    /// Leaves an empty excerpt behind.
    pub fn take(&mut self) -> Excerpt {
        self.shrink(self.limit);
        std::mem::replace(self, Excerpt::new(self.limit))
    }

    pub fn shrink(&mut self, limit: usize) {
        if self.text.len() <= limit {
            return;
        }
        // The new gap has to take in the old one.
        let (head, tail) = match self.dropped {
            0 => (&self.text[..], &self.text[..]),
            _ => self.text.split_at(self.gap),
        };
        let start = head.floor_char_boundary(limit / 2);
        let end = self.text.len() - last(tail, limit - start).len();
        self.text.drain(start..end);
        self.dropped += (end - start) as u64;
        self.gap = start;
    }

    pub fn len(&self) -> usize {
        self.text.len()
    }

    /// The head, followed directly by the tail.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn dropped(&self) -> u64 {
        self.dropped
    }

    /// The text, with a line that stands for what was dropped.
    pub fn marked(&self) -> String {
        let (head, tail) = self.text.split_at(self.gap);
        match self.dropped {
            0 => self.text.clone(),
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
            let (head, tail) = kept.text.split_at(kept.gap);
            prop_assert!(whole.starts_with(head) && whole.ends_with(tail));
            prop_assert_eq!(kept.len() as u64 + kept.dropped, whole.len() as u64);
            prop_assert!(kept.len() <= limit && kept.len() + 8 >= limit.min(whole.len()));
            prop_assert_eq!(kept.dropped == 0, whole.len() <= limit);
        }
    }
}
