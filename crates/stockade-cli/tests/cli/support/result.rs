//! Reading the result JSON.

use serde_json::Value;

pub const AXES: [&str; 6] = [
    "filesystem",
    "paths",
    "network",
    "process_tree",
    "user",
    "resources",
];

#[track_caller]
pub fn holds(result: &Value, axis: &str) -> bool {
    let held = result["guarantees"][axis]["held"].as_bool();
    held.unwrap_or_else(|| panic!("no answer for {axis}: {result:#}"))
}

/// Whether `axis` lists an exception for `path` or for a directory above it.
pub fn excepts(result: &Value, axis: &str, path: &str) -> bool {
    let exceptions = result["guarantees"][axis]["exceptions"].as_array();
    let subjects = exceptions.into_iter().flatten();
    let mut subjects = subjects.filter_map(|exception| exception["subject"].as_str());
    subjects.any(|subject| std::path::Path::new(path).starts_with(subject))
}

#[track_caller]
pub fn denial<'a>(result: &'a Value, kind: &str) -> &'a Value {
    let mut denials = result["denials"].as_array().unwrap().iter();
    let denial = denials.find(|denial| denial["kind"] == kind);
    denial.unwrap_or_else(|| panic!("no {kind} denial: {result:#}"))
}

#[track_caller]
pub fn strings(list: &Value) -> Vec<&str> {
    let items = list.as_array().unwrap().iter();
    items.map(|item| item.as_str().unwrap()).collect()
}
