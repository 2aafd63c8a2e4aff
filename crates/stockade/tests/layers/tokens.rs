//! Splits Rust source into the few kinds of token that imports are made of.

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    Word(String),
    /// A string literal, with its escapes as they are written.
    Text(String),
    /// `::`
    Separator,
    Mark(char),
}

/// The tokens of `source`, without its comments and character literals.
pub fn tokens(source: &str) -> Vec<Token> {
    let mut found = Vec::new();
    let mut rest = source.trim_start();
    while let Some(first) = rest.chars().next() {
        let length = if rest.starts_with("//") {
            rest.find('\n').unwrap_or(rest.len())
        } else if rest.starts_with("/*") {
            block_comment(rest)
        } else if rest.starts_with("::") {
            found.push(Token::Separator);
            2
        } else if let Some((text, length)) = string(rest) {
            found.push(Token::Text(text.to_owned()));
            length
        } else if let Some(length) = character(rest) {
            length
        } else if is_in_word(first) {
            let length = rest.find(|it| !is_in_word(it)).unwrap_or(rest.len());
            found.push(Token::Word(rest[..length].to_owned()));
            length
        } else {
            found.push(Token::Mark(first));
            first.len_utf8()
        };
        rest = rest[length..].trim_start();
    }
    found
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

fn block_comment(source: &str) -> usize {
    let (mut depth, mut at) = (1, 2);
    while depth > 0 && at < source.len() {
        match &source.as_bytes()[at..] {
            [b'/', b'*', ..] => (depth, at) = (depth + 1, at + 2),
            [b'*', b'/', ..] => (depth, at) = (depth - 1, at + 2),
            _ => at += 1,
        }
    }
    at
}

/// The contents and the length of the string literal that `source` starts with.
fn string(source: &str) -> Option<(&str, usize)> {
    let rest = source.strip_prefix(['b', 'c']).unwrap_or(source);
    if let Some(raw) = rest.strip_prefix('r') {
        let quoted = raw.trim_start_matches('#');
        let close = format!("\"{}", &raw[..raw.len() - quoted.len()]);
        let (text, after) = quoted.strip_prefix('"')?.split_once(&close)?;
        return Some((text, source.len() - after.len()));
    }
    let body = rest.strip_prefix('"')?;
    let mut escaped = false;
    let end = body.find(|it| {
        let ends = it == '"' && !escaped;
        escaped = it == '\\' && !escaped;
        ends
    })?;
    Some((&body[..end], source.len() - body.len() + end + 1))
}

/// The length of the character literal that `source` starts with. A lifetime is not one.
fn character(source: &str) -> Option<usize> {
    let body = source.strip_prefix('\'')?;
    match body.chars().next()? {
        '\\' => Some(body.get(2..)?.find('\'')? + 4),
        it => (body[it.len_utf8()..].starts_with('\'')).then_some(it.len_utf8() + 2),
    }
}
