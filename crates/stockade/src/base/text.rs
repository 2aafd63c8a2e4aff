//! Lists in sentences.

use std::fmt::Display;
use std::path::Path;

pub const NAMED_IN_A_SENTENCE: usize = 10;

/// The first few items, and how many more there are.
pub fn some_of(items: impl Iterator<Item: Display>) -> String {
    first_of(items, NAMED_IN_A_SENTENCE)
}

pub fn some_paths<'a>(paths: impl IntoIterator<Item = &'a (impl AsRef<Path> + 'a)>) -> String {
    some_of(paths.into_iter().map(|path| path.as_ref().display()))
}

/// At most `most` items, and how many more there are.
pub fn first_of(mut items: impl Iterator<Item: Display>, most: usize) -> String {
    let first = items.by_ref().take(most).map(|item| item.to_string());
    let list = Vec::from_iter(first).join(", ");
    match items.count() {
        0 => list,
        more => format!("{list} and {more} more"),
    }
}
