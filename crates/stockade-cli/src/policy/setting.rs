//! One flag's worth of a policy, and writing settings back as a file.

use std::ffi::OsString;

use toml::{Table, Value};

use super::Keys;
use super::keys::Shape;

#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    /// The flag's name, without its dashes.
    pub name: String,
    /// None for a switch.
    pub value: Option<OsString>,
}

impl Setting {
    pub fn new(name: &str, value: impl Into<OsString>) -> Setting {
        Setting {
            name: name.into(),
            value: Some(value.into()),
        }
    }

    /// One word, so that no value can pass for another flag.
    pub fn flag(&self) -> OsString {
        let mut flag = OsString::from(format!("--{}", self.name));
        if let Some(value) = &self.value {
            flag.push("=");
            flag.push(value);
        }
        flag
    }
}

/// The text of a policy file that holds these settings.
pub fn render(settings: &[Setting]) -> String {
    let (keys, mut table) = (Keys::new(), Table::new());
    for Setting { name, value } in settings {
        let is_list = keys.find(name).is_ok_and(|key| key.shape == Shape::List);
        let value = value.as_ref().map_or(Value::Boolean(true), |value| {
            value.display().to_string().into()
        });
        match table.get_mut(name) {
            Some(Value::Array(list)) => list.push(value),
            _ if is_list => drop(table.insert(name.clone(), Value::Array(vec![value]))),
            _ => drop(table.insert(name.clone(), value)),
        }
    }
    table.to_string()
}
