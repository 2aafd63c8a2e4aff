//! Maven's `settings.xml`, of which only elements and their text matter.

use super::values::Judge;

const MAX_DEPTH: usize = 16;

pub(super) fn filter(text: &str, judge: Judge<'_>) -> Option<String> {
    let mut rest = text;
    let (_, _, kept) = content(&mut rest, &[], judge)?;
    Some(kept)
}

/// Reads up to the closing tag of the element at `path`, or to the end. Returns its own text,
/// whether its `url` was left out, and what is kept of its elements.
fn content(rest: &mut &str, path: &[&str], judge: Judge<'_>) -> Option<(String, bool, String)> {
    let (mut text, mut lost_url, mut kept) = (String::new(), false, String::new());
    while let Some((before, tag)) = rest.split_once('<') {
        text += before;
        if let Some(data) = tag.strip_prefix("![CDATA[") {
            let (data, after) = data.split_once("]]>")?;
            text += &data.replace('&', "&amp;").replace('<', "&lt;");
            *rest = after;
            continue;
        }
        let (tag, after) = tag.split_once(if tag.starts_with("!--") { "-->" } else { ">" })?;
        *rest = after;
        if tag.starts_with('/') {
            return Some((text, lost_url, kept));
        }
        if tag.starts_with(['!', '?']) || tag.ends_with('/') {
            continue;
        }
        let name = tag
            .split_whitespace()
            .next()
            .filter(|_| path.len() < MAX_DEPTH)?;
        let inner = [path, &[name]].concat();
        let element = match content(rest, &inner, judge)? {
            // A mirror or a repository without its address is an error.
            (_, true, _) => None,
            (own, _, elements) if own.trim().is_empty() => {
                Some(format!("\n{elements}")).filter(|it| it != "\n")
            }
            (own, ..) => judge(&inner[1..], own.trim()),
        };
        lost_url |= name == "url" && element.is_none();
        kept.extend(element.map(|element| format!("<{name}>{element}</{name}>\n")));
    }
    path.is_empty().then_some((text, lost_url, kept))
}
