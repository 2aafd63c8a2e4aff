//! What a search of `PATH` has found so far.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use super::Secrets;
use super::listing::Listing;
use super::program::Program;
use crate::view::View;
use crate::view::written::Written;

pub(super) struct Search<'a> {
    pub view: &'a mut View,
    pub secrets: &'a mut Secrets,
    /// The directories whose installation has been looked for.
    pub examined: HashSet<PathBuf>,
    /// Whether a directory is the top of a work tree.
    pub repositories: HashMap<PathBuf, bool>,
    /// How many entries have been added.
    pub shown: usize,
    /// The prefixes that may be installations, and the `bin`s that are part of none.
    pub unproven: HashMap<PathBuf, Listing>,
    pub loose: Vec<Listing>,
    /// Each program that has been reached, by its real path.
    pub programs: BTreeMap<PathBuf, Program>,
    /// Whether `PATH` has led into the workspace.
    pub met_workspace: bool,
    pub written: OnceCell<Written>,
    /// The paths that have been followed with nothing withheld.
    pub followed: HashSet<PathBuf>,
    pub withheld: Vec<Withheld>,
}

/// A real path that the program called `name` needs.
pub(super) struct Withheld {
    pub name: String,
    pub path: PathBuf,
    pub why: String,
}

impl<'a> Search<'a> {
    pub fn new(view: &'a mut View, secrets: &'a mut Secrets) -> Self {
        Search {
            view,
            secrets,
            examined: HashSet::new(),
            repositories: HashMap::new(),
            shown: 0,
            unproven: HashMap::new(),
            loose: Vec::new(),
            programs: BTreeMap::new(),
            met_workspace: false,
            written: OnceCell::new(),
            followed: HashSet::new(),
            withheld: Vec::new(),
        }
    }
}
