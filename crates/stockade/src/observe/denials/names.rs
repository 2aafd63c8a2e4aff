//! Programs, modules and libraries that were missed by name, where the host would have found them.

use std::env::split_paths;
use std::path::{Path, PathBuf};

use stockade_policy::Denial;

use super::breadth::{is_a_programs_own, is_among_credentials, is_shared};
use super::complaints::{Cause, Complaint};
use super::files::Judge;
use super::recoveries::to_read;
use super::references::{text_of, without_dots};
use crate::base::paths::{children, is_program};

/// No more directories than this are taken from one source.
const MOST_DIRECTORIES: usize = 256;

impl Judge<'_> {
    pub(super) fn missed_by_name(&self, complaint: &Complaint<'_>) -> Option<Denial> {
        let name = complaint.path;
        let is_module = complaint.cause == Cause::NoModule;
        let is_library = name.ends_with(".h") || name.ends_with(".so") || name.contains(".so.");
        let is_program_name = !is_module && !is_library;
        let is_missed = matches!(
            complaint.cause,
            Cause::Missing | Cause::NoModule | Cause::Forbidden
        );
        if self.view.is_hermetic || !is_missed || !(self.has_failed || is_program_name) {
            return None;
        }
        if name.starts_with(['/', '.']) || (name.contains('/') && is_program_name) {
            return None;
        }
        let mut directories = self.searched(!is_program_name);
        if is_program_name {
            let mut paths = directories.iter().map(|directory| directory.join(name));
            return self.to_read_found(&paths.find(|path| is_program(path))?);
        }
        if is_module {
            directories.extend(self.module_directories());
        }
        let top = name.split('.').next().filter(|top| !top.is_empty())?;
        let is_code = |path: &PathBuf| match is_library {
            true => path.is_file(),
            false => path.exists() && (path.is_dir() || path.extension().is_some()),
        };
        let names = match is_library {
            true => vec![name.into()],
            false => Vec::from(["", ".py", ".js", ".rb"].map(|end| format!("{top}{end}"))),
        };
        let (directory, found) = directories.iter().find_map(|directory| {
            let mut paths = names.iter().map(|name| directory.join(name));
            Some((directory, paths.find(is_code)?))
        })?;
        // A runtime lists the directory that it searches, so that is granted where it can be.
        let is_whole = !self.view.shows(directory)
            && !is_shared(self.view, directory)
            && !is_a_programs_own(self.view, directory);
        self.to_read_found(if is_whole { directory } else { &found })
    }

    fn to_read_found(&self, path: &Path) -> Option<Denial> {
        let is_open = !is_among_credentials(self.view, path);
        is_open.then(|| to_read(self.view, path)).flatten()
    }

    /// The directories that the command's words add to a search path, then those of its variables.
    fn searched(&self, is_any_path: bool) -> Vec<PathBuf> {
        let mentions = |word: &&str| self.command.contains(word);
        let is_set = ["PATH", "path", " -I", " -L"].iter().any(mentions);
        let is_separator = |c: char| c.is_whitespace() || ":;=,()&|".contains(c);
        let words = self.command.split(is_separator).filter(|_| is_set);
        let words = words.filter_map(|word| self.as_directory(&word.replace(['"', '\''], "")));
        let mut directories: Vec<PathBuf> = words.take(MOST_DIRECTORIES).collect();
        if is_any_path {
            let variables = self.environment.iter();
            let lists = variables.filter(|(name, _)| name.as_encoded_bytes().ends_with(b"PATH"));
            let listed = lists.flat_map(|(_, list)| split_paths(list));
            directories.extend(listed.take(MOST_DIRECTORIES));
        } else {
            directories.extend(self.environment.search_path());
        }
        let absolute = |directory: &PathBuf| without_dots(&self.directory.join(directory));
        directories.iter().map(absolute).collect()
    }

    fn as_directory(&self, word: &str) -> Option<PathBuf> {
        let word = word.trim_start_matches("-I").trim_start_matches("-L");
        let mut homes = ["~/", "$HOME/", "${HOME}/"].iter();
        match homes.find_map(|home| word.strip_prefix(home)) {
            Some(rest) => Some(self.view.home.join(rest)),
            None => (word.starts_with('/') || word.starts_with("..")).then(|| word.into()),
        }
    }

    /// Where linked Node packages are, and where Python's editable installs lead.
    fn module_directories(&self) -> Vec<PathBuf> {
        let trees = [Some(self.directory), self.view.workspace.as_deref()];
        let beside = |name| trees.iter().flatten().map(move |tree| tree.join(name));
        let on_path = self.environment.search_path();
        let on_path = on_path
            .iter()
            .filter_map(|bin| bin.parent().map(Path::to_owned));
        let prefixes = beside(".venv").chain(beside("venv")).chain(on_path);
        let prefixes = prefixes.filter(|prefix| prefix.join("pyvenv.cfg").is_file());
        let versions = prefixes.flat_map(|prefix| children(&prefix.join("lib")));
        let installed = versions.flat_map(|version| children(&version.join("site-packages")));
        let mut directories: Vec<PathBuf> = beside("node_modules").collect();
        for file in installed.filter(|file| self.view.shows(file)) {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            // The first lists directories to search, and the second the packages themselves.
            let levels = match () {
                () if name.ends_with(".pth") => 0,
                () if name.starts_with("__editable__") => 1,
                () => continue,
            };
            let text = text_of(&file);
            let paths = text.split(['\n', '\'']).filter(|it| it.starts_with('/'));
            let paths = paths.filter_map(|it| Path::new(it.trim_end()).ancestors().nth(levels));
            directories.extend(paths.take(MOST_DIRECTORIES).map(Path::to_owned));
        }
        directories
    }
}
