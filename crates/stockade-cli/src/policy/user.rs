//! The user's configuration and profiles. No command can see or change them, so they need no trust.

use std::path::{Path, PathBuf};

use stockade::{SandboxError, config_directory, find_workspace};
use stockade_sys::paths::RealPath;

use super::agents::{self, Description};
use super::layers::Layer;
use super::origin::Place;
use super::{Problem, Setting, Source, document};

const BUILT_IN: &[(&str, &str)] = &[
    ("review", include_str!("profiles/review.toml")),
    ("shell", include_str!("profiles/shell.toml")),
    ("strict", include_str!("profiles/strict.toml")),
];

/// Where the user's configuration is, or would be.
pub fn configuration_file() -> Option<PathBuf> {
    Some(config_directory().ok()?.join("config.toml"))
}

pub(super) fn configuration(workspace: Option<&Path>) -> Result<Option<Layer>, SandboxError> {
    let Some(path) = configuration_file().filter(|path| is_there(path)) else {
        return Ok(None);
    };
    let recovery = "make it a file that you can read, or add --no-config";
    let settings = settings(read(&path, recovery)?, workspace, None)?;
    let place = Place::Config(path);
    Ok(Some(Layer { place, settings }))
}

/// A link that dangles is there: its restrictions must not lapse without a word.
fn is_there(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

fn read(path: &Path, recovery: &str) -> Result<Source, SandboxError> {
    let refuse = |subject: &str| {
        SandboxError::invalid_args(format!("read {}", path.display()), subject, recovery)
    };
    // Opening a pipe would wait for ever.
    match path.is_file() {
        true => Source::read(path).map_err(|error| refuse(&error.refusal().subject)),
        false => Err(refuse("it is not a regular file")),
    }
}

/// These files serve every workspace, and their own directory is never shown. So a relative path
/// starts at the workspace.
fn settings(
    mut source: Source,
    workspace: Option<&Path>,
    section: Option<&str>,
) -> Result<Vec<Setting>, SandboxError> {
    let top = workspace
        .map(Path::to_owned)
        .or_else(|| find_workspace(".").ok());
    // The run itself refuses a workspace that is not there.
    source.directory = top
        .unwrap_or(".".into())
        .real_path()
        .unwrap_or(source.directory);
    document::settings_beside(&source, section)
}

pub(super) struct Profiles<'a> {
    workspace: Option<&'a Path>,
    used: Vec<String>,
}

impl<'a> Profiles<'a> {
    pub fn new(workspace: Option<&'a Path>) -> Self {
        let used = Vec::new();
        Profiles { workspace, used }
    }

    /// The user's profile of this name, or else the built-in one. `None` if it has been read.
    pub fn read(&mut self, name: &str) -> Result<Option<Layer>, SandboxError> {
        if self.used.iter().any(|used| used == name) {
            return Ok(None);
        }
        self.used.push(name.into());
        match (own_profile(name)?, built_in(BUILT_IN, name)?) {
            (Some(source), _) => self
                .layer(name, Some(source.path.clone()), source)
                .map(Some),
            (None, Some(source)) => self.layer(name, None, source).map(Some),
            (None, None) => Err(unknown(name, &directory()?)),
        }
    }

    /// An agent's built-in profile, and the user's of that name, which extends it.
    pub fn of_agent(&mut self, name: &str) -> Result<Vec<Layer>, SandboxError> {
        self.used.push(name.into());
        let first = built_in(agents::BUILT_IN, name)?.map(|it| self.layer(name, None, it));
        let own = own_profile(name)?.map(|it| self.layer(name, Some(it.path.clone()), it));
        first.into_iter().chain(own).collect()
    }

    fn layer(
        &self,
        name: &str,
        file: Option<PathBuf>,
        source: Source,
    ) -> Result<Layer, SandboxError> {
        let nested = source.refuse(Problem::new(
            "a profile cannot name another",
            "give --profile once for each",
        ));
        let settings = settings(source, self.workspace, Some(agents::SECTION))?;
        if settings.iter().any(|setting| setting.name == "profile") {
            return Err(nested);
        }
        let place = Place::Profile(name.into(), file);
        Ok(Layer { place, settings })
    }
}

fn directory() -> Result<PathBuf, SandboxError> {
    Ok(config_directory()?.join("profiles"))
}

fn own_profile(name: &str) -> Result<Option<Source>, SandboxError> {
    let is_name = !name.is_empty() && !name.contains(['/', '\\', ':', '\0']);
    let file = Some(directory()?.join(format!("{name}.toml"))).filter(|it| is_name && is_there(it));
    file.map(|path| read(&path, "make it a file that you can read"))
        .transpose()
}

fn built_in(all: &[(&str, &str)], name: &str) -> Result<Option<Source>, SandboxError> {
    let (found, directory) = (all.iter().find(|(known, _)| *known == name), directory()?);
    Ok(found.map(|(_, text)| Source {
        path: name.into(),
        directory,
        text: (*text).into(),
    }))
}

pub fn describe_agent(name: &str) -> Result<Description, SandboxError> {
    let mut description = Description::default();
    for source in built_in(agents::BUILT_IN, name)?
        .into_iter()
        .chain(own_profile(name)?)
    {
        description.extend(&source)?;
    }
    if description.programs.is_empty() {
        let known = Vec::from_iter(agents::BUILT_IN.iter().map(|(name, _)| *name)).join(", ");
        return Err(SandboxError::invalid_args(
            format!("run the agent '{name:.64}'"),
            format!("the built-in ones are {known}"),
            format!(
                "name one of those, or list its programs under [agent] in NAME.toml in {}",
                directory()?.display()
            ),
        ));
    }
    Ok(description)
}

fn unknown(name: &str, directory: &Path) -> SandboxError {
    let files = directory.read_dir().into_iter().flatten().flatten();
    let own =
        files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".toml")?.to_owned()));
    let mut names: Vec<String> = own
        .chain(BUILT_IN.iter().map(|(it, _)| (*it).into()))
        .collect();
    names.sort();
    names.dedup();
    SandboxError::invalid_args(
        format!("use the profile '{name:.64}'"),
        format!("the profiles are {}", names.join(", ")),
        format!(
            "name one of those, write NAME.toml in {}, or give a file with --policy",
            directory.display()
        ),
    )
}
