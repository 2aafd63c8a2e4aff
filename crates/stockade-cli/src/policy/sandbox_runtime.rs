//! Reads a settings file of sandbox-runtime, as far as its meaning can be kept.

use std::path::{Path, PathBuf};

use globset::GlobBuilder;
use serde_json::{Map, Value};
use stockade::{SandboxError, find_workspace};
use stockade_sys::paths::RealPath;

use super::source::intact;
use super::{Keys, Problem, Setting, Source, expand};

/// Keys that are accepted while they are switched off, with what to do when they are not.
const ONLY_OFF: &[(&str, &str)] = &[
    (
        "network.allowUnixSockets",
        "remove it, and name each socket with --socket",
    ),
    (
        "network.allowAllUnixSockets",
        "remove it, and name each socket with --socket",
    ),
    (
        "network.allowLocalBinding",
        "remove it: the sandbox has a loopback of its own, and see --publish",
    ),
    (
        "filesystem.allowGitConfig",
        "remove it, and grant .git/config with --write",
    ),
    ("ignoreViolations", "remove it"),
    ("enableWeakerNestedSandbox", "remove it, and see --waive"),
    ("enableWeakerNetworkIsolation", "remove it, and see --waive"),
];

const DIFFERENCES: &str = "unlike in sandbox-runtime, reads are closed by default here (see \
    `stockade explain`), and a domain with no port opens only 80 and 443";

const WILD: [char; 4] = ['*', '?', '[', '{'];

#[derive(Default)]
struct Lists {
    allowed_domains: Vec<String>,
    denied_domains: Vec<String>,
    allow_read: Vec<String>,
    deny_read: Vec<String>,
    allow_write: Vec<String>,
    deny_write: Vec<String>,
}

/// The settings, and what the user should know about them.
pub(super) fn settings(source: &Source) -> Result<(Vec<Setting>, Vec<String>), SandboxError> {
    let read = || {
        let document = serde_json::from_str(&source.text);
        let document = document.map_err(|error| {
            Problem::new(
                error.to_string(),
                "correct the JSON, which allows no comments",
            )
        })?;
        let mut lists = Lists::default();
        lists.gather("", &document)?;
        let mut notes = vec![DIFFERENCES.into()];
        let mut settings = lists.domains()?;
        settings.extend(lists.paths(&mut notes)?);
        Ok((settings, notes))
    };
    read().map_err(|problem| source.refuse(problem))
}

impl Lists {
    fn gather(&mut self, prefix: &str, object: &Map<String, Value>) -> Result<(), Problem> {
        for (key, value) in object {
            let name = format!("{prefix}{key}");
            let list = match (name.as_str(), value) {
                ("$schema", _) | ("network" | "filesystem", Value::Null) => continue,
                ("network" | "filesystem", Value::Object(inner)) => {
                    self.gather(&format!("{name}."), inner)?;
                    continue;
                }
                ("network.allowedDomains", _) => &mut self.allowed_domains,
                ("network.deniedDomains", _) => &mut self.denied_domains,
                ("filesystem.allowRead", _) => &mut self.allow_read,
                ("filesystem.denyRead", _) => &mut self.deny_read,
                ("filesystem.allowWrite", _) => &mut self.allow_write,
                ("filesystem.denyWrite", _) => &mut self.deny_write,
                _ => {
                    check_other(&name, value)?;
                    continue;
                }
            };
            let texts: Option<Vec<String>> =
                serde_json::from_value(value.clone()).map_err(|_| {
                    Problem::new(
                        format!("'{name}' is not a list of strings"),
                        "write it as [\"...\"]",
                    )
                })?;
            for text in texts.unwrap_or_default() {
                list.push(intact(&text).map_err(within(&name))?.into());
            }
        }
        Ok(())
    }

    fn domains(&self) -> Result<Vec<Setting>, Problem> {
        let (keys, mut settings) = (Keys::new(), Vec::new());
        for (key, flag, domains) in [
            ("network.allowedDomains", "net", &self.allowed_domains),
            ("network.deniedDomains", "deny-net", &self.denied_domains),
        ] {
            for domain in domains {
                let setting = Setting::new(flag, domain);
                keys.check(std::slice::from_ref(&setting))
                    .map_err(within(key))?;
                settings.push(setting);
            }
        }
        Ok(settings)
    }

