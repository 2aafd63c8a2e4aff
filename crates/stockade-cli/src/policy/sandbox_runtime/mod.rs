//! Reads a settings file of sandbox-runtime, or of Claude Code, as far as its meaning can be kept.
//!
//! What would only loosen the sandbox is left out with a note. A restriction is kept or refused,
//! and one refusal names them all.

mod claude_code;
mod paths;

use std::path::PathBuf;

use serde_json::{Map, Value};
use stockade::SandboxError;

use super::source::intact;
use super::{Keys, Problem, Setting, Source};

/// Keys that only loosen, or steer machinery that is not here, with what takes their place.
/// So does any other whose name is `allowSomething` or `enableWeakerSomething`.
#[rustfmt::skip]
const NOT_APPLIED: &[(&str, &str)] = &[
    ("network.allowUnixSockets", "see --socket"),
    ("network.allowAllUnixSockets", "see --socket"),
    ("network.allowLocalBinding", "see --publish and --host-port"),
    ("network.tlsTerminate", ""),
    ("filesystem.allowGitConfig", "see --write"),
    ("filesystem.disabled", ""),
    ("credentials.awsPairs", ""), ("credentials.sigv4", ""), ("excludedCommands", ""), ("git", ""),
    ("ignoreViolations", ""), ("mandatoryDenySearchDepth", ""), ("bwrapPath", ""), ("socatPath", ""),
    ("javaAgentJarPath", ""), ("ripgrep", ""), ("seccomp", ""), ("windows", ""),
];

/// Keys that ask for what is so anyway, or say nothing of the sandbox.
#[rustfmt::skip]
const ALWAYS_SO: &[&str] = &[
    "autoAllowBashIfSandboxed", "credentials.envVars", "enabled", "enabledPlatforms",
    "failIfUnavailable", "filesystem.allowManagedReadPathsOnly", "network.allowManagedDomainsOnly",
    "network.deniedDomainReasons", "network.strictAllowlist",
];

/// Restrictions that cannot be kept, and are harmless while they are empty.
#[rustfmt::skip]
const ONLY_EMPTY: &[&str] = &[
    "network.deniedResolvedAddresses", "network.httpProxyPort", "network.mitmProxy",
    "network.parentProxy", "network.socksProxyPort",
];

const DIFFERENCES: &str = "unlike in sandbox-runtime, reads are closed by default here (see \
    `stockade explain`), and a domain with no port opens only 80 and 443";

/// What the other layers of options say, which a denial must hold against too.
#[derive(Default)]
pub(super) struct Context {
    pub workspace: Option<PathBuf>,
    pub writable: Vec<PathBuf>,
}

/// One item of a list, and the key that it is under.
struct Listed {
    key: String,
    text: String,
}

#[derive(Default)]
struct Reading {
    settings: Vec<Setting>,
    lists: paths::Lists,
    allowed_domains: Vec<Listed>,
    denied_domains: Vec<Listed>,
    not_applied: Vec<String>,
    not_granted: Vec<String>,
    notes: Vec<String>,
    problems: Vec<Problem>,
}

/// The settings, and what the user should know about them.
pub(super) fn settings(
    source: &Source,
    context: &Context,
) -> Result<(Vec<Setting>, Vec<String>), SandboxError> {
    let document: Map<String, Value> = serde_json::from_str(&source.text).map_err(|error| {
        let recovery = "correct the JSON, which allows no comments";
        source.refuse(Problem::new(error.to_string(), recovery))
    })?;
    let mut base = std::env::current_dir()
        .map_err(|error| source.refuse(Problem::new(error.to_string(), "change directory")))?;
    let mut reading = Reading::default();
    match claude_code::is_its(&document) {
        true => base = reading.gather_claude_code(&document, source, base),
        false => reading.gather("", &document),
    }
    reading.add_domains();
    reading.add_paths(&base, context);
    reading.finish().map_err(|problem| source.refuse(problem))
}

impl Reading {
    fn gather(&mut self, prefix: &str, object: &Map<String, Value>) {
        let is_comment = |key: &str| key.starts_with(['$', '_', '#']) || key.starts_with("//");
        for (key, value) in object.iter().filter(|(key, _)| !is_comment(key)) {
            let name = format!("{prefix}{key}");
            let list: fn(&mut Reading) -> &mut Vec<Listed> = match (name.as_str(), value) {
                ("network" | "filesystem" | "credentials", Value::Null) => continue,
                ("network" | "filesystem" | "credentials", Value::Object(inner)) => {
                    self.gather(&format!("{name}."), inner);
                    continue;
                }
                ("network.allowedDomains", _) => |it| &mut it.allowed_domains,
                ("network.deniedDomains", _) => |it| &mut it.denied_domains,
                ("filesystem.allowRead", _) => |it| &mut it.lists.allow_read,
                // A file that would be masked is hidden.
                ("filesystem.denyRead" | "credentials.files", _) => |it| &mut it.lists.deny_read,
                ("filesystem.allowWrite", _) => |it| &mut it.lists.allow_write,
                ("filesystem.denyWrite", _) => |it| &mut it.lists.deny_write,
                _ => {
                    self.check_other(&name, key, value);
                    continue;
                }
            };
            let items = self.items(&name, value);
            list(self).extend(items);
        }
    }

