//! mise's configuration, with only what decides a version.

use std::path::{Path, PathBuf};

use toml::{Table, Value};

use super::directory_in;
use crate::view::configuration::read_text;
use crate::view::{Entry, View};

#[rustfmt::skip]
const MISE_FILES: &[&str] = &[
    "mise.toml", ".mise.toml", "mise.local.toml", ".mise.local.toml", ".config/mise.toml",
    ".config/mise/config.toml",
];

/// What of mise's configuration decides a version. Its variables, tasks and hooks may hold secrets.
const MISE_TABLES: &[&str] = &["tools", "alias", "tool_alias", "settings"];

#[rustfmt::skip]
const MISE_SETTINGS: &[&str] = &[
    "asdf_compat", "disable_backends", "disable_tools", "enable_tools", "experimental",
    "idiomatic_version_file_enable_tools", "legacy_version_file",
];

/// Its record of trust names the user's other projects, and the sandbox confines this one.
const TRUST: &[u8] = b"[settings]\ntrusted_config_paths = ['/']\n";

impl View {
    pub(super) fn add_mise_files(&mut self) {
        let locate = |own, base, usual| {
            let base = directory_in(base).unwrap_or_else(|| self.home.join(usual));
            directory_in(own).unwrap_or_else(|| base.join("mise"))
        };
        if !locate("MISE_DATA_DIR", "XDG_DATA_HOME", ".local/share").is_dir() {
            return;
        }
        let global = locate("MISE_CONFIG_DIR", "XDG_CONFIG_HOME", ".config");
        for directory in self.above_workspace() {
            for file in MISE_FILES.iter().map(|name| directory.join(name)) {
                self.add_mise_file(&file, &file);
            }
        }
        // Inside, the global files are at their usual place, wherever variables moved them.
        let usual = self.home.join(".config/mise");
        let fragments = global.join("conf.d").read_dir().into_iter().flatten();
        let fragments = (fragments.flatten()).map(|it| Path::new("conf.d").join(it.file_name()));
        let names = ["config.toml", "config.local.toml", "mise.toml"].map(PathBuf::from);
        for name in fragments.chain(names) {
            self.add_mise_file(&global.join(&name), &usual.join(&name));
        }
        if let Some(file) = directory_in("MISE_GLOBAL_CONFIG_FILE") {
            self.add_mise_file(&file, &usual.join("config.toml"));
        }
        self.add_default(
            usual.join("conf.d/stockade.toml"),
            Entry::File(TRUST.into()),
        );
    }

    fn add_mise_file(&mut self, source: &Path, place: &Path) {
        if let Some(settings) = mise_settings(source).filter(|_| !self.shows(place)) {
            self.add_default(place, Entry::File(settings.to_string().into()));
        }
    }
}

fn mise_settings(path: &Path) -> Option<Table> {
    let mut all: Table = read_text(path)?.parse().ok()?;
    all.retain(|name, _| MISE_TABLES.contains(&name));
    if let Some(Value::Table(settings)) = all.get_mut("settings") {
        settings.retain(|name, _| MISE_SETTINGS.contains(&name));
    }
    if let Some(Value::Table(tools)) = all.get_mut("tools") {
        tools.iter_mut().for_each(|(_, it)| keep_only_versions(it));
    }
    Some(all)
}

/// A tool's other options may be variables, headers or addresses with a password.
fn keep_only_versions(request: &mut Value) {
    match request {
        Value::Array(requests) => requests.iter_mut().for_each(keep_only_versions),
        Value::Table(options) => options.retain(|name, _| {
            [
                "version", "prefix", "ref", "path", "os", "exe", "bin", "bin_path",
            ]
            .contains(&name)
        }),
        _ => {}
    }
}
