//! Putting secrets in place of their placeholders.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use memchr::memmem;

use crate::request::secrets::Lent;

/// The value of a header with the secrets in it, if it has a placeholder of theirs.
pub(in crate::egress) fn swapped(header: &[u8], secrets: &[&Lent]) -> Option<Vec<u8>> {
    let in_basic = || {
        let (scheme, encoded) = header.split_at_checked("Basic ".len())?;
        scheme.eq_ignore_ascii_case(b"Basic ").then_some(())?;
        let credentials = replaced(&STANDARD.decode(encoded.trim_ascii()).ok()?, secrets)?;
        Some([scheme, STANDARD.encode(credentials).as_bytes()].concat())
    };
    replaced(header, secrets).or_else(in_basic)
}

fn replaced(mut text: &[u8], secrets: &[&Lent]) -> Option<Vec<u8>> {
    let first_in = |text: &[u8]| {
        let found = secrets
            .iter()
            .filter_map(|it| Some((memmem::find(text, it.placeholder.as_bytes())?, it)));
        found.min_by_key(|(at, _)| *at)
    };
    let mut done = Vec::new();
    while let Some((at, secret)) = first_in(text) {
        done.extend([&text[..at], secret.value.as_bytes()].concat());
        text = &text[at + secret.placeholder.len()..];
    }
    (!done.is_empty()).then(|| [&done, text].concat())
}
