//! Showing other people's text without letting it act.

/// `text` with every character that could drive a terminal or reorder a line written as an escape.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        match character.is_control() || reorders {
            true => shown.extend(character.escape_default()),
            false => shown.push(character),
        }
    }
    shown
}

/// Words joined so that a POSIX shell reads the same words back.
pub fn shell_words(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let plain = |c: char| c.is_alphanumeric() || "-_./:=,+@%".contains(c);
    let quote = |word: &str| match !word.is_empty() && word.chars().all(plain) {
        true => word.to_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    };
    let quoted: Vec<String> = words.into_iter().map(|w| quote(w.as_ref())).collect();
    quoted.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_only_what_could_act() {
        assert_eq!(printable("café 'x'"), "café 'x'");
        assert_eq!(printable("\r\u{9b}\u{202e}"), r"\r\u{9b}\u{202e}");
    }

    #[test]
    fn quotes_only_where_a_shell_needs_it() {
        assert_eq!(
            shell_words(["--read", "/a b", "it's", "", "$x"]),
            r"--read '/a b' 'it'\''s' '' '$x'"
        );
    }
}
