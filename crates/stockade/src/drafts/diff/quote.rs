//! Writing a command's names and lines so that they cannot act on a terminal.

use std::path::Path;

use stockade_policy::printable;

use crate::base::os::slashed;

fn acts(character: char) -> bool {
    character.is_control()
        || (!character.is_ascii()
            && printable(character.encode_utf8(&mut [0; 4])).starts_with('\\'))
}

/// A name as git writes it: in quotes, with octal escapes, if it has anything unusual.
pub fn name(prefix: &str, path: &Path) -> String {
    let octal =
        |bytes: &[u8]| -> String { bytes.iter().map(|byte| format!("\\{byte:03o}")).collect() };
    let mut text = String::from(prefix);
    for chunk in slashed(path).utf8_chunks() {
        for character in chunk.valid().chars() {
            match character {
                '"' | '\\' => text.extend(['\\', character]),
                _ if acts(character) => {
                    text += &octal(character.encode_utf8(&mut [0; 4]).as_bytes())
                }
                _ => text.push(character),
            }
        }
        text += &octal(chunk.invalid());
    }
    match text.contains('\\') {
        true => format!("\"{text}\""),
        false => text,
    }
}

/// A line without its ending, be that Unix's or Windows'.
fn body(line: &[u8]) -> &[u8] {
    line.strip_suffix(b"\r\n")
        .or(line.strip_suffix(b"\n"))
        .unwrap_or(line)
}

/// Whether a line can be written as it is. Text in an older encoding can, unless it has a byte
/// that an eight-bit terminal would obey.
pub fn is_harmless(line: &[u8]) -> bool {
    body(line).utf8_chunks().all(|chunk| {
        chunk
            .valid()
            .chars()
            .all(|c| matches!(c, '\t' | '\x0c') || !acts(c))
            && chunk.invalid().iter().all(|byte| *byte >= 0xa0)
    })
}

/// A line for reading, with escapes, and without its newline.
pub fn escaped(line: &[u8]) -> String {
    let mut text = String::new();
    for chunk in line.strip_suffix(b"\n").unwrap_or(line).utf8_chunks() {
        let between_tabs: Vec<_> = chunk.valid().split('\t').map(printable).collect();
        text += &between_tabs.join("\t");
        text.extend(chunk.invalid().iter().map(|byte| format!("\\x{byte:02x}")));
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_names_only_where_needed() {
        assert_eq!(name("a/", Path::new("café au lait")), "a/café au lait");
        assert_eq!(
            name("", Path::new("\x1b\"\u{202e}")),
            r#""\033\"\342\200\256""#
        );
    }

    #[test]
    fn tells_lines_that_act_from_those_that_do_not() {
        for line in [&b"\ttext\r\n"[..], b"caf\xe9\n", "é".as_bytes()] {
            assert!(is_harmless(line), "{line:?}");
        }
        for line in [
            &b"a\rb\n"[..],
            b"\x1b[2J",
            b"\x9b2J",
            "\u{9b}".as_bytes(),
            "\u{2066}".as_bytes(),
            b"\x08",
        ] {
            assert!(
                !is_harmless(line) && is_harmless(escaped(line).as_bytes()),
                "{line:?}"
            );
        }
    }
}
