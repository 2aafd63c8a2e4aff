//! The `[agent]` section of a profile: what `stockade agent` must know of one coding agent.

use std::collections::BTreeMap;

use serde::Deserialize;
use stockade::SandboxError;

use super::{Problem, Source};

pub(super) const SECTION: &str = "agent";

pub(super) const BUILT_IN: &[(&str, &str)] = &[
    ("claude", include_str!("agents/claude.toml")),
    ("codex", include_str!("agents/codex.toml")),
    ("gemini", include_str!("agents/gemini.toml")),
    ("opencode", include_str!("agents/opencode.toml")),
];

/// Each key is explained in docs/whole-agents.md.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Description {
    pub programs: Vec<String>,
    pub arguments: Vec<String>,
    pub keys: BTreeMap<String, String>,
    pub base_urls: BTreeMap<String, String>,
    pub home_variable: Option<String>,
    pub links: BTreeMap<String, String>,
    pub settings_from: Option<String>,
    pub settings_to: Option<String>,
    pub settings: Vec<String>,
    pub logins: Vec<String>,
    pub prepare: Option<String>,
}

impl Description {
    /// What a later file says is added, and its programs are tried first.
    pub(super) fn extend(&mut self, source: &Source) -> Result<(), SandboxError> {
        #[derive(Deserialize)]
        struct Profile {
            #[serde(default)]
            agent: Description,
        }
        let Profile { agent: more } = toml::from_str(&source.text).map_err(|error| {
            let problem = Problem::new(error.message(), "see the keys of [agent] in the manual");
            source.refuse_at(error.span().map_or(0, |it| it.start), problem)
        })?;
        self.programs.splice(..0, more.programs);
        self.arguments.extend(more.arguments);
        self.keys.extend(more.keys);
        self.base_urls.extend(more.base_urls);
        self.links.extend(more.links);
        self.settings.extend(more.settings);
        self.logins.extend(more.logins);
        for (own, given) in [
            (&mut self.home_variable, more.home_variable),
            (&mut self.settings_from, more.settings_from),
            (&mut self.settings_to, more.settings_to),
            (&mut self.prepare, more.prepare),
        ] {
            *own = given.or(own.take());
        }
        Ok(())
    }
}
