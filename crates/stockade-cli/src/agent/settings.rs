//! An agent's file of settings, without the credentials that users keep in it.

use std::io::Read;
use std::path::Path;

use serde_json::Value as Json;
use stockade::is_credential;
use toml::Value as Toml;

use crate::policy::decode;

const LONGEST: u64 = 1 << 20;

pub fn is_rewritten(path: &Path) -> bool {
    path.is_file()
        && path
            .extension()
            .is_some_and(|it| ["json", "jsonc", "toml"].iter().any(|end| it == *end))
}

/// The text that the agent gets, if any, and what the user should be told of it.
pub fn without_credentials(path: &Path) -> (Option<String>, Option<String>) {
    let (mut bytes, mut left_out) = (Vec::new(), Vec::new());
    let read = std::fs::File::open(path).and_then(|it| it.take(LONGEST).read_to_end(&mut bytes));
    let text = read
        .ok()
        .filter(|&length| (length as u64) < LONGEST)
        .map(|_| decode(&bytes));
    let kept = text.and_then(|text| {
        let kept = match path.extension()? == "toml" {
            true => text.parse().ok().map(Toml::Table).and_then(|mut it| {
                keep_toml("", &mut it, &mut left_out);
                toml::to_string(&it).ok()
            }),
            false => serde_json::from_str(&text).ok().map(|mut it| {
                keep_json("", &mut it, &mut left_out);
                format!("{it:#}")
            }),
        };
        // JSON with comments can still be used whole.
        kept.or((!is_credential("", &text)).then_some(text))
    });
    let path = path.display();
    let note = match (&kept, &left_out[..]) {
        (None, _) => Some(format!(
            "{path} is not used, as it cannot be told to be free of credentials"
        )),
        (_, []) => None,
        (_, names) => Some(format!(
            "{path} is used without {:.300}, which could hold a credential; give one with --secret",
            names.join(", ")
        )),
    };
    (kept, note)
}

fn keep_text(name: &str, text: &str, left_out: &mut Vec<String>) -> bool {
    // A rule that forbids must not lapse for naming a file of secrets.
    let is_secret = !matches!(name, "deny" | "ask") && is_credential(name, text);
    left_out.extend((is_secret && !left_out.iter().any(|it| it == name)).then(|| name.into()));
    !is_secret
}

/// Each returns whether the value stays.
fn keep_json(name: &str, value: &mut Json, left_out: &mut Vec<String>) -> bool {
    match value {
        Json::String(text) => return keep_text(name, text, left_out),
        Json::Array(items) => {
            let words = Vec::from_iter(items.iter().filter_map(Json::as_str));
            return keep_words(name, &words, left_out) && {
                items.retain_mut(|it| keep_json(name, it, left_out));
                true
            };
        }
        Json::Object(fields) => fields.retain(|name, it| keep_json(name, it, left_out)),
        _ => {}
    }
    true
}

fn keep_toml(name: &str, value: &mut Toml, left_out: &mut Vec<String>) -> bool {
    match value {
        Toml::String(text) => return keep_text(name, text, left_out),
        Toml::Array(items) => {
            let words = Vec::from_iter(items.iter().filter_map(Toml::as_str));
            return keep_words(name, &words, left_out) && {
                items.retain_mut(|it| keep_toml(name, it, left_out));
                true
            };
        }
        Toml::Table(fields) => fields.retain(|name, it| keep_toml(name, it, left_out)),
        _ => {}
    }
    true
}

/// The words of a command mean something only together, as `--token` and the next do.
fn keep_words(name: &str, words: &[&str], left_out: &mut Vec<String>) -> bool {
    !matches!(name, "args" | "command") || keep_text(name, &words.join(" "), left_out)
}
