//! Which of git's settings are carried: all but those that hold or fetch a credential.

use crate::base::git::{Setting, config};
use crate::view::configuration::credentials::{cleaned, holds_secret, is_secret_name};

/// Sections and keys that lead to a credential, though their names do not say so. The host's proxy
/// is here too: it is out of reach, and would take the place of the sandbox's own.
const NEVER: &[(&str, &str)] = &[
    ("core", "gitproxy"),
    ("core", "sshcommand"),
    ("gpg", "defaultkeycommand"),
    ("http", "proxy"),
    ("http", "proxysslcert"),
    ("http", "sslcert"),
    ("https", "proxy"),
    ("imap", "tunnel"),
    ("remote", "proxy"),
    ("sendemail", "smtpsslclientcert"),
];

/// Settings whose values are names or paths, however they look.
const PLAIN: &[(&str, &str)] = &[
    ("author", "email"),
    ("author", "name"),
    ("committer", "email"),
    ("committer", "name"),
    ("include", "path"),
    ("includeif", "path"),
    ("safe", "directory"),
    ("secrets", "patterns"),
    ("secrets", "providers"),
    ("user", "email"),
    ("user", "name"),
    ("user", "signingkey"),
];

/// Sections in which the user chooses the subsection, and those in which they choose the key.
#[rustfmt::skip]
const FREE_SUBSECTION: &[&str] = &[
    "branch", "diff", "difftool", "filter", "http", "includeif", "lfs", "merge", "mergetool",
    "remote", "submodule", "url",
];
const FREE_KEY: &[&str] = &["alias", "pager", "pretty"];

pub(super) enum Verdict {
    Carry(Setting),
    /// It is a credential or leads to one. Git says so itself when it needs one.
    Credential,
    /// It does something else, and has a credential in it.
    Tainted,
}

pub(super) fn judge(setting: &Setting) -> Verdict {
    let (section, key) = (&*setting.section, &*setting.key);
    let subsection = String::from_utf8_lossy(setting.subsection.as_deref().unwrap_or_default());
    let value = setting.text();
    let is_plain = PLAIN.contains(&(section, key));
    let is_switch = ["", "true", "yes", "on", "1", "false", "no", "off", "0"]
        .contains(&&*value.to_ascii_lowercase());
    let is_named = is_secret_name(section)
        || (is_secret_name(&subsection) && !FREE_SUBSECTION.contains(&section))
        || (is_secret_name(key) && !FREE_KEY.contains(&section));
    let is_harmless_switch = is_switch && !matches!(section, "credential" | "http");
    if NEVER.contains(&(section, key)) || (is_named && !is_plain && !is_harmless_switch) {
        return Verdict::Credential;
    }

    // Without its user, a URL that is matched against would match more than it did.
    let clean = |text: &str, is_pattern: bool| match is_pattern {
        true => (!holds_secret(text)).then(|| text.to_owned()),
        false => cleaned(text),
    };
    let is_url = subsection.contains("://") || subsection.contains('@');
    let new_subsection = match section {
        _ if !is_url || subsection.starts_with("gitdir") => Some(subsection.to_string()),
        "includeif" => {
            let pattern = subsection.trim_start_matches("hasconfig:remote.*.url:");
            clean(pattern, true).map(|_| subsection.to_string())
        }
        _ => clean(&subsection, section != "url"),
    };
    let new_value = match is_plain {
        true => Some(value.to_string()),
        false => clean(&value, section == "url"),
    };
    let (Some(new_subsection), Some(new_value)) = (new_subsection, new_value) else {
        return Verdict::Tainted;
    };
    // What needs no change keeps its bytes, which need not be UTF-8.
    let mut carried = setting.clone();
    if new_subsection != subsection {
        carried.subsection = Some(new_subsection.into());
    }
    if new_value != value {
        carried.value = Some(new_value.into());
    }
    Verdict::Carry(carried)
}

/// Whether the text is git's settings, and not all of them would be carried as they are.
pub fn has_credential(text: &str) -> bool {
    let is_kept =
        |setting: &Setting| matches!(judge(setting), Verdict::Carry(it) if it == *setting);
    let settings = config::parse(text.as_bytes()).unwrap_or_default();
    // An ignore file or a script may happen to parse, and then has no section.
    (settings.iter()).any(|it| !it.section.is_empty() && it.value.is_some() && !is_kept(it))
}
