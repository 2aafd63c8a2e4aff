//! Editable installs in a virtual environment that lies outside the copy, and so is not rewritten.

use std::env;
use std::path::{Path, PathBuf};

use super::Site;
use crate::backends::contract::Program;
use crate::base::files::read_text;
use crate::base::paths::{children, name_of};
use crate::request::environment::Environment;

impl Site {
    /// Has Python look in the copy wherever the environment in use has it look in the real tree.
    pub(super) fn add_editables(
        &self,
        program: &Program,
        environment: &mut Environment,
    ) -> Option<()> {
        let mut tops = program
            .candidates
            .iter()
            .filter_map(|it| Some(it.parent()?.parent()?.to_owned()));
        let mut on_path = program.environment.search_path().into_iter().take(1);
        let is_outside =
            |top: &PathBuf| self.copy_of(top) == *top && top.join("pyvenv.cfg").is_file();
        let top = (tops.next().filter(is_outside))
            .or_else(|| Some(on_path.next()?.parent()?.to_owned()).filter(is_outside))?;
        let files = children(&top.join("lib")).flat_map(|it| children(&it.join("site-packages")));
        let copy = |path: &PathBuf| Some(self.copy_of(path)).filter(|it| it != path);
        let mut copies = Vec::from_iter(
            files
                .flat_map(|it| searched_by(&it))
                .filter_map(|it| copy(&it)),
        );
        copies.dedup();
        let given = environment.iter().filter(|(name, _)| *name == "PYTHONPATH");
        let given = Vec::from_iter(given.flat_map(|(_, value)| env::split_paths(value)));
        let all = env::join_paths(given.iter().chain(&copies)).ok()?;
        (!copies.is_empty()).then(|| environment.set("PYTHONPATH", all))
    }
}

/// The directories in which a file of `site-packages` has Python find modules.
fn searched_by(file: &Path) -> Vec<PathBuf> {
    let (name, text) = (name_of(file), || read_text(file).unwrap_or_default());
    if name.ends_with(".pth") {
        return text().lines().map(Into::into).collect();
    }
    // Setuptools maps each package of a flat project to its own directory.
    let is_finder = name.starts_with("__editable__") && name.ends_with("_finder.py");
    let text = is_finder.then(text).unwrap_or_default();
    let mapping = text.lines().find(|it| it.starts_with("MAPPING"));
    let paths = mapping
        .into_iter()
        .flat_map(|it| it.split('\''))
        .filter(|it| it.starts_with('/'));
    paths
        .filter_map(|it| Some(Path::new(it).parent()?.into()))
        .collect()
}
