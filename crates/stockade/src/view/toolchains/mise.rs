//! mise's configuration, with only what decides a version.

use std::path::{Path, PathBuf};

use stockade_policy::shell_words;
use toml::{Table, Value};

use super::selectors::{MISE_FILES, has_credential};
use crate::base::files::read_text;
use crate::base::paths::path_variable;
use crate::view::View;

/// What of mise's configuration decides a version. Its variables, tasks and hooks may hold secrets.
const MISE_TABLES: &[&str] = &["tools", "alias", "tool_alias", "settings"];

#[rustfmt::skip]
const MISE_SETTINGS: &[&str] = &[
    "asdf_compat", "disable_backends", "disable_tools", "enable_tools", "experimental",
    "idiomatic_version_file_enable_tools", "legacy_version_file",
];

/// Its record of trust names the user's other projects, and the sandbox confines this one.
const TRUST: &[u8] = b"[settings]\ntrusted_config_paths = ['/']\n";
const TRUST_FILE: &str = "conf.d/stockade.toml";

impl View {
    pub(super) fn add_mise_files(&mut self) {
        let locate = |own, base, usual| {
            let base = path_variable(base).unwrap_or_else(|| self.home.join(usual));
            path_variable(own).unwrap_or_else(|| base.join("mise"))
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
        if let Some(file) = path_variable("MISE_GLOBAL_CONFIG_FILE") {
            self.add_mise_file(&file, &usual.join("config.toml"));
        }
        self.add_file(&usual.join(TRUST_FILE), TRUST.into());
    }

    fn add_mise_file(&mut self, source: &Path, place: &Path) {
        let Some(resolved) = source.is_file().then(|| self.resolve(source)).flatten() else {
            return;
        };
        let mut way = resolved.link_paths().chain([&*resolved.path]);
        let is_barred = way.any(|at| self.withholds(at)) || self.is_redirected(&resolved);
        let text = (!is_barred && !self.shows(place)).then(|| read_text(source));
        let Some(all) = text.flatten().and_then(|text| text.parse::<Table>().ok()) else {
            return;
        };
        if ["env", "tasks"].iter().any(|name| all.contains_key(*name)) {
            let source = source.to_string_lossy();
            let grant = shell_words(["--read", &source]);
            let note =
                format!("the variables and tasks of {source} are left out; {grant} shows them");
            self.differs_for(&["mise"], note);
        }
        self.add_file(place, versions_in(all).to_string().into());
    }

    /// Stops mise's search at `top`. Above a copied tree it would find the real home's files, and
    /// fail to read them.
    pub fn mise_ceiling(&self, top: impl FnOnce() -> PathBuf) -> Option<(&'static str, String)> {
        let has_mise = self
            .entries
            .iter()
            .any(|(path, _)| path.ends_with(TRUST_FILE));
        Some(("MISE_CEILING_PATHS", has_mise.then(top)?.to_str()?.into()))
    }
}

fn versions_in(mut all: Table) -> Table {
    all.retain(|name, _| MISE_TABLES.contains(&name));
    if let Some(Value::Table(settings)) = all.get_mut("settings") {
        settings.retain(|name, _| MISE_SETTINGS.contains(&name));
    }
    if let Some(Value::Table(tools)) = all.get_mut("tools") {
        tools.iter_mut().for_each(|(_, it)| keep_only_versions(it));
    }
    remove_credentials(&mut all);
    all
}

fn remove_credentials(table: &mut Table) {
    table.retain(|name, value| {
        if let Value::Table(inner) = value {
            remove_credentials(inner);
        }
        !has_credential(name) && !has_credential(&value.to_string())
    });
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
