//! Text that knows how many bytes the command wrote for each part of it.

use std::ops::Range;

#[derive(Debug, Default)]
pub(super) struct Piece {
    pub text: String,
    /// In order: where more or fewer bytes were written than the text has, and how many more.
    surplus: Vec<(usize, i64)>,
}

impl Piece {
    /// Records that `written` bytes became the text from `start` on.
    pub fn account(&mut self, start: usize, written: usize) {
        self.adjust(start, written as i64 - (self.text.len() - start) as i64);
    }

    pub fn append(&mut self, next: &Piece) {
        let start = self.text.len();
        (next.surplus.iter()).for_each(|&(at, more)| self.adjust(start + at, more));
        self.text += &next.text;
    }

    /// Removes a part of the text, and returns how many bytes were written for it.
    pub fn remove(&mut self, range: Range<usize>) -> u64 {
        let position = |offset| self.surplus.partition_point(|&(at, _)| at < offset);
        let (first, end) = (position(range.start), position(range.end));
        let more: i64 = self.surplus.drain(first..end).map(|(_, more)| more).sum();
        (self.surplus[first..].iter_mut()).for_each(|(at, _)| *at -= range.len());
        (self.text.drain(range).as_str().len() as u64).saturating_add_signed(more)
    }

    fn adjust(&mut self, offset: usize, more: i64) {
        match self.surplus.last_mut() {
            _ if more == 0 => {}
            Some((at, earlier)) if *at == offset => *earlier += more,
            _ => self.surplus.push((offset, more)),
        }
    }
}

impl From<String> for Piece {
    fn from(text: String) -> Piece {
        let surplus = Vec::new();
        Piece { text, surplus }
    }
}
