//! One flag's worth of a policy, and writing settings back as a file.

use std::ffi::OsString;

use toml::Table;

use super::Keys;
use super::keys::Shape;

#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    /// The flag's name, without its dashes.
    pub name: String,
    pub value: Value,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// One that is off stands for no flag, and overrides a weaker file.
    Switch(bool),
    Text(OsString),
}

impl Setting {
    pub fn new(name: &str, value: impl Into<OsString>) -> Setting {
        Setting {
            name: name.into(),
            value: Value::Text(value.into()),
        }
    }

    pub fn switch(name: &str) -> Setting {
        Setting {
            name: name.into(),
            value: Value::Switch(true),
        }
    }

    pub fn text(&self) -> Option<&OsString> {
        match &self.value {
            Value::Text(text) => Some(text),
            Value::Switch(_) => None,
        }
    }

    /// One word, so that no value can pass for another flag.
    pub fn flag(&self) -> Option<OsString> {
        let mut flag = OsString::from(format!("--{}", self.name));
        if let Some(value) = self.text() {
            flag.push("=");
            flag.push(value);
        }
        (self.value != Value::Switch(false)).then_some(flag)
    }
}

/// The text of a policy file that holds these settings.
pub fn render(settings: &[Setting]) -> String {
    let (keys, mut table) = (Keys::new(), Table::new());
    for Setting { name, value } in settings {
        let is_list = keys.find(name).is_ok_and(|key| key.shape == Shape::List);
        let value = match value {
            Value::Switch(is_on) => toml::Value::from(*is_on),
            Value::Text(text) => text.display().to_string().into(),
        };
        match table.get_mut(name) {
            Some(toml::Value::Array(list)) => list.push(value),
            _ if is_list => drop(table.insert(name.clone(), vec![value].into())),
            _ => drop(table.insert(name.clone(), value)),
        }
    }
    table.to_string()
}
