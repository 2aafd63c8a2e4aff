//! What a run wrote: `diff`, `apply`, `discard` and `drafts`.

mod apply;
mod conflicts;
mod copy;
mod damage;
mod detours;
mod diff;
mod disk;
mod gates;
mod git;
mod ignored;
mod interrupted;
mod keeping;
mod killed;
mod moves;
mod renames;
mod scale;
mod snapshot;
mod twins;
mod undo;

use serde_json::Value;

use crate::support::{Ran, World};
use snapshot::Snapshot;

/// The options for an overlay, and for a copied tree.
const BACKENDS: [[&str; 2]; 2] = [
    ["--backend", "linux_namespaces"],
    ["--backend", "linux_landlock"],
];

impl World {
    /// Runs a line that must succeed and leave a draft, and returns the draft's id.
    #[track_caller]
    pub(crate) fn draft(&self, options: &[&str], line: &str) -> String {
        let result = self.result(options, &format!("set -e\n{line}"));
        assert_eq!(result["exit_code"], 0, "{result}");
        let draft = result["changes"]["draft"].as_str();
        draft.unwrap_or_else(|| panic!("no draft: {result}")).into()
    }

    #[track_caller]
    pub(crate) fn diff(&self, args: &[&str]) -> Ran {
        self.stockade(&["diff"]).args(args).run()
    }

    #[track_caller]
    pub(crate) fn apply(&self, args: &[&str]) -> Ran {
        self.stockade(&["apply"]).args(args).run()
    }

    /// The names of the workspace's drafts, newest first.
    #[track_caller]
    pub(crate) fn drafts(&self) -> Vec<String> {
        let listing = self.stockade(&["drafts", "--json"]).run().succeeds().json();
        strings(&listing["drafts"], "draft")
    }

    /// The unfolded changes of a draft, each as "kind path".
    #[track_caller]
    pub(crate) fn changes(&self, args: &[&str]) -> Vec<String> {
        let diff = self.diff(&[&["--json"], args].concat()).succeeds().json();
        let kinds = strings(&diff["paths"], "kind").into_iter();
        let paths = strings(&diff["paths"], "path");
        kinds
            .zip(paths)
            .map(|(kind, path)| format!("{kind} {path}"))
            .collect()
    }

    fn snapshot(&self) -> Snapshot {
        Snapshot::of(&self.workspace)
    }

    /// Runs `line` directly in a copy of the workspace, and returns what that leaves.
    #[track_caller]
    fn directly(&self, line: &str) -> Snapshot {
        let twin = format!("{}/twin", self.outside);
        self.host(&format!("cp -a . '{twin}'; cd '{twin}'\n{line}"));
        let snapshot = Snapshot::of(&twin);
        self.host(&format!("chmod -R u+rwx '{twin}'; rm -r '{twin}'"));
        snapshot
    }
}

fn strings(list: &Value, field: &str) -> Vec<String> {
    let items = list.as_array().unwrap().iter();
    items
        .map(|item| item[field].as_str().unwrap().to_owned())
        .collect()
}

/// The notes in a run's result, as one text.
pub(crate) fn notes(result: &Value) -> String {
    result["changes"]["notes"].to_string()
}
