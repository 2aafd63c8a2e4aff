//! Whether one of a package manager's settings is carried, and as what.

use super::managers::{HOSTS_OWN, Manager};
use crate::view::configuration::credentials::{cleaned_urls, holds_secret, is_secret_name};

#[derive(Debug, PartialEq)]
pub(super) enum Verdict {
    /// It says where packages come from.
    Source(String),
    /// It names a file, which is to be shown.
    Path,
    Text(String),
    /// A credential, or something else that only the host has a use for.
    HostsOwn,
    /// The user would miss it: it is unknown, or has a credential that cannot be taken out.
    LeftOut,
}

/// A key as the tables of managers write it.
pub(super) fn normalised(key: &str) -> String {
    key.to_ascii_lowercase().replace('_', "-")
}

pub(super) fn is_listed(key: &str, patterns: &[&str]) -> bool {
    patterns.iter().any(|pattern| {
        let mut parts = pattern.split('*');
        let rest = parts.next().and_then(|first| key.strip_prefix(first));
        let (Some(rest), Some(last)) = (rest, parts.next_back()) else {
            return rest == Some("");
        };
        let rest = parts.try_fold(rest, |rest, part| Some(rest.split_once(part)?.1));
        rest.is_some_and(|rest| rest.ends_with(last))
    })
}

pub(super) fn judge(manager: &Manager, names: &[&str], value: &str) -> Verdict {
    let key = normalised(&names.join("."));
    // In a name such as `@auth:registry`, only the end is the setting's own.
    let own = key.rsplit(['.', ':']).next().unwrap_or_default();
    let is_source = is_listed(&key, manager.sources);
    let is_credential = is_secret_name(own)
        || matches!(own, "otp" | "pin" | "username")
        || own.contains("authident");
    if is_credential && !(is_source && value.contains("://")) {
        return Verdict::HostsOwn;
    }
    let has_secret_url = |name: &&str| name.contains("://") && holds_secret(name);
    if names.iter().any(has_secret_url) {
        return Verdict::LeftOut;
    }
    let is_switch =
        ["true", "false", "yes", "no", "on", "off"].map(|it| value.eq_ignore_ascii_case(it));
    let is_switch = is_switch.contains(&true) || value.parse::<f32>().is_ok() && value.len() <= 6;
    // Cargo pins a commit by a name that looks like a token.
    let text = || {
        if own == "rev" {
            Some(value.into())
        } else {
            cleaned_urls(value)
        }
    };
    let is_inside_secret =
        names.iter().any(|name| is_secret_name(name)) || key.starts_with("servers.");
    match () {
        () if is_source => text().map_or(Verdict::LeftOut, Verdict::Source),
        () if is_switch && !is_inside_secret && !key.starts_with("proxies.") => {
            Verdict::Text(value.into())
        }
        () if is_listed(&key, manager.paths) && !key.contains("client") => Verdict::Path,
        () if is_listed(&key, manager.texts) => text().map_or(Verdict::LeftOut, Verdict::Text),
        () if is_inside_secret || is_listed(&key, HOSTS_OWN) || is_login(&key) => Verdict::HostsOwn,
        () => Verdict::LeftOut,
    }
}

/// Bundler keeps a login under its host's name, with `__` for each dot.
fn is_login(key: &str) -> bool {
    key.starts_with("bundle-")
        && (key.contains("--") || key.contains("://"))
        && !key.starts_with("bundle-local--")
}
