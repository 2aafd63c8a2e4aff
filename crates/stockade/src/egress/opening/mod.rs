//! What the proxy needs to read a run's requests: its secrets, its authority and whom it trusts.

mod authority;
mod java;
mod mask;
mod stores;
mod swap;
#[cfg(test)]
mod tests;
mod trust;

use std::ffi::OsString;
use std::fmt;
use std::sync::{Arc, OnceLock};

use stockade_policy::network::{Destination, Rule, Rules};
use stockade_policy::{GrantSet, SandboxError};

use crate::base::id::new_id;
use crate::request::secrets::{Lent, SHORTEST, placeholder};
use crate::view::{Proxied, Registry, View, agent_directory};
use authority::Authority;
pub(super) use mask::{Masker, Needles};
use stores::Maker;
pub(super) use swap::swapped;
use trust::Trust;

pub(super) struct Opening {
    pub secrets: Vec<Lent>,
    /// The destination of a rule of the user's that narrows no secret, as a mistyped one does not.
    pub stray_rule: Option<Rule>,
    registries: Vec<Registry>,
    variables: Vec<(String, OsString)>,
    needles: OnceLock<Arc<Needles>>,
    /// The runs that share a network share the first one's.
    trust: OnceLock<Result<Trust, SandboxError>>,
    maker: Maker,
}

impl Opening {
    /// Adds the registries to `rules`. None if no request is to be read.
    pub fn new(grant: &GrantSet, rules: &mut Rules) -> Result<Option<Opening>, SandboxError> {
        let registries = grant.registries.then(|| Registry::all_of(grant));
        let registries = registries.transpose()?.unwrap_or_default();
        if rules.secrets.is_empty() && rules.requests.is_empty() && registries.is_empty() {
            return Ok(None);
        }
        let (maker, stray_rule) = (Maker::start()?, rules.stray_rules().next().cloned());
        // An agent stores its key as a login, which must still work at its next start.
        let home = grant
            .agent_home
            .as_deref()
            .map(agent_directory)
            .transpose()?;
        let seed = home.map_or([(); 4].map(|()| new_id()).concat().into_bytes(), |it| {
            it.into_os_string().into_encoded_bytes()
        });
        let (mut secrets, mut variables) = (Lent::all_of(grant, rules, &seed)?, Vec::new());
        for registry in &registries {
            let Registry {
                destination, path, ..
            } = registry;
            rules.add_request(&format!("GET {destination}/*"))?;
            for post in registry.posts {
                // A path that no rule can name only loses its audit.
                let _ = rules.add_request(&format!("POST {destination}{path}{post}"));
            }
            let (name, rule) = (
                format!("registry {}", destination.host),
                destination.to_string().parse::<Rule>()?,
            );
            let values = registry.login.iter().flat_map(|(_, values)| values);
            secrets.extend(values.filter(|it| it.len() >= SHORTEST).map(|value| Lent {
                name: name.clone(),
                value: value.clone(),
                placeholder: placeholder(&seed, &name),
                destinations: vec![rule.clone()],
                is_variable: false,
            }));
            if let Some(variable) = &registry.variable {
                variables.push((variable.clone(), placeholder(&seed, &name).into()));
                variables.push((
                    "CARGO_REGISTRY_GLOBAL_CREDENTIAL_PROVIDERS".into(),
                    "cargo:token".into(),
                ));
            }
        }
        let (needles, trust) = Default::default();
        Ok(Some(Opening {
            secrets,
            stray_rule,
            registries,
            variables,
            needles,
            trust,
            maker,
        }))
    }

    /// Gives the command its placeholders, and trust stores that have the run's authority.
    pub fn add_to(&self, view: &mut View, rules: &Rules) -> Result<&Trust, SandboxError> {
        let trust = self.trust.get_or_init(|| Trust::new(view, &self.maker));
        let trust = trust.as_ref().map_err(Clone::clone)?;
        let proxied = Proxied {
            rules: rules.clone(),
            stores: trust.directory().into(),
            written: self.maker.written.clone(),
            secrets: self.secrets.clone(),
            variables: trust.variables().chain(self.variables.clone()).collect(),
        };
        view.add_proxied(proxied);
        Ok(trust)
    }

    /// None until a command has started.
    pub fn authority(&self) -> Option<&Authority> {
        self.maker.authority.get()
    }

    /// The settings by which servers are verified.
    pub fn client(&self) -> Option<&rustls::ClientConfig> {
        self.maker.client()
    }

    pub fn needles(&self) -> Arc<Needles> {
        let values = || self.secrets.iter().map(|it| &*it.value);
        self.needles
            .get_or_init(|| Needles::new(values()).into())
            .clone()
    }

    pub fn is_registry(&self, destination: &Destination) -> bool {
        self.registries
            .iter()
            .any(|it| is_same(&it.destination, destination))
    }

    /// The `Authorization` for a request that only reads a registry. One host may have several.
    pub fn login_for(&self, to: &Destination, method: &str, path: &str) -> Option<&str> {
        let own = || {
            self.registries
                .iter()
                .filter(|it| is_same(&it.destination, to))
        };
        let posts_to = |it: &Registry| {
            path.strip_prefix(&it.path)
                .is_some_and(|rest| it.posts.contains(&rest))
        };
        let reads = matches!(method, "GET" | "HEAD") || (method == "POST" && own().any(posts_to));
        let agreement = |it: &Registry| {
            it.path
                .bytes()
                .zip(path.bytes())
                .take_while(|(a, b)| a == b)
                .count()
        };
        let with_login = own().filter(|it| reads && it.login.is_some());
        let nearest = with_login
            .rev()
            .max_by_key(|it| (agreement(it), path.starts_with(&it.path)))?;
        nearest.login.as_ref().map(|(header, _)| &**header)
    }
}

fn is_same(a: &Destination, b: &Destination) -> bool {
    a.port == b.port && a.host.is_same_as(&b.host)
}

impl fmt::Debug for Opening {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.secrets.fmt(f)
    }
}
