//! The format of git's configuration files, read as git reads it. Nothing here does I/O.

use std::borrow::Cow;

/// One assignment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Setting {
    /// In lower case. It is empty before the first header.
    pub section: String,
    pub subsection: Option<Vec<u8>>,
    /// In lower case.
    pub key: String,
    /// `None` for a key that stands alone, which means true.
    pub value: Option<Vec<u8>>,
}

impl Setting {
    /// Whether it is `section.key`, with no subsection. Both are given in lower case.
    pub fn is(&self, section: &str, key: &str) -> bool {
        self.section == section && self.subsection.is_none() && self.key == key
    }

    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(self.value.as_deref().unwrap_or_default())
    }
}

/// The settings in order, or `None` if git would reject the file or it holds a NUL.
pub(crate) fn parse(text: &[u8]) -> Option<Vec<Setting>> {
    if text.contains(&0) {
        return None;
    }
    let mut reader = Reader(text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text));
    let (mut header, mut settings) = (Vec::new(), Vec::new());
    while !reader.0.is_empty() {
        match reader.next() {
            b'#' | b';' => reader.skip_line(),
            b'[' => header = reader.header()?,
            byte if is_space(byte) => {}
            byte if byte.is_ascii_alphabetic() => {
                let (key, value) = reader.assignment(byte)?;
                let mut parts = header.splitn(2, |&byte| byte == b'.');
                settings.push(Setting {
                    section: String::from_utf8_lossy(parts.next()?).into(),
                    subsection: parts.next().map(Into::into),
                    key,
                    value,
                });
            }
            _ => return None,
        }
    }
    Some(settings)
}

fn is_space(byte: u8) -> bool {
    b" \t\r\n".contains(&byte)
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'-'
}

/// What is left to read.
struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    /// CRLF is a newline, and so is the end.
    fn next(&mut self) -> u8 {
        let (byte, rest) = match self.0 {
            [b'\r', b'\n', rest @ ..] | rest @ [] => (b'\n', rest),
            [byte, rest @ ..] => (*byte, rest),
        };
        self.0 = rest;
        byte
    }

    fn next_in_line(&mut self) -> Option<u8> {
        Some(self.next()).filter(|&byte| byte != b'\n')
    }

    fn skip_line(&mut self) {
        while self.next_in_line().is_some() {}
    }

    /// What follows `[`, as `section` or `section.subsection`.
    fn header(&mut self) -> Option<Vec<u8>> {
        let mut name = Vec::new();
        let mut byte = self.next_in_line()?;
        while is_in_name(byte) || byte == b'.' {
            name.push(byte.to_ascii_lowercase());
            byte = self.next_in_line()?;
        }
        if !is_space(byte) {
            return (byte == b']' && !name.is_empty()).then_some(name);
        }
        while is_space(byte) {
            byte = self.next_in_line()?;
        }
        (byte == b'"').then(|| name.push(b'.'))?;
        loop {
            match self.next_in_line()? {
                b'"' => return (self.next() == b']').then_some(name),
                b'\\' => name.push(self.next_in_line()?),
                other => name.push(other),
            }
        }
    }

    fn assignment(&mut self, mut byte: u8) -> Option<(String, Option<Vec<u8>>)> {
        let mut key = String::new();
        while is_in_name(byte) {
            key.push(byte.to_ascii_lowercase().into());
            byte = self.next();
        }
        while byte == b' ' || byte == b'\t' {
            byte = self.next();
        }
        match byte {
            b'\n' => Some((key, None)),
            b'=' => Some((key, Some(self.value()?))),
            _ => None,
        }
    }

    fn value(&mut self) -> Option<Vec<u8>> {
        let (mut value, mut quoted) = (Vec::new(), false);
        // The length without the bare spaces at its end.
        let mut kept = 0;
        while let Some(byte) = self.next_in_line() {
            match byte {
                _ if is_space(byte) && !quoted => {
                    value.extend((!value.is_empty()).then_some(byte));
                    continue;
                }
                b'#' | b';' if !quoted => {
                    self.skip_line();
                    break;
                }
                b'"' => quoted = !quoted,
                b'\\' => match self.next() {
                    b'\n' => {}
                    b't' => value.push(b'\t'),
                    b'b' => value.push(8),
                    b'n' => value.push(b'\n'),
                    escaped @ (b'\\' | b'"') => value.push(escaped),
                    _ => return None,
                },
                other => value.push(other),
            }
            kept = value.len();
        }
        value.truncate(kept);
        (!quoted).then_some(value)
    }
}
