//! Where nothing proves an installation, only programs show, and the files that they name.

use std::path::Path;

use super::installation::prefix_of;
use super::program::Program;
use super::search::Search;
use super::search_path::is_executable;
use crate::base::resolve::Resolved;

/// A script names its data too, such as what it backs up. These are names for its code.
#[rustfmt::skip]
const CODE: &[&str] = &[
    "bin", "boot", "include", "jars", "lib", "lib64", "libexec", "runtime", "share", "VERSION",
];

impl Search<'_> {
    /// Shows the code in its prefix that the script at `real` names.
    pub fn show_named_parts(&mut self, real: &Path, script: &Program) {
        let prefix = prefix_of(real.parent().unwrap_or(real));
        let Some(listing) = self.unproven.remove(prefix) else {
            return;
        };
        for (path, _) in listing.iter().filter(|(path, _)| script.names(path)) {
            let way = Resolved {
                path,
                links: Vec::new(),
            };
            if let Some(name) = way.path.file_name().and_then(|name| name.to_str())
                && (CODE.contains(&name) || Program::at(&way.path).is_some())
                && !real.starts_with(&way.path)
                && self.objection(Some(real), &way).is_none()
            {
                self.show_part(&listing, name);
            }
        }
        self.unproven.insert(prefix.into(), listing);
    }

    /// Hides what no program needs in each `bin` that belongs to no installation.
    pub fn keep_only_programs(&mut self) {
        for listing in std::mem::take(&mut self.loose) {
            self.hide_credentials(&listing);
            for (path, kind) in listing.iter().filter(|(_, kind)| !kind.is_symlink()) {
                let mut programs = self.programs.range(path.clone()..);
                let has_program = programs.next().is_some_and(|(at, _)| at.starts_with(&path));
                let is_needed = has_program
                    || is_executable(&path)
                    || self.programs.values().any(|script| script.names(&path));
                if !is_needed {
                    self.secrets.push((path, ""));
                } else if kind.is_dir() {
                    self.search_for_credentials(&path);
                }
            }
        }
    }
}
