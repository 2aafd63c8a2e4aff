//! Turns bytes into text without terminal escapes, however the bytes are split.

use super::Piece;

const ESCAPE: char = '\x1b';
const BELL: char = '\x07';

#[derive(Clone, Copy, PartialEq)]
enum State {
    Text,
    /// After a carriage return on a terminal.
    Returned,
    Escape,
    /// In a control sequence, such as a colour.
    Sequence,
    /// In a control string, such as a title or a link's address.
    ControlString,
}

pub(super) struct Plain {
    state: State,
    on_terminal: bool,
    /// The start of a character whose end has yet to come.
    partial: Vec<u8>,
}

impl Plain {
    pub fn new(on_terminal: bool) -> Plain {
        Plain {
            state: State::Text,
            on_terminal,
            partial: Vec::new(),
        }
    }

    pub fn convert(&mut self, bytes: &[u8]) -> Piece {
        let bytes = [&std::mem::take(&mut self.partial), bytes].concat();
        let mut text = Piece::from(String::with_capacity(bytes.len()));
        let mut chunks = bytes.utf8_chunks().peekable();
        while let Some(chunk) = chunks.next() {
            self.filter(chunk.valid(), &mut text);
            match str::from_utf8(chunk.invalid()).map_err(|error| error.error_len()) {
                Ok(_) => {}
                Err(None) if chunks.peek().is_none() => self.partial = chunk.invalid().into(),
                Err(_) => self.replace(chunk.invalid().len(), &mut text),
            }
        }
        text
    }

    pub fn finish(&mut self) -> Piece {
        let (mut piece, written) = (Piece::default(), std::mem::take(&mut self.partial).len());
        if written > 0 {
            self.replace(written, &mut piece);
        }
        piece
    }

    fn replace(&mut self, written: usize, piece: &mut Piece) {
        self.take_in(char::REPLACEMENT_CHARACTER, written, piece);
    }

    fn take_in(&mut self, next: char, written: usize, piece: &mut Piece) {
        let start = piece.text.len();
        self.step(next, &mut piece.text);
        piece.account(start, written);
    }

    fn filter(&mut self, input: &str, piece: &mut Piece) {
        // Every C1 control starts with 0xc2.
        let is_plain =
            |byte: u8| matches!(byte, b'\t' | b'\n' | b' '..=b'~' | 0x80..=0xc1 | 0xc3..);
        match self.state == State::Text && input.bytes().all(is_plain) {
            true => piece.text += input,
            false => input
                .chars()
                .for_each(|next| self.take_in(next, next.len_utf8(), piece)),
        }
    }

    fn step(&mut self, next: char, text: &mut String) {
        self.state = match (self.state, next) {
            (_, ESCAPE) => State::Escape,
            (State::Escape, '[') | (State::Sequence, ' '..='?') => State::Sequence,
            (State::Escape, ']' | 'P' | 'X' | '^' | '_') => State::ControlString,
            (State::Escape, ' '..='/') => State::Escape,
            (State::Escape | State::Sequence, '0'..='~') => State::Text,
            (State::ControlString, BELL | '\u{9c}') => State::Text,
            // A string that is never closed costs one line, not the rest of the output.
            (State::ControlString, _) if next != '\n' => State::ControlString,
            // A terminal ends lines with CR LF, and redraws one after a lone CR.
            (State::Returned, '\r') => State::Returned,
            (State::Returned, '\n') => State::Text,
            (_, '\r') if self.on_terminal => {
                text.push('\n');
                State::Returned
            }
            (_, BELL | '\x08' | '\x0e' | '\x0f' | '\u{80}'..='\u{9f}') => State::Text,
            _ => {
                text.push(next);
                State::Text
            }
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(on_terminal: bool, input: &[u8], expected: &str) {
        for size in 1..=input.len() {
            let mut plain = Plain::new(on_terminal);
            let mut all = Piece::default();
            input
                .chunks(size)
                .for_each(|part| all.append(&plain.convert(part)));
            all.append(&plain.finish());
            assert_eq!(all.text, expected, "in pieces of {size}");
            all.append(&String::from(".").into());
            assert_eq!(all.remove(0..all.text.len()), input.len() as u64 + 1);
        }
    }

    #[test]
    fn removes_escapes() {
        check(
            false,
            b"\x1b[1;31mred\x1b[0m \x1b[?25l\x1b(B\x1b7!",
            "red !",
        );
        check(false, b"\x1b]0;title\x07a\x1b]8;;url\x1b\\b\x07", "ab");
        check(false, b"\x1b]never closed\nnext", "\nnext");
        check(false, "a\u{9b}b\x1b\nc".as_bytes(), "ab\nc");
    }

    #[test]
    fn keeps_text() {
        check(false, "é£😀\ta\r\nb\0".as_bytes(), "é£😀\ta\r\nb\0");
        check(
            false,
            b"a\xffb\xe2\x82c\xf0\x9f",
            "a\u{fffd}b\u{fffd}c\u{fffd}",
        );
    }

    #[test]
    fn gives_a_terminal_plain_line_ends() {
        check(true, b"a\r\n\r\n1%\r2%\r\r\n$ ", "a\n\n1%\n2%\n$ ");
    }
}
