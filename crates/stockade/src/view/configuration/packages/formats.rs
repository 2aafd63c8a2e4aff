//! Rewriting a file of settings one value at a time. Comments never survive.

use toml::{Table, Value};

use super::values::{Judge, judge_quoted, unquoted, without_comment};
use super::{maven, yaml};

#[derive(Clone, Copy)]
pub(super) enum Format {
    /// `KEY = VALUE`, in sections or not. An indented line adds to a value in a section.
    Ini,
    /// `KEY VALUE`.
    Words,
    Toml,
    Yaml,
    Maven,
}

impl Format {
    /// What is kept, which is empty if nothing is. `None` if the text is malformed.
    pub fn filter(self, text: &str, judge: Judge<'_>) -> Option<String> {
        match self {
            Format::Ini => Some(ini(text, judge)),
            Format::Words => Some(words(text, judge)),
            Format::Toml => {
                let mut table: Table = text.parse().ok()?;
                filter_table(&mut table, &[], judge);
                Some(table.to_string())
            }
            Format::Yaml => Some(yaml::filter(text, judge)),
            Format::Maven => maven::filter(text, judge),
        }
    }
}

fn ini(text: &str, judge: Judge<'_>) -> String {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let lines = text.lines().map(|line| without_comment(line, &['#', ';']));
    let mut lines = lines.filter(|line| !line.is_empty()).peekable();
    let (mut kept, mut section, mut written) = (String::new(), None, None);
    while let Some(line) = lines.next() {
        if let Some(name) = line
            .trim()
            .strip_prefix('[')
            .and_then(|it| it.strip_suffix(']'))
        {
            section = Some(name);
            continue;
        }
        // Python's reader, which is the one with sections, takes a colon too.
        let separators: &[char] = if section.is_some() {
            &['=', ':']
        } else {
            &['=']
        };
        let Some((key, value)) = line.split_once(separators) else {
            continue;
        };
        let mut value = value.trim().to_owned();
        while let Some(more) = lines.next_if(|it| section.is_some() && indent(it) > indent(line)) {
            value += &format!("\n\t{}", more.trim());
        }
        let key = key.trim();
        let names = Vec::from_iter(
            section
                .into_iter()
                .chain([unquoted(key).trim_end_matches("[]")]),
        );
        if let Some(value) = judge_quoted(&names, &value, judge) {
            if let Some(name) = section.filter(|_| written != section) {
                kept += &format!("[{name}]\n");
                written = section;
            }
            kept += &format!("{key}={value}\n");
        }
    }
    kept
}

fn words(text: &str, judge: Judge<'_>) -> String {
    let mut keep = |line| {
        let (key, value) = without_comment(line, &['#'])
            .trim()
            .split_once(char::is_whitespace)?;
        let value = judge_quoted(&[unquoted(key)], value.trim(), judge)?;
        Some(format!("{key} {value}\n"))
    };
    text.lines().filter_map(&mut keep).collect()
}

fn filter_table(table: &mut Table, above: &[&str], judge: Judge<'_>) {
    table.retain(|name, value| filter_value(value, &[above, &[name]].concat(), judge));
}

/// Whether anything is left of the value.
fn filter_value(value: &mut Value, key: &[&str], judge: Judge<'_>) -> bool {
    match value {
        Value::Table(table) => {
            // An index without its address is an error, and so is a variable without its value.
            let is_whole = |table: &Table| table.contains_key("url") || table.contains_key("value");
            let was_whole = is_whole(table);
            filter_table(table, key, judge);
            !table.is_empty() && was_whole == is_whole(table)
        }
        Value::Array(items) if items.iter().all(Value::is_table) => {
            items.retain_mut(|item| filter_value(item, key, judge));
            !items.is_empty()
        }
        // The words of a command mean something only together.
        Value::Array(items) => {
            let each = items.iter_mut().all(|item| filter_value(item, key, judge));
            let words: Vec<&str> = items.iter().filter_map(Value::as_str).collect();
            each && (words.len() < 2 || judge(key, &words.join(" ")).is_some())
        }
        Value::String(text) => judge(key, text).map(|kept| *text = kept).is_some(),
        other => judge(key, &other.to_string()).is_some(),
    }
}
