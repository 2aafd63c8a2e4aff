//! The registries that the user's own settings name for npm, pnpm, pip, uv and Cargo, and their tokens.

use std::env;
use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;
use stockade_policy::network::Destination;
use stockade_policy::{GrantSet, SandboxError};
use toml::{Table, Value};

use super::formats::Format;
use super::judge::normalised;
use super::managers::{File, MANAGERS, MovedBy, file};
use crate::base::places::Places;
use crate::request::secrets::checked;
use crate::view::View;
use crate::view::configuration::credentials::{Url, urls_in};
use crate::view::configuration::sources::Homes;

const PNPM_LOGINS: File = file(".config/pnpm/auth.ini", Format::Ini, MovedBy::Nothing);
const NETRC: File = file(".netrc", Format::Words, MovedBy::File(&["NETRC"]));
const CARGO_LOGINS: [File; 2] = [
    file(
        ".cargo/credentials",
        Format::Toml,
        MovedBy::Toolchain("CARGO_HOME"),
    ),
    file(
        ".cargo/credentials.toml",
        Format::Toml,
        MovedBy::Toolchain("CARGO_HOME"),
    ),
];
/// These take a POST, and change nothing.
const NPM_AUDITS: &[&str] = &[
    "-/npm/v1/security/advisories/bulk",
    "-/npm/v1/security/audits",
    "-/npm/v1/security/audits/quick",
];

pub(crate) struct Registry {
    pub destination: Destination,
    /// It ends in a slash.
    pub path: String,
    /// Beneath the path, what is read with a POST.
    pub posts: &'static [&'static str],
    /// The value of the `Authorization` header, and the parts of it that are secret.
    pub login: Option<(String, Vec<String>)>,
    /// Without a token in this variable, Cargo does not even ask.
    pub variable: Option<String>,
    /// The password as its file spells it.
    spelt: Option<String>,
}

impl Registry {
    pub fn all_of(grant: &GrantSet) -> Result<Vec<Registry>, SandboxError> {
        let mut view = View::new(grant, &Places::locate()?, &[], false)?;
        let homes = Homes::of(&mut view);
        let mut reader = Reader {
            view,
            homes,
            found: Vec::new(),
            shown: Vec::new(),
        };
        reader.npm()?;
        reader.python();
        reader.cargo();
        reader.expect_logins_unseen()?;
        Ok(reader.found)
    }

    fn at(url: &str) -> Option<Registry> {
        let url = Url::parse(url.trim())?;
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let login = url.user.map(|it| it.split_once(':').unwrap_or((it, "")));
        let is_git = !url.scheme.contains('+');
        Some(Registry {
            destination: Destination::parse(&url.destination()?, None)?,
            path: format!(
                "{}/",
                url.rest.split(['?', '#']).next()?.trim_end_matches('/')
            ),
            posts: if is_git { &["git-upload-pack"] } else { &[] },
            login: login.map(|(user, password)| basic(&decoded(user), &decoded(password))),
            variable: None,
            spelt: url.user.map(Into::into),
        })
    }
}

fn basic(user: &str, password: &str) -> (String, Vec<String>) {
    let encoded = STANDARD.encode(format!("{user}:{password}"));
    let secret = if password.is_empty() { user } else { password };
    (format!("Basic {encoded}"), vec![encoded, secret.into()])
}

struct Reader {
    view: View,
    homes: Homes,
    found: Vec<Registry>,
    /// The files that were read and that the command can read too.
    shown: Vec<(PathBuf, String)>,
}

impl Reader {
    /// A file that a command could have written is not the user's word.
    fn text_of(&mut self, file: &File) -> Option<String> {
        let source = self
            .view
            .read_source(&file.locate(&self.homes).0, false)
            .ok()?;
        let text = String::from_utf8_lossy(&source.bytes).replace('\u{feff}', "");
        let is_users = !source.is_doubtful && !self.view.in_workspace(&source.real);
        if self.view.shows(&source.real) && is_users {
            self.shown.push((source.real, text.clone()));
        }
        is_users.then_some(text)
    }

