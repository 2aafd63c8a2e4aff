//! The answer for `filesystem`, which every backend works out in the same way.

use stockade_policy::Assurance;

use crate::view::{Entry, View};

/// For a backend that works in a copied tree.
pub(super) fn in_copy(view: &View) -> Assurance {
    answer(view, "copied tree", "giving no right to write")
}

/// `copy` and `read_only` name the mechanisms for a workspace of each kind.
pub(super) fn answer(view: &View, copy: &str, read_only: &str) -> Assurance {
    let Some(workspace) = &view.workspace else {
        return Assurance::held("having no workspace");
    };
    let held = match view.entries.0.get(workspace) {
        Some(Entry::Write) => {
            return Assurance::not_held("written_in_place", "--write covers the workspace");
        }
        Some(Entry::Copy) => Assurance::held(copy),
        _ => Assurance::held(read_only),
    };
    let inside = view.entries.beneath(workspace);
    let in_place = inside.filter(|(_, entry)| **entry == Entry::Write);
    in_place.fold(held, |held, (path, _)| {
        held.except(path.to_string_lossy(), "it is written in place")
    })
}
