//! The part of YAML that files of settings use: nested keys and lists, told by their indentation.

use std::iter::Peekable;

use super::values::{Judge, judge_quoted, unquoted, without_comment};

const MAX_DEPTH: usize = 16;

struct Line<'a> {
    /// A list may be as far left as its key, so its items count as a little further in.
    depth: usize,
    /// The indentation, the dash of an item, and the key with its colon.
    lead: &'a str,
    key: Option<&'a str>,
    value: &'a str,
}

impl<'a> Line<'a> {
    fn parse(line: &'a str) -> Line<'a> {
        let body = line.trim_start();
        let item = body.strip_prefix("- ").map(str::trim_start);
        let depth = 2 * (line.len() - body.len()) + usize::from(item.is_some());
        let body = item.unwrap_or(body);
        let pair = (body.split_once(": ")).or_else(|| Some((body.strip_suffix(':')?, "")));
        let pair = pair.filter(|_| {
            !body.starts_with(['{', '[']) && unquoted(body) == body || body.contains("\": ")
        });
        let value = pair.map_or(body, |(_, value)| value.trim_start());
        Line {
            depth,
            lead: &line[..line.len() - value.len()],
            key: pair.map(|(key, _)| unquoted(key.trim())),
            value,
        }
    }
}

pub(super) fn filter(text: &str, judge: Judge<'_>) -> String {
    let lines = text.lines().map(|line| without_comment(line, &['#']));
    let lines = lines.filter(|line| !matches!(*line, "" | "---" | "..."));
    let kept = block(&mut lines.map(Line::parse).peekable(), None, &[], judge);
    match kept.is_empty() {
        true => kept,
        false => format!("---\n{kept}"),
    }
}

/// What is kept of the lines that are deeper than `outer`.
fn block<'a>(
    lines: &mut Peekable<impl Iterator<Item = Line<'a>>>,
    outer: Option<usize>,
    above: &[&str],
    judge: Judge<'_>,
) -> String {
    let mut kept = String::new();
    while let Some(line) = lines.next_if(|line| Some(line.depth) > outer) {
        let key = [above, line.key.as_slice()].concat();
        if line.value.is_empty() && key.len() < MAX_DEPTH {
            let inner = block(lines, Some(line.depth), &key, judge);
            if !inner.is_empty() {
                kept += &format!("{}\n{inner}", line.lead);
            }
            continue;
        }
        // A value that goes on over several lines is judged as one.
        let mut value = line.value.to_owned();
        let closes =
            |next: &Line<'_>| next.lead.trim().is_empty() && next.value.starts_with([']', '}']);
        while let Some(more) = lines.next_if(|next| next.depth > line.depth || closes(next)) {
            value += &format!("\n{}{}", more.lead, more.value);
        }
        if let Some(value) = judge_quoted(&key, &value, judge).filter(|_| !key.is_empty()) {
            kept += &format!("{}{value}\n", line.lead);
        }
    }
    kept
}
