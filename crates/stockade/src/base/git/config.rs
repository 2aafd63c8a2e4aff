//! The format of git's configuration files, read as git reads it. Nothing here does I/O.

use std::borrow::Cow;

/// One assignment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setting {
    /// In lower case. It is empty before the first header.
    pub section: String,
    pub subsection: Option<Vec<u8>>,
    /// In lower case.
    pub key: String,
    /// `None` for a key that stands alone, which means true.
    pub value: Option<Vec<u8>>,
}

impl Setting {
    /// From a name as `git config` takes it: `section.key` or `section.subsection.key`.
    pub fn named(name: &[u8], value: Option<&[u8]>) -> Option<Setting> {
        let mut from_end = name.rsplitn(2, |&byte| byte == b'.');
        let key = from_end.next()?;
        let mut header = from_end.next()?.splitn(2, |&byte| byte == b'.');
        let plain = |name: &[u8]| {
            let is_valid = !name.is_empty() && name.iter().all(|&byte| is_in_name(byte));
            is_valid.then(|| String::from_utf8_lossy(name).to_ascii_lowercase())
        };
        Some(Setting {
            section: plain(header.next()?)?,
            subsection: header.next().map(Into::into),
            key: plain(key)?,
            value: value.map(Into::into),
        })
    }

    /// The reverse.
    pub fn name(&self) -> Vec<u8> {
        let mut parts = vec![self.section.as_bytes()];
        parts.extend(self.subsection.as_deref());
        parts.push(self.key.as_bytes());
        parts.join(&b'.')
    }

    /// The name with `*` for its subsection.
    pub fn pattern(&self) -> String {
        let between = self.subsection.as_ref().map_or(".", |_| ".*.");
        [&self.section, between, &self.key].concat()
    }

    /// Whether it is `section.key`, with no subsection. Both are given in lower case.
    pub fn is(&self, section: &str, key: &str) -> bool {
        self.section == section && self.subsection.is_none() && self.key == key
    }

    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(self.value.as_deref().unwrap_or_default())
    }

    pub fn is_true(&self) -> bool {
        self.value.is_none() || is_true(&self.text())
    }
}

pub fn is_true(value: &str) -> bool {
    let is_word = ["true", "yes", "on"].map(|word| value.eq_ignore_ascii_case(word));
    is_word.contains(&true) || value.parse().is_ok_and(|number: i64| number != 0)
}

/// A file that `parse` reads as these settings.
pub fn render(settings: &[Setting]) -> Vec<u8> {
    let (mut text, mut header) = (Vec::new(), ("", &None));
    for setting in settings {
        if header != (&*setting.section, &setting.subsection) {
            header = (&setting.section, &setting.subsection);
            text.extend(format!("[{}", setting.section).bytes());
            if let Some(subsection) = &setting.subsection {
                text.push(b' ');
                text.extend(quoted(subsection));
            }
            text.extend(b"]\n");
        }
        text.extend(format!("\t{}", setting.key).bytes());
        if let Some(value) = &setting.value {
            text.extend(b" = ");
            text.extend(quoted(value));
        }
        text.push(b'\n');
    }
    text
}

fn quoted(value: &[u8]) -> Vec<u8> {
    [b"\"", &escaped(value)[..], b"\""].concat()
}

fn escaped(value: &[u8]) -> Vec<u8> {
    let escape = |byte: &u8| match byte {
        b'"' | b'\\' => vec![b'\\', *byte],
        b'\n' => b"\\n".to_vec(),
        _ => vec![*byte],
    };
    value.iter().flat_map(escape).collect()
}

/// As git writes a value: in quotes only if it must be.
pub fn render_value(value: &[u8]) -> Vec<u8> {
    match value.ends_with(b" ") || value.iter().any(|byte| b"#;\t".contains(byte)) {
        true => quoted(value),
        false => escaped(value),
    }
}

/// What follows the `=` of an assignment, without its quotes, escapes and comment.
pub fn parse_value(text: &[u8]) -> Option<Vec<u8>> {
    Reader(text).value()
}

/// The settings in order, or `None` if git would reject the file or it holds a NUL.
pub fn parse(text: &[u8]) -> Option<Vec<Setting>> {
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

#[cfg(all(test, unix))]
mod tests {
    use std::process::Command;

    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    /// What `git config --list -z` prints.
    fn listing(settings: &[Setting]) -> Vec<u8> {
        let line = |setting: &Setting| {
            let value = setting.value.iter().flat_map(|value| [b"\n", &value[..]]);
            [setting.name(), value.collect::<Vec<_>>().concat(), vec![0]].concat()
        };
        settings.iter().flat_map(line).collect()
    }

    fn as_git_reads(text: &[u8]) -> Option<Vec<u8>> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        let mut git = Command::new("git");
        let git = git.args(["config", "--list", "-z", "--no-includes", "--file"]);
        let output = git.arg(file.path()).current_dir("/").output().unwrap();
        output.status.success().then_some(output.stdout)
    }

    // An older git turns a bare tab or CR inside a value into a space, so there are none.
    const TEXT: &str = r#"\u{feff}?\[a\](\[(B|b\.C|c +"(\\.|[.Xé ]){0,3}"|d x)\]|[#;]x"|\r?\n|\n\t?[kK]-?1?( ?= ?(v|é| |"( |#|v|\\\n)*"|\\[nt"\\]|\\\r?\n|;){0,5}["\\]{0,1}v?)?\n){0,4}"#;

    proptest! {
        #![proptest_config(Config {
            rng_seed: RngSeed::Fixed(3), failure_persistence: None, cases: 200, ..Config::default()
        })]

        #[test]
        fn reads_and_writes_what_git_does(text in TEXT) {
            let settings = parse(text.as_bytes());
            prop_assert_eq!(settings.as_deref().map(listing), as_git_reads(text.as_bytes()));
            prop_assert_eq!(settings.as_deref().and_then(|it| parse(&render(it))), settings);
        }
    }
}
