//! The `files` of a line.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;
use stockade_policy::{PlacedFile, SandboxError};

use crate::agent::fields::{Fields, invalid};

const FORMS: &str =
    r#"give its text, or an object with one of `text` and `base64`, and optionally `executable`"#;

pub(super) fn read(fields: &Fields<'_>) -> Result<Vec<PlacedFile>, SandboxError> {
    let files = fields.read(
        "files",
        "an object of paths and their contents",
        Value::as_object,
    )?;
    let read_one = |(path, value): (&String, &Value)| {
        file(path, value).map_err(|error| {
            let action = format!("place the file '{path:.200}'");
            SandboxError::invalid_args(action, &error.refusal().subject, FORMS)
        })
    };
    files.into_iter().flatten().map(read_one).collect()
}

fn file(path: &str, value: &Value) -> Result<PlacedFile, SandboxError> {
    let fields = match value {
        Value::String(text) => return Ok(PlacedFile::new(path, text)),
        Value::Object(_) => Fields::of(value, &["text", "base64", "executable"])?,
        _ => return Err(invalid("it is neither a string nor an object", FORMS)),
    };
    let mut file = match (fields.text("text")?, fields.text("base64")?) {
        (Some(text), None) => PlacedFile::new(path, text),
        (None, Some(encoded)) => {
            let not_base64 = || invalid("`base64` is not standard, padded Base64", FORMS);
            PlacedFile::new(path, decode(encoded).ok_or_else(not_base64)?)
        }
        _ => {
            return Err(invalid(
                "it has both `text` and `base64`, or neither",
                FORMS,
            ));
        }
    };
    file.executable = fields.flag("executable")?;
    Ok(file)
}

/// The `base64` command breaks its output into lines.
pub(super) fn decode(encoded: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD
        .decode(encoded.replace(['\r', '\n'], ""))
        .ok()
}
