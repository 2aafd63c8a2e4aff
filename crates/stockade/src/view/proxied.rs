//! What a command is given where the proxy reads its requests: placeholders, and whom to trust.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use stockade_policy::network::Rules;
use stockade_policy::{SandboxError, SecretInfo};

use super::{Entry, View};
use crate::request::environment::Environment;
use crate::request::secrets::Lent;

/// It holds other options too, so the user's does not replace ours.
pub(crate) const JAVA_OPTIONS: &str = "JAVA_TOOL_OPTIONS";

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Proxied {
    /// Those of the grant, with the registries'.
    pub rules: Rules,
    pub secrets: Vec<Lent>,
    pub variables: Vec<(String, OsString)>,
    /// The directory of the trust stores that the variables name.
    pub stores: PathBuf,
    /// Set once the trust stores have been written, which goes on beside the set-up.
    pub written: Arc<OnceLock<Result<(), SandboxError>>>,
}

impl View {
    pub fn add_proxied(&mut self, proxied: Proxied) {
        self.entries.set(proxied.stores.clone(), Entry::Read);
        self.proxied = Some(proxied);
    }

    /// Descriptors on the trust stores. Their last holder pays for freeing them.
    #[cfg(target_os = "linux")]
    pub fn hold_stores(&self) -> impl Iterator<Item = std::os::fd::OwnedFd> {
        let stores = self
            .proxied
            .iter()
            .flat_map(|it| crate::base::paths::children(&it.stores));
        stores.filter_map(|path| std::fs::File::open(path).ok().map(Into::into))
    }

    /// No command may start before this returns.
    pub fn await_stores(&self) -> Result<(), SandboxError> {
        self.proxied
            .iter()
            .try_for_each(|it| it.written.wait().clone())
    }

    pub fn secrets(&self) -> impl Iterator<Item = &Lent> {
        self.proxied.iter().flat_map(|it| &it.secrets)
    }

    pub fn secrets_listed(&self) -> Vec<SecretInfo> {
        let mut listed = Vec::from_iter(self.secrets().map(Lent::info));
        listed.dedup();
        listed
    }

    pub fn proxied_variables(&self) -> impl Iterator<Item = &(String, OsString)> {
        self.proxied.iter().flat_map(|it| &it.variables)
    }

    /// Has the last word on a command's variables, so that `--env` lets no secret in.
    pub fn keep_secrets_from(&self, environment: &mut Environment) {
        for secret in self.secrets() {
            let cleaned = |(name, value): (&OsString, &OsString)| {
                Some((name.clone(), secret.taken_out_of(value)?))
            };
            for (name, value) in Vec::from_iter(environment.iter().filter_map(cleaned)) {
                environment.set(name, value);
            }
            if secret.is_variable {
                environment.set(&secret.name, &secret.placeholder);
            }
        }
        let ours = self
            .proxied_variables()
            .find(|(name, _)| name == JAVA_OPTIONS);
        if let Some(((_, ours), given)) = ours.zip(environment.get(JAVA_OPTIONS))
            && ours != given
        {
            environment.set(JAVA_OPTIONS, [&**ours, given].join(" ".as_ref()));
        }
    }
}
