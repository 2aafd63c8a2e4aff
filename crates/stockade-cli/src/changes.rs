//! The line that says what a run changed.

use stockade::{Outcome, UNNAMED_DRAFTS_KEPT};
use stockade_policy::shell_words;

use crate::options::Options;
use crate::policy::Layers;

/// Caches are never mentioned, and nobody is asked to apply what git ignores.
pub fn summary(outcome: &Outcome, options: &Options) -> Option<String> {
    let changes = &outcome.changes;
    match &outcome.applied {
        Some(applied) if applied.total() == 0 => return None,
        Some(applied) => {
            return Some(format!(
                "applied: {}; `stockade undo` reverses it",
                applied.counts()
            ));
        }
        None if changes.were_told => return None,
        None => {}
    }
    // Where a file names a box, a bare `stockade diff` means that.
    let is_named = || {
        options.draft.is_some()
            || options.box_name.is_some()
            || Layers::configured_box(options.workspace.as_deref()).is_some()
    };
    let counts = match (changes.edits(), changes.ignored - changes.caches()) {
        (Some(edits), 0) => edits,
        (Some(edits), ignored) => format!("{edits} (and {ignored} git-ignored)"),
        (None, 0) => return None,
        (None, ignored) => {
            let noun = if ignored == 1 { "change" } else { "changes" };
            let draft = shell_words([changes.draft.as_ref()?]);
            return Some(format!("{ignored} git-ignored {noun} in draft {draft}"));
        }
    };
    Some(match &changes.draft {
        None => format!("{counts}, on a copy that was discarded"),
        Some(name) if is_named() => {
            let name = shell_words([name]);
            format!(
                "{counts} in draft {name}; see `stockade diff {name}`, keep with `stockade apply {name}`"
            )
        }
        Some(id) => format!(
            "{counts} in draft {id}; see `stockade diff`, keep with `stockade apply` \
             (only the newest {UNNAMED_DRAFTS_KEPT} unnamed drafts stay)"
        ),
    })
}
