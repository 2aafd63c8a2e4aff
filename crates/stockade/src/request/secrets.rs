//! The values that a run may use and must not see.

use std::ffi::OsStr;
use std::fmt;

use stockade_policy::network::{Destination, Rule, Rules};
use stockade_policy::{GrantSet, SandboxError, SecretInfo};

use super::Command;

/// Anything shorter turns up in answers by chance.
pub(crate) const SHORTEST: usize = 4;
/// The same, for the words and variables of a command.
const SHORTEST_IN_TEXT: usize = 8;
const LONGEST: usize = 16 << 10;

#[derive(Clone, PartialEq)]
pub(crate) struct Lent {
    pub name: String,
    pub value: String,
    pub placeholder: String,
    pub destinations: Vec<Rule>,
    /// A registry's token is not one. The proxy adds it unasked, and only to what reads.
    pub is_variable: bool,
}

impl Lent {
    /// Those of `--secret`. Each placeholder is made from `seed` and the name.
    pub fn all_of(grant: &GrantSet, rules: &Rules, seed: &[u8]) -> Result<Vec<Lent>, SandboxError> {
        let lent = rules.secrets.iter().map(|rule| {
            let value = checked(&rule.name, value_of(&rule.name, grant))?;
            // Results name the destinations.
            if (rule.destinations.iter()).any(|it| it.to_string().eq_ignore_ascii_case(&value)) {
                let (action, subject) = (
                    format!("use the secret {}", rule.name),
                    "its value stands for its host",
                );
                return Err(SandboxError::invalid_args(
                    action,
                    subject,
                    "after the =, write where it may be sent",
                ));
            }
            Ok(Lent {
                name: rule.name.clone(),
                value,
                placeholder: placeholder(seed, &rule.name),
                destinations: rule.destinations.clone(),
                is_variable: true,
            })
        });
        lent.collect()
    }

    pub fn is_for(&self, destination: &Destination) -> bool {
        self.destinations.iter().any(|it| it.concerns(destination))
    }

    pub fn info(&self) -> SecretInfo {
        let destinations = self.destinations.iter().map(Rule::to_string);
        SecretInfo::new(self.name.clone(), destinations.collect())
    }

    /// The same text with the placeholder for the value, if it holds that.
    pub fn taken_out_of(&self, text: &OsStr) -> Option<String> {
        holds(text, &self.value)
            .then(|| (text.to_string_lossy()).replace(&self.value, &self.placeholder))
    }

    pub fn expect_absent_from(&self, command: &Command) -> Result<(), SandboxError> {
        expect_absent(&self.name, &self.value, command)
    }
}

impl fmt::Debug for Lent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.info().fmt(f)
    }
}

/// Its end never changes, because Claude Code remembers an approved key by that.
pub(crate) fn placeholder(seed: &[u8], name: &str) -> String {
    let digest = sha1_smol::Sha1::from([seed, name.as_bytes()].concat()).digest();
    format!("{:.32}-stockade-placeholder", digest.to_string())
}

/// Refuses a command whose words hold a secret, before they are stored with a draft.
pub(super) fn admit(command: &Command, grant: &GrantSet) -> Result<(), SandboxError> {
    let mut names = grant.secrets.iter().map(|it| name_in(&it.rule));
    names.try_for_each(|name| {
        expect_absent(
            name,
            value_of(name, grant).unwrap_or_default().trim(),
            command,
        )
    })
}

fn name_in(rule: &str) -> &str {
    rule.split('=').next().unwrap_or_default().trim()
}

fn value_of(name: &str, grant: &GrantSet) -> Option<String> {
    let mut own = grant.secrets.iter().filter(|it| name_in(&it.rule) == name);
    let of_caller = || Some(std::env::var_os(name)?.to_string_lossy().into_owned());
    own.find_map(|it| it.value.clone()).or_else(of_caller)
}

/// The value without the white space around it, if a header can hold that.
pub(crate) fn checked(name: &str, value: Option<String>) -> Result<String, SandboxError> {
    let subject = match value
        .as_deref()
        .map(|it| it.trim_start_matches('\u{feff}').trim())
    {
        // The shell has expanded `$NAME=HOST`, so the name must not be repeated.
        None if std::env::vars_os().any(|(_, it)| it == name && name.len() >= SHORTEST_IN_TEXT) => {
            return Err(SandboxError::invalid_args(
                "use a secret",
                "a variable's value stands for its name",
                "write the name with no $",
            ));
        }
        None => "it is not set".into(),
        Some(it) if !(SHORTEST..=LONGEST).contains(&it.len()) => {
            format!("it must have from {SHORTEST} to {LONGEST} characters")
        }
        Some(it) if it.contains(|c| !matches!(c, ' '..='~')) => {
            "it holds a line break, or something else that is not printable ASCII".into()
        }
        Some(it) => return Ok(it.into()),
    };
    let recovery = format!("export {name} with its value where you start Stockade");
    Err(SandboxError::invalid_args(
        format!("use the secret {name}"),
        subject,
        recovery,
    ))
}

fn holds(text: &OsStr, value: &str) -> bool {
    value.len() >= SHORTEST_IN_TEXT && text.to_string_lossy().contains(value)
}

fn expect_absent(name: &str, value: &str, command: &Command) -> Result<(), SandboxError> {
    let mut words = [command.get_program()]
        .into_iter()
        .chain(command.get_args());
    match words.any(|word| holds(word, value)) {
        false => Ok(()),
        true => Err(SandboxError::invalid_args(
            format!("keep {name} out of the sandbox"),
            "the command's own words hold its value",
            "let the sandbox's shell expand the variable: put the line in single quotes, after \
             `stockade sh`",
        )),
    }
}
