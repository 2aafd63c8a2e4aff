//! Keeps pnpm on its store.

use crate::base::paths::path_variable;
use crate::base::resolve::real_path_of;
use crate::view::{Entry, View};

impl View {
    /// pnpm starts a new store in the project where it cannot make a hard link from the home's, and
    /// none works between the parts of a view. This adds to the user's settings, so it comes later.
    pub(in crate::view) fn pin_pnpm_store(&mut self) {
        let moved = |name: &'static str, rest: &str| {
            Some((
                path_variable(name)?.join(rest),
                format!("${{{name}}}/{rest}"),
            ))
        };
        let usual = ".local/share/pnpm/store";
        let (store, spelt) = (moved("PNPM_HOME", "store"))
            .or_else(|| moved("XDG_DATA_HOME", "pnpm/store"))
            .unwrap_or_else(|| (self.home.join(usual), format!("~/{usual}")));
        if !store.is_dir() || !self.shows(&real_path_of(&store)) {
            return;
        }
        let line = format!("store-dir={spelt}\n").into_bytes();
        let carried = (self.entries.0.iter_mut()).find(|(path, _)| path.ends_with("pnpm/rc"));
        match carried {
            // Of two lines for one key the later counts, so the user's own stays in force.
            Some((_, Entry::File(own))) => drop(own.splice(..0, line)),
            _ => self.add_file(&self.home.join(".config/pnpm/rc"), line),
        }
    }
}
