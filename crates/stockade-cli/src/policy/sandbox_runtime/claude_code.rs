//! Claude Code's settings: sandbox-runtime's under `sandbox`, and the rules under `permissions`
//! that Claude Code adds to them. The rest configures the agent.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::{Listed, Reading};
use crate::policy::{Problem, Source};

pub(super) fn is_its(document: &Map<String, Value>) -> bool {
    document.contains_key("sandbox") || document.contains_key("permissions")
}

impl Reading {
    /// Returns where relative paths start: the project whose settings these are, or else `here`.
    pub(super) fn gather_claude_code(
        &mut self,
        document: &Map<String, Value>,
        source: &Source,
        here: PathBuf,
    ) -> PathBuf {
        for (key, value) in document {
            match (key.as_str(), value) {
                ("sandbox", Value::Object(sandbox)) => self.gather("", sandbox),
                ("permissions", Value::Object(permissions)) => {
                    self.gather_permissions(permissions, &source.directory)
                }
                ("sandbox" | "permissions" | "network" | "filesystem", other)
                    if !other.is_null() =>
                {
                    let recovery =
                        "write \"sandbox\": {...}, with network and filesystem inside it";
                    self.refuse(
                        key,
                        Problem::new("it is out of place, or not an object", recovery),
                    );
                }
                _ => {}
            }
        }
        self.notes.push(
            "of Claude Code's settings only `sandbox` and the rules for paths and domains are read, and \
             writes go to a draft unless allowWrite covers them"
                .into(),
        );
        project_of(&source.directory).map_or(here, Into::into)
    }

    fn gather_permissions(&mut self, permissions: &Map<String, Value>, directory: &Path) {
        for verdict in ["allow", "deny"] {
            let key = format!("permissions.{verdict}");
            for rule in self.items(&key, permissions.get(verdict).unwrap_or(&Value::Null)) {
                let call = rule
                    .text
                    .strip_suffix(')')
                    .and_then(|it| it.split_once('('));
                let (tool, subject) = call.unwrap_or_default();
                let path = path_of(subject, project_of(directory).unwrap_or(directory));
                let (list, text) = match (verdict, tool, subject.strip_prefix("domain:")) {
                    ("allow", "WebFetch", Some(domain)) => {
                        (&mut self.allowed_domains, domain.into())
                    }
                    ("deny", "WebFetch", Some(domain)) => (&mut self.denied_domains, domain.into()),
                    ("deny", "Read", _) => (&mut self.lists.deny_read, at_any_depth(path)),
                    ("deny", "Edit" | "Write", _) => (&mut self.lists.deny_write, path),
                    _ => continue,
                };
                list.push(Listed {
                    key: key.clone(),
                    text,
                });
            }
        }
    }
}

/// The user's own settings are in `.claude` too, and belong to no project.
fn project_of(directory: &Path) -> Option<&Path> {
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
    let project = directory
        .parent()
        .filter(|_| directory.ends_with(".claude"));
    project.filter(|project| Some(*project) != home.as_deref())
}

/// In a rule, `//` starts at the root and `/` at the project.
fn path_of(subject: &str, project: &Path) -> String {
    match subject.strip_prefix('/') {
        Some(rest) if !rest.starts_with('/') => project.join(rest).display().to_string(),
        _ => subject.into(),
    }
}

/// As in `.gitignore`, a name with no slash matches in every directory.
fn at_any_depth(path: String) -> String {
    match path.trim_end_matches('/').contains('/') || matches!(&*path, "" | "." | "~" | "**") {
        true => path,
        false => format!("**/{path}"),
    }
}
