//! Configuration files made for the run from the harmless part of the host's.

use std::env;
use std::path::{Path, PathBuf};

use toml::{Table, Value};

use super::git::read_small;
use super::{Entry, View};
use crate::git_config;

const MAX_INCLUDE_DEPTH: u32 = 4;

/// The tables of Cargo's configuration that decide how and from what it builds.
const CARGO_TABLES: &[&str] = &[
    "alias",
    "build",
    "patch",
    "profile",
    "registries",
    "resolver",
    "source",
    "target",
    "term",
    "unstable",
];

pub(super) fn read_text(path: &Path) -> Option<String> {
    let text = String::from_utf8_lossy(&read_small(path)?).into_owned();
    Some(text.trim_start_matches('\u{feff}').into())
}

/// What was learnt from the user's settings, beside the files that were made of them.
#[derive(Clone, Debug, Default, PartialEq)]
#[allow(dead_code)]
pub(super) struct Settings {}

#[allow(dead_code)]
impl View {
    /// The variables that carry the user's settings, with their values inside.
    pub fn settings_variables(&self) -> &[(String, std::ffi::OsString)] {
        &[]
    }

    /// The `HOST:PORT` of each mirror that the user's settings put in place of this public registry.
    pub fn mirrors_of(&self, _registry: &str) -> Vec<String> {
        Vec::new()
    }

    /// Lets git know who is working.
    pub(super) fn add_settings(&mut self) {
        let base = env::var_os("XDG_CONFIG_HOME").map(PathBuf::from);
        let base = base.unwrap_or_else(|| self.home.join(".config"));
        let mut identity = String::new();
        for file in [base.join("git/config"), self.home.join(".gitconfig")] {
            self.collect_git_identity(&file, 0, &mut identity);
        }
        if !identity.is_empty() {
            let file = Entry::File(format!("[user]\n{identity}").into());
            self.add_default(self.home.join(".gitconfig"), file);
        }
    }

    fn collect_git_identity(&self, file: &Path, depth: u32, identity: &mut String) {
        let Some(text) = read_text(file).filter(|_| depth < MAX_INCLUDE_DEPTH) else {
            return;
        };
        let expand = |path: &str| match path.strip_prefix("~/") {
            Some(rest) => self.home.join(rest),
            None => file.with_file_name(path),
        };
        let applies = |condition: &str| {
            let directory = condition.strip_prefix("gitdir:");
            let directory = directory.map(|path| expand(path.trim_end_matches('*')));
            (directory.zip(self.workspace.as_ref())).is_some_and(|(at, tree)| tree.starts_with(at))
        };
        for setting in git_config::parse(text.as_bytes()).unwrap_or_default() {
            let condition =
                String::from_utf8_lossy(setting.subsection.as_deref().unwrap_or_default());
            if setting.is("user", "name") || setting.is("user", "email") {
                let value = setting.text().replace('\\', r"\\").replace('"', "\\\"");
                *identity += &format!("\t{} = \"{value}\"\n", setting.key);
            } else if setting.is("include", "path")
                || (setting.section == "includeif" && setting.key == "path" && applies(&condition))
            {
                self.collect_git_identity(&expand(&setting.text()), depth + 1, identity);
            }
        }
    }
}

/// Cargo's configuration without credentials. Its mirrors decide which cached crates it finds.
pub(super) fn cargo_settings(cargo_home: &Path) -> Option<Vec<u8>> {
    let mut files = ["config", "config.toml"].into_iter();
    let text = files.find_map(|name| read_text(&cargo_home.join(name)))?;
    let mut settings: Table = text.parse().ok()?;
    settings.retain(|name, _| CARGO_TABLES.contains(&name));
    remove_credentials(&mut settings);
    Some(settings.to_string().into())
}

fn remove_credentials(table: &mut Table) {
    let has_password = |url: &str| {
        let authority = url
            .split_once("://")
            .and_then(|(_, rest)| rest.split('/').next());
        authority.is_some_and(|authority| authority.contains('@') && !authority.starts_with("git@"))
    };
    table.retain(|key, value| {
        if let Value::Table(inner) = value {
            remove_credentials(inner);
        }
        let secret = matches!(key, "token" | "secret-key" | "credential-provider");
        !secret && !has_password(key) && !value.as_str().is_some_and(has_password)
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cargo_keeps_its_mirror_and_loses_its_credentials() {
        let home = tempfile::tempdir().unwrap();
        let config = r#"
            registry.token = "SECRET"
            env.KEY = "SECRET"
            registries.own = { index = "sparse+https://own.invalid/", token = "SECRET" }
            source.mirror.registry = "https://mirror.invalid/"
            source.private.registry = "https://me:SECRET@private.invalid/"
        "#;
        std::fs::write(home.path().join("config.toml"), config).unwrap();
        let kept = String::from_utf8(cargo_settings(home.path()).unwrap()).unwrap();
        assert!(kept.contains("mirror.invalid") && kept.contains("own.invalid"));
        assert!(!kept.contains("SECRET"), "{kept}");
    }
}
