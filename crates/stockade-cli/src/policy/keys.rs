//! The keys of a policy, which are the options of a run.

use std::cell::RefCell;

use clap::builder::ValueParser;
use clap::{Arg, ArgAction, Args, Command};

use super::{Problem, Setting};
use crate::options::Options;
use crate::usage;

/// The first three choose the files. The next is written as a section, and the last is not the user's.
const NOT_KEYS: &[&str] = &[
    "policy",
    "no-policy",
    "no-config",
    "target-runner",
    "agent-home",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Shape {
    Switch,
    Single,
    List,
}

pub(super) struct Key {
    pub name: String,
    pub shape: Shape,
    pub is_path: bool,
    /// Whether a value is a name to look up, unless it has a slash.
    pub is_program: bool,
    /// Whether its values are `NAME=VALUE`, and so may be written as a table.
    pub is_pair: bool,
}

impl Key {
    pub fn of(arg: &Arg) -> Option<Key> {
        let name = arg.get_long().filter(|name| !NOT_KEYS.contains(name))?;
        let mut value_names = arg.get_value_names().into_iter().flatten();
        Some(Key {
            name: name.into(),
            shape: match arg.get_action() {
                ArgAction::SetTrue => Shape::Switch,
                ArgAction::Append => Shape::List,
                _ => Shape::Single,
            },
            is_path: arg.get_value_parser().type_id() == ValueParser::path_buf().type_id(),
            is_program: value_names.clone().any(|name| name == "PROGRAM"),
            is_pair: value_names.any(|name| name.contains('=')),
        })
    }
}

pub(super) struct Keys {
    keys: Vec<Key>,
    parser: RefCell<Command>,
}

pub(super) fn options() -> Command {
    Options::augment_args(Command::new("policy").no_binary_name(true))
}

impl Keys {
    pub fn new() -> Keys {
        let parser = options();
        Keys {
            keys: parser.get_arguments().filter_map(Key::of).collect(),
            parser: RefCell::new(parser),
        }
    }

    /// The key of this name, which may have underscores for its hyphens.
    pub fn find(&self, written: &str) -> Result<&Key, Problem> {
        let name = written.replace('_', "-");
        self.keys
            .iter()
            .find(|key| key.name == name)
            .ok_or_else(|| {
                let name = name.trim_matches('-').to_lowercase();
                let likeness = |key: &Key| strsim::jaro_winkler(&format!("{name:.64}"), &key.name);
                let nearest = self
                    .keys
                    .iter()
                    .max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
                let recovery = match nearest.filter(|key| likeness(key) > 0.75) {
                    Some(key) => format!("did you mean '{}'?", key.name),
                    None => "a key is a flag of `stockade run --help`, without its dashes".into(),
                };
                Problem::new(format!("unknown key '{written:.64}'"), recovery)
            })
    }

    /// Reads settings as the command line would.
    pub fn check(&self, settings: &[Setting]) -> Result<(), Problem> {
        let flags = settings.iter().filter_map(Setting::flag);
        let parsed = self.parser.borrow_mut().try_get_matches_from_mut(flags);
        parsed.map(drop).map_err(|error| {
            let error = usage::refusal(&error);
            Problem::new(&error.refusal().subject, &error.refusal().recovery)
        })
    }
}
