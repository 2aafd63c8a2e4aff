//! A result in the making, as JSON and as text side by side.

use serde::Serialize;
use serde_json::{Map, Value};
use stockade_policy::{SCHEMA, SandboxError, printable};

use super::ToolResult;

pub(super) struct Reply {
    fields: Map<String, Value>,
    text: String,
    is_error: bool,
}

impl Reply {
    /// Starts from a document's fields, with a first line of text.
    pub fn new(document: impl Serialize, headline: &str) -> Reply {
        let mut fields = match serde_json::to_value(document) {
            Ok(Value::Object(fields)) => fields,
            _ => Map::new(),
        };
        fields.insert("schema".into(), SCHEMA.into());
        Reply {
            fields,
            text: printable(headline),
            is_error: false,
        }
    }

    pub fn refusal(error: &SandboxError) -> Reply {
        Reply {
            is_error: true,
            ..Reply::new(error, &format!("{}: {error}", error.code()))
        }
    }

    pub fn set(&mut self, name: &str, value: impl Serialize) {
        let value = serde_json::to_value(value).unwrap_or_default();
        self.fields.insert(name.into(), value);
    }

    /// The job that it tells of.
    pub fn handle(&self) -> Option<&str> {
        self.fields.get("handle")?.as_str()
    }

    /// Adds lines to the text alone.
    pub fn show(&mut self, lines: &str) {
        if !lines.is_empty() {
            self.text += "\n";
            self.text += lines.strip_suffix('\n').unwrap_or(lines);
        }
    }

    /// Adds a sentence to the text, where the fields say the same in their own way.
    pub fn remark(&mut self, sentence: &str) {
        self.show(&format!("[{}]", printable(sentence)));
    }

    /// Adds a sentence to both forms, because a client may show a model only one.
    pub fn note(&mut self, sentence: &str) {
        self.remark(sentence);
        self.add_to("notes", sentence.into());
    }

    /// Adds the results of jobs that have ended meanwhile.
    pub fn attach(&mut self, finished: impl Iterator<Item = Reply>) {
        for reply in finished {
            self.show(&format!("\n[background] {}", reply.text));
            self.add_to("background", reply.fields.into());
        }
    }

    /// Puts words before the first line of the text.
    pub fn introduce(&mut self, words: &str) {
        self.text.insert_str(0, &printable(words));
    }

    fn add_to(&mut self, list: &str, item: Value) {
        match self.fields.get_mut(list) {
            Some(Value::Array(items)) => items.push(item),
            _ => self.set(list, [item]),
        }
    }
}

impl From<Reply> for ToolResult {
    fn from(reply: Reply) -> ToolResult {
        ToolResult {
            structured: reply.fields.into(),
            text: reply.text,
            is_error: reply.is_error,
        }
    }
}
