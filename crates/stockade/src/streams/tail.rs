//! The end of a stream, where a failed command says why.

/// Enough for a traceback, and little enough to cost a large output nothing.
const KEPT: usize = 16 << 10;

#[derive(Debug, Default)]
pub(crate) struct Tail {
    bytes: Vec<u8>,
    is_cut: bool,
}

impl Tail {
    pub fn push(&mut self, bytes: &[u8]) {
        if bytes.len() >= KEPT {
            self.is_cut |= bytes.len() > KEPT || !self.bytes.is_empty();
            self.bytes.clear();
        } else if self.bytes.len() >= 2 * KEPT {
            self.is_cut = true;
            self.bytes.drain(..self.bytes.len() - KEPT);
        }
        self.bytes
            .extend_from_slice(&bytes[bytes.len().saturating_sub(KEPT)..]);
    }

    /// The whole lines, without colours. A cut line could name a path that was never meant.
    pub fn text(&self) -> String {
        let text = String::from_utf8_lossy(&self.bytes);
        let whole = match self.is_cut {
            true => text.split_once('\n').unwrap_or_default().1,
            false => &text,
        };
        let mut parts = whole.split("\x1b[");
        let mut plain = String::from(parts.next().unwrap_or_default());
        for part in parts {
            plain += part
                .split_once(|c| matches!(c, '@'..='~'))
                .unwrap_or_default()
                .1;
        }
        plain.replace("\r\n", "\n").replace('\r', "\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_the_last_whole_lines_in_bounded_memory() {
        for size in [7, 5000, 1 << 16] {
            let mut tail = Tail::default();
            let text = "a line\n".repeat(50_000) + "\x1b[1;31mthe\x1b[0m end\r\n";
            text.as_bytes()
                .chunks(size)
                .for_each(|chunk| tail.push(chunk));
            assert!(tail.bytes.len() <= 3 * KEPT);
            assert!(tail.text().starts_with("a line\n") && tail.text().ends_with("\nthe end\n"));
        }
    }
}
