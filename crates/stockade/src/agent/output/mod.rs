//! A command's output as a model reads it: plain text, bounded, and each part only once.

mod excerpt;
mod piece;
mod plain;

pub(super) use excerpt::Excerpt;
use piece::Piece;
use plain::Plain;

/// How much of a stream's end is kept for telling why a command failed.
const ENDING: usize = 2048;

pub(super) struct Stream {
    plain: Plain,
    unread: Excerpt,
    ending: String,
}

impl Stream {
    pub fn new(limit: usize, on_terminal: bool) -> Stream {
        Stream {
            plain: Plain::new(on_terminal),
            unread: Excerpt::new(limit),
            ending: String::new(),
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let text = self.plain.convert(bytes);
        self.keep(&text);
    }

    /// Gives up on a last character that never came whole.
    pub fn end(&mut self) {
        let text = self.plain.finish();
        self.keep(&text);
    }

    /// The last of the text, whether or not it has been read.
    pub fn ending(&self) -> &str {
        &self.ending
    }

    fn keep(&mut self, piece: &Piece) {
        self.unread.append(piece);
        self.ending += last(&piece.text, ENDING);
        let excess = self.ending.len() - last(&self.ending, ENDING).len();
        self.ending.drain(..excess);
    }
}

/// Takes what is unread, in at most `room` bytes. One stream may use what the other leaves.
pub(super) fn take_unread(streams: &mut [Stream; 2], room: usize) -> [Excerpt; 2] {
    let [mut stdout, mut stderr] = streams.each_mut().map(|stream| stream.unread.take());
    stdout.shrink(room - stderr.len().min(room / 2));
    stderr.shrink(room - stdout.len());
    [stdout, stderr]
}

/// The whole characters among the last `bytes` of `text`.
fn last(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lengths(stdout: usize, stderr: usize) -> [usize; 2] {
        let mut streams = [stdout, stderr].map(|length| {
            let mut stream = Stream::new(100, false);
            stream.push(&vec![b'x'; length]);
            stream
        });
        take_unread(&mut streams, 100).map(|excerpt| excerpt.len())
    }

    #[test]
    fn a_flood_on_one_stream_leaves_room_for_the_other() {
        assert_eq!(lengths(5000, 0), [100, 0]);
        assert_eq!(lengths(5000, 10), [90, 10]);
        assert_eq!(lengths(10, 5000), [10, 90]);
        assert_eq!(lengths(5000, 5000), [50, 50]);
    }
}