    fn files_of(program: &str) -> impl Iterator<Item = &'static File> {
        let own = MANAGERS.iter().filter(move |it| it.programs[0] == program);
        own.flat_map(|it| it.files)
    }

    /// Keys and values, the weakest first.
    fn settings<'a>(
        &mut self,
        files: impl Iterator<Item = &'a File>,
        prefixes: &[&str],
    ) -> Vec<(String, String)> {
        let mut all = Vec::new();
        for file in files {
            (file.format).filter(
                &self.text_of(file).unwrap_or_default(),
                &mut |key, value| {
                    all.push((key.join("."), value.to_owned()));
                    None
                },
            );
        }
        for (name, value) in env::vars_os() {
            let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
            let prefix = prefixes
                .iter()
                .find(|it| normalised(&name).starts_with(**it));
            all.extend(prefix.map(|it| (name[it.len()..].into(), value.into())));
        }
        all
    }

    fn add_each(&mut self, urls: &str, posts: &'static [&'static str]) {
        let each = urls_in(urls).filter_map(|at| Registry::at(&urls[at]));
        self.found.extend(each.map(|it| Registry { posts, ..it }));
    }

    fn npm(&mut self) -> Result<(), SandboxError> {
        let files = Reader::files_of("npm").chain([&PNPM_LOGINS]);
        let all = self.settings(files, &["npm-config-", "pnpm-config-"]);
        let last = |key: &str| all.iter().rev().find(|(own, _)| own == key).map(|it| &it.1);
        let is_source = |key: &str| {
            key == "registry" || key.ends_with(":registry") || key.starts_with("registries.")
        };
        let sources = Vec::from_iter(all.iter().filter(|(key, _)| is_source(&normalised(key))));
        for (_, url) in &sources {
            self.add_each(&expanded(url)?, NPM_AUDITS);
        }
        for (key, value) in all.iter().rev().filter(|(key, _)| key.starts_with("//")) {
            let (place, name) = key.rsplit_once(':').unwrap_or_default();
            let with = |scheme| expanded(value).map(|it| (format!("{scheme} {it}"), vec![it]));
            let login = match (name, last(&format!("{place}:username"))) {
                ("_authToken", _) => with("Bearer")?,
                ("_auth", _) => with("Basic")?,
                ("_password", Some(user)) => {
                    let password = STANDARD.decode(expanded(value)?).unwrap_or_default();
                    basic(&expanded(user)?, &String::from_utf8_lossy(&password))
                }
                _ => continue,
            };
            // The key has no scheme.
            let plain = Registry::at(&format!("http:{place}")).map(|it| it.destination);
            let is_plain = self
                .found
                .iter()
                .any(|it| Some(&it.destination) == plain.as_ref());
            let found = Registry::at(&format!(
                "{}:{place}",
                if is_plain { "http" } else { "https" }
            ));
            self.found.extend(found.map(|it| Registry {
                login: Some(login),
                spelt: Some(value.clone()).filter(|it| !it.contains("${")),
                posts: NPM_AUDITS,
                ..it
            }));
        }
        Ok(())
    }

    fn python(&mut self) {
        let first = self.found.len();
        let mut named = Vec::new();
        for table in self.tables(Reader::files_of("uv")) {
            for index in table
                .get("index")
                .and_then(Value::as_array)
                .into_iter()
                .flatten()
            {
                named.extend(text_in(index, "name").zip(text_in(index, "url")));
            }
        }
        let files = Reader::files_of("pip").chain(Reader::files_of("uv"));
        for (key, value) in self.settings(files, &["pip-", "uv-"]) {
            let key = normalised(&key);
            if ["index-url", "index", "index.url", "find-links"]
                .iter()
                .any(|it| key.ends_with(it))
            {
                self.add_each(&value, &[]);
                let pairs = value.split_whitespace().filter_map(|it| it.split_once('='));
                named.extend(pairs.map(|(name, url)| (name.into(), url.into())));
            }
        }
        for (name, url) in named {
            let part = |part| env::var(format!("UV_INDEX_{}_{part}", in_variable(&name))).ok();
            let login =
                part("PASSWORD").map(|it| basic(&part("USERNAME").unwrap_or_default(), &it));
            let found = Registry::at(&url).filter(|_| login.is_some());
            self.found.extend(found.map(|it| Registry {
                login,
                posts: &[],
                ..it
            }));
        }
        let netrc = (self.found.len() > first)
            .then(|| self.text_of(&NETRC))
            .flatten();
        for index in self.found[first..]
            .iter_mut()
            .filter(|it| it.login.is_none())
        {
            index.login = netrc
                .as_deref()
                .and_then(|it| in_netrc(it, &index.destination));
        }
    }

    fn cargo(&mut self) {
        let files = Reader::files_of("cargo").chain(&CARGO_LOGINS);
        let all = self.settings(files, &["cargo-"]);
        let all = Vec::from_iter(
            all.iter()
                .rev()
                .map(|(key, value)| (in_variable(key), value)),
        );
        for (key, url) in &all {
            let name = key
                .strip_suffix("_INDEX")
                .filter(|it| it.starts_with("REGISTRIES_"));
            let is_mirror = key.starts_with("SOURCE_") && key.ends_with("_REGISTRY");
            let Some(mut found) = Registry::at(url).filter(|_| name.is_some() || is_mirror) else {
                continue;
            };
            let wanted = name.map(|it| format!("{it}_TOKEN"));
            if let Some((key, token)) = all.iter().find(|(key, _)| Some(key) == wanted.as_ref()) {
                let secret = token.trim().rsplit(' ').next().unwrap_or_default();
                found.login = Some((token.trim().into(), vec![secret.into()]));
                found.variable = Some(format!("CARGO_{key}"));
            }
            self.found.push(found);
        }
    }

    fn tables<'a>(&mut self, files: impl Iterator<Item = &'a File>) -> Vec<Table> {
        (files.filter_map(|it| self.text_of(it)?.parse().ok())).collect()
    }

    fn expect_logins_unseen(&self) -> Result<(), SandboxError> {
        let secrets = || {
            let parts = self
                .found
                .iter()
                .flat_map(|it| &it.login)
                .flat_map(|it| &it.1);
            parts.chain(self.found.iter().flat_map(|it| &it.spelt))
        };
        let has_one = |text: &str| secrets().any(|it| !it.is_empty() && text.contains(it));
        match self.shown.iter().find(|(_, text)| has_one(text)) {
            None => Ok(()),
            Some((path, _)) => Err(SandboxError::invalid_args(
                "keep the registries' tokens out of the sandbox",
                format!("the grant shows {}, which has one", path.display()),
                "drop the --read that covers it, or drop --registries",
            )),
        }
    }
}

