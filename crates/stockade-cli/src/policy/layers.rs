//! Merging the files and the command line. From weakest to strongest: the user's configuration,
//! profiles, the workspace's policy, flags.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command};
use stockade::{Guarantee, SandboxError};

use super::origin::{Origin, Place};
use super::sandbox_runtime::{self, Context};
use super::setting::Value;
use super::{Setting, Source, document, find, remembered, trust, user};
use crate::options::Options;
use crate::report;

pub(super) struct Layer {
    pub place: Place,
    pub settings: Vec<Setting>,
}

/// The settings that are in force, weakest first. The last layer is the command line.
pub struct Layers(Vec<Layer>);

impl Layers {
    /// `given` are the subcommand's own flags, and `options` is what they say.
    pub fn read(
        options: &Options,
        subcommand: &Command,
        given: &ArgMatches,
        reads_config: bool,
    ) -> Result<Layers, SandboxError> {
        let workspace = options.workspace.as_deref();
        let config = match reads_config && !options.no_config {
            true => user::configuration(workspace)?,
            false => None,
        };
        let typed = typed(subcommand, given);
        let mut users = Vec::from_iter(config);
        let mut profiles = user::Profiles::new(workspace);
        if subcommand.get_name() == "agent" {
            let name = given.get_one::<String>("name").map_or("", String::as_str);
            users.extend(profiles.of_agent(name)?);
        }
        for name in texts(&users, "profile")
            .into_iter()
            .chain(options.profile.iter().map(Into::into))
        {
            users.extend(profiles.read(&name.to_string_lossy())?);
        }
        let mut layers = users;
        let context = Context {
            workspace: (options.workspace.clone())
                .or(texts(&layers, "workspace").pop().map(Into::into)),
            writable: (texts(&layers, "write").into_iter().map(PathBuf::from))
                .chain(options.write.clone())
                .collect(),
        };
        if reads_config && !options.no_config {
            layers.extend(remembered::layer(context.workspace.as_deref())?);
        }
        let (policy, notes) = policy(options, &context)?.unzip();
        for name in texts(policy.as_slice(), "profile") {
            layers.extend(profiles.read(&name.to_string_lossy())?);
        }
        layers.extend(policy.into_iter().chain([typed]));

        let layers = Layers::merged(layers, subcommand);
        let is_quiet = |it: &Setting| it.name == "quiet" && it.value == Value::Switch(true);
        if !layers.0.iter().flat_map(|it| &it.settings).any(is_quiet) {
            notes.iter().flatten().for_each(|note| report::say(note));
        }
        Ok(layers)
    }

    fn merged(mut layers: Vec<Layer>, subcommand: &Command) -> Layers {
        let mut stronger = layers
            .last()
            .map(|typed| typed.settings.clone())
            .unwrap_or_default();
        for layer in layers.iter_mut().rev().skip(1) {
            let is_users = !matches!(layer.place, Place::Policy(_));
            layer.settings.retain_mut(|setting| {
                is_for(setting, subcommand)
                    && !is_overridden(setting, subcommand, &stronger)
                    && (!is_users || yield_axes(setting, &stronger))
            });
            stronger.extend(layer.settings.iter().cloned());
        }
        Layers(layers)
    }

    /// The flags that the files add, and those that were typed.
    pub fn flags(&self) -> [Vec<OsString>; 2] {
        [false, true].map(|is_typed| {
            let layers = self
                .0
                .iter()
                .filter(|it| (it.place == Place::CommandLine) == is_typed);
            layers
                .flat_map(|layer| &layer.settings)
                .filter_map(Setting::flag)
                .collect()
        })
    }

    pub fn configured_box(workspace: Option<&Path>) -> Option<String> {
        Layers::configured("box", workspace)
    }

    /// The value that the files give a key, for runs in `workspace`. A policy that a run would
    /// refuse is passed over.
    pub fn configured(key: &str, workspace: Option<&Path>) -> Option<String> {
        let mut parser = super::keys::options();
        let given = parser.try_get_matches_from_mut(["--quiet"]).ok()?;
        let read = |no_policy| {
            let options = Options {
                workspace: workspace.map(Into::into),
                no_policy,
                ..Options::default()
            };
            Layers::read(&options, &parser, &given, true).ok()
        };
        texts(&read(false).or_else(|| read(true))?.0, key)
            .pop()?
            .into_string()
            .ok()
    }

    pub fn origins(&self) -> Vec<Origin> {
        let of_layer = |layer: &Layer| {
            let shown = layer.settings.iter().filter(|it| it.name != "json");
            Vec::from_iter(shown.map(|setting| Origin::new(setting, &layer.place)))
        };
        self.0.iter().flat_map(of_layer).collect()
    }
}

/// The values of one key.
fn texts(layers: &[Layer], name: &str) -> Vec<OsString> {
    let settings = layers.iter().flat_map(|layer| &layer.settings);
    let named = settings.filter(|setting| setting.name == name);
    named.filter_map(Setting::text).cloned().collect()
}

