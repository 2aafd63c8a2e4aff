//! What a ref leads to, in either way of storing it.

use std::collections::BTreeMap;

use crate::base::git::Id;

pub const LONGEST_LIST: u64 = 128 << 20;

pub type Refs = BTreeMap<String, Target>;

#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    Object(Id),
    Symbolic(String),
    Unreadable,
}

pub fn text_of(name: &[u8]) -> String {
    String::from_utf8_lossy(name).into_owned()
}