fn text_in(table: &Value, key: &str) -> Option<String> {
    Some(table.get(key)?.as_str()?.into())
}

fn in_variable(name: &str) -> String {
    (name.to_ascii_uppercase()).replace(|it: char| !it.is_ascii_alphanumeric(), "_")
}

/// With each `${NAME}` as npm has it. After `?` or `-`, the variable may be unset.
fn expanded(text: &str) -> Result<String, SandboxError> {
    let parts = text
        .split_once("${")
        .and_then(|(before, rest)| Some((before, rest.split_once('}')?)));
    let Some((before, (inner, after))) = parts else {
        return Ok(text.into());
    };
    let value = match inner.split_once(['?', '-']) {
        Some((name, default)) => env::var(name.trim_end_matches(':')).unwrap_or(default.into()),
        None => env::var(inner).or_else(|_| checked(inner, None))?,
    };
    Ok(format!("{before}{}{}", value.trim(), expanded(after)?))
}

fn in_netrc(text: &str, destination: &Destination) -> Option<(String, Vec<String>)> {
    let lines = text.lines().filter(|it| !it.trim_start().starts_with('#'));
    let words = Vec::from_iter(
        lines
            .flat_map(str::split_whitespace)
            .map(|it| it.trim_matches('"')),
    );
    let host = destination.host.to_string();
    let mut entries = words.split(|it| matches!(*it, "machine" | "default"));
    let entry = entries.find(|it| {
        it.first()
            .is_some_and(|name| name.eq_ignore_ascii_case(&host))
    })?;
    let field = |name| {
        entry[1..]
            .chunks(2)
            .find(|it| it[0] == name)?
            .get(1)
            .copied()
    };
    Some(basic(
        field("login").unwrap_or_default(),
        field("password")?,
    ))
}
