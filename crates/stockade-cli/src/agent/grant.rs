//! The options that an agent needs on this machine, beyond those of its profile.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use stockade::SandboxError;
use stockade_policy::network::Destination;

use super::home::{Home, in_home};
use crate::options::Options;
use crate::policy::agents::Description;

/// Returns the program.
pub fn add(
    options: &mut Options,
    name: &str,
    agent: &Description,
    home: &Home<'_>,
) -> Result<OsString, SandboxError> {
    let mut flags = Vec::new();
    let mut flag = |name: &str, value: &OsStr| {
        flags.push(OsString::from_iter([format!("--{name}=").as_ref(), value]))
    };
    let is_set = |variable: &str| env::var_os(variable).is_some_and(|it| !it.is_empty());

    let mut keys = agent.keys.clone();
    for (variable, usual) in agent.base_urls.iter().filter(|(it, _)| is_set(it)) {
        let named = destination_in(variable)?;
        (keys.values_mut().filter(|it| *it == usual)).for_each(|it| it.clone_from(&named));
        flag("net", named.as_ref());
        options.net.push(named);
        options.env.insert(0, variable.into());
    }
    for (variable, hosts) in keys.iter().filter(|(it, _)| is_set(it)) {
        let rule = format!("{variable}={hosts}");
        flag("secret", rule.as_ref());
        options.secret.push(rule);
    }
    for path in home.shown_settings() {
        flag("read", path.as_ref());
        options.read.push(path);
    }
    flag("agent-home", name.as_ref());
    options.agent_home = Some(name.into());
    let variable = |name: &String| {
        OsString::from_iter([format!("{name}=").as_ref(), home.directory.as_os_str()])
    };
    options.env.extend(agent.home_variable.iter().map(variable));

    let program = find(agent).ok_or_else(|| {
        SandboxError::program_not_found(
            format!("run the agent {name}"),
            format!("none of {} was found", agent.programs.join(", ")),
            format!(
                "install it, or list its path under [agent] programs in your profile {name}.toml"
            ),
        )
    })?;
    if program.is_absolute() {
        flag("read", program.as_ref());
        options.read.push(program.clone());
    }
    options.flags[0].extend(flags);
    Ok(program.into())
}

fn find(agent: &Description) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let is_there = |it: &PathBuf| match it.is_absolute() {
        true => it.is_file(),
        false => env::split_paths(&path).any(|at| Path::join(&at, it).is_file()),
    };
    agent.programs.iter().map(|it| in_home(it)).find(is_there)
}

fn destination_in(variable: &str) -> Result<String, SandboxError> {
    let url = env::var(variable).unwrap_or_default();
    let found = [("https://", 443), ("http://", 80)]
        .into_iter()
        .find_map(|(scheme, port)| {
            let authority = url
                .trim()
                .strip_prefix(scheme)?
                .split(['/', '?', '#'])
                .next()?;
            Destination::parse(authority, Some(port))
        });
    found.map(|it| it.to_string()).ok_or_else(|| {
        let subject = "it is not an http or https URL without a password";
        SandboxError::invalid_args(
            format!("read {variable}"),
            subject,
            "correct it, or unset it",
        )
    })
}
