//! What a box was last started with. A command that finds it down may have left all that out.

use std::ffi::OsString;

use serde::{Deserialize, Serialize};
use stockade_policy::{Demand, GrantSet, SandboxError};

use super::terms::{Term, Terms};
use crate::base::files::{about, failed, read_json, write_json};
use crate::base::stored_path;
use crate::drafts::Door;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Remembered {
    pub terms: Terms,
    /// Their values may be secrets, and are not stored.
    pub variables: Vec<String>,
}

impl Remembered {
    pub fn new(terms: Terms, grant: &GrantSet) -> Remembered {
        let variables = grant.env.iter().map(|(name, _)| name.display().to_string());
        Remembered {
            terms,
            variables: variables.collect(),
        }
    }

    /// One that cannot be read is an error, since the box might then hide less.
    pub fn read(door: &Door) -> Result<Remembered, SandboxError> {
        let read = read_json(&door.terms_file()).map(Option::unwrap_or_default);
        read.map_err(|error| cannot("read", door, error))
    }

    pub fn write(&self, door: &Door) -> Result<(), SandboxError> {
        write_json(&door.terms_file(), self).map_err(|error| cannot("store", door, error))
    }

    /// Once the user has stopped a box, only what keeps something from it is left.
    pub fn forget_grants(door: &Door) -> Result<(), SandboxError> {
        let Some(Remembered { terms, .. }) = Remembered::read(door)
            .ok()
            .filter(|it| !it.terms.0.is_empty())
        else {
            return Ok(());
        };
        let terms = Terms(terms.0.into_iter().filter(is_kept).collect());
        Remembered {
            terms,
            variables: Vec::new(),
        }
        .write(door)
    }

    /// Gives a grant what decides where the box's files are, and what it does not see.
    pub fn restore(&self, grant: &mut GrantSet) {
        for Term(name, value) in &self.terms.0 {
            let path = value.as_deref().map(stored_path::path_of);
            match [
                Demand::Hide,
                Demand::Root,
                Demand::Image,
                Demand::WorkspaceAt,
            ]
            .map(|it| it.name() == name)
            {
                [true, ..] => grant.hide.extend(path),
                [_, true, ..] => grant.root = path,
                [_, _, true, _] => grant.image.clone_from(value),
                [.., true] => grant.workspace_at = path,
                _ => {}
            }
        }
    }

    /// As arguments of the command line.
    pub fn flags(&self) -> Vec<OsString> {
        let flag = |Term(name, value): &Term| {
            let mut flag = OsString::from(name);
            if let Some(value) = value {
                flag.extend(["=".as_ref(), stored_path::path_of(value).as_os_str()]);
            }
            flag
        };
        self.terms.0.iter().map(flag).collect()
    }
}

pub(crate) fn narrows(term: &Term) -> bool {
    [Demand::Hide, Demand::DenyNetwork]
        .map(Demand::name)
        .contains(&&*term.0)
}

/// A draft may have need of its root, which also keeps the host's system from the box.
fn is_kept(term: &Term) -> bool {
    let places = [Demand::Root, Demand::Image, Demand::WorkspaceAt];
    narrows(term) || places.map(Demand::name).contains(&&*term.0)
}

fn cannot(verb: &str, door: &Door, error: std::io::Error) -> SandboxError {
    let (name, error) = (&door.name, about(&door.terms_file(), error));
    let recovery = format!("give them again with `stockade start {name}`");
    failed(
        format!("{verb} the options of box {name}"),
        &error,
        &recovery,
    )
}