    /// There, a denied write wins at any depth. Here the most specific path wins, so grants that
    /// would undo a denial are left out or weakened.
    fn paths(&self, notes: &mut Vec<String>) -> Result<Vec<Setting>, Problem> {
        let here = std::env::current_dir()
            .map_err(|error| Problem::new(error.to_string(), "change directory"))?;
        let real = |key: &str, texts: &[String]| -> Result<Vec<PathBuf>, Problem> {
            let one = |text: &String| {
                literal(text, &here, key == "filesystem.denyRead").map_err(within(key))
            };
            texts.iter().map(one).collect()
        };
        let readable = real("filesystem.allowRead", &self.allow_read)?;
        let hidden = real("filesystem.denyRead", &self.deny_read)?;
        let writable = real("filesystem.allowWrite", &self.allow_write)?;
        let frozen = real("filesystem.denyWrite", &self.deny_write)?;
        let (hidden_at, writable_at, frozen_at) =
            (resolved(&hidden), resolved(&writable), resolved(&frozen));
        let workspace = Vec::from_iter(find_workspace(&here).ok());

        let mut settings: Vec<Setting> = hidden
            .iter()
            .map(|path| Setting::new("hide", path))
            .collect();
        let mut grant = |flag, path: &Path| match path.exists() {
            true => settings.push(Setting::new(flag, path)),
            false => notes.push(format!(
                "{} does not exist, so it is not granted",
                path.display()
            )),
        };
        for path in &writable {
            grant(
                if is_under(path, &frozen_at) {
                    "read"
                } else {
                    "write"
                },
                path,
            );
        }
        let is_written =
            |path: &Path| depth_under(path, &writable_at) > depth_under(path, &hidden_at);
        for path in readable.iter().filter(|path| !is_written(path)) {
            grant("read", path);
        }
        for path in &frozen {
            if is_written(path) && !path.exists() {
                let subject = format!(
                    "filesystem.denyWrite: {} does not exist, and its creation cannot be stopped",
                    path.display()
                );
                return Err(Problem::new(
                    subject,
                    "create it, or remove it from the list",
                ));
            }
            let is_copied =
                is_under(path, &workspace) && !is_under(path, &hidden_at) && path.exists();
            if is_written(path) || is_copied {
                grant("read", path);
            }
        }
        Ok(settings)
    }
}

fn check_other(name: &str, value: &Value) -> Result<(), Problem> {
    let is_off = match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(entries) => entries.is_empty(),
        other => *other == false || other.is_null(),
    };
    let recovery = match ONLY_OFF.iter().find(|(known, _)| *known == name) {
        Some(_) if is_off => return Ok(()),
        Some((_, recovery)) => recovery,
        None => {
            "remove it; the keys read are network.allowedDomains and deniedDomains, and \
                 filesystem.allowRead, denyRead, allowWrite and denyWrite"
        }
    };
    Err(Problem::new(
        format!("the meaning of '{name:.100}' cannot be kept"),
        recovery,
    ))
}

fn within(key: &str) -> impl Fn(Problem) -> Problem {
    move |problem| Problem::new(format!("{key}: {}", problem.subject), problem.recovery)
}

/// These files live in the home directory, and take relative paths from the current one.
fn literal(text: &str, here: &Path, may_be_wild: bool) -> Result<PathBuf, Problem> {
    let text = text.strip_suffix("/**").unwrap_or(text);
    let path = expand(text, here)?;
    match text.contains(WILD) && !may_be_wild && !path.exists() {
        true => Err(Problem::new(
            format!("the glob '{text}' cannot be kept"),
            "name each path",
        )),
        false => Ok(path),
    }
}

/// The path with links followed in the part of it that exists.
fn resolve(path: &Path) -> PathBuf {
    let real = |at: &Path| {
        Some(
            at.real_path()
                .ok()?
                .join(path.strip_prefix(at).ok()?)
                .components()
                .collect(),
        )
    };
    path.ancestors()
        .find_map(real)
        .unwrap_or_else(|| path.into())
}

fn resolved(paths: &[PathBuf]) -> Vec<PathBuf> {
    paths.iter().map(|path| resolve(path)).collect()
}

/// How deep the nearest of `roots` above or at `path` is. A root may be a glob.
fn depth_under(path: &Path, roots: &[PathBuf]) -> Option<usize> {
    let path = resolve(path);
    let depth = |root: &PathBuf| {
        let text = root.to_string_lossy();
        let glob = text
            .contains(WILD)
            .then(|| GlobBuilder::new(&text).literal_separator(true).build().ok());
        let glob = glob.flatten().map(|glob| glob.compile_matcher());
        let is_root =
            |at: &&Path| at == root || glob.as_ref().is_some_and(|glob| glob.is_match(at));
        path.ancestors()
            .find(is_root)
            .map(|at| at.components().count())
    };
    roots.iter().filter_map(depth).max()
}

fn is_under(path: &Path, roots: &[PathBuf]) -> bool {
    depth_under(path, roots).is_some()
}
