//! What the formats share: comments, quotes, and the verdict on one value.

/// Takes a key, as the names that lead to it, and a value. Returns the value to keep, if any.
pub(super) type Judge<'a> = &'a mut dyn FnMut(&[&str], &str) -> Option<String>;

/// The line up to a comment, which starts a word outside quotes.
pub(super) fn without_comment<'a>(line: &'a str, marks: &[char]) -> &'a str {
    let (mut quote, mut previous) = (None, ' ');
    for (at, character) in line.char_indices() {
        let starts_word = previous.is_whitespace();
        match quote {
            None if starts_word && marks.contains(&character) => return line[..at].trim_end(),
            None if !previous.is_alphanumeric() && "\"'".contains(character) => {
                quote = Some(character)
            }
            Some(open) if open == character => quote = None,
            _ => {}
        }
        previous = character;
    }
    line.trim_end()
}

pub(super) fn unquoted(text: &str) -> &str {
    let inside = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or_else(|| inside('\'')).unwrap_or(text)
}

/// Judges a value that may be in quotes, and keeps them.
pub(super) fn judge_quoted(key: &[&str], value: &str, judge: Judge<'_>) -> Option<String> {
    let inner = unquoted(value);
    let quote = &value[..(value.len() - inner.len()) / 2];
    Some(format!("{quote}{}{quote}", judge(key, inner)?))
}
