//! Reads a JSON object field by field, with refusals that say what to send instead.

use std::time::Duration;

use serde_json::{Map, Value};
use stockade_policy::SandboxError;

const LONGEST_MS: u64 = 366 * 24 * 60 * 60 * 1000;

/// A null counts as absent, because some models must send every field.
pub(super) struct Fields<'a> {
    object: &'a Map<String, Value>,
    /// The way to this object, such as `arm.shell.`.
    prefix: String,
}

pub(super) fn invalid(subject: impl Into<String>, recovery: impl Into<String>) -> SandboxError {
    SandboxError::invalid_args("read the arguments", subject, recovery)
}

impl<'a> Fields<'a> {
    /// The arguments of a call, which may have only the `known` fields.
    pub fn of(arguments: &'a Value, known: &[&str]) -> Result<Self, SandboxError> {
        let Value::Object(object) = arguments else {
            let recovery = format!("send an object with the fields {}", known.join(", "));
            return Err(invalid(format!("they are {}", kind(arguments)), recovery));
        };
        let prefix = String::new();
        Fields { object, prefix }.only(known)
    }

    /// The object in a field, if it is there.
    pub fn object(&self, name: &str, known: &[&str]) -> Result<Option<Fields<'a>>, SandboxError> {
        let wanted = format!("an object with {}", known.join(", "));
        let object = self.read(name, &wanted, Value::as_object)?;
        let prefix = format!("{}{name}.", self.prefix);
        let fields = object.map(|object| Fields { object, prefix }.only(known));
        fields.transpose()
    }

    pub fn text(&self, name: &str) -> Result<Option<&'a str>, SandboxError> {
        self.read(name, "a string", Value::as_str)
    }

    pub fn required_text(&self, name: &str) -> Result<&'a str, SandboxError> {
        let missing = || self.missing(name, "a string");
        self.text(name)?.ok_or_else(missing)
    }

    pub fn texts(&self, name: &str) -> Result<Vec<&'a str>, SandboxError> {
        let texts = |value: &'a Value| value.as_array()?.iter().map(Value::as_str).collect();
        let found = self.read(name, "an array of strings", texts)?;
        Ok(found.unwrap_or_default())
    }

    pub fn flag(&self, name: &str) -> Result<bool, SandboxError> {
        Ok(self.read(name, "true or false", Value::as_bool)? == Some(true))
    }

    pub fn milliseconds(&self, name: &str, least: u64) -> Result<Option<Duration>, SandboxError> {
        let wanted = format!("a whole number of milliseconds, from {least} to a year's");
        let usable =
            |ms: &f64| ms.fract() == 0.0 && (least as f64..=LONGEST_MS as f64).contains(ms);
        let ms = self.read(name, &wanted, |value| value.as_f64().filter(usable))?;
        Ok(ms.map(|ms| Duration::from_millis(ms as u64)))
    }

    /// One of `words`, or `default` if there is one.
    pub fn word(
        &self,
        name: &str,
        words: &[&'static str],
        default: Option<&'static str>,
    ) -> Result<&'static str, SandboxError> {
        let wanted = format!("one of {}", words.join(", "));
        let known = |value: &Value| words.iter().copied().find(|word| value == word);
        let word = self.read(name, &wanted, known)?;
        word.or(default).ok_or_else(|| self.missing(name, &wanted))
    }

    /// A field that `convert` accepts, which `wanted` describes.
    pub fn read<T>(
        &self,
        name: &str,
        wanted: &str,
        convert: impl Fn(&'a Value) -> Option<T>,
    ) -> Result<Option<T>, SandboxError> {
        let Some(value) = self.object.get(name).filter(|value| !value.is_null()) else {
            return Ok(None);
        };
        let subject = || format!("`{}{name}` is {}", self.prefix, kind(value));
        let refusal = || invalid(subject(), format!("make it {wanted}"));
        convert(value).map(Some).ok_or_else(refusal)
    }

    fn missing(&self, name: &str, wanted: &str) -> SandboxError {
        let subject = format!("`{}{name}` is missing", self.prefix);
        invalid(subject, format!("add it, as {wanted}"))
    }

    fn only(self, known: &[&str]) -> Result<Self, SandboxError> {
        let mut names = self.object.keys();
        match names.find(|name| !known.contains(&name.as_str())) {
            None => Ok(self),
            Some(name) => Err(invalid(
                format!("there is no field `{}{name:.80}`", self.prefix),
                format!("use only {}", known.join(", ")),
            )),
        }
    }
}

/// A value as a refusal names it. It may be huge.
fn kind(value: &Value) -> String {
    match value {
        Value::String(text) => format!("the string '{text:.80}'"),
        Value::Array(_) => "an array of the wrong kind".into(),
        Value::Object(_) => "an object".into(),
        scalar => scalar.to_string(),
    }
}