fn typed(subcommand: &Command, given: &ArgMatches) -> Layer {
    let mut settings = Vec::new();
    for arg in subcommand.get_arguments() {
        let id = arg.get_id().as_str();
        let is_typed = given.value_source(id) == Some(ValueSource::CommandLine);
        let Some(name) = arg.get_long().filter(|_| is_typed) else {
            continue;
        };
        let values = given.get_raw(id).into_iter().flatten();
        settings.extend(values.map(|text| Setting {
            name: name.into(),
            value: match arg.get_action() {
                ArgAction::SetTrue => Value::Switch(true),
                _ => Value::Text(text.into()),
            },
        }));
    }
    let place = Place::CommandLine;
    Layer { place, settings }
}

/// The policy that is named or found, and what the user should know about it.
fn policy(
    options: &Options,
    context: &Context,
) -> Result<Option<(Layer, Vec<String>)>, SandboxError> {
    let (path, (settings, notes)) = match &options.policy {
        _ if options.no_policy => return Ok(None),
        Some(path) => (path.clone(), named(path, context)?),
        None => match find::nearest(context.workspace.as_deref())? {
            Some(path) => (path.clone(), (trust::trusted(&path)?, Vec::new())),
            None => return Ok(None),
        },
    };
    let place = Place::Policy(std::path::absolute(&path).unwrap_or(path));
    Ok(Some((Layer { place, settings }, notes)))
}

fn named(path: &Path, context: &Context) -> Result<(Vec<Setting>, Vec<String>), SandboxError> {
    let source = Source::read(path)?;
    let is_json = path
        .extension()
        .is_some_and(|end| end.eq_ignore_ascii_case("json"));
    match is_json || source.text.trim_start().starts_with('{') {
        true => sandbox_runtime::settings(&source, context),
        false => Ok((document::settings(&source)?, Vec::new())),
    }
}

/// One file serves programs and guests. Each is spared the keys that it would have to refuse, none
/// of which restricts it.
fn is_for(setting: &Setting, subcommand: &Command) -> bool {
    let spared: &[&str] = match subcommand.get_name() {
        "python" | "wasm" => &[
            "net",
            "host-port",
            "publish",
            "socket",
            "secret",
            "allow-request",
            "registries",
            "ask",
            "stack",
            "root",
            "image",
            "device",
            "gpu",
        ],
        "run" | "trace" | "sh" | "explain" | "agent" => &["fuel"],
        _ => &[],
    };
    let has_artefact = matches!(subcommand.get_name(), "run" | "trace" | "explain");
    let is_runner = matches!(setting.name.as_str(), "runner" | "dependency-runner");
    !spared.contains(&setting.name.as_str()) && (has_artefact || !is_runner)
}

/// A stronger setting replaces a value, and whatever it conflicts with. It only adds to a list.
fn is_overridden(setting: &Setting, subcommand: &Command, stronger: &[Setting]) -> bool {
    let arg_of =
        |it: &Setting| (subcommand.get_arguments()).find(|arg| arg.get_long() == Some(&it.name));
    // A subcommand hides the options that mean nothing to it.
    let Some(own) = arg_of(setting).filter(|arg| !arg.is_hide_set()) else {
        return true;
    };
    let excludes = |one: &Arg, other: &Arg| subcommand.get_arg_conflicts_with(one).contains(&other);
    let is_list = matches!(own.get_action(), ArgAction::Append);
    stronger.iter().any(|other| {
        let conflicts = |arg| excludes(arg, own) || excludes(own, arg);
        match other.name == setting.name {
            true => !is_list,
            // The reverse is refused, since a restriction must not lapse unasked.
            false if other.name == "read-only" && other.value != Value::Switch(false) => {
                matches!(setting.name.as_str(), "box" | "apply")
            }
            false => other.value != Value::Switch(false) && arg_of(other).is_some_and(conflicts),
        }
    })
}

/// What the user always waives can still be required for one run or workspace, and the reverse.
/// Returns whether anything is left of the setting.
fn yield_axes(setting: &mut Setting, stronger: &[Setting]) -> bool {
    let opposite = match setting.name.as_str() {
        "waive" => "require",
        "require" => "waive",
        _ => return true,
    };
    let axes = |it: &Setting| {
        let text = it.text().map(|text| text.to_string_lossy());
        Guarantee::parse_list(&text.unwrap_or_default()).unwrap_or_default()
    };
    let opposed = stronger.iter().filter(|it| it.name == opposite);
    let opposed: Vec<Guarantee> = opposed.flat_map(axes).collect();
    let own = axes(setting);
    let left: Vec<&str> = (own.iter().filter(|axis| !opposed.contains(axis)))
        .map(|axis| axis.name())
        .collect();
    // `all` gives way to a named axis by itself.
    if own != Guarantee::ALL && left.len() < own.len() {
        setting.value = Value::Text(left.join(",").into());
    }
    !left.is_empty()
}
