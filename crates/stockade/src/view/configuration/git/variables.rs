//! The settings that git takes from the environment, which outrank every file.

use std::env;
use std::ffi::OsString;

use crate::base::git::Setting;
use crate::base::os::from_bytes;

/// Those of `GIT_CONFIG_COUNT`, then those that an outer `git -c` has left.
pub(super) fn read() -> Vec<Setting> {
    let variable = |name: &str| env::var_os(name).map(OsString::into_encoded_bytes);
    let count = env::var("GIT_CONFIG_COUNT").ok();
    let counted = (0..count.and_then(|it| it.parse().ok()).unwrap_or(0usize)).map_while(|n| {
        let name = variable(&format!("GIT_CONFIG_KEY_{n}"))?;
        Setting::named(&name, Some(&variable(&format!("GIT_CONFIG_VALUE_{n}"))?))
    });
    let parameters = variable("GIT_CONFIG_PARAMETERS").unwrap_or_default();
    counted.chain(from_parameters(&parameters)).collect()
}

/// Reads `'NAME'='VALUE' 'NAME'= 'NAME=VALUE'`, quoted as for a shell.
fn from_parameters(mut text: &[u8]) -> Vec<Setting> {
    let mut settings = Vec::new();
    while let Some(first) = unquote(&mut text) {
        settings.extend(match text.strip_prefix(b"=") {
            Some(rest) => {
                text = rest;
                Setting::named(&first, unquote(&mut text).as_deref())
            }
            None => {
                let mut parts = first.splitn(2, |&byte| byte == b'=');
                Setting::named(parts.next().unwrap_or_default(), parts.next())
            }
        });
        text = text.trim_ascii_start();
    }
    settings
}

fn unquote(text: &mut &[u8]) -> Option<Vec<u8>> {
    let mut word = Vec::new();
    loop {
        let quoted = text.strip_prefix(b"'")?;
        let end = quoted.iter().position(|&byte| byte == b'\'')?;
        word.extend(&quoted[..end]);
        *text = &quoted[end + 1..];
        let [b'\\', escaped, ..] = **text else {
            return Some(word);
        };
        word.push(escaped);
        *text = &text[2..];
    }
}

/// The variables that give git these settings.
pub(super) fn write(settings: &[Setting]) -> Vec<(String, OsString)> {
    let mut variables = Vec::new();
    for (n, setting) in settings.iter().enumerate() {
        let value = setting.value.as_deref().unwrap_or(b"true");
        let name = from_bytes(&setting.name()).into_owned();
        variables.push((format!("GIT_CONFIG_KEY_{n}"), name));
        variables.push((
            format!("GIT_CONFIG_VALUE_{n}"),
            from_bytes(value).into_owned(),
        ));
    }
    let count = ("GIT_CONFIG_COUNT".into(), settings.len().to_string().into());
    variables.extend((!settings.is_empty()).then_some(count));
    variables
}