    /// An item is a string, or an object that has one as its `path`.
    fn items(&mut self, key: &str, value: &Value) -> Vec<Listed> {
        let item = |item: &Value| Some(item.get("path").unwrap_or(item).as_str()?.to_owned());
        let texts: Option<Vec<String>> = match value {
            Value::Null => Some(Vec::new()),
            _ => value
                .as_array()
                .and_then(|items| items.iter().map(item).collect()),
        };
        if texts.is_none() {
            self.refuse(
                key,
                Problem::new("it is not a list of strings", "write a list as [\"...\"]"),
            );
        }
        let listed = |text: String| {
            intact(&text)
                .map_err(|problem| self.refuse(key, problem))
                .ok()?;
            Some(Listed {
                key: key.into(),
                text,
            })
        };
        texts.into_iter().flatten().filter_map(listed).collect()
    }

    fn check_other(&mut self, name: &str, key: &str, value: &Value) {
        let is_off = match value {
            Value::Array(items) => items.is_empty(),
            Value::Object(entries) => entries.is_empty(),
            other => *other == false || other.is_null(),
        };
        let starts = |word| {
            key.strip_prefix(word)
                .is_some_and(|it| it.starts_with(char::is_uppercase))
        };
        let known = NOT_APPLIED.iter().find(|(known, _)| *known == name);
        let loosens = known.is_some() || starts("allow") || starts("enableWeaker");
        if ALWAYS_SO.contains(&name) || (is_off && (loosens || ONLY_EMPTY.contains(&name))) {
            return;
        }
        match known {
            Some((_, instead)) if !instead.is_empty() => {
                self.not_applied.push(format!("{name} ({instead})"))
            }
            _ if loosens => self.not_applied.push(format!("{name:.100}")),
            _ => self.problems.push(Problem::new(
                format!("the meaning of '{name:.100}' cannot be kept"),
                "remove each key that cannot be kept",
            )),
        }
    }

    fn add_domains(&mut self) {
        let keys = Keys::new();
        let checked = |flag, domain: &Listed| {
            let setting = Setting::new(flag, &domain.text);
            keys.check(std::slice::from_ref(&setting)).map(|()| setting)
        };
        for domain in std::mem::take(&mut self.allowed_domains) {
            match checked("net", &domain) {
                Ok(setting) => self.settings.push(setting),
                Err(problem) => self.not_granted.push(problem.subject),
            }
        }
        for domain in std::mem::take(&mut self.denied_domains) {
            match checked("deny-net", &domain) {
                Ok(setting) => self.settings.push(setting),
                Err(mut problem) => {
                    if domain.text == "*" {
                        problem.recovery = "remove '*': whatever is not allowed is denied".into();
                    }
                    self.refuse(&domain.key, problem);
                }
            }
        }
    }

    fn refuse(&mut self, key: &str, problem: Problem) {
        let subject = format!("{key}: {}", problem.subject);
        self.problems.push(Problem::new(subject, problem.recovery));
    }

    fn finish(self) -> Result<(Vec<Setting>, Vec<String>), Problem> {
        if !self.problems.is_empty() {
            let joined = |part: fn(&Problem) -> &str| {
                let mut seen = std::collections::HashSet::new();
                let parts = self.problems.iter().map(part).filter(|it| seen.insert(*it));
                parts.collect::<Vec<_>>().join("; ")
            };
            return Err(Problem::new(
                joined(|it| &it.subject),
                joined(|it| &it.recovery),
            ));
        }
        let lists = [
            (
                "not applied, as they only loosen or are for another system",
                self.not_applied,
            ),
            ("not granted", self.not_granted),
        ];
        let lists = lists.into_iter().filter(|(_, list)| !list.is_empty());
        let lines = lists.map(|(lead, list)| format!("{lead}: {}", list.join(", ")));
        let notes = [DIFFERENCES.into()]
            .into_iter()
            .chain(lines)
            .chain(self.notes);
        Ok((self.settings, notes.collect()))
    }
}
