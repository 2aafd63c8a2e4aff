//! Editable installs in a virtual environment that lies outside the copy, and so is not rewritten.

use std::env;
use std::path::{Path, PathBuf};

use super::Site;
use crate::backends::contract::Program;
use crate::base::files::read_text;
use crate::base::paths::children;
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
        let lists = files.filter(|it| it.extension().is_some_and(|it| it == "pth"));
        let text = Vec::from_iter(lists.filter_map(|it| read_text(&it))).join("\n");
        let copy =
            |line: &str| Some(self.copy_of(line.as_ref())).filter(|it| it != Path::new(line));
        let copies = Vec::from_iter(text.lines().filter_map(copy));
        let given = environment.iter().filter(|(name, _)| *name == "PYTHONPATH");
        let given = Vec::from_iter(given.flat_map(|(_, value)| env::split_paths(value)));
        let all = env::join_paths(given.iter().chain(&copies)).ok()?;
        (!copies.is_empty()).then(|| environment.set("PYTHONPATH", all))
    }
}
