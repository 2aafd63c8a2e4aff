//! An agent's own directory, and the host's settings in it.
//!
//! The agent can leave links there, so only commands inside its box ever open anything in it.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::time::Duration;

use stockade::{BoxHandle, Command, GrantSet, Outcome, Sandbox, SandboxError, agent_directory};

use super::settings;
use crate::policy::agents::Description;
use crate::report::say;

const PATIENCE: Duration = Duration::from_secs(60);

/// Links `$2` to `$1`, or each thing in it. What the agent has made itself stays.
const SHOW: &str = r#"
link() { { [ -e "$2" ] && ! [ -L "$2" ]; } || ln -sfn "$1" "$2"; }
mkdir -p "${2%/*}"
if [ -d "$1" ]; then
    mkdir -p "$2"
    for each in "$1"/*; do ! [ -e "$each" ] || link "$each" "$2/${each##*/}"; done
elif [ -r "$1" ]; then link "$1" "$2"; fi"#;

/// Writes the input to `$1`, unless it is what the host had last time, which the agent has changed since.
const WRITE: &str = r#"
text=$(cat); mkdir -p "${1%/*}"
[ -e "$1" ] && [ "$text" = "$(cat "$1.host" 2> /dev/null)" ] && exit
rm -f "$1" "$1.host"; printf '%s\n' "$text" > "$1"; cp "$1" "$1.host""#;

const LINK: &str = r#"at=$HOME/$2; mkdir -p "$1" "${at%/*}"; [ -L "$at" ] || ! [ -e "$at" ] || mv "$at" "$at.old"; ln -sfn "$1" "$at""#;

const FIND_LOGIN: &str = r#"for file; do
    [ -f "$file" ] && grep -vE 'stockade-placeholder' "$file" | grep -qE '[A-Za-z0-9_./+-]{20}' && echo "$file"
done; true"#;

pub struct Home<'a> {
    pub directory: PathBuf,
    name: &'a str,
    agent: &'a Description,
}

pub fn in_home(path: &str) -> PathBuf {
    let rest = path.strip_prefix("~/").zip(std::env::home_dir());
    rest.map_or(path.into(), |(rest, home)| home.join(rest))
}

impl<'a> Home<'a> {
    pub fn new(name: &'a str, agent: &'a Description) -> Result<Home<'a>, SandboxError> {
        let directory = agent_directory(name)?;
        Ok(Home {
            directory,
            name,
            agent,
        })
    }

    /// Each of the host's settings that exists, and its place in the directory.
    fn settings(&self) -> impl Iterator<Item = (PathBuf, PathBuf)> {
        let Description {
            home_variable,
            settings_from,
            settings_to,
            settings,
            ..
        } = self.agent;
        let to = settings_to.as_deref().unwrap_or_default();
        let moved = home_variable
            .iter()
            .flat_map(std::env::var_os)
            .find(|it| !it.is_empty());
        let from = moved
            .and_then(|it| std::path::absolute(it).ok())
            .map(|it| it.join(to));
        let from = from.or(settings_from.as_deref().map(in_home));
        let pair = move |name| {
            Some((
                from.as_ref()?.join(name),
                self.directory.join(to).join(name),
            ))
        };
        settings
            .iter()
            .filter_map(pair)
            .filter(|(host, _)| host.exists())
    }

    /// Those that are read where they are. The others may hold credentials, and are rewritten.
    pub fn shown_settings(&self) -> impl Iterator<Item = PathBuf> {
        self.settings()
            .map(|it| it.0)
            .filter(|it| !settings::is_rewritten(it))
    }

    pub fn furnish(
        &self,
        handle: &BoxHandle,
        grant: &GrantSet,
        program: &OsStr,
        is_quiet: bool,
    ) -> Result<(), SandboxError> {
        let run = |script, arguments: &[&OsStr], input: &str| {
            self.run(handle, grant, script, arguments, input)
        };
        for (link, target) in &self.agent.links {
            run(
                LINK,
                &[self.directory.join(target).as_ref(), link.as_ref()],
                "",
            )?;
        }
        for (host, own) in self.settings() {
            if !settings::is_rewritten(&host) {
                run(SHOW, &[host.as_ref(), own.as_ref()], "")?;
                continue;
            }
            let (text, note) = settings::without_credentials(&host);
            text.map(|it| run(WRITE, &[own.as_ref()], &it))
                .transpose()?;
            note.filter(|_| !is_quiet).inspect(|it| say(it));
        }
        (self.agent.prepare.iter()).try_for_each(|script| run(script, &[program], "").map(drop))?;
        (!is_quiet).then(|| self.tell_of_login(handle, grant));
        Ok(())
    }

    pub fn tell_of_login(&self, handle: &BoxHandle, grant: &GrantSet) {
        let files = Vec::from_iter(self.agent.logins.iter().map(|it| self.directory.join(it)));
        let found = self.run(
            handle,
            grant,
            FIND_LOGIN,
            &Vec::from_iter(files.iter().map(AsRef::as_ref)),
            "",
        );
        for file in found
            .map(|it| it.stdout_text())
            .unwrap_or_default()
            .lines()
            .take(files.len())
        {
            say(&format!(
                "{} is logged in, and every command that it runs can read its token in {file:.300}; a key in a variable stays outside",
                self.name
            ));
        }
    }

    fn run(
        &self,
        handle: &BoxHandle,
        grant: &GrantSet,
        script: &str,
        arguments: &[&OsStr],
        input: &str,
    ) -> Result<Outcome, SandboxError> {
        let words = ["-ec", script, "sh"].map(OsString::from).into_iter();
        let command = Command::new("sh")
            .args(words)
            .args(arguments)
            .stdin(input)
            .timeout(PATIENCE);
        let outcome = handle.run(&command, &grant.clone().execute("sh"))?;
        if outcome.success() {
            return Ok(outcome);
        }
        Err(SandboxError::setup(
            format!("prepare the home of {}", self.name),
            format!("{:.500}", outcome.stderr_text().trim()),
            format!(
                "put that right, or move {} aside, which logs the agent out",
                self.directory.display()
            ),
        ))
    }
}
